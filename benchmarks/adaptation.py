"""TDAR against plain baselines on Steam, the cost of its fit, and NeuMF against cornac's.

Run ``python -m benchmarks.adaptation [transfer [TASK ...] | accuracy | cost | neumf]``.
"""

import resource
import sys
from itertools import product
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from benchmarks.results import write_table
from benchmarks.tasks import Task
from benchmarks.timing import race, show, timed
from examples.tdar import (
    SOURCE,
    ablations,
    ndcg_by_user,
    probes,
    thinned_away,
    without_shared_users,
)
from skcross import ALS, TDAR, NeuMF, Popularity, TextCF
from skcross.base import Recommender
from skcross.data.features import sum_by_owner
from skcross.datasets import load_amazon, load_table
from skcross.features.sentences import encode_sentences
from skcross.metrics import evaluate
from skcross.model_selection import WarmSplit
from skcross.text.tokens import tokenize
from skcross.text.vectors import WordVectors
from skcross.text.vocabulary import build_vocabulary

#: The number of splits of each target. Defaults were chosen on rpg and simulation.
TARGETS = {"rpg": 3, "strategy": 1}
#: The target, the share of its rows, the source, and a pretrained encoder of the words, if any.
TRANSFERS = {
    "strategy 5%": ("strategy", 0.05, "action", None),
    "adventure 5%": ("adventure", 0.05, "action", None),
    "strategy 10%": ("strategy", 0.1, "action", None),
    "adventure 10%": ("adventure", 0.1, "action", None),
    "strategy 80%": ("strategy", 0.8, "action", None),
    "near source": ("strategy", 0.05, "adventure", None),
    "far source": ("strategy", 0.05, "instruments", None),
    "MiniLM": ("adventure", 0.05, "action", "Xenova/all-MiniLM-L6-v2"),
}
PROBED = "strategy 5%"
THIN_PENALTY = 0.15  # the best for TextCF on the thin targets on which TDAR's defaults were chosen


class TfidfMatch(Recommender):
    """The TF-IDF cosine of a user's and an item's reviews, times the root of popularity."""

    _details = ("review",)

    def __init__(self, sublinear=False, stop_words=None):
        self.sublinear = sublinear
        self.stop_words = stop_words

    def _fit(self, data):
        counts = CountVectorizer(stop_words=self.stop_words, min_df=2).fit_transform(data.review)
        tfidf = TfidfTransformer(sublinear_tf=self.sublinear).fit(counts)
        self.users_, self.items_ = (
            tfidf.transform(sum_by_owner(counts, owners, n_owners))
            for owners, n_owners in ((data.user, data.n_users), (data.item, data.n_items))
        )

    def _score(self, users, domain):
        return (self.users_[users] @ self.items_.T).toarray() * np.sqrt(self.data_.item_degree)


def baselines() -> dict[str, list]:
    als_grid = product([64, 128], [(10, 10), (30, 10), (100, 30), (200, 100), (1000, 300)])
    return {
        "popularity": [Popularity()],
        "ALS": [ALS(n, regularization=r, alpha=a, random_state=0) for n, (r, a) in als_grid],
        "TF-IDF": [TfidfMatch(*choice) for choice in product([False, True], [None, "english"])],
    }


def judge(X: pd.DataFrame, target: str, n_splits: int) -> pd.Series:
    """Return NDCG@10. A baseline gets its best setting on the test rows, which flatters it."""
    scores = []
    for rows in WarmSplit(target, n_splits=n_splits, random_state=7).split(X):
        train, test = (X.iloc[part] for part in rows)
        for name, settings in baselines().items():
            for setting, model in enumerate(settings):
                model.fit(train[train["domain"] == target])
                scores.append((name, setting, model.score(test)))
        with TemporaryDirectory() as cache:
            model = TDAR(target, memory=cache, random_state=0)
            scores.append(("TDAR", 0, model.fit(train).score(test)))
            model.set_params(alignment_rate=0)
            scores.append(("no alignment", 0, model.fit(train).score(test)))
    table = pd.DataFrame(scores, columns=["model", "setting", "ndcg"])
    best = table.pivot_table("ndcg", "setting", "model", sort=False).max()
    best["TDAR / best baseline"] = best["TDAR"] / best[list(baselines())].max()
    return best


