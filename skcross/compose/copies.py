"""Update a wrapped estimator, and leave the one that is serving as it is."""

import copy
from typing import Any

from skcross._typing import Table
from skcross.base import Recommender
from skcross.nesting import partial_fit


def updated_copy(estimator: Any, X: Table, **side_data: Table) -> Any:
    """Return a copy of a fitted model, pipeline or search that has learned the new rows."""
    # A model replaces its attributes, but a pipeline would share its last step.
    duplicate = copy.copy if isinstance(estimator, Recommender) else copy.deepcopy
    return partial_fit(duplicate(estimator), X, **side_data)
