"""Ratings and reviews: DHCD
=========================

The experiments of Doan and Sahebi (2019). Run ``python examples/dhcd.py [DATA [EXPERIMENT ...]]``,
where DATA is steam (the default), tripadvisor, instruments or douban. The review heads are smaller
than the defaults, all alike, so that everything runs in minutes.
"""

import sys
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import root_mean_squared_error

from skcross import (
    CDL,
    CDN,
    CFGCN,
    DHCD,
    NCF,
    CharLSTM,
    MatrixFactorization,
    SingleDomain,
    WordLSTM,
)
from skcross.datasets import load_amazon, load_table, make_cross_domain
from skcross.exceptions import UnknownUserWarning
from skcross.model_selection import TemporalSplit, WarmSplit, compare

warnings.simplefilter("ignore", UnknownUserWarning)
name = sys.argv[1] if sys.argv[1:] else "steam"
try:
    if name == "instruments":
        X = load_amazon("Musical_Instruments", download=False)
    else:
        X = load_table(name)
except FileNotFoundError:
    print(f"{name} is not in SKCROSS_DATA; using planted data.")
    name, X = "planted", make_cross_domain(80, 40, random_state=0).interactions

cv = TemporalSplit() if "time" in X else WarmSplit(n_splits=1, random_state=0)
train, test = (X.iloc[rows] for rows in next(cv.split(X)))
test_reviews = test.sample(min(len(test), 4000), random_state=0)
folder = Path("build/examples")
folder.mkdir(parents=True, exist_ok=True)

shared = {"max_batches": 200, "random_state": 0}
text = {"embedding_size": 32, "hidden_size": 64, "vocabulary_size": 3000, "max_length": 30}
# Each network as published: only CFGCN has biases. Each penalty was chosen from 1 to 30, on the
# last fifth of Steam's training rows.
dhcd = DHCD(baseline="mean", regularization=12, **text, **shared)
cdn = CDN(baseline="mean", regularization=12, **shared)
ncf = NCF(baseline="mean", regularization=12, **shared)
cdl = CDL(baseline="mean", regularization=4, vocabulary_size=500, hidden_size=100, **shared)
cfgcn = CFGCN(baseline="bias", regularization=4, **text, **shared)


def ratings():
    """Compare single with cross-domain, by domain, and for users with few ratings in the domain."""
    models = {"mf": MatrixFactorization(random_state=0), "ncf": ncf, "cdn": cdn}
    if "review" in X:
        models["cdl"] = cdl
        for label, model in {"cfgcn": cfgcn, "dhcd": dhcd}.items():
            models[label] = clone(model).set_params(monitor="rating")
    if X["domain"].nunique() > 1:
        models |= {f"{label} alone": SingleDomain(model) for label, model in models.items()}
    report = compare(models | {"dhcd, blended": DHCD(monitor="rating", **text, **shared)}, X, cv=cv)
    print(report)
    return report.plot()


def perplexity():
    """Predict the held-out reviews, and write a few."""
    models = {
        "char lstm": CharLSTM(**text, **shared),
        "word lstm": WordLSTM(**text, **shared),
        "cfgcn": cfgcn,
        "dhcd": dhcd,
        "dhcd, blended": (writer := DHCD(**text, **shared)),
    }
    totals = {label: m.fit(train).review_losses(test_reviews).sum() for label, m in models.items()}
    table = pd.DataFrame(totals).T
    table["perplexity"] = np.exp(table["loss"] / table["n_tokens"])
    table["unknown share"] = table["n_unknown"] / table["n_tokens"]
    print(table[["perplexity", "unknown share"]].round(3))

    pairs = test_reviews.head(4)
    written = writer.generate(pairs, temperature=0.7)
    for row, rating, review in zip(pairs.itertuples(), writer.predict(pairs), written, strict=True):
        print(f"\n{row.domain} {row.item}, rated {row.rating}, predicted {rating:.2f}\n  {review}")
    return table["perplexity"].plot.barh(logx=True, xlabel="perplexity per word").figure


def convergence():
    """See whether the reviews make the training rating loss fall sooner."""
    fitted = {type(m).__name__: clone(m).set_params(patience=None).fit(train) for m in (dhcd, cdn)}
    losses = pd.DataFrame(
        {
            label: model.history_.set_index("epoch")["train_rating"]
            for label, model in fitted.items()
        }
    )
    print(losses.round(4))
    return losses.plot(marker=".", ylabel="training rating loss").figure


def tradeoff():
    """Shift the weight from the reviews to the ratings."""
    results = {}
    for weight in (0.01, 0.1, 1, 10, 100):
        model = clone(dhcd).set_params(rating_weight=weight).fit(train)
        rmse = root_mean_squared_error(test["rating"], model.predict(test))
        results[weight] = {"rmse": rmse, "perplexity": model.perplexity(test_reviews)}
    table = pd.DataFrame(results).T.rename_axis("rating_weight")
    print(table.round(4))
    return table.plot(subplots=True, logx=True, marker=".")[0].figure


for experiment in (ratings, perplexity, convergence, tradeoff) if "review" in X else (ratings,):
    if experiment.__name__ in sys.argv[2:] or not sys.argv[2:]:
        print(f"\n== {experiment.__doc__}\n")
        figure = experiment()
        figure.savefig(folder / f"dhcd_{name}_{experiment.__name__}.png", bbox_inches="tight")
        plt.close("all")
