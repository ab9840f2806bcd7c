"""The order of the items that are not candidates: a linear model of the retrievers' scores.

Far down a list most retrievers score 0, so the blend that picks the top orders the rest badly.
"""

import numpy as np

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.compose.auto.candidates import Retrieval
from skcross.compose.auto.stage import Plan

_N_NEGATIVES = 8
_LEAST_PAIRS = 400
_SHRINKAGE = 0.14


def tail_names(plan: Plan) -> list[str]:
    """Return the names of the model's features."""
    return ["item: popularity", "item: is new", *(k for k, v in plan.weights.items() if v)]


def tail_feature(retrieval: Retrieval, name: str, items: IntArray | None) -> FloatArray:
    """Return a feature of each user's row of `items`, or of all items."""
    if name in retrieval.scales:
        scaled = retrieval.values(name, items) * (100 * retrieval.scales[name])[:, None]
        return np.copysign(np.log1p(np.abs(scaled)), scaled)
    popularity = retrieval.stage.popularity[slice(None) if items is None else items]
    return (
        np.log1p(popularity) if name == "item: popularity" else (popularity == 0).astype(np.float32)
    )


def tail_scores(retrieval: Retrieval, items: IntArray | None) -> FloatArray:
    """Return the model's scores, all below 0, for each user's row of `items` or for all items."""
    assert retrieval.plan.tail is not None
    terms = retrieval.plan.tail.items()
    logits = sum(
        np.float32(weight) * tail_feature(retrieval, name, items) for name, weight in terms
    )
    return -np.exp(-np.clip(logits, -60, 60) / 4)


def tail_examples(
    retrieval: Retrieval,
    missed: tuple[IntArray, IntArray],
    is_offered: BoolArray,
    rng: np.random.Generator,
) -> FloatArray:
    """Return differences in the features between a hidden item that was missed and random ones."""
    n_users, names = len(retrieval.items), tail_names(retrieval.plan)
    items = rng.integers(len(is_offered), size=(n_users, 1 + _N_NEGATIVES), dtype=np.int32)
    items[:, 0], order = -1, rng.permutation(len(missed[0]))
    items[missed[0][order], 0] = missed[1][order]
    items[np.triu(items[:, :, None] == items[:, None], 1).any(axis=1)] = -1  # drawn before
    is_listed = (items[:, :, None] == retrieval.items[:, None]).any(axis=2)
    is_seen = ~retrieval.is_unseen()[np.arange(n_users)[:, None], items]
    is_fair = (items[:, :1] >= 0) & (items >= 0) & is_offered[items] & ~is_listed & ~is_seen
    features = np.stack([tail_feature(retrieval, name, items) for name in names], axis=-1)
    return (features[:, :1] - features[:, 1:])[is_fair[:, 1:]]


def fit_tail(differences: FloatArray, plan: Plan) -> dict[str, float] | None:
    """Return the coefficients of a pairwise logistic regression, or None on too few pairs."""
    from sklearn.linear_model import LogisticRegression  # slow to load, and serving needs none

    if len(differences) < _LEAST_PAIRS:
        return None
    signs = np.resize([1, -1], len(differences))
    # Shrinking the features raises the penalty, whose parameter scikit-learn is renaming.
    model = LogisticRegression(fit_intercept=False, max_iter=500)
    model.fit(differences.astype(np.float64) * (_SHRINKAGE * signs[:, None]), signs)
    return dict(zip(tail_names(plan), (_SHRINKAGE * model.coef_[0]).tolist(), strict=True))
