"""Randomised and Optuna searches
==============================

Any tuner that works with scikit-learn works here. Both searches below get the same number of
trials and the same splits, and their winners are judged on users whom neither has seen.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import optuna
from scipy.stats import loguniform
from sklearn.base import clone
from sklearn.model_selection import RandomizedSearchCV, cross_val_score

from skcross import CMF
from skcross.datasets import make_cross_domain
from skcross.metrics import ranking_scorer
from skcross.model_selection import ColdUserSplit, compare

N_TRIALS = 20
RANGES = {"source_weight": (0.05, 5.0), "regularization": (0.2, 3.0), "alpha": (1.0, 40.0)}

X = make_cross_domain(n_users=1500, random_state=0).interactions
cv = ColdUserSplit(target="music", n_splits=2, random_state=0)
train, test = next(cv.split(X))
model = CMF(n_factors=32, target="music", random_state=0)
scorer = ranking_scorer("ndcg@10")

# %%
# A randomised search draws each parameter from a distribution.

distributions = {name: loguniform(*bounds) for name, bounds in RANGES.items()}
search = RandomizedSearchCV(
    model, distributions, n_iter=N_TRIALS, scoring=scorer, cv=cv, random_state=0
).fit(X.iloc[train])

# %%
# Optuna (``pip install optuna``) learns where to look. Its objective is a cross-validation.


def objective(trial: optuna.Trial) -> float:
    drawn = {name: trial.suggest_float(name, *bounds, log=True) for name, bounds in RANGES.items()}
    candidate = clone(model).set_params(**drawn)
    return cross_val_score(candidate, X.iloc[train], scoring=scorer, cv=cv).mean()


optuna.logging.set_verbosity(optuna.logging.WARNING)
study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
study.optimize(objective, n_trials=N_TRIALS)

# %%
# The best of many validation scores is partly luck, so the held-out users have the last word.

models = {
    "untuned": model,
    "randomised": search.best_estimator_,
    "optuna": clone(model).set_params(**study.best_params),
}
report = compare(models, X, cv=[(train, test)])
print(report)

figure, (progress, outcome) = plt.subplots(1, 2, figsize=(9, 3.2), layout="constrained")
trials = {
    "randomised": search.cv_results_["mean_test_score"],
    "optuna": [trial.value for trial in study.trials],
}
for name, scores in trials.items():
    progress.step(range(1, N_TRIALS + 1), np.maximum.accumulate(scores), where="post", label=name)
progress.set(title="Validation", xlabel="trial", ylabel="best ndcg@10", xticks=[1, 10, N_TRIALS])
progress.legend()
outcome.set(title="Held-out users")
report.plot(ax=outcome)

folder = Path("build/examples")
folder.mkdir(parents=True, exist_ok=True)
figure.savefig(folder / "searches.png")
