"""What the estimators that wrap another one share."""

import copy
from collections.abc import Hashable
from typing import Any

import pandas as pd
from sklearn.base import is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags

from skcross._typing import Table
from skcross.base import Recommender
from skcross.nesting import innermost, partial_fit, unwrap


class Wrapper(Recommender):
    """A recommender that takes its target, kind and abilities from the model in `estimator`."""

    estimator: Any

    def _inner(self) -> Any:
        """Return that model, as it was given."""
        given = self.estimator
        return unwrap(given)[1] if isinstance(given, FrozenEstimator) else innermost(given)

    def _fitted(self, estimator: Any, table: pd.DataFrame) -> Any:
        # A search's own scorers need the ratings as y.
        ratings = table.get("rating") if is_regressor(self) else None
        return estimator.fit(table if len(table) else None, ratings)

    def _target(self) -> Hashable | None:
        model = self._inner()  # The language models are plain estimators, with no target.
        return model._target() if isinstance(model, Recommender) else None

    def _can_update(self) -> bool:
        return isinstance(model := self._inner(), Recommender) and model._can_update()

    @property
    def _fallback_answer(self) -> str:  # type: ignore[override]
        return self._inner()._fallback_answer

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self._inner())


def updated_copy(estimator: Any, X: Table, **side_data: Table) -> Any:
    """Return a copy of a fitted model, pipeline or search that has learned the new rows."""
    # A model replaces its attributes, but a pipeline would share its last step.
    duplicate = copy.copy if isinstance(estimator, Recommender) else copy.deepcopy
    return partial_fit(duplicate(estimator), X, **side_data)
