"""Counterparts of the two experiments of Yang et al. (CIKM 2015), with an encyclopedia's links.

    python -m benchmarks.tag_graph_paper

SKCROSS_DATA names the folder of the data.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.utils import Bunch

from benchmarks.gains import paired_gains
from benchmarks.results import write_table
from examples.tag_graph import baselines, judge, lastfm_task
from skcross import (
    Encyclopedia,
    ESAMatcher,
    GoogleDistanceMatcher,
    GraphPropagation,
    LexicalMatcher,
)
from skcross.datasets import load_table, load_wikispeedia
from skcross.linalg.pruning import keep_largest

PAGE = "../papers/tag-graph"
GAINS = {
    "over lexical matching": ("the graph", "lexical matching"),
    "over Google distance": ("the graph", "Google distance"),
    "over ESA": ("the graph", "ESA"),
    "over ESA with links": ("the graph", "ESA with links"),
    "from links": ("the graph", "no links"),
    "from paths longer than three": ("the graph", "shortest paths"),
    "over users' tags renamed at random": ("the graph", "renamed tags"),
    "from links, with our defaults": ("the graph, our defaults", "our defaults, no links"),
}
SHOWN = ["random", "lexical matching", "Google distance", "ESA", "ESA with links", "the graph"]
SHOWN += ["the graph, our defaults", "popularity"]


def fit_models(task: Bunch, wiki: Encyclopedia) -> dict:
    def esa(user_tags: pd.DataFrame = task.user_tags, **changes: Any) -> ESAMatcher:
        return ESAMatcher(user_tags, task.item_tags, wiki, **{"link_weight": 0.5} | changes)

    tags, paper = (task.user_tags, task.item_tags), GraphPropagation.PAPER
    codes, names = task.user_tags["tag"].factorize()
    renamed = task.user_tags.assign(tag=np.random.default_rng(0).permutation(names)[codes])
    models = {
        "lexical matching": LexicalMatcher(*tags, **LexicalMatcher.PAPER),
        "Google distance": GoogleDistanceMatcher(*tags, wiki, **GoogleDistanceMatcher.PAPER),
        "ESA": esa(**ESAMatcher.PAPER),
        "ESA with links": esa(literal=True),
        "the graph": GraphPropagation(esa(), **paper),
        "no links": GraphPropagation(esa(link_weight=0), **paper),
        "shortest paths": GraphPropagation(esa(), **paper, alpha=0.01),
        "renamed tags": GraphPropagation(esa(renamed), **paper),
        "the graph, our defaults": GraphPropagation(ESAMatcher(*tags, wiki)),
        "our defaults, no links": GraphPropagation(esa(link_weight=0)),
    }
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "No tag of a user")  # lexical matching, on disjoint tags
        fitted = {name: model.fit() for name, model in models.items()}
    return fitted | {"random": baselines(task)["random"]}


def tags(wiki: Encyclopedia) -> dict[str, pd.DataFrame]:
    """Recommend artists to listeners whose tags share no word with the artists'."""
    tasks = map(lastfm_task, range(100, 103))
    return {"tags": pd.concat([judge(fit_models(task, wiki), task).per_user for task in tasks])}


def posts(wiki: Encyclopedia) -> dict[str, pd.DataFrame]:
    """Recommend others' reviews of each role-playing game to the reviewers of action games."""
    steam = load_table("steam")
    action, rpg = (steam[steam["domain"] == name] for name in ("action", "rpg"))
    liked = rpg.loc[rpg["rating"] > 0, ["user", "item"]]
    writers = action["user"][action["user"].isin(liked["user"])].drop_duplicates()
    users = writers.sample(1500, random_state=0)
    written = action[action["user"].isin(users)].groupby("user")["review"].agg(" ".join)
    threads = rpg[~rpg["user"].isin(users)].groupby("item")["review"].agg(" ".join)

    def keywords(texts: pd.Series) -> pd.DataFrame:
        words = TfidfVectorizer(stop_words="english", max_df=0.5, max_features=1500)
        owners, columns = keep_largest(words.fit_transform(texts), 30).nonzero()
        names = words.get_feature_names_out()[columns]
        return pd.DataFrame({texts.index.name: texts.index[owners], "tag": names})

    words = TfidfVectorizer(stop_words="english", sublinear_tf=True).fit(threads)
    rows, columns = keep_largest(
        words.transform(written) @ words.transform(threads).T, 10
    ).nonzero()
    truths = {
        "posts: like threads": pd.DataFrame(
            {"user": written.index[rows], "item": threads.index[columns]}
        ),
        "posts: recommended games": liked[liked["user"].isin(users)],
    }
    task = Bunch(user_tags=keywords(written), item_tags=keywords(threads).assign(domain="rpg"))
    models, results = fit_models(task, wiki), {}
    for name, truth in truths.items():
        rows = pd.concat([liked[~liked["user"].isin(users)], truth])
        task.interactions, task.held_out = rows.assign(domain="rpg"), rows["user"].isin(users)
        results[name] = judge(models, task).per_user
    return results


if __name__ == "__main__":
    schools = load_wikispeedia(download=False)
    encyclopedia = Encyclopedia.from_frame(schools.articles, schools.links)
    runs = (tags(encyclopedia) | posts(encyclopedia)).items()
    means = {name: rows.groupby("model", observed=True)["ndcg@10"].mean() for name, rows in runs}
    write_table(PAGE, "accuracy", pd.DataFrame(means).loc[SHOWN].rename_axis("NDCG@10"))
    gains = pd.DataFrame({name: paired_gains(rows, GAINS) for name, rows in runs})
    write_table(PAGE, "gains", gains.rename_axis("the graph's gain (95% interval)"))
