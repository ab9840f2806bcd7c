"""Turn coded requests into lists."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from skcross._typing import IntArray
from skcross.base.history import read_history
from skcross.base.hooks import Hooks
from skcross.base.request import Audience, Pairs, find_eligible, read_domains, read_filter
from skcross.base.routes import History, Routes
from skcross.data.rows import Rows
from skcross.exceptions import warn_of_unknown_users
from skcross.limits import require_memory
from skcross.parameters import Count, check_value
from skcross.ranking import Eligible, Lists

if TYPE_CHECKING:
    from skcross.base.recommender import Recommender

_BYTES_PER_ROW = 80  # of a result table, at the peak of building it


class Request(NamedTuple):
    """The arguments of ``recommend``, checked and coded."""

    audience: Audience
    k: int
    domains: list[int]
    exclude_seen: bool
    candidates: Pairs | None
    exclude: Pairs | None
    history: Rows | None

    @classmethod
    def read(
        cls,
        model: Hooks,
        users: Any,
        k: int,
        domain: Any,
        exclude_seen: bool,
        candidates: Any,
        exclude: Any,
        history: Any,
    ) -> Self:
        """Read the arguments as the caller gave them."""
        data = model.data_
        if type(k) is not int or k < 1:
            check_value("k", k, Count)
        domains = read_domains(domain, model._target(), data.catalogue)
        audience, history = read_history(model, history, users, domains)
        candidates = read_filter(candidates, "candidates", audience, data, domains)
        exclude = read_filter(exclude, "exclude", audience, data, domains)
        return cls(audience, k, domains, exclude_seen, candidates, exclude, history)

    @property
    def kind(self) -> Hashable:
        """What requests must share to be joined. They must also have no `candidates`."""
        columns = (*self.history, self.audience.is_anonymous) if self.history else None
        return self.k, tuple(self.domains), self.exclude_seen, columns

    @classmethod
    def join(cls, requests: Sequence[Self]) -> Self:
        """Make one request of several of one `kind`."""
        first = requests[0]
        if len(requests) == 1:
            return first
        audience = Audience.join([each.audience for each in requests])
        starts = accumulate((each.audience.size for each in requests), initial=0)
        histories, excluded = [], []
        for each, start in zip(requests, starts, strict=False):
            if each.history is not None:
                histories.append(each.history | {"user": each.history["user"] + start})
            if each.exclude is not None:
                users, items = each.exclude.by_user(each.audience.size)
                excluded.append((users + start, items))
        history = {
            name: np.concatenate([h[name] for h in histories]) for name in first.history or ()
        }
        exclude = Pairs(*np.concatenate(excluded, axis=1)) if excluded else None
        return first._replace(audience=audience, history=history or None, exclude=exclude)


def best_items(model: "Recommender", request: Request) -> tuple[Audience, Lists]:
    """Return the users and their lists, and warn of those who got the fallback.

    Over several domains, the items are catalogue codes.
    """
    audience, k, domains, exclude_seen, candidates, exclude, fresh = request
    data, history = model.data_, History.of(model, audience, fresh)
    seen_rows = audience.seen_rows if exclude_seen else np.full(audience.size, -1)
    excluded = [] if exclude is None else [exclude]
    if exclude_seen and fresh is not None:
        excluded.append(Pairs(fresh["user"], fresh["item"]))

    offered = None
    if candidates is not None and candidates.users is not None:  # The other users cost nothing.
        audience = audience.take(offered := np.unique(candidates.users))
        history = history and history.take(offered)

    parts, unknown = [], np.zeros(audience.size, dtype=bool)
    for domain in domains:
        ties = tie_rank(model, domain)
        eligible = find_eligible(data, domain, ties, seen_rows, candidates, excluded)
        eligible = eligible if offered is None else eligible.take(offered)
        routes = Routes(model, domain, audience.codes, history)
        items, scores = routes.top_k(eligible, _list_length(audience.size, eligible, k))
        parts.append(Lists(items, model._to_scale(scores, domain)))
        unknown |= routes.unknown
    warn_of_unknown_users(int(np.count_nonzero(unknown)), model._fallback_answer)
    if len(parts) == 1:
        return audience, parts[0]
    return audience, Lists.merge(parts, data.catalogue.offsets[domains].tolist(), k)


def most_similar(
    model: Hooks, items: IntArray, source: int, domain: int, k: int, candidates: Pairs | None
) -> Lists:
    """Return the `k` items of `domain` most like each of `items`, other than itself."""
    data = model.data_
    itself = model._remember("identity", lambda: sparse.eye_array(data.n_items, format="csr"))
    eligible = find_eligible(data, domain, tie_rank(model, domain), items, candidates)
    eligible = replace(eligible, blocked=itself)
    k = _list_length(len(items), eligible, k)
    lists = model._item_scorer(source, domain).top_k(items - data.span(source).start, eligible, k)
    # From a score of 0 on, a list would hold items that nothing relates, in an arbitrary order.
    lists.items[np.logical_or.accumulate(lists.scores == 0, axis=1)] = -1
    return lists


def tie_rank(model: Hooks, domain: int) -> IntArray:
    """Return the order in which `model` breaks ties in `domain`."""

    def as_permutation() -> IntArray:
        order = np.argsort(model._tie_rank(domain), kind="stable")
        return np.argsort(order).astype(np.int32)

    return model._remember(("tie_rank", domain), as_permutation)


def _list_length(n_lists: int, eligible: Eligible, k: int) -> int:
    """Cut `k` to the longest list that is possible, and refuse a result that cannot be held."""
    k = min(int(k), int(np.count_nonzero(eligible.allowed)))
    if eligible.only is not None:
        k = min(k, int(np.diff(eligible.only.indptr).max(initial=0)))
    require_room(n_lists, k)
    return k


def require_room(n_lists: int, k: int) -> None:
    """Refuse a result that cannot be held."""
    require_memory(
        n_lists * k * _BYTES_PER_ROW,
        f"A table of {n_lists:,} lists of {k:,} items",
        "Lower k, or ask for the lists in batches.",
    )
