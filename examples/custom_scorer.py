"""A scorer of your own
====================

A scorer is a function of a fitted model and held-out rows. This shop earns more on its rarer
records, so it tunes for the margin on the offers that are taken, and watches NDCG beside it.
"""

from pathlib import Path

import pandas as pd
from sklearn.model_selection import GridSearchCV

import skcross
from skcross import BPR
from skcross.datasets import make_cross_domain
from skcross.metrics import ranking_scorer
from skcross.model_selection import WarmSplit

X = make_cross_domain(n_users=1500, random_state=0).interactions
buyers = X[X["domain"] == "music"].groupby("item").size()
margin = 100 / buyers


def margin_per_user(estimator, held_out: pd.DataFrame, y=None) -> float:
    users = held_out["user"].unique()
    offers = skcross.recommend(estimator, users, k=10, domain="music")
    taken = offers.merge(held_out, on=["user", "item"])
    return taken["item"].map(margin).sum() / len(users)


search = GridSearchCV(
    BPR(random_state=0),
    {"popularity_weight": [0.0, 0.25, 0.5, 1.0, 1.5]},
    scoring={"margin": margin_per_user, "ndcg@10": ranking_scorer("ndcg@10")},
    refit="margin",
    cv=WarmSplit(target="music", n_splits=3, random_state=0),
).fit(X)

results = pd.DataFrame(search.cv_results_).set_index("param_popularity_weight")
results = results.filter(like="mean_test_").rename_axis("popularity_weight")
print(results.round(3))
print(f"\nChosen for its margin: {search.best_params_}")

folder = Path("build/examples")
folder.mkdir(parents=True, exist_ok=True)
panels = results.plot(subplots=True, marker="o")
panels[0].figure.savefig(folder / "custom_scorer.png")
