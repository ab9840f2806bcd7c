"""Clocks and memory readings for calls that take from microseconds to minutes."""

import resource
import sys
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.timing import timed

Work = Callable[[], Any]


def seconds(
    work: Work, clock: Callable[[], float] = perf_counter, budget: float = 0.05, least: int = 1
) -> float:
    """Return the best of `least` to five runs, starting no more once `budget` seconds are spent."""
    times: list[float] = []
    while len(times) < least or (len(times) < 5 and sum(times) < budget):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def latencies(work: Callable[[Any], Any], requests: Iterable[Any]) -> np.ndarray:
    """Return the milliseconds that each request took."""
    return 1e3 * np.array([timed(partial(work, request))[1] for request in requests])


def versus(contests: Mapping[str, tuple[Work, str, Work]]) -> pd.DataFrame:
    """Time each call beside its named baseline. A first call loads kernels and is not counted."""
    rows = {}
    for call, (ours, name, theirs) in contests.items():
        ours()
        own, other = seconds(ours, budget=0.3), seconds(theirs, budget=0.3)
        rows[call] = [1e3 * own, name, other / own]
    columns = ["ms", "baseline", "speed-up"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("call")


def process_peak_megabytes() -> float:
    """Return the most memory that this process has held, torch's and BLAS's included."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6


def in_own_process(work: Work) -> Any:
    """Run `work` in a fork, which has this process's imports and a peak memory of its own."""
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        return pool.submit(work).result()
