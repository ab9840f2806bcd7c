"""The retriever behind ``extra_estimators``: any model, through its public calls."""

import inspect
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from skcross._typing import BoolArray, IntArray
from skcross.compose.auto.query import Query
from skcross.compose.auto.scores import Table, TableScores
from skcross.compose.auto.target import Target
from skcross.data import Ids, Interactions
from skcross.data.events import events_of
from skcross.data.ids import as_column
from skcross.data.rows import Rows, pair_keys, ranges, select
from skcross.exceptions import expecting_unknown_users
from skcross.linalg.products import parts
from skcross.nesting import ANONYMOUS, innermost, recommend


@dataclass(frozen=True, eq=False)
class FittedOnTable:
    """An estimator, fitted once on a fold's rows in the caller's ids."""

    estimator: Any
    is_for_all = True

    def build(self, target: Target) -> Any:
        """Fit a copy."""
        data, model = target.data, clone(self.estimator, safe=False)
        model.fit(_as_table(data, data.users, _rows_of(data, data.columns)))
        return model


@dataclass(eq=False)
class ExtraEstimator:
    """Score the first `n_listed` items of a model's lists by their ranks.

    Ranks have one scale whatever the model's scores mean. The item in place r scores
    ``1 / (r + rank_offset)``, less that of the first place that is not listed.
    """

    model: FittedOnTable
    n_listed: int = 256
    rank_offset: float = 10.0
    side = "all"

    def fit(self, target: Target) -> Self:
        """Fit the model, unless another target has, and find what its `recommend` takes."""
        data, self.model_ = target.data, target.get(self.model)
        self.items_ = data.catalogue.items[target.domain]
        self.identity_ = Table.of(sparse.eye_array(len(self.items_), format="csr"))
        takes = inspect.signature(innermost(self.model_).recommend).parameters
        name = data.catalogue.domains.values.tolist()[target.domain]
        self.options_ = {"domain": name} if "domain" in takes else {}
        self.has_domain_ = bool(target.popularity.any())
        self.takes_history_ = "history" in takes and self.has_domain_ and self._folds_in(data)
        return self

    def score(self, query: Query) -> TableScores:
        """Ask for the lists of the users whom the model knows, or can fold in."""
        ids, trained = query.source.users.decode(query.users), query.source.training
        entries, owner = ranges(trained.matrix.indptr, query.codes)
        rows = _rows_of(query, query.pairs)
        is_old = np.isin(
            pair_keys(rows["user"], rows["item"]), pair_keys(owner, trained.item[entries])
        )
        fresh = select(rows, ~is_old & self.takes_history_)
        asked = np.union1d(owner, fresh["user"])[: len(query) * self.has_domain_]
        # One call can give a user only one history, and validation asks with several.
        turns = (
            pd.Series(asked).groupby(ids[asked], observed=True, sort=False).cumcount().to_numpy()
        )
        scores = sparse.csr_array((len(query), len(self.items_)))
        for turn in np.unique(turns):
            users = asked[turns == turn]
            history = select(fresh, np.isin(fresh["user"], users))
            scores += self._ask(ids, users, _as_table(trained, Ids("user", ids), history))
        return TableScores(parts(scores), self.identity_)

    def _ask(self, ids: pd.Index, users: IntArray, history: pd.DataFrame) -> sparse.csr_array:
        options, asked = self.options_ | ({"history": history} if len(history) else {}), ids[users]
        if is_anonymous := ids[0] == ANONYMOUS:
            options["history"], asked = history.drop(columns="user"), None
        with expecting_unknown_users():
            lists = pd.DataFrame(recommend(self.model_, asked, k=self.n_listed, **options))
        places = (
            np.zeros(len(lists), int) if is_anonymous else Ids("user", asked).find(lists["user"])
        )
        owners = users[places]
        items, ranks = self.items_.find(lists["item"]), lists.groupby(owners).cumcount() + 1
        values = 1 / (ranks.to_numpy() + self.rank_offset) - 1 / (
            self.n_listed + 1 + self.rank_offset
        )
        kept: BoolArray = (items >= 0) & (values > 0)
        return sparse.csr_array(
            (values[kept], (owners[kept], items[kept])), (len(ids), len(self.items_))
        )

    def _folds_in(self, data: Interactions) -> bool:
        row = _as_table(data, data.users, select(_rows_of(data, data.columns), np.arange(1)))
        try:
            self._ask(data.users.values, data.user[:1], row)
        except ValueError:  # how a model says that it cannot use a history
            return False
        return True


def _rows_of(source: Interactions | Query, pairs: Rows) -> Rows:
    """Return the single events if they are kept, and otherwise the `pairs`."""
    return pairs if source.events is None else {"user": source.events.user, **source.events.columns}


def _as_table(data: Interactions, users: Ids, rows: Rows) -> pd.DataFrame:
    table = data.catalogue.decode(rows["item"])
    table.insert(0, "user", as_column(users.decode(rows["user"])))
    table["weight"] = rows["weight"] * data.weight_unit
    if "kind" in rows:
        table["event"] = (
            pd.Series(cast(Ids, events_of(data).kinds).values).reindex(rows["kind"]).array
        )
    return table.assign(**{name: rows[name] for name in ("time", "rating") if name in rows})
