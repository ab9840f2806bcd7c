"""Answer with one call of the model the requests that arrive together.

A call for twenty users costs little more than a call for one. No request waits for company: a batch
is what the event loop had read by the time that it came to the first.
"""

import asyncio
from collections.abc import Callable, Hashable, Sequence

from skcross.base.serving import Request
from skcross.service.model import Rows, ServedModel

_MOST_REQUESTS = 64

Batch = list[tuple[Request, "asyncio.Future[Rows | None]"]]


class Batcher:
    """Joins requests that differ only in their users and histories."""

    def __init__(self, answer: Callable[[ServedModel, list[Request]], list[Rows]]) -> None:
        self._answer = answer
        self._open: dict[Hashable, Batch] = {}

    def submit(self, model: ServedModel, request: Request) -> "asyncio.Future[Rows | None]":
        """Promise the request's rows, or None if it must be answered alone."""
        loop, key = asyncio.get_running_loop(), (model, request.kind)
        batch = self._open.get(key)
        if batch is None or len(batch) == _MOST_REQUESTS:
            batch = self._open[key] = []
            loop.call_soon(self._run, model, key, batch)
        batch.append((request, future := loop.create_future()))
        return future

    def _run(self, model: ServedModel, key: Hashable, batch: Batch) -> None:
        self._open.pop(key, None)
        answers: Sequence[Rows | None]
        try:
            answers = self._answer(model, [request for request, _ in batch])
        except Exception:  # Alone, only the requests that caused it will fail.
            answers = [None] * len(batch)
        for (_, future), rows in zip(batch, answers, strict=True):
            if not future.cancelled():
                future.set_result(rows)
