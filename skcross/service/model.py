"""A loaded model that takes requests, and gives rows for JSON."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skcross.exceptions import expecting_unknown_users
from skcross.nesting import recommend, unwrap
from skcross.service.ids import IdReader
from skcross.service.schemas import Pair, RecommendRequest, SimilarRequest

Rows = list[dict[str, Any]]

_TRIAL_USERS = 16


class ServedModel:
    """A fitted model, pipeline or search, which has answered its first requests.

    Parameters
    ----------
    estimator : estimator
        What was loaded.
    saved_at : float
        When its file was written, in Unix seconds.
    """

    def __init__(self, estimator: Any, saved_at: float) -> None:
        self.estimator, self.saved_at = estimator, saved_at
        _, self.model = unwrap(estimator)
        check_is_fitted(self.model)
        data = self.model.data_
        self.readers = {
            "user": IdReader(data.everyone),
            "item": IdReader(*data.catalogue.items),
            "domain": IdReader(data.catalogue.domains),
        }
        with expecting_unknown_users():
            self._warm_up()

    def recommend(self, request: RecommendRequest) -> Rows:
        """Return the rows of `skcross.recommend`."""
        lists = recommend(
            self.estimator,
            self.readers["user"](request.users),
            request.k,
            domain=self.readers["domain"](request.domain),
            exclude_seen=request.exclude_seen,
            candidates=self._items(request.candidates, "candidates"),
            exclude=self._items(request.exclude, "exclude"),
            history=self._history(request),
        )
        return _rows(lists)

    def similar(self, request: SimilarRequest) -> Rows:
        """Return the rows of ``similar_items``."""
        if not hasattr(self.model, "similar_items"):
            raise ValueError(f"{type(self.model).__name__} does not tell which items are similar.")
        lists = self.model.similar_items(
            self.readers["item"](request.items),
            request.k,
            domain=self.readers["domain"](request.domain),
            to_domain=self.readers["domain"](request.to_domain),
            candidates=self._items(request.candidates, "candidates"),
        )
        return _rows(lists)

    def _history(self, request: RecommendRequest) -> Any:
        if request.users is not None and not request.history:
            return None
        return self._items(request.history, "history")

    def _items(self, given: list[Any] | None, name: str) -> Any:
        """Return a list of ids as a list, and a list of rows as a table."""
        if given is None or not any(isinstance(row, Pair) for row in given):
            return self.readers["item"](given)
        if not all(isinstance(row, Pair) for row in given):
            raise ValueError(f"{name} holds both ids and rows; give only one of the two.")
        columns = {}
        for column in type(given[0]).model_fields:
            cells = [getattr(row, column) for row in given]
            if any(cell is not None for cell in cells):
                columns[column] = self.readers[column](cells) if column in self.readers else cells
        return pd.DataFrame(columns)

    def _warm_up(self) -> None:
        """Compile the kernels and build the caches now, so that no client waits for them."""
        data, target = self.model.data_, getattr(self.model, "target", None)
        codes = np.linspace(0, data.n_users - 1, min(data.n_users, _TRIAL_USERS), dtype=int)
        users = data.users.decode(codes).tolist()
        for domain, items in zip(data.catalogue.domains.values, data.catalogue.items, strict=True):
            if target not in (None, domain) or not len(items):
                continue
            for some in (users, users[:1]):
                recommend(self.estimator, some, domain=domain)
            item = items.values[:1].tolist()
            visit = pd.DataFrame({"user": users[0], "item": item, "domain": domain})
            # Not every model takes a history, or has similar items.
            with suppress(ValueError):
                recommend(self.estimator, users[:1], domain=domain, history=visit)
            with suppress(AttributeError, ValueError):
                self.model.similar_items(item, domain=domain)


def _rows(lists: pd.DataFrame) -> Rows:
    names = lists.columns.tolist()
    return [dict(zip(names, row, strict=True)) for row in lists.to_numpy(object).tolist()]
