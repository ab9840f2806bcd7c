"""Reviews only: TDAR
==================

The comparison of Yu et al. (KDD 2020), on Steam genres with no user in common. Action games are
the source and role-playing games the target, whole and thinned to 30%. Without steam.parquet in
SKCROSS_DATA, planted data stand in.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skcross import DANN, TDAR, DeepCoNN, LogisticMF, NeuMF, RecDAN, TextCF, TextMemoryNetwork
from skcross.datasets import load_table, make_cross_domain
from skcross.model_selection import Report, WarmSplit, compare

SOURCE, TARGET = "action", "rpg"
METRICS = ["ndcg@10", "f1@10", "ndcg@2", "f1@2"]
STRONG_ALIGNMENT = 0.005
OUTPUT = Path("build/examples")

#: The share of the target's rows, and the number of splits. Few rows need more splits.
TARGETS = {"thinned": (0.3, 2), "full": (1.0, 1)}

#: The differences that say where the accuracy comes from.
STEPS = {
    "the target's text": ("TextCF alone", "MF"),
    "the source's words": ("TextCF", "TextCF alone"),
    "training on positives only": ("TDAR, no alignment", "TextCF"),
    "alignment": ("TDAR", "TDAR, no alignment"),
    "strong alignment": ("TDAR, strong alignment", "TDAR, no alignment"),
}


def without_shared_users(X: pd.DataFrame, target: str, share: float = 1.0) -> pd.DataFrame:
    """Return a share of the target's rows, and the source's rows of active users who have none."""
    rows = X[X["domain"] == target]
    strangers = X[(X["domain"] == SOURCE) & ~X["user"].isin(rows["user"])]
    dense = strangers[strangers.groupby("user")["item"].transform("size") >= 8]
    return pd.concat([dense, rows.sample(frac=share, random_state=2020)], ignore_index=True)


def alone(model):
    """Let a model learn from the target's rows only."""
    return make_pipeline(FunctionTransformer(lambda X: X[X["domain"] == TARGET]), model)


def papers_tdar(**settings) -> TDAR:
    network = TextMemoryNetwork(
        word_prior=False,
        normalize=False,
        n_topics=0,
        history_weight=0,
        text_weight=1,
        popularity_weight=0,
        max_words=200,
        temperature=100,
        regularization=0.001,
        learning_rate=0.01,
        max_epochs=5,
    )
    text_cf = TextCF(
        64, text_network=network, joint=True, n_negatives=1, optimizer="sgd", regularization=0.05
    )
    rates = {"learning_rate": 0.05, "source_learning_rate": 0.01, "classifier_learning_rate": 0.01}
    return TDAR(TARGET, text_cf=text_cf, restart_target=True, max_epochs=20, **rates, **settings)


def contenders(cache: str) -> dict:
    seeded = {"random_state": 0}
    cached = seeded | {"memory": cache}
    return {
        "MF": alone(LogisticMF(**seeded)),
        "NeuMF": alone(NeuMF(**seeded)),
        "DeepCoNN": alone(DeepCoNN(**seeded)),
        "DANN": DANN(TARGET, **seeded),
        "Rec-DAN": RecDAN(TARGET, **seeded),
        "TMN alone": alone(TextMemoryNetwork(**seeded)),
        "TextCF alone": alone(TextCF(**seeded)),
        "TextCF": TextCF(**cached),
        "TDAR": TDAR(TARGET, **cached),
        "TDAR, no alignment": TDAR(TARGET, alignment_rate=0, **cached),
        "TDAR, strong alignment": TDAR(TARGET, alignment_rate=STRONG_ALIGNMENT, **cached),
        "paper's TDAR": papers_tdar(**cached),
        "paper's TDAR, no alignment": papers_tdar(alignment_rate=0, **cached),
    }


def print_gains(report: Report) -> None:
    ndcg = report.per_user.pivot_table("ndcg@10", "user", "model")
    for cause, (better, worse) in STEPS.items():
        gain = ndcg[better] - ndcg[worse]
        print(f"NDCG@10 from {cause}: {gain.mean():+.4f} ± {1.96 * gain.sem():.4f}")


def plot_alignment(train: pd.DataFrame, models: dict) -> None:
    """Draw the factors of both domains on their first two principal axes."""
    figure, axes = plt.subplots(2, len(models), figsize=(11, 7), layout="constrained")
    for column, (name, model) in zip(axes.T, models.items(), strict=True):
        parts = model.fit(train).embeddings_
        for ax, kind in zip(column, ("user", "item"), strict=True):
            factors = {domain: getattr(parts[domain], f"{kind}_factors") for domain in parts}
            plane = PCA(2, random_state=0).fit(np.concatenate(list(factors.values())))
            for domain, vectors in factors.items():
                ax.scatter(*plane.transform(vectors).T, s=4, alpha=0.4, label=domain)
            accuracy = model.history_[f"train_{kind}_accuracy"].iloc[-1]
            ax.set_title(f"{name}\n{kind}s, told apart {accuracy:.0%} of the time", fontsize=10)
    axes[0, 0].legend(markerscale=3)
    figure.savefig(OUTPUT / "tdar_embeddings.png")


def main() -> None:
    try:
        table = load_table("steam")
    except FileNotFoundError:
        planted = make_cross_domain(400, 100, domains=[SOURCE, TARGET], overlap=0, random_state=0)
        table = planted.interactions
    OUTPUT.mkdir(parents=True, exist_ok=True)

    with TemporaryDirectory() as cache:
        models = contenders(cache)
        for name, (share, n_splits) in TARGETS.items():
            cv = WarmSplit(TARGET, n_splits=n_splits, random_state=2020)
            X = without_shared_users(table, TARGET, share)
            report = compare(models, X, cv=cv, metrics=METRICS)
            print(f"\nThe {name} target: {report}\n")
            print_gains(report)
            report.plot().savefig(OUTPUT / f"tdar_{name}.png")

        train = X.iloc[next(cv.split(X))[0]]
        names = "TDAR, no alignment", "TDAR", "TDAR, strong alignment"
        plot_alignment(train, {name: models[name] for name in names})

    user = train["user"].iloc[-1]
    item = models["TDAR"].recommend(user, k=1)["item"].item()
    print(f"\nWhy user {user} gets item {item}:\n{models['TDAR'].explain(user, item, k=5)}")


if __name__ == "__main__":
    main()
