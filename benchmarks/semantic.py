"""The tag models' accuracy, speed and memory.

    python -m benchmarks.semantic [relatedness] [accuracy] [fame] [history]
        [solve] [indexing] [scale]

SKCROSS_DATA names the folder of the data. Run `scale` alone: it reports the process's peak memory.
"""

import os
import resource
import sys
from importlib.util import find_spec
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse, stats

from benchmarks.timing import race, show, timed
from examples.tag_graph import baselines, judge, lastfm_task, tag_models
from skcross import Encyclopedia, ESAMatcher, ESAVectorizer, GraphPropagation, LexicalMatcher
from skcross.datasets import load_goodbooks_tags, load_movielens, load_table
from skcross.metrics import evaluate
from skcross.model_selection import ColdUserSplit, WarmSplit, compare
from skcross.semantic.bridge import nearest_edges
from skcross.semantic.tag_graph import TagGraph
from skcross.semantic.terms import count_terms

DATA = Path(os.environ.get("SKCROSS_DATA", "."))
REPORTING_SEEDS = range(100, 105)  # the defaults were chosen on others


def leads() -> Encyclopedia:
    return Encyclopedia.from_frame(load_table("enwiki-leads"))


def relatedness() -> None:
    pairs, esa = pd.read_csv(DATA / "wordsim353.csv"), ESAVectorizer(leads())
    cosines = (esa.transform(pairs["word1"]) * esa.transform(pairs["word2"])).sum(axis=1)
    print(f"\nWordSim-353, Spearman: {stats.spearmanr(cosines, pairs['score']).statistic:.3f}")


def accuracy() -> None:
    wiki, pretrained = leads(), find_spec("sentence_transformers") is not None
    tables = {}
    for seed in REPORTING_SEEDS:
        task = lastfm_task(seed)
        table = judge(baselines(task) | tag_models(task, wiki, pretrained), task).table
        baseline = table.loc[["most tagged", "most distinct tags"], "ndcg@10"].max()
        tables[seed] = table.assign(ratio=table["ndcg@10"] / baseline)
    runs = pd.concat(tables).groupby(level=1)
    means = runs[["ndcg@10", "precision@10", "map@10", "ratio"]].mean()
    means = means.assign(lowest=runs["ratio"].min(), highest=runs["ratio"].max())
    show("Last.fm, and the ratio to the better most-tagged list", means.sort_values("ratio"))


def fame() -> None:
    """Find books by their shelves in other words, where a famous book is no likelier an answer."""
    shelves, rng, wiki = load_goodbooks_tags(), np.random.default_rng(REPORTING_SEEDS[0]), leads()
    shelves = shelves.loc[shelves["weight"] > 0, ["item", "tag", "weight"]]
    counts, stems = count_terms(shelves["tag"])
    for_users = counts @ (rng.random(len(stems)) < 0.5)
    asked = shelves[(for_users == counts.sum(axis=1)) & (shelves["item"] % 5 == 0)]
    tags = asked.rename(columns={"item": "user"}), shelves[for_users == 0]
    truth = pd.DataFrame(dict.fromkeys(["user", "item"], asked["item"].unique()))
    rows = {}
    for label, power in {"default": None, "popularity=0": 0}.items():
        esa = ESAMatcher(*tags, wiki, popularity=power)
        rows[label] = {
            name: evaluate(model.fit().recommend(k=100), truth, ["recall@100"]).item()
            for name, model in {"ESA": esa, "graph": GraphPropagation(esa)}.items()
        }
    show("Goodbooks, recall@100", pd.DataFrame(rows))


def history() -> None:
    """Give users no tags but those of their history."""
    wiki, steam, movielens = leads(), load_table("steam"), load_movielens()
    tasks = {
        "Steam, action to rpg, cold, tags from reviews": (
            steam[steam["domain"].isin(["action", "rpg"])],
            None,
            ColdUserSplit("rpg", n_splits=1, random_state=100),
        ),
        "MovieLens, warm": (
            movielens.interactions,
            movielens.item_tags,
            WarmSplit(n_splits=1, random_state=100),
        ),
    }
    for name, (X, item_tags, cv) in tasks.items():
        esa = ESAMatcher(None, item_tags, wiki)
        models = {
            "lexical": LexicalMatcher(None, item_tags),
            "ESA": esa,
            "graph": GraphPropagation(esa),
        }
        show(name, compare(models, X, cv=cv).table[["ndcg@10", "ndcg@10_low", "ndcg@10_high"]])


