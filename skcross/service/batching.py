"""Answer with one call of the model the requests that arrive together.

A call for twenty users costs little more than a call for one. No request waits for company: a batch
is what the event loop had read by the time that it came to the first.
"""

import asyncio
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field

from skcross.base.serving import Request
from skcross.service.model import Rows, ServedModel

_MOST_REQUESTS = 64


@dataclass
class _Batch:
    requests: list[Request] = field(default_factory=list)
    answers: list[Rows] | None = None


class Batcher:
    """Joins requests that differ only in their users, histories and exclusions."""

    def __init__(self, answer: Callable[[ServedModel, list[Request]], list[Rows]]) -> None:
        self._answer = answer
        self._open: dict[Hashable, _Batch] = {}

    async def submit(self, model: ServedModel, request: Request) -> Rows | None:
        """Return the request's rows, or None if it must be answered alone."""
        key = model, request.kind
        batch = self._open.get(key)
        if batch is None or len(batch.requests) == _MOST_REQUESTS:
            batch = self._open[key] = _Batch()
        place = len(batch.requests)
        batch.requests.append(request)
        try:
            await asyncio.sleep(0)  # Tasks resume in order, so the first answers for them all.
        finally:
            if self._open.get(key) is batch:
                del self._open[key]
        if place == 0:
            with suppress(Exception):  # Alone, only the requests that caused it will fail.
                batch.answers = self._answer(model, batch.requests)
        return None if batch.answers is None else batch.answers[place]
