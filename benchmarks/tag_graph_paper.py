"""Counterparts of the two experiments of Yang et al. (CIKM 2015), with an encyclopedia's links.

    python -m benchmarks.tag_graph_paper [tags] [posts]

SKCROSS_DATA names the folder of the data.
"""

import sys

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.utils import Bunch

from benchmarks.timing import show
from examples.tag_graph import METRICS, baselines, judge, lastfm_task, tag_models
from skcross import Encyclopedia, ESAMatcher, GraphPropagation
from skcross.datasets import load_table, load_wikispeedia
from skcross.linalg.pruning import keep_largest

PAPER = "literal graph with links"
GAINS = {
    "over lexical matching": (PAPER, "literal lexical"),
    "over ESA": (PAPER, "literal ESA"),
    "over Google distance": (PAPER, "literal Google distance"),
    "of links": (PAPER, "literal graph"),
    "of paths longer than three": (PAPER, "shortest paths only"),
    "of meaning": (PAPER, "meanings shuffled"),
}


def fit_models(task: Bunch, wiki: Encyclopedia) -> dict:
    def graph(user_tags: pd.DataFrame, **changes: float) -> GraphPropagation:
        matcher = ESAMatcher(user_tags, task.item_tags, wiki, link_weight=0.5)
        return GraphPropagation(matcher, **GraphPropagation.PAPER, **changes).fit()

    codes, names = task.user_tags["tag"].factorize()
    shuffled = task.user_tags.assign(tag=np.random.default_rng(0).permutation(names)[codes])
    return tag_models(task, wiki) | {
        "shortest paths only": graph(task.user_tags, alpha=0.01),
        "meanings shuffled": graph(shuffled),
    }


def report(title: str, runs: list[pd.DataFrame]) -> None:
    """Show the means, and the published form's gains with 95% intervals over distinct users."""
    rows = pd.concat(runs)
    show(title, rows.groupby("model", observed=True)[METRICS].mean().sort_values("ndcg@10"))
    values = rows.pivot_table("ndcg@10", "user", "model", observed=True)
    tests = {name: stats.ttest_rel(values[a], values[b]) for name, (a, b) in GAINS.items()}
    table = pd.DataFrame({name: test.confidence_interval() for name, test in tests.items()}).T
    show("Gains", table.set_axis(["low", "high"], axis=1).assign(gain=table.mean(axis=1)))


def tags(wiki: Encyclopedia) -> None:
    """Recommend artists to listeners whose tags share no word with the artists'."""
    tasks = map(lastfm_task, range(100, 103))
    report("Last.fm", [judge(baselines(t) | fit_models(t, wiki), t).per_user for t in tasks])


def posts(wiki: Encyclopedia) -> None:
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
        "the ten threads most like a user's posts": pd.DataFrame(
            {"user": written.index[rows], "item": threads.index[columns]}
        ),
        "the games that a user recommended": liked[liked["user"].isin(users)],
    }
    task = Bunch(user_tags=keywords(written), item_tags=keywords(threads).assign(domain="rpg"))
    models = {"random": baselines(task)["random"]} | fit_models(task, wiki)
    for name, truth in truths.items():
        task.interactions = pd.concat([liked[~liked["user"].isin(users)], truth]).assign(
            domain="rpg"
        )
        task.held_out = task.interactions["user"].isin(users)
        report(f"Steam, {name}", [judge(models, task).per_user])


if __name__ == "__main__":
    schools = load_wikispeedia(download=False)
    encyclopedia = Encyclopedia.from_frame(schools.articles, schools.links)
    for part in sys.argv[1:] or ["tags", "posts"]:
        globals()[part](encyclopedia)
