"""Answer with one call of the model the requests that arrive together.

A call for twenty users costs little more than a call for one. No request waits for company: a batch
is what the event loop had read by the time that it came to the first.
"""

import asyncio
from collections.abc import Callable
from itertools import groupby
from operator import itemgetter
from typing import Any

from skcross.service.model import Rows, ServedModel
from skcross.service.schemas import RecommendRequest

_MOST_REQUESTS = 64

Batch = list[tuple[list[Any], "asyncio.Future[Rows | None]"]]


class Batcher:
    """Joins requests that differ only in their users."""

    def __init__(self, answer: Callable[[ServedModel, RecommendRequest], Rows]) -> None:
        self._answer = answer
        self._open: dict[tuple[Any, ...], Batch] = {}

    async def recommend(self, model: ServedModel, request: RecommendRequest) -> Rows | None:
        """Return the request's rows, or None if it must be answered alone."""
        read, own_items = model.readers["user"], (request.candidates, request.exclude)
        if request.history is not None or own_items != (None, None):
            return None
        users = list(dict.fromkeys(read(request.users)))
        if read.kind not in (int, str) or any(type(user) is not read.kind for user in users):
            return None
        loop = asyncio.get_running_loop()
        key = model, repr(request.domain), request.k, request.exclude_seen
        batch = self._open.get(key)
        if batch is None or len(batch) == _MOST_REQUESTS:
            batch = self._open[key] = []
            loop.call_soon(self._run, key, batch, request)
        batch.append((users, future := loop.create_future()))
        return await future

    def _run(self, key: tuple[Any, ...], batch: Batch, first: RecommendRequest) -> None:
        self._open.pop(key, None)
        everyone = [user for users, _ in batch for user in users]
        try:
            rows = self._answer(key[0], first.model_copy(update={"users": everyone}))
            lists = {user: list(own) for user, own in groupby(rows, itemgetter("user"))}
        except Exception:  # Alone, only the requests that caused it will fail.
            lists = None
        for users, future in batch:
            if not future.cancelled():
                future.set_result(
                    None if lists is None else [row for u in users for row in lists.get(u, ())]
                )
