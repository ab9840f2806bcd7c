"""What a model fills in. Users, items and domains are integer codes throughout.

`_fit` learns, and nothing changes the model after that. To serve users, `_user_state` turns their
rows into a state, and `_user_scorer` scores a state. The trained users and those of ``history=``
take the same path. These hooks run in several threads at once.
"""

import copy
from collections.abc import Callable, Hashable
from typing import Any, ClassVar, TypeVar

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.data import Interactions, SideTables
from skcross.data.growth import Growth
from skcross.linalg.scaling import unit_rows
from skcross.ranking import BlockScorer, ItemIndex, Scorer
from skcross.ranking.devices import index_on

T = TypeVar("T")

#: The numbers with which the base classes serve. A fit stores them, so that its lists never change.
SETTINGS: dict[str, Any] = {
    "folding_penalty": 0.1,  # as a share of one example's squared length
    "folding_users": 20_000,  # the most examples of a `Folding`
    "scale_users": 64,  # whose mean scores set the scale of the fallback
}


class Hooks:
    """The model's side of the contract."""

    #: Which of "rating", "time", "review" and "events" `_fit` gets, if the table has them.
    _details: ClassVar[tuple[str, ...]] = ()

    #: Whether side data alone are enough, so that ``fit()`` needs no table.
    _fits_without_interactions: ClassVar[bool] = False

    #: Whether every row must have a rating.
    _needs_ratings: ClassVar[bool] = False

    #: What a warning says that unknown users got.
    _fallback_answer: ClassVar[str] = "its most popular items"

    #: The training rows, without times and reviews. Set before `_fit` runs.
    data_: Interactions

    settings_: dict[str, Any]
    _cache_: dict[Hashable, Any]

    def _fit(self, data: Interactions) -> None:
        """Learn from `data`, into attributes whose names end in an underscore."""
        raise NotImplementedError

    def _user_state(self, rows: Interactions, domain: int) -> Any:
        """Return whatever the model needs to score the users of `rows` in `domain`.

        For the trained users ``rows is self.data_``, and the state is computed once and kept. For
        ``history=``, `rows` holds only those users, with their training rows and their fresh ones.

        By default the state is a copy of the model on which `_fold_in` has run.
        """
        if rows is self.data_:
            return None
        folded = copy.copy(self)
        folded.data_, folded._cache_ = rows, {}
        folded._fold_in(self._trained_codes(rows))
        return folded

    def _user_scorer(self, state: Any, domain: int) -> Scorer:
        """Return what scores the users of `state` against the items of `domain`.

        It is called for every request, so the work belongs in the state or in the scorer.
        """
        model = self if state is None else state
        return self._block_scorer(domain, lambda users: model._score(users, domain))

    def _serves(self, rows: Interactions, state: Any, domain: int) -> BoolArray:
        """Tell which users of `rows` can get a personal list; the rest get the fallback."""
        return rows.reaches(domain)

    def _item_scorer(self, source: int, domain: int) -> Scorer:
        """Return what scores items of `source` against those of `domain`, for `similar_items`.

        Both are numbered from 0 in their domains.
        """
        raise NotImplementedError

    def _explain(self, user: int, item: int) -> pd.DataFrame:
        """Return the parts of a score, in any order, as ``kind, name, domain, contribution``."""
        raise NotImplementedError

    def _update(self, growth: Growth, before: Interactions) -> None:
        """Learn from the rows of `partial_fit`, which are ``growth.fresh``.

        ``data_`` holds all the rows, under new codes; the other attributes are still those learned
        from `before`. Replace them, and change none in place: the old model may still be serving.
        """
        raise NotImplementedError

    def _popularity(self, domain: int) -> np.ndarray:
        """Return the values by which the items of `domain` are ranked for unknown users."""
        span = self.data_.span(domain)
        n_users = self.data_.item_degree[span]
        if (trend := getattr(self, "trend_", None)) is None:
            return n_users
        # Plain counts order the items whose rows have all faded.
        return trend[0][span] + 1e-3 * n_users / max(n_users.max(initial=0), 1)

    def _tie_rank(self, domain: int) -> IntArray:
        """Rank the items of `domain` for breaking ties: by default the smaller id wins."""
        return np.arange(len(self.data_.catalogue.items[domain]))

    def _side_tables(self) -> SideTables:
        """Return the side data: by default the parameters of those names."""
        return SideTables.of(self)

    # The simple way: these two stand in for `_user_state` and `_user_scorer`.

    def _score(self, users: IntArray, domain: int) -> FloatArray:
        """Score a few hundred users of ``data_`` against the items of ``data_.span(domain)``."""
        raise NotImplementedError

    def _fold_in(self, users: IntArray) -> None:
        """Learn the users of ``history=``. A model that scores from ``data_`` does nothing.

        This runs on a shallow copy whose ``data_`` holds only those users. `users` are their codes
        in the original, or -1. Replace the attributes that have a row per user.
        """
        raise ValueError(
            f"{type(self).__name__} cannot use history=. Refit it with those rows, or use a "
            "model that folds users in, such as ALS or EASE."
        )

    # Services for the hooks.

    @property
    def _n_jobs(self) -> int | None:
        return getattr(self, "n_jobs", None)

    @property
    def _device(self) -> Any:
        return getattr(self, "device", "cpu")

    def _target(self) -> Hashable | None:
        """Return the name of the domain that ``domain=None`` stands for, if the model has one."""
        return getattr(self, "target", None)

    def _fitted_data(self) -> Interactions:
        if "data_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.data_

    def _find_domain(self, name: Hashable | None) -> int:
        return self._fitted_data().catalogue.find_domain(self._target() if name is None else name)

    def _fills(self, hook: str) -> bool:
        return getattr(type(self), hook) is not getattr(Hooks, hook)

    def _remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Derive something from the fitted attributes once. It is not saved."""
        if key not in self._cache_:
            self._cache_[key] = compute()
        return self._cache_[key]

    def _trained_state(self, domain: int) -> Any:
        """Return the state of the trained users."""
        return self._remember(("state", domain), lambda: self._user_state(self.data_, domain))

    def _trained_codes(self, rows: Interactions) -> IntArray:
        """Return the code in ``data_`` of each user of `rows`, or -1."""
        return self.data_.users.find(rows.users.values)

    def _block_scorer(
        self,
        domain: int,
        score: Callable[[IntArray], FloatArray],
        score_pairs: Callable[[IntArray, IntArray], FloatArray] | None = None,
    ) -> BlockScorer:
        """Wrap ``score(users)``, and ``score_pairs(users, catalogue codes)`` if that is cheaper."""
        span = self.data_.span(domain)
        pairs = score_pairs and (lambda users, items: score_pairs(users, items + span.start))
        return BlockScorer(score, span.stop - span.start, self._n_jobs, pairs)

    def _cosine_scorer(self, vectors: Callable[[], FloatArray], source: int, domain: int) -> Scorer:
        """Return an `_item_scorer` by the cosine of ``vectors()``, a row per catalogue item."""
        units = self._remember("unit vectors", lambda: unit_rows(vectors()))
        return self._index("unit vectors", units, domain).scorer(
            units[self.data_.span(source)], self._n_jobs
        )

    def _index(self, name: Hashable, vectors: np.ndarray, domain: int) -> ItemIndex:
        """Index a domain's rows of `vectors` for the fast top-k, once for each `name`."""
        return self._remember(
            (name, domain, self._device),
            lambda: index_on(self._device, vectors[self.data_.span(domain)]),
        )

    def _item_contributions(self, items: IntArray, contributions: FloatArray) -> pd.DataFrame:
        """Build the result of `_explain` from catalogue codes."""
        table = self.data_.catalogue.decode(items).rename(columns={"item": "name"})
        table.insert(0, "kind", "item")
        return table.assign(contribution=np.asarray(contributions, dtype=np.float64))

    def _with_baseline(self, parts: pd.DataFrame, user: int, item: int) -> pd.DataFrame:
        """Add to the result of `_explain` a row for the rest of the score."""
        domain = int(self.data_.catalogue.item_domain[item])
        scorer = self._user_scorer(self._trained_state(domain), domain)
        score = scorer.pairs(np.r_[user], np.r_[item - self.data_.span(domain).start])
        rest = self._item_contributions(np.r_[item], score - parts["contribution"].sum())
        return pd.concat([parts, rest.assign(kind="baseline")], ignore_index=True)