def solve() -> None:
    """Go from the same three blocks of edges to every user's top 10."""
    task = lastfm_task()
    model = GraphPropagation(
        ESAMatcher(task.user_tags, task.item_tags, leads()), literal=True
    ).fit()
    users, items = model.users_, model.models_[0].items
    similar = model.matcher.similarity(users.names, items.names)
    A, B = users.weights, items.weights
    M = nearest_edges(similar.__getitem__, similar.shape, model.matcher.n_neighbors)
    n_users, n_items = A.shape[0], B.shape[0]

    def top(scores: np.ndarray) -> np.ndarray:
        best = np.argpartition(-scores, 10)[:, :10]
        return np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1)), 1)

    def over_tags() -> np.ndarray:
        affinity = TagGraph.of(A, M, B, model.alpha).solved()
        return (B @ (A @ affinity).T).T / np.sqrt(B.sum(axis=1))

    def iterated(steps: int) -> np.ndarray:
        edges = sparse.block_diag([A, M, B.T], format="coo")
        size = edges.shape[0] + n_items
        W = sparse.csr_array((edges.data, (edges.row, edges.col + n_users)), (size, size))
        scale = sparse.diags_array((W + W.T).sum(axis=1) ** -0.5)
        step, blocks = (model.alpha * scale @ (W + W.T) @ scale).tocsr(), []
        for first in range(0, n_users, 64):
            mass = start = np.eye(size, min(64, n_users - first), -first)
            for _ in range(steps):
                mass = start + step @ mass
            blocks.append(mass[-n_items:].T)
        return np.vstack(blocks)

    def is_exact(lists: np.ndarray) -> bool:
        """Compare lists by their exact scores, since items with the same tags may swap."""
        found, expected = (np.take_along_axis(exact, each, 1) for each in (lists, top(exact)))
        return np.allclose(found, expected, rtol=1e-9, atol=0)

    exact = over_tags()
    steps = next(steps for steps in count(5, 4) if is_exact(top(iterated(steps))))
    rivals = {
        "solve over tags": lambda: top(over_tags()),
        f"{steps} steps over the whole graph": lambda: top(iterated(steps)),
        "whole fit and recommend, ESA included": lambda: model.fit().recommend(),
    }
    show(f"{n_users:,} users, {M.shape} tags, {n_items:,} items", race(rivals, repeats=2))


def indexing() -> None:
    from gensim.corpora import WikiCorpus
    from gensim.matutils import corpus2csc
    from gensim.models import TfidfModel

    dump = next((DATA / "mediawiki").glob("enwiki*.bz2"))

    def gensim_index() -> object:
        corpus = WikiCorpus(dump, processes=2)
        return corpus2csc(TfidfModel(dictionary=corpus.dictionary)[corpus])

    rivals = {
        "Encyclopedia.from_dump": lambda: Encyclopedia.from_dump(dump, verbose=False),
        "gensim, to tf-idf vectors": gensim_index,
        "gensim, to idf only": lambda: TfidfModel(dictionary=WikiCorpus(dump, 2).dictionary),
    }
    show("Indexing a dump; gensim has two processes, skcross one", race(rivals))


def scale(n_owners: int = 100_000, n_tags: int = 10_000) -> None:
    rng, articles = np.random.default_rng(0), load_table("enwiki-leads")
    words = articles["text"].str.findall(r"\b[a-z]{4,}\b").explode().value_counts().index

    def table(owner: str, vocabulary: pd.Index) -> pd.DataFrame:
        chance = 1 / (np.arange(n_tags) + 100)
        tags = rng.choice(n_tags, 10 * n_owners, p=chance / chance.sum())
        return pd.DataFrame({owner: np.arange(len(tags)) // 10, "tag": vocabulary[tags]})

    tags = table("user", words[0::2]), table("item", words[1::2])
    model = GraphPropagation(ESAMatcher(*tags, Encyclopedia.from_frame(articles)))
    fit, (lists, serve) = timed(model.fit)[1], timed(model.recommend)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"\n{model.models_[0].shape} tags: fit {fit:.0f} s, ", end="")
    print(f"{len(lists):,} rows in {serve:.0f} s, peak {peak:.2f} GB")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["relatedness", "accuracy", "fame", "history", "solve", "indexing"]:
        globals()[name]()
