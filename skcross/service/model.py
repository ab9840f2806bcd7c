"""A loaded model that takes requests, and gives rows for JSON."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby, islice, repeat
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skcross.base import Recommender
from skcross.base.serving import Request, best_items
from skcross.exceptions import expecting_unknown_users
from skcross.nesting import recommend, unwrap
from skcross.service.arguments import Reader, as_frame, as_plain_rows
from skcross.service.schemas import RecommendRequest, SimilarRequest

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
        self._steps, self.model = unwrap(estimator)
        check_is_fitted(self.model)
        # A wrapper has a `recommend` of its own, which takes and gives tables.
        self._is_wrapper = type(self.model).recommend is not Recommender.recommend
        self._read = Reader(self.model.data_)
        with expecting_unknown_users():
            self._warm_up()

    def is_ready_for(self, domain: Any) -> bool:
        """Tell whether `domain` was warmed up. Beside a target, another may need tables made."""
        target = getattr(self.model, "target", None)
        return target is None or self._read.domain(domain) in (None, target)

    def read(self, request: RecommendRequest) -> Request | None:
        """Check and code a request that may be answered together with others."""
        history, exclude = self._read.history(request), self._read.items(request.exclude, "exclude")
        is_simple = history is None and exclude is None
        needs_steps = self._steps and isinstance(history, dict)
        if request.candidates is not None or needs_steps or (self._is_wrapper and not is_simple):
            return None
        users, domain = self._read.user(request.users), self._read.domain(request.domain)
        filters = request.exclude_seen, None, as_frame(exclude)
        return Request.read(self.model, users, request.k, domain, *filters, as_plain_rows(history))

    def answer(self, requests: Sequence[Request]) -> list[Rows]:
        """Return the rows of each of some coded requests of one kind, by one call of the model."""
        joined = Request.join(requests)
        lists = self._wrapper_lists(joined) if self._is_wrapper else self._lists(joined)
        return [[row for own in islice(lists, r.audience.size) for row in own] for r in requests]

    def recommend(self, request: RecommendRequest) -> Rows:
        """Return the rows of `skcross.recommend`."""
        lists = recommend(
            self.estimator,
            self._read.user(request.users),
            request.k,
            domain=self._read.domain(request.domain),
            exclude_seen=request.exclude_seen,
            candidates=as_frame(self._read.items(request.candidates, "candidates")),
            exclude=as_frame(self._read.items(request.exclude, "exclude")),
            history=as_frame(self._read.history(request)),
        )
        return _rows(lists)

    def similar(self, request: SimilarRequest) -> Rows:
        """Return the rows of ``similar_items``."""
        if not hasattr(self.model, "similar_items"):
            raise ValueError(f"{type(self.model).__name__} does not tell which items are similar.")
        lists = self.model.similar_items(
            self._read.item(request.items),
            request.k,
            domain=self._read.domain(request.domain),
            to_domain=self._read.domain(request.to_domain),
            candidates=as_frame(self._read.items(request.candidates, "candidates")),
        )
        return _rows(lists)

    def _lists(self, request: Request) -> Iterator[Rows]:
        audience, lists = best_items(self.model, request)
        catalogue, codes = self.model.data_.catalogue, lists.items.ravel()
        ids: Iterable[Any]
        if len(request.domains) > 1:
            ids = catalogue.decode(codes).to_numpy(object).tolist()
        else:
            name = catalogue.domains.to_list(request.domains)[0]
            ids = zip(catalogue.items[request.domains[0]].to_list(codes), repeat(name))
        entries = zip(ids, codes.tolist(), lists.scores.ravel().tolist(), strict=True)
        for user in audience.to_list():
            own = enumerate(islice(entries, lists.items.shape[1]), 1)
            yield [
                {"user": user, "item": item, "domain": domain, "score": score, "rank": rank}
                for rank, ((item, domain), code, score) in own
                if code >= 0
            ]

    def _wrapper_lists(self, request: Request) -> Iterator[Rows]:
        users = request.audience.to_list()
        names = self.model.data_.catalogue.domains.to_list(request.domains)
        options = {"domain": names if names[1:] else names[0], "exclude_seen": request.exclude_seen}
        rows = _rows(self.model.recommend(users, request.k, **options))
        by_user = {user: list(own) for user, own in groupby(rows, itemgetter("user"))}
        return (by_user.get(user, []) for user in users)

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
            recommend(self.estimator, domain=domain, history=[])  # the list of unknown users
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
