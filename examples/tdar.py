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
from sklearn.model_selection import cross_val_score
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


def ndcg_by_user(model, test):
    hits = model.recommend(test["user"].unique(), domain=TARGET).merge(test[["user", "item"]])
    gain = (1 / np.log2(hits["rank"] + 1)).groupby(hits["user"]).sum()
    n_wanted = test.groupby("user").size().clip(upper=10)
    ideal = np.cumsum(1 / np.log2(np.arange(2, 12)))[n_wanted - 1]
    return gain.reindex(n_wanted.index, fill_value=0) / ideal


def probe(model, kind):
    """Return how often fresh classifiers tell the two domains' factors apart; chance is 0.5."""
    sides = [getattr(part, f"{kind}_factors") for part in model.embeddings_.values()]
    n, rng = min(1000, *map(len, sides)), np.random.default_rng(0)
    vectors, labels = np.vstack([rng.permutation(side)[:n] for side in sides]), np.repeat([0, 1], n)
    return {
        name: cross_val_score(make_pipeline(StandardScaler(), each), vectors, labels, cv=3).mean()
        for name, each in PROBES.items()
    }


def main(share="0.1", source=SOURCE, paper=""):
    try:
        table = load_table("steam")
    except FileNotFoundError:
        planted = make_cross_domain(400, 100, domains=[source, TARGET], overlap=0, random_state=0)
        table = planted.interactions
    train = without_shared_users(table, TARGET, float(share), source)
    own, test = train[train["domain"] == TARGET], table[table["domain"] == TARGET]
    test = test[test["user"].isin(own["user"])].drop(own.index)  # what the thinning took from them
    print(f"{len(own):,} target rows, {len(test):,} test rows of {test['user'].nunique():,} users")

    alone = {"popularity": Popularity(), "MF": LogisticMF(random_state=0)}
    with TemporaryDirectory() as cache:
        shared = {"memory": cache, "random_state": 0}
        still = {"learning_rate": 0, "source_learning_rate": 0, "max_epochs": 1}
        models = {
            "TextCF": TDAR(
                TARGET, alignment_rate=0, **still, **shared
            ),  # the cached stage, as it is
            "TDAR, no alignment": TDAR(TARGET, alignment_rate=0, **shared),
            "TDAR, change of basis only": TDAR(TARGET, alignment_rate=1e-12, **shared),
            "TDAR": TDAR(TARGET, **shared),
        }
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
    probes = {
        (name, kind): probe(models[name], kind)
        for name in ("TDAR, no alignment", "TDAR, change of basis only", "TDAR")
        for kind in ("user", "item")
    }
    print(pd.DataFrame(probes).T.round(2))


if __name__ == "__main__":
    main(*sys.argv[1:])
