"""Find the estimators, and give each the planted data that the checks run on."""

import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any

import pandas as pd
from sklearn.base import clone
from sklearn.utils import Bunch

import skcross
from skcross.base import Recommender
from skcross.datasets import make_cross_domain
from skcross.model_selection import WarmSplit
from skcross.nesting import find_parameters, set_everywhere
from skcross.testing.parameters import quick_parameters

TARGET = "music"
PAIR = ["user", "item", "domain"]
_SIDE_DATA = ("friends", "user_tags", "item_tags")


def all_estimators() -> list[type[Recommender]]:
    """Return every recommender that skcross exports and whose dependencies are installed."""
    found = []
    for name in dir(skcross):
        try:
            exported = getattr(skcross, name)
        except ModuleNotFoundError as error:
            warnings.warn(f"{name} is left out: {error}", stacklevel=2)
            continue
        if inspect.isclass(exported) and issubclass(exported, Recommender):
            found.append(exported)
    return found


def make_estimator(estimator: Any, data: Bunch) -> Any:
    """Set an estimator up to fit quickly on planted data.

    Parameters
    ----------
    estimator : class or instance
        A class gets side data, a target and few epochs wherever it has such parameters, and
        skcross's own are made small. An instance keeps its parameters, except that its side data
        and target, if it has any, are replaced by the planted ones.
    data : Bunch
        A result of ``make_cross_domain`` that has the domain ``"music"``.

    Returns
    -------
    estimator
        A seeded, unfitted instance.
    """
    planted = {name: data[name] for name in _SIDE_DATA} | {"target": TARGET}
    if isinstance(estimator, type) and issubclass(estimator, Recommender):
        accepted = inspect.signature(estimator).parameters
        usual = {name: v for name, v in (planted | {"max_epochs": 2}).items() if name in accepted}
        estimator = estimator(**usual | quick_parameters(estimator, data))
        planted = {}
    estimator = set_everywhere(clone(estimator), "random_state", 0)
    for name, value in planted.items():
        given = find_parameters(estimator, name)
        estimator.set_params(**{path: value for path in given if given[path] is not None})
    return estimator


@cache
def planted(n_users: int = 90, n_items: int = 30, n_interactions: int = 8, **more: Any) -> Bunch:
    """Return a small world of three domains, with its rows split into `train` and `test`."""
    data = make_cross_domain(
        n_users,
        n_items,
        domains=("book", "film", TARGET),
        n_topics=3,
        n_interactions=n_interactions,
        random_state=0,
        **more,
    )
    train, test = next(WarmSplit(TARGET, random_state=0).split(data.interactions))
    data.train, data.test = data.interactions.iloc[train], data.interactions.iloc[test]
    # Every model then has the same catalogue, whether or not it reads tags.
    data.item_tags = data.item_tags.merge(data.train[["item", "domain"]].drop_duplicates())
    return data


def renamed(data: Bunch, rename: Callable[[pd.Series], pd.Series]) -> Bunch:
    """Return `data` with other user and item ids."""
    ids = ("user", "friend", "item")
    return Bunch(
        **{
            name: table.assign(
                **{column: rename(table[column]) for column in ids if column in table}
            )
            for name, table in data.items()
        }
    )


class Case:
    """One estimator under test. Checks that only read a fitted model share one."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator
        self.data = planted()
        self.train: pd.DataFrame = self.data.train
        self.test: pd.DataFrame = self.data.test
        in_target = self.train[self.train["domain"] == TARGET]
        self.users: list[int] = sorted(set(in_target["user"]))
        self.items: list[int] = sorted(set(in_target["item"]))
        self.seen = set(zip(in_target["user"], in_target["item"], strict=True))

    def make(self, data: Bunch | None = None) -> Any:
        """Return an unfitted instance."""
        return make_estimator(self.estimator, self.data if data is None else data)

    @cached_property
    def model(self) -> Any:
        """An instance that is fitted on the training rows."""
        return self.make().fit(self.train)

    @cached_property
    def takes_history(self) -> bool:
        """Whether the model takes ``history=``, or refuses it."""
        try:
            self.lists(history=self.test.head(1))
        except ValueError as error:
            if "history" not in str(error):
                raise
            return False
        return True

    def lists(self, model: Any = None, k: int = 1000, **options: Any) -> pd.DataFrame:
        """Return the target's users' lists; by default whole ones, from the shared model."""
        model = self.model if model is None else model
        return skcross.recommend(model, self.users, k, domain=TARGET, **options)

    def assert_fits_alike(self, X: Any, y: Any = None) -> None:
        """Assert that fitting `X` gives the lists of the shared model."""
        assert_same_lists(self.lists(self.make().fit(X, y)), self.lists())


def assert_same_lists(actual: pd.DataFrame, expected: pd.DataFrame) -> None:
    """Assert the same items in the same order, and the same scores within rounding."""
    actual, expected = (table.reset_index(drop=True) for table in (actual, expected))
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-4, atol=1e-6)


@contextmanager
def raises(*words: str) -> Iterator[None]:
    """Assert a ``ValueError`` whose message holds all of `words`."""
    try:
        yield
    except ValueError as error:
        missing = [word for word in words if word not in str(error)]
        if missing:
            raise AssertionError(f"The error does not mention {missing}: {error}") from error
    else:
        raise AssertionError(f"Expected an error that mentions {list(words)}.")


@contextmanager
def warns(word: str) -> Iterator[None]:
    """Assert a warning whose message holds `word`."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    assert any(word in str(each.message) for each in caught), f"No warning mentions {word!r}."