def transfer(*names: str) -> None:
    """Measure what each part of the alignment adds to TextCF, with intervals over users."""
    far = load_amazon("Musical_Instruments").assign(domain="instruments")
    far[["user", "item"]] = -1 - far[["user", "item"]].apply(lambda ids: ids.factorize()[0])
    X = pd.concat([load_table("steam"), far], join="inner", ignore_index=True)
    for name in names or TRANSFERS:
        target, share, source, encoder = TRANSFERS[name]
        train, vectors = without_shared_users(X, target, share, source), None
        test = thinned_away(X, train, target)
        if encoder:
            words = build_vocabulary(tokenize(train["review"]), 2, authors=train["user"].to_numpy())
            vectors = WordVectors(words, encode_sentences(encoder, words.tolist()))
        with TemporaryDirectory() as cache:
            shared = {"word_vectors": vectors, "memory": cache, "random_state": 0}
            models = {"tuned": TextCF(regularization=THIN_PENALTY, **shared)}
            models |= ablations(target, **shared)
            ndcg = pd.DataFrame({k: ndcg_by_user(m.fit(train), test) for k, m in models.items()})
        base = ndcg.pop("TextCF")
        gains = 100 * ndcg.sub(base, axis=0) / base.mean()
        row = {"TextCF": base.mean()}
        row |= {k: f"{gain.mean():+.1f}±{1.96 * gain.sem():.1f}" for k, gain in gains.items()}
        write_table("adaptation", "transfer", pd.DataFrame([row], pd.Index([name], name="task")))
        if name == PROBED:
            found = {k: pd.DataFrame(probes(models[k], train)) for k in ("neither", "TDAR")}
            before, after = (each.T.map("{:.0%}".format) for each in found.values())
            write_table("adaptation", "probes", (before + "→" + after).rename_axis("factors"))


def accuracy() -> None:
    steam = load_table("steam")
    for target, n_splits in TARGETS.items():
        results = {
            f"{share:.0%}": judge(without_shared_users(steam, target, share), target, n_splits)
            for share in (0.3, 1.0)
        }
        show(f"NDCG@10 in {target}, by the share of its rows", pd.DataFrame(results).T)


def cost() -> None:
    X = load_table("steam").query(f"domain in ['{SOURCE}', 'rpg']")
    model, seconds = timed(lambda: TDAR("rpg", random_state=0).fit(X))
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    users = X.loc[X["domain"] == "rpg", "user"].unique()
    serving = race({"lists": lambda: model.recommend(users)})["seconds"].item()
    row = {"fit, s": seconds, "peak, GB": gigabytes, f"{len(users):,} lists, s": serving}
    show(f"A default TDAR on {len(X):,} rows", pd.DataFrame([row], index=["TDAR"]))


def neumf() -> None:
    import cornac

    train, test = Task("douban", "music", is_cold=False).split(random_state=7)
    train = train[train["domain"] == "music"]
    rows = cornac.data.Dataset.from_uir(
        list(zip(train["user"], train["item"], np.ones(len(train)), strict=True)), seed=0
    )
    item_ids = np.array(rows.item_ids)

    def ndcg_of(peer) -> float:
        users = test["user"].unique()
        codes = [rows.uid_map[user] for user in users]
        scores = np.array([peer.score(code) for code in codes])
        scores[rows.matrix[codes].nonzero()] = -np.inf
        items = item_ids[np.argsort(-scores)[:, :10]].ravel()
        ranks = np.tile(np.arange(1, 11), len(users))
        lists = pd.DataFrame({"user": users.repeat(10), "item": items, "rank": ranks})
        return evaluate(lists, test[["user", "item"]], ["ndcg@10"]).item()

    # The same network, negatives and batches on both sides.
    ours = NeuMF(16, mlp_width=32, hidden_layers=(32, 16), random_state=0)
    ours.set_params(max_epochs=1).fit(train)  # compiles the kernels
    results = {}
    for rate in (0.003, 0.005, 0.01):
        ours.set_params(learning_rate=rate, max_epochs=10)
        seconds = timed(lambda: ours.fit(train))[1]
        results[f"skcross, rate {rate}, 10 epochs"] = seconds, ours.score(test)
    for rate in (0.001, 0.003, 0.01):
        peer = cornac.models.NeuMF(
            num_factors=16,
            layers=(64, 32, 16),
            num_neg=ours.n_negatives,
            batch_size=ours.batch_size,
            num_epochs=10,
            lr=rate,
            backend="pytorch",
            verbose=False,
            seed=0,
        )
        seconds = timed(lambda peer=peer: peer.fit(rows))[1]
        results[f"cornac, rate {rate}, 10 epochs"] = seconds, ndcg_of(peer)
    table = pd.DataFrame(results, index=["seconds", "ndcg@10"]).T
    show("NeuMF on Douban music", table)


if __name__ == "__main__":
    # The peak of memory is the process's, so `cost` goes first.
    for part in cost, neumf, transfer, accuracy:
        if sys.argv[1:2] in ([], [part.__name__]):
            part(*sys.argv[2:])
