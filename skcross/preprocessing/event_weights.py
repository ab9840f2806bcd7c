"""Weigh views, carts and purchases differently, for any model."""

from collections.abc import Hashable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from skcross._typing import Table
from skcross.data import as_table
from skcross.data.muting import reweigh
from skcross.data.rows import event_factors
from skcross.data.side import check_event_weights
from skcross.data.tables import is_table


class EventWeights(TransformerMixin, BaseEstimator):
    """Multiply the weight of each row by that of its kind of event.

    Parameters
    ----------
    weights : mapping, optional
        A weight for values of the ``event`` column. Other values weigh 1, and 0 mutes a kind.

    Attributes
    ----------
    weights_ : dict or None
        The weights in use.

    Examples
    --------
    >>> X = pd.DataFrame({"user": 1, "item": ["a", "b"], "event": ["view", "purchase"]})
    >>> EventWeights({"purchase": 5}).fit_transform(X)["weight"].tolist()
    [1.0, 5.0]
    """

    def __init__(self, weights: Mapping[Hashable, float] | None = None) -> None:
        self.weights = weights

    def fit(self, X: Table, y: Any = None) -> Self:
        """Check the weights against the events of `X`."""
        self.weights_ = check_event_weights(self.weights, as_table(X))
        return self

    def transform(self, X: Table) -> pd.DataFrame:
        """Return `X` with the new weights, and the given ones as ``unfiltered_weight``."""
        check_is_fitted(self)
        table = as_table(X, allow_empty=True)
        return reweigh(table, event_factors(table, self.weights_), reversibly=True)

    def fit_transform(self, X: Table, y: Any = None) -> pd.DataFrame:
        """Fit, and return `X` with the new weights."""
        table = as_table(X)
        return reweigh(table, event_factors(table, self.fit(table).weights_))

    def transform_history(self, history: Any) -> Any:
        """Weigh fresh rows. Without an ``event`` column, they count as typical training rows."""
        if not is_table(history) or isinstance(history, np.ndarray):
            return history
        table = as_table(history, ["item"], name="history", allow_empty=True)
        return reweigh(table, event_factors(table, self.weights_)) if "event" in table else table
