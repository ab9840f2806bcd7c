"""Threads: how many to use, the compiled loops that they run, and BLAS's own inside them."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401 (loads SciPy's own BLAS, so that the controller finds it)
from joblib import cpu_count
from joblib.parallel import get_active_backend
from threadpoolctl import LibController, ThreadpoolController

T = TypeVar("T")

_MOST_THREADS = 256


@cache
def _n_cores() -> int:
    return cpu_count()


@cache
def _blas_libraries() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


class _BlasLimit:
    """The limit is process-wide, so the lowest one that any thread holds applies to all."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: list[int] = []
        self._usual: list[int] = []

    def usual_threads(self) -> int:
        with self._lock:
            # BLAS counts the cores of the host, and joblib those of the container.
            return min(max(self._note_usual(), default=0) or _n_cores(), _n_cores())

    @contextmanager
    def hold(self, n_threads: int) -> Iterator[None]:
        with self._lock:
            self._note_usual()
            self._held.append(n_threads)
            self._apply()
        try:
            yield
        finally:
            with self._lock:
                self._held.remove(n_threads)
                self._apply()

    def _note_usual(self) -> list[int]:
        if not self._held:
            self._usual = [library.num_threads for library in _blas_libraries()]
        return self._usual

    def _apply(self) -> None:
        for library, usual in zip(_blas_libraries(), self._usual, strict=True):
            library.set_num_threads(min(self._held, default=usual))


_limit = _BlasLimit()
# Threads start when first needed, and stay: starting one costs as much as a whole request.
_pool = ThreadPoolExecutor(_MOST_THREADS, "skcross")
_is_forked = False


def _after_fork() -> None:
    """Keep off the parent's locks and OpenMP threads, for which a child would wait for ever."""
    global _limit, _pool, _is_forked
    _limit, _pool, _is_forked = _BlasLimit(), ThreadPoolExecutor(_MOST_THREADS, "skcross"), True
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def openmp_thread_count(n_jobs: int | None) -> int:
    """Do as `thread_count` for a library that uses OpenMP, which has one thread after a fork."""
    return 1 if _is_forked else thread_count(n_jobs)


def blas_threads(n_jobs: int | None) -> AbstractContextManager[None]:
    """Return a context in which BLAS runs on at most the threads that `n_jobs` asks for."""
    return _limit.hold(thread_count(n_jobs))


def single_blas_thread() -> AbstractContextManager[None]:
    """Return a context in which BLAS runs on one thread."""
    return _limit.hold(1)


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function with numba to run outside the GIL, and keep it between processes."""
    import numba  # slow to load, and most fits have no kernel

    def decorate(function: Callable[..., Any]) -> Any:
        # numba refuses to cache if it can write neither beside the source nor in the user's home.
        with suppress(RuntimeError):
            return numba.njit(nogil=True, cache=True, **options)(function)
        return numba.njit(nogil=True, **options)(function)

    return decorate


def thread_count(n_jobs: int | None) -> int:
    """Return the number of threads that `n_jobs` asks for.

    ``None`` means as many as BLAS may use, and -1 every core. Inside a parallel search both mean
    the worker's own share, so that its fits do not fight over the cores.
    """
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    in_worker = bool(get_active_backend()[0].nesting_level)
    if in_worker and threading.current_thread() is not threading.main_thread():
        return 1  # The other workers are threads too, and share this process's limit.
    if n_jobs is None:
        return _limit.usual_threads()
    return max(1, (_limit.usual_threads() if in_worker else _n_cores()) + 1 + n_jobs)


def for_each_block(
    work: Callable[[slice], T], length: int, block_size: int, n_jobs: int | None = None
) -> list[T]:
    """Call `work` on consecutive slices of ``range(length)``, in threads; return the results."""
    blocks = [slice(start, start + block_size) for start in range(0, length, block_size)]
    if len(blocks) <= 1 and n_jobs is None:
        return list(map(work, blocks))
    n_threads = min(thread_count(n_jobs), len(blocks))
    with single_blas_thread():
        return _share(work, blocks, n_threads) if n_threads > 1 else list(map(work, blocks))


def _share(work: Callable[[slice], T], blocks: list[slice], n_threads: int) -> list[T]:
    """Take blocks beside the pool's threads, so that a nested call never waits for a free one."""
    results: list[Any] = [None] * len(blocks)
    waiting = deque(enumerate(blocks))

    def take_blocks() -> None:
        try:
            while True:
                try:
                    number, block = waiting.popleft()
                except IndexError:
                    return
                results[number] = work(block)
        finally:
            waiting.clear()  # After an error or Ctrl-C, no further block starts.

    helpers = [_pool.submit(take_blocks) for _ in range(n_threads - 1)]
    try:
        take_blocks()
    finally:
        wait(started := [each for each in helpers if not each.cancel()])
    for helper in started:
        helper.result()
    return results
