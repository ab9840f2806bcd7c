"""Tags only: ESA and the tag graph
================================

Recommend from tags alone, when users and items share no word (after Yang et al., CIKM 2015).

The paper's methods are compared with skcross's defaults on planted data, and on Last.fm if
SKCROSS_DATA holds it. No model sees an interaction, except for the "popularity" row.
"""

import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Bunch

from skcross import (
    EmbeddingMatcher,
    Encyclopedia,
    ESAMatcher,
    GoogleDistanceMatcher,
    GraphPropagation,
    LexicalMatcher,
    Popularity,
    Random,
)
from skcross.datasets import load_lastfm, load_wikispeedia, make_cross_domain
from skcross.exceptions import UnknownUserWarning
from skcross.model_selection import Report, compare
from skcross.semantic.terms import count_terms

METRICS = ["ndcg@10", "precision@10", "map@10"]


def planted_task(seed: int = 0) -> Bunch:
    data = make_cross_domain(domains=["music"], random_state=seed)
    data.held_out = data.interactions["user"] % 3 == 0
    return data


def lastfm_task(seed: int = 0) -> Bunch:
    """Deal the words of Last.fm's tags at random to listeners or to artists."""
    data, rng = load_lastfm(download=False), np.random.default_rng(seed)
    taggings = data.tag_assignments
    taggings = taggings[taggings.groupby("tag")["tag"].transform("size") >= 5]
    counts, stems = count_terms(taggings["tag"])
    for_users = counts @ (rng.random(len(stems)) < 0.5)
    user_tags = taggings[for_users == counts.sum(axis=1)]

    # Whoever tags an artist probably listens to them, so test users may not tag the artists.
    test_users = user_tags["user"].drop_duplicates().sample(frac=1 / 3, random_state=seed)
    item_tags = taggings[(for_users == 0) & ~taggings["user"].isin(test_users)]
    item_tags = item_tags[item_tags.groupby("item")["item"].transform("size") >= 5]
    listening = data.interactions[data.interactions["item"].isin(item_tags["item"])]
    return Bunch(
        user_tags=user_tags[["user", "tag"]],
        item_tags=item_tags[["item", "tag"]].assign(domain="music"),
        interactions=listening,
        held_out=listening["user"].isin(test_users),
    )


def baselines(task: Bunch) -> dict:
    """Fit Random and Popularity on tags, as if each tagging were one more listener."""
    users = task.user_tags[["user"]].assign(item=0, domain="elsewhere")

    def as_rows(item_tags: pd.DataFrame) -> pd.DataFrame:
        return pd.concat([users, item_tags.assign(user=-1 - np.arange(len(item_tags)))])

    return {
        "random": Random(random_state=0).fit(as_rows(task.item_tags)),
        "most tagged": Popularity().fit(as_rows(task.item_tags)),
        "most distinct tags": Popularity().fit(as_rows(task.item_tags.drop_duplicates())),
    }


def tag_models(task: Bunch, wiki: Encyclopedia, pretrained: bool = False) -> dict:
    tags = task.user_tags, task.item_tags
    plain, linked = (ESAMatcher(*tags, wiki, link_weight=weight) for weight in (0, 0.5))
    models = {
        "literal lexical": LexicalMatcher(*tags, **LexicalMatcher.PAPER),
        "literal Google distance": GoogleDistanceMatcher(
            *tags, wiki, **GoogleDistanceMatcher.PAPER
        ),
        "literal ESA": ESAMatcher(*tags, wiki, **ESAMatcher.PAPER),
        "literal graph": GraphPropagation(plain, **GraphPropagation.PAPER),
        "ESA": ESAMatcher(*tags, wiki),
        "Google distance": GoogleDistanceMatcher(*tags, wiki),
        "graph over ESA": GraphPropagation(ESAMatcher(*tags, wiki)),
    }
    if wiki.links_.nnz:
        models["literal graph with links"] = GraphPropagation(linked, **GraphPropagation.PAPER)
    if pretrained:
        models["MiniLM"] = EmbeddingMatcher(*tags)
        models["graph over MiniLM"] = GraphPropagation(EmbeddingMatcher(*tags))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "No tag of a user")  # the lexical baseline's lot
        return {name: model.fit() for name, model in models.items()}


def judge(fitted: dict, task: Bunch) -> Report:
    """Compare the models as they are: frozen, they are not refitted on interactions."""
    split = np.flatnonzero(~task.held_out), np.flatnonzero(task.held_out)
    frozen = {name: FrozenEstimator(model) for name, model in fitted.items()}
    with warnings.catch_warnings(action="ignore", category=UnknownUserWarning):
        return compare(frozen, task.interactions, cv=[split], metrics=METRICS)


def show(name: str, task: Bunch, wiki: Encyclopedia, pretrained: bool = False) -> None:
    models = tag_models(task, wiki, pretrained)
    report = judge(baselines(task) | models, task)
    print(f"\n{name}: {report}")
    Path("build/examples").mkdir(parents=True, exist_ok=True)
    report.plot().savefig(f"build/examples/tag_graph_{name}.png")

    graph = models["graph over ESA"]
    user = task.user_tags["user"].iloc[0]
    item = graph.recommend(user, k=1)["item"].item()
    print(f"\nThe encyclopedia covers {graph.coverage_:.0%} of the tags. Why {user} gets {item}:")
    print(graph.explain(user, item, k=5))


if __name__ == "__main__":
    planted = planted_task()
    show("planted", planted, Encyclopedia.from_frame(planted.articles, planted.links))
    try:
        lastfm, schools = lastfm_task(), load_wikispeedia(download=False)
    except FileNotFoundError as error:
        print(f"\nSkipping Last.fm: {error}")
    else:
        wiki = Encyclopedia.from_frame(schools.articles, schools.links)
        show("lastfm", lastfm, wiki, pretrained=find_spec("sentence_transformers") is not None)
