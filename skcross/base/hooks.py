"""What a model fills in. Users, items and domains are integer codes throughout."""

from collections.abc import Callable, Hashable
from typing import Any, ClassVar, TypeVar

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.data import Interactions, SideTables
from skcross.ranking import BlockScorer, FactorScorer, ItemIndex, Scorer

T = TypeVar("T")


class Hooks:
    """The model's side of the contract. Only `_fit` and `_score` are required.

    Scoring hooks run in several threads at once, so they must not change the model.
    """

    #: Which of "rating", "time" and "review" `_fit` gets, if the table has them.
    _details: ClassVar[tuple[str, ...]] = ()

    #: Whether side data alone are enough, so that ``fit()`` needs no table.
    _fits_without_interactions: ClassVar[bool] = False

    #: What a warning says that unknown users got.
    _fallback_answer: ClassVar[str] = "its most popular items"

    #: The training rows, without times and reviews. Set before `_fit` runs.
    data_: Interactions

    _cache_: dict[Hashable, Any]

    def _fit(self, data: Interactions) -> None:
        """Learn from `data`, into attributes whose names end in an underscore."""
        raise NotImplementedError

    def _score(self, users: IntArray, domain: int) -> FloatArray:
        """Score a few hundred known users against the items of ``data_.span(domain)``."""
        raise NotImplementedError

    def _score_pairs(self, users: IntArray, items: IntArray) -> FloatArray:
        """Score pairs of one domain, by catalogue codes, if that is cheaper than `_score`."""
        raise NotImplementedError

    def _knows(self, domain: int) -> BoolArray:
        """Tell which users can get a personal list in `domain`; the rest get the fallback."""
        return self.data_.reaches(domain)

    def _fold_in(self, users: IntArray) -> None:
        """Learn the users of ``history=``. A model that scores from ``data_`` does nothing.

        This runs on a shallow copy whose ``data_`` holds only those users, with their training
        rows and their fresh ones; ``data_.trained`` is the original. `users` are their codes in
        the original, or -1. Replace the attributes that have a row per user; change none in place.
        """
        raise NotImplementedError

    def _similarity(self, items: IntArray, domain: int) -> FloatArray:
        """Return how like each of `items` (catalogue codes) the items of `domain` are."""
        raise NotImplementedError

    def _explain(self, user: int, item: int) -> pd.DataFrame:
        """Return the parts of a score, in any order, as ``kind, name, domain, contribution``."""
        raise NotImplementedError

    def _tie_rank(self, domain: int) -> IntArray:
        """Rank the items of `domain` for breaking ties: by default the smaller id wins."""
        return np.arange(len(self.data_.catalogue.items[domain]))

    def _side_tables(self) -> SideTables:
        """Return the side data: by default the parameters of those names."""
        names = ("friends", "user_tags", "item_tags")
        return SideTables(*(getattr(self, name, None) for name in names))

    @classmethod
    def _test_parameters(cls, data: Any) -> dict[str, Any]:
        """Return the parameters with which `skcross.testing` can fit this model quickly.

        `data` is a small result of ``make_cross_domain``. Side data, `target`, `random_state` and
        `max_epochs` are filled in by name without this hook.
        """
        return {}

    # The base classes specialise the hooks below; a model rarely needs to.

    def _target(self) -> Hashable | None:
        """Return the name of the domain that ``domain=None`` stands for, if the model has one."""
        return getattr(self, "target", None)

    def _scorer(self, domain: int) -> Scorer:
        """Return what ranks the known users."""
        span = self.data_.span(domain)

        def score_pairs(users: IntArray, items: IntArray) -> FloatArray:
            return self._score_pairs(users, items + span.start)

        return BlockScorer(
            lambda users: self._score(users, domain),
            span.stop - span.start,
            self._n_jobs,
            score_pairs if self._fills("_score_pairs") else None,
        )

    def _fallback_scorer(self, domain: int) -> Scorer:
        """Return what ranks the other users, whose code may be -1: popularity."""
        trained = self.data_.training
        popularity = trained.item_degree[trained.span(domain), None]
        index = self._remember_for_items(("popularity", domain), lambda: ItemIndex(popularity))
        ones = np.broadcast_to(np.float32(1), (self.data_.n_users + 1, 1))
        return FactorScorer(ones, index, self._n_jobs)

    def _similarity_scorer(self, domain: int) -> Scorer:
        """Return what ranks the items of `domain` by their likeness to other items."""
        n_items = len(self.data_.catalogue.items[domain])
        return BlockScorer(lambda items: self._similarity(items, domain), n_items, self._n_jobs)

    def _score_unknown_item(self, users: IntArray, domain: int) -> FloatArray:
        """Return what `predict` answers for an item that the model does not know."""
        return np.zeros(len(users))

    def _to_scale(self, scores: FloatArray, domain: int) -> FloatArray:
        """Turn the scores that were ranked into the ones to report, keeping their order."""
        return scores

    # Services for the hooks.

    @property
    def _n_jobs(self) -> int | None:
        return getattr(self, "n_jobs", None)

    @property
    def _device(self) -> Any:
        return getattr(self, "device", "cpu")

    def _fitted_data(self) -> Interactions:
        if "data_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.data_

    def _find_domain(self, name: Hashable | None) -> int:
        return self.data_.catalogue.find_domain(self._target() if name is None else name)

    def _fills(self, *hooks: str) -> bool:
        return any(getattr(type(self), hook) is not getattr(Hooks, hook) for hook in hooks)

    def _remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Derive something from the fitted state once. It is not saved, and a fold-in drops it."""
        if key not in self._cache_:
            self._cache_[key] = compute()
        return self._cache_[key]

    def _remember_for_items(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Do as `_remember`, for what no user's history changes: fold-ins share it."""
        shared: dict[Hashable, Any] = self._remember("items", dict)
        if key not in shared:
            shared[key] = compute()
        return shared[key]

    def _item_contributions(self, items: IntArray, contributions: FloatArray) -> pd.DataFrame:
        """Build the result of `_explain` from catalogue codes."""
        table = self.data_.catalogue.decode(items).rename(columns={"item": "name"})
        table.insert(0, "kind", "item")
        return table.assign(contribution=np.asarray(contributions, dtype=np.float64))

    def _with_baseline(self, parts: pd.DataFrame, user: int, item: int) -> pd.DataFrame:
        """Add to the result of `_explain` a row for the rest of the score."""
        domain = int(self.data_.catalogue.item_domain[item])
        score = self._scorer(domain).pairs(np.r_[user], np.r_[item - self.data_.span(domain).start])
        rest = self._item_contributions(np.r_[item], score - parts["contribution"].sum())
        return pd.concat([parts, rest.assign(kind="baseline")], ignore_index=True)
