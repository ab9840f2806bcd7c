"""Reviews only: TDAR
==================

Where the accuracy of Yu et al.'s model (KDD 2020) comes from, on Steam genres with no user in
common. Run ``python examples/tdar.py [SHARE [SOURCE [paper]]]``: the target is that share of the
rows of role-playing games, and ``paper`` adds the published forms, which take far longer. Without
steam.parquet in SKCROSS_DATA, planted data stand in.
"""

import sys
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold, cross_val_score
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcross import DANN, TDAR, DeepCoNN, LogisticMF, NeuMF, Popularity, RecDAN, TextCF
from skcross.datasets import load_table, make_cross_domain

SOURCE, TARGET = "action", "rpg"
PROBES = {
    "linear": LogisticRegression(),
    "MLP": MLPClassifier(64, learning_rate_init=0.01, tol=0.01, n_iter_no_change=3, random_state=0),
    "trees": ExtraTreesClassifier(30, random_state=0),
}


def without_shared_users(X, target, share=1.0, source=SOURCE):
    """Return a share of the target's rows, and the source's rows of active users who have none."""
    rows = X[X["domain"] == target]
    strangers = X[(X["domain"] == source) & ~X["user"].isin(rows["user"])]
    dense = strangers[strangers.groupby("user")["item"].transform("size") >= 8]
    return pd.concat([dense, rows.sample(frac=share, random_state=2020)])


def thinned_away(X, train, target):
    """Return the rows that the thinning took from the target's remaining users."""
    own, rows = train[train["domain"] == target], X[X["domain"] == target]
    return rows[rows["user"].isin(own["user"])].drop(own.index)


def ablations(target, **shared):
    """Return TDAR with and without its parts. With `memory`, they share the earlier stages."""
    still = {"learning_rate": 0, "source_learning_rate": 0, "max_epochs": 1}
    return {
        "TextCF": TDAR(target, alignment_rate=0, **still, **shared),
        "TDAR": TDAR(target, **shared),
        "no anchor": TDAR(target, anchor_weight=0, **shared),
        "no adversary": TDAR(target, alignment_rate=1e-12, **shared),
        "neither": TDAR(target, alignment_rate=0, **shared),
    }


def ndcg_by_user(model, test):
    lists = model.recommend(test["user"].unique(), domain=test["domain"].iloc[0])
    hits = lists.merge(test[["user", "item"]])
    gain = (1 / np.log2(hits["rank"] + 1)).groupby(hits["user"]).sum()
    n_wanted = test.groupby("user").size().clip(upper=10)
    ideal = np.cumsum(1 / np.log2(np.arange(2, 12)))[n_wanted - 1]
    return gain.reindex(n_wanted.index, fill_value=0) / ideal


def probe(model, train, kind, by_history=False):
    """Return how often fresh classifiers tell the two domains' factors apart; chance is 0.5.

    Users whose only row is the same item have nearly the same vector, which a probe can learn by
    heart. `by_history` keeps users with equal histories in one fold.
    """
    rng, sides = np.random.default_rng(0), []
    for domain, part in model.embeddings_.items():
        vectors = pd.DataFrame(getattr(part, f"{kind}_factors"))
        if by_history:
            histories = train[train["domain"] == domain].groupby("user")["item"].agg(frozenset)
            vectors.index = histories[model.data_.users.values[part.members]].factorize()[0]
        sides.append(vectors.sample(frac=1, random_state=rng))
    n = min(1000, *map(len, sides))
    vectors, labels = pd.concat([side[:n] for side in sides]), np.repeat([0, 1], n)
    cv = list(StratifiedGroupKFold(3).split(vectors, labels, 2 * vectors.index + labels))
    return {
        name: cross_val_score(make_pipeline(StandardScaler(), each), vectors, labels, cv=cv).mean()
        for name, each in PROBES.items()
    }


def probes(model, train):
    return {
        "items": probe(model, train, "item"),
        "users": probe(model, train, "user"),
        "users, by history": probe(model, train, "user", by_history=True),
    }


def main(share="0.1", source=SOURCE, paper=""):
    try:
        table = load_table("steam")
    except FileNotFoundError:
        planted = make_cross_domain(400, 100, domains=[source, TARGET], overlap=0, random_state=0)
        table = planted.interactions
    train = without_shared_users(table, TARGET, float(share), source)
    own, test = train[train["domain"] == TARGET], thinned_away(table, train, TARGET)
    print(f"{len(own):,} target rows, {len(test):,} test rows of {test['user'].nunique():,} users")

    alone = {"popularity": Popularity(), "MF": LogisticMF(random_state=0)}
    with TemporaryDirectory() as cache:
        shared = {"memory": cache, "random_state": 0}
        models = ablations(TARGET, **shared)
        if paper:
            alone["NeuMF"] = NeuMF(random_state=0)
            for kind in LogisticMF, DeepCoNN, TextCF:
                alone[f"paper's {kind.__name__}"] = kind(random_state=0, **kind.PAPER)
            for kind in DANN, RecDAN:
                models[f"paper's {kind.__name__}"] = kind(TARGET, random_state=0, **kind.PAPER)
            models["paper's TDAR"] = TDAR(TARGET, **shared, **TDAR.PAPER)
            control = TDAR.PAPER | {"alignment_rate": 0}
            models["paper's TDAR, no alignment"] = TDAR(TARGET, **shared, **control)
        scores = {name: ndcg_by_user(model.fit(own), test) for name, model in alone.items()}
        scores |= {name: ndcg_by_user(model.fit(train), test) for name, model in models.items()}

    for name, ndcg in scores.items():
        gain = ndcg - scores["TextCF"]
        print(f"{name}: NDCG@10 {ndcg.mean():.4f}, {gain.mean():+.4f} ± {1.96 * gain.sem():.4f}")
    for name in "neither", "TDAR":
        print(pd.DataFrame(probes(models[name], train)).rename_axis(name).round(2))


if __name__ == "__main__":
    main(*sys.argv[1:])
