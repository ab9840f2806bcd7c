"""Ratings and reviews: DHCD
=========================

The experiments of Doan and Sahebi (2019), with each network in its published form, on two Steam
genres. The review heads are small, all alike, so that it runs in minutes. Without steam.parquet in
SKCROSS_DATA, planted data stand in.
"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone

import skcross
from skcross.datasets import load_table, make_cross_domain
from skcross.exceptions import UnknownUserWarning
from skcross.model_selection import TemporalSplit

warnings.simplefilter("ignore", UnknownUserWarning)
try:
    X = load_table("steam").query("domain in ['rpg', 'simulation']")
    X = X[X.groupby("user")["item"].transform("size") >= 5]
except FileNotFoundError:
    X = make_cross_domain(80, 40, random_state=0).interactions
train, test = (X.iloc[rows] for rows in next(TemporalSplit(per_user=True).split(X)))
n_in_domain = train.groupby(["user", "domain"]).size()
is_cold = n_in_domain.reindex(pd.MultiIndex.from_frame(test[["user", "domain"]]), fill_value=0)
is_cold = is_cold.to_numpy() <= 1
print(f"{len(train):,} training rows, and {len(test):,} test rows, of which {is_cold.sum():,} cold")

SEEDS = 0, 1
TRAINING = {"batch_size": 256, "max_epochs": 8}
TEXT = {"embedding_size": 16, "hidden_size": 32, "vocabulary_size": 300, "max_length": 12}


def published(name, **settings):
    kind = getattr(skcross, name)
    return kind(**kind.PAPER | TRAINING | settings)


def fit(model):
    return [clone(model).set_params(random_state=seed).fit(train) for seed in SEEDS]


def with_interval(differences):
    """Return a mean over rows, and its 95% interval when users are the independent units."""
    by_user = (differences - differences.mean()).groupby(test["user"]).sum()
    return f"{differences.mean():+.4f} ± {1.96 * np.linalg.norm(by_user) / len(differences):.4f}"


# %%
# Ratings: does DHCD beat the baselines, and do its reviews help?

# The penalties are 12 for layers and 4 for dot products.
dhcd = published("DHCD", regularization=12, **TEXT)
models = {
    "RatingBlend": skcross.RatingBlend(),
    "MF": skcross.MatrixFactorization(),
    "NCF": published("NCF", regularization=12),
    "CDL": published("CDL", regularization=4, vocabulary_size=300, hidden_size=50),
    "CFGCN": published("CFGCN", regularization=4, **TEXT),
    "CDN": published("CDN", regularization=12),
    "DHCD": dhcd,
}
fitted = {name: fit(model) for name, model in models.items()}
for name in ("MF", "NCF", "CDN"):
    alone = (clone(models[name]).set_params(random_state=seed) for seed in SEEDS)
    fitted[f"{name}, each domain alone"] = [skcross.SingleDomain(each).fit(train) for each in alone]
errors = {
    name: sum((model.predict(test) - test["rating"]) ** 2 for model in seeds) / len(seeds)
    for name, seeds in fitted.items()
}
table = {
    name: {
        "RMSE": error.mean() ** 0.5,
        "MSE less DHCD's": with_interval(error - errors["DHCD"]),
        "the same, cold": with_interval((error - errors["DHCD"])[is_cold]),
    }
    for name, error in errors.items()
}
print(pd.DataFrame.from_dict(table, orient="index").round(4).to_string())

# %%
# Convergence: the training loss of the ratings, from the same random start.

losses = {
    name: fitted[name][0].history_.set_index("epoch")["train_rating"] for name in ("DHCD", "CDN")
}
print(pd.DataFrame(losses).round(3))
Path("build/examples").mkdir(parents=True, exist_ok=True)
pd.DataFrame(losses).plot(marker=".").figure.savefig("build/examples/dhcd_convergence.png")

# %%
# Reviews: perplexity, and how it trades against the ratings. The whole loss chooses the epoch.

writers = {
    "WordLSTM": published("WordLSTM", **TEXT),
    "CFGCN": clone(models["CFGCN"]).set_params(monitor="both"),
    "DHCD": clone(dhcd).set_params(monitor="both"),
    "DHCD, rating_weight=100": clone(dhcd).set_params(monitor="both", rating_weight=100),
}
for name, model in writers.items():
    line = f"{name}: perplexity {model.set_params(random_state=0).fit(train).perplexity(test):.2f}"
    if hasattr(model, "predict"):
        line += f", RMSE {np.mean((model.predict(test) - test['rating']) ** 2) ** 0.5:.4f}"
    print(line)
print(writers["DHCD"].generate(test[:3], temperature=0.7))
