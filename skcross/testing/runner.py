"""Gather skcross's checks and scikit-learn's, and run them."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import estimator_checks

from skcross.exceptions import UnknownUserWarning
from skcross.testing import input_checks, lifecycle_checks, list_checks, serving_checks
from skcross.testing.case import PAIR, Case

#: The checks that no recommender can pass, with the reason.
EXPECTED_FAILURES = {
    "check_n_features_in_after_fitting": (
        "Columns are found by name, and predict takes fewer of them than fit."
    ),
}

# scikit-learn counts these among its legacy checks, but they hold for any estimator.
_MORE_SKLEARN_CHECKS = (
    estimator_checks.check_parameters_default_constructible,
    estimator_checks.check_get_params_invariance,
    estimator_checks.check_set_params,
)


def check_estimator(estimator: Any) -> None:
    """Run every check, and raise the first failure.

    Parameters
    ----------
    estimator : class or instance
        A recommender; see :func:`make_estimator` for how it gets its parameters.

    Examples
    --------
    >>> from skcross import Popularity
    >>> check_estimator(Popularity())
    """
    for name, check in _checks(estimator):
        if name not in EXPECTED_FAILURES:
            try:
                check()
            except Exception as error:
                error.add_note(f"Failed check: {name}")
                raise


def parametrize_with_checks(estimators: Iterable[Any]) -> Any:
    """Parametrise a pytest test's argument ``check`` with every check of every estimator.

    Parameters
    ----------
    estimators : iterable of classes or instances
        The recommenders.

    Returns
    -------
    decorator
    """
    import pytest

    def parameters() -> Iterator[Any]:
        for estimator in estimators:
            label = getattr(estimator, "__name__", type(estimator).__name__)
            for name, check in _checks(estimator):
                reason = EXPECTED_FAILURES.get(name)
                marks = [] if reason is None else [pytest.mark.xfail(reason=reason, strict=True)]
                yield pytest.param(check, id=f"{label}-{name}", marks=marks)

    return pytest.mark.parametrize("check", list(parameters()))


def _checks(estimator: Any) -> Iterator[tuple[str, Callable[[], None]]]:
    case = Case(estimator)
    for module in (list_checks, serving_checks, input_checks, lifecycle_checks):
        for name, check in list(vars(module).items()):
            if name.startswith("check_"):
                yield name, partial(_quietly, check, case)

    adapted = _fed_with_planted_rows(case)
    for instance, check in estimator_checks.estimator_checks_generator(adapted, legacy=False):
        yield check.func.__name__, partial(_quietly, check, instance)
    for check in _MORE_SKLEARN_CHECKS:
        yield check.__name__, partial(check, type(adapted).__name__, case.make())


def _quietly(check: Callable[[Any], None], subject: Any) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UnknownUserWarning)
        check(subject)


def _fed_with_planted_rows(case: Case) -> Any:
    """Swap the random feature matrices of scikit-learn's checks for interactions.

    They would otherwise end at our input checks, before they reach what they are meant to test.
    """
    model = case.make()

    class Fed(type(model)):  # type: ignore[misc]
        def fit(self, X: Any, y: Any = None) -> Any:
            return super().fit(case.train)

        def partial_fit(self, X: Any, y: Any = None) -> Any:
            return self.fit(X)

        def predict(self, X: Any) -> np.ndarray:
            return super().predict(case.test[PAIR].head(len(X)))

        def score(self, X: Any, y: Any = None) -> float:
            return super().score(case.test)

        def __sklearn_tags__(self) -> Any:
            tags = super().__sklearn_tags__()
            tags.input_tags.categorical = False  # version 1.6 fails to build such input
            return tags

    Fed.__name__ = type(model).__name__
    return Fed(**model.get_params(deep=False))
