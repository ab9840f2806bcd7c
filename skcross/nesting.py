"""Reach the model inside any nest of pipelines and searches."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if

from skcross.data.tables import is_table, to_pandas

#: The user of a session that names none.
ANONYMOUS = "\0anonymous"


def unwrap(estimator: Any) -> tuple[list[Any], Any]:
    """Return the fitted pipeline steps that come before a model, and the model."""
    steps = []
    while True:
        if isinstance(estimator, FrozenEstimator):
            estimator = estimator.estimator
        elif isinstance(estimator, Pipeline):
            *before, estimator = _steps(estimator)
            steps += before
        elif hasattr(estimator, "recommend"):
            return steps, estimator
        elif hasattr(estimator, "best_estimator_"):
            estimator = estimator.best_estimator_
        elif hasattr(estimator, "refit"):
            raise NotFittedError(
                f"This {type(estimator).__name__} holds no fitted model. Fit it, with refit=True "
                "or refit set to one of its metrics."
            )
        else:
            raise TypeError(
                f"{type(estimator).__name__} is not a recommender, or a pipeline or search that "
                "ends in one."
            )


def _steps(step: Any) -> list[Any]:
    if isinstance(step, Pipeline):
        return [inner for _, each in step.steps for inner in _steps(each)]
    return [] if step in (None, "passthrough") else [step]


def innermost(estimator: Any) -> Any:
    """Return the model that pipelines and searches wrap, as it was given, fitted or not."""
    while not hasattr(estimator, "recommend"):
        if isinstance(estimator, Pipeline):
            estimator = estimator.steps[-1][1]
        elif hasattr(estimator, "estimator"):
            estimator = estimator.estimator
        else:
            break
    return estimator


def find_parameters(estimator: Any, name: str) -> dict[str, Any]:
    """Return the values of the parameters called `name`, at any depth, by their paths."""
    parameters: dict[str, Any] = getattr(estimator, "get_params", dict)()
    return {path: value for path, value in parameters.items() if path.rpartition("__")[2] == name}


def set_everywhere(estimator: Any, name: str, value: Any) -> Any:
    """Set the parameters called `name`, at any depth, and return `estimator`."""
    return estimator.set_params(**dict.fromkeys(find_parameters(estimator, name), value))


def if_inner_has(method: str) -> Any:
    """Offer a wrapper's method only if the model inside its `estimator` has `method`."""
    return available_if(lambda self: hasattr(innermost(self.estimator), method))


def recommend(estimator: Any, users: Any = None, k: int = 10, **options: Any) -> pd.DataFrame:
    """List the best items for each user, through any nest of pipelines and searches.

    Parameters
    ----------
    estimator : estimator
        A fitted model, or a fitted ``Pipeline`` or search object that ends in one.
    users : id or collection of ids, optional
        By default all known users.
    k : int, default=10
        The length of a list.
    **options
        ``domain``, ``exclude_seen``, ``candidates``, ``exclude`` and ``history``, as in
        :meth:`skcross.base.Recommender.recommend`. A pipeline's steps transform ``history``.

    Returns
    -------
    pandas.DataFrame
        ``user, item, domain, score, rank``.

    Examples
    --------
    >>> import skcross
    >>> from sklearn.pipeline import make_pipeline
    >>> X = skcross.datasets.make_cross_domain(random_state=0).interactions
    >>> steps = skcross.preprocessing.MinRating(4), skcross.Popularity()
    >>> skcross.recommend(make_pipeline(*steps).fit(X), users=0, k=3, domain="music").shape
    (3, 5)
    """
    steps, model = unwrap(estimator)
    history: Any = options.get("history")
    if steps and (is_table(history) or np.ndim(history) == 2):
        options["history"] = _through(steps, history, "history")
    return model.recommend(users, k, **options)


def partial_fit(estimator: Any, X: Any = None, y: Any = None, **side_data: Any) -> Any:
    """Update the model inside any nest of pipelines and searches with new rows.

    A pipeline's steps are not fitted again. They transform the new rows as they do a ``history``.

    Parameters
    ----------
    estimator : estimator
        A fitted model, or a fitted ``Pipeline`` or search object that ends in one.
    X, y, **side_data
        As in :meth:`skcross.base.Recommender.partial_fit`.

    Returns
    -------
    estimator
        The one that was given.

    Examples
    --------
    >>> import skcross
    >>> from sklearn.pipeline import make_pipeline
    >>> X = skcross.datasets.make_cross_domain(random_state=0).interactions
    >>> pipeline = make_pipeline(skcross.preprocessing.MinRating(4), skcross.Popularity())
    >>> pipeline = partial_fit(pipeline.fit(X[:-100]), X[-100:])
    """
    steps, model = unwrap(estimator)
    if not hasattr(model, "partial_fit"):
        raise ValueError(f"{type(model).__name__} has no partial_fit. Refit it on all the rows.")
    if steps and X is not None:
        if y is not None:  # The steps may read the ratings.
            X, y = to_pandas(X).assign(rating=np.ravel(y)), None
        X = _through(steps, X, "X")
    model.partial_fit(X, y, **side_data)
    return estimator


def _through(steps: list[Any], rows: Any, name: str) -> Any:
    """Send fresh rows through a pipeline's steps, which expect a user even of a session."""
    rows = to_pandas(rows, name=name)
    if is_session := "user" not in rows.columns:
        rows = rows.assign(user=ANONYMOUS)
    for step in steps:
        rows = getattr(step, "transform_history", step.transform)(rows)
    return to_pandas(rows).drop(columns="user") if is_session else rows
