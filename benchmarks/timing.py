"""Time rivals in turn, within one run, so that their ratio survives a noisy machine."""

import tracemalloc
from collections.abc import Callable, Mapping
from time import perf_counter
from typing import Any

import pandas as pd


def race(contenders: Mapping[str, Callable[[], object]], repeats: int = 3) -> pd.DataFrame:
    """Return each contender's best time in seconds, and its ratio to the first one's."""
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(repeats):
        for name, work in contenders.items():
            best[name] = min(best[name], timed(work)[1])
    seconds = pd.Series(best)
    return pd.DataFrame({"seconds": seconds, "ratio": seconds / seconds.iloc[0]})


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    """Return the result of `work` and the seconds that it took."""
    start = perf_counter()
    result = work()
    return result, perf_counter() - start


def peak_megabytes(work: Callable[[], object]) -> float:
    """Return the most memory that Python and NumPy held at once for `work`."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def show(title: str, table: pd.DataFrame) -> None:
    """Print a table of results as Markdown."""
    print(f"\n{title}\n\n{table.to_markdown(floatfmt='.4g')}", flush=True)
