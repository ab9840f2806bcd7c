"""What one process holds: the latest model, and the ways in which it is called."""

import asyncio
import gc
import multiprocessing
import shutil
import signal
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any, TypeVar

from skcross.exceptions import expecting_unknown_users
from skcross.service.batching import Batcher
from skcross.service.model import Rows
from skcross.service.monitoring import UNKNOWN_USERS
from skcross.service.publishing import POLL_SECONDS, Publication, logger, version_of
from skcross.service.schemas import RecommendRequest, SimilarRequest

T = TypeVar("T")

# A larger request goes to a thread, so that it does not hold up the quick ones.
_QUICK_LISTS, _QUICK_ROWS = 16, 1000

_warnings: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


class Worker:
    """Answers requests from the published model, and follows its new versions."""

    def __init__(self, publication: Publication) -> None:
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = _hold_warning
        gc.freeze()  # Scanning the libraries' objects would stall a request now and then.
        self._publication, self._version = publication, version_of(publication.model)
        self.model = publication.open(publication.model)
        self._batcher = Batcher(lambda model, requests: _call(model.answer, requests)[0])
        self._thread = ThreadPoolExecutor(1)
        threading.Thread(target=self._follow, daemon=True).start()

    async def recommend(self, request: RecommendRequest) -> tuple[Rows, list[str]]:
        """Return the rows of the lists, and any warnings."""
        model, n_lists = self.model, len(request.users or [None])
        given = request.history, request.candidates, request.exclude
        if not (_is_quick(n_lists, request.k, *given) and model.is_ready_for(request.domain)):
            return await self._aside(model.recommend, request)
        coded, held = _call(model.read, request)
        if coded is not None and (rows := await self._batcher.submit(model, coded)) is not None:
            return rows, held
        return _call(model.recommend, request)

    async def similar(self, request: SimilarRequest) -> tuple[Rows, list[str]]:
        """Return the rows of the lists, and any warnings."""
        model, is_quick = self.model, _is_quick(len(request.items), request.k, request.candidates)
        if not (is_quick and model.is_ready_for(request.to_domain or request.domain)):
            return await self._aside(model.similar, request)
        return _call(model.similar, request)

    async def _aside(self, method: Callable[[Any], Rows], request: Any) -> tuple[Rows, list[str]]:
        return await asyncio.wrap_future(self._thread.submit(_call, method, request))

    def _follow(self) -> None:
        """Load each new version beside the old one, which answers meanwhile."""
        supervisor = multiprocessing.parent_process()
        assert supervisor is not None
        while supervisor.is_alive():
            time.sleep(POLL_SECONDS)
            if (version := version_of(self._publication.model)) in (None, self._version):
                continue
            self._version = version
            try:
                self.model = self._publication.open(self._publication.model)
            except Exception as error:
                self._publication.refuse(error)
            gc.collect()
        # It was killed outright. Left running, this process would keep the port from the next.
        shutil.rmtree(self._publication.folder, ignore_errors=True)
        signal.raise_signal(signal.SIGTERM)


def _is_quick(n_lists: int, k: int, *given: list[Any] | None) -> bool:
    n_rows = max(n_lists * k, *(len(rows or ()) for rows in given))
    return n_lists <= _QUICK_LISTS and n_rows <= _QUICK_ROWS


def _call(method: Callable[[Any], T], request: Any) -> tuple[T, list[str]]:
    held: list[str] = []
    token = _warnings.set(held)
    try:
        with expecting_unknown_users() as unknown:
            answer = method(request)
        if unknown:
            UNKNOWN_USERS.inc(sum(n_users for n_users, _ in unknown))
        return answer, held
    finally:
        _warnings.reset(token)


def _hold_warning(message: Warning | str, *details: Any, **more: Any) -> None:
    """Keep a warning for the client whose request caused it."""
    if (held := _warnings.get()) is None:
        logger.warning("%s", message)
    else:
        held.append(str(message))
