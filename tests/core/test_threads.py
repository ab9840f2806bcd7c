import threading
import time

import pytest
from joblib import Parallel, cpu_count, delayed, parallel_config
from threadpoolctl import threadpool_info, threadpool_limits

from skcross.parallel import blas_threads, for_each_block, thread_count


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_n_jobs_is_the_number_of_threads(n_jobs):
    threads = set()

    def work(rows):
        threads.add(threading.get_ident())
        time.sleep(0.01)

    for_each_block(work, 30, 1, n_jobs)
    assert len(threads) == n_jobs


def test_overlapping_limits_give_the_lowest_and_then_the_usual():
    def now():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    with threadpool_limits(4, "blas"):
        limits, seen = [blas_threads(2), blas_threads(3)], []
        for limit in limits:
            limit.__enter__()
            seen.append(now())
        assert thread_count(None) == min(4, cpu_count())
        for limit in limits:
            limit.__exit__(None, None, None)
            seen.append(now())
    assert seen == [{2}, {2}, {3}, {4}]


def test_the_default_is_at_most_the_containers_cores(monkeypatch):
    monkeypatch.setattr("skcross.parallel._n_cores", lambda: 3)
    with threadpool_limits(8, "blas"):
        assert [thread_count(n) for n in (None, -1, 5)] == [3, 3, 5]


def test_negative_n_jobs_count_back_from_all_cores():
    assert [thread_count(n) for n in (-1, -10_000)] == [cpu_count(), 1]


def test_joblibs_settings_do_not_change_a_models_threads():
    with parallel_config("sequential"):
        assert [thread_count(n) for n in (3, -1)] == [3, cpu_count()]


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_the_workers_of_a_search_share_the_cores(backend, monkeypatch):
    for library in ("OMP", "OPENBLAS", "MKL"):
        monkeypatch.delenv(f"{library}_NUM_THREADS", raising=False)
    counts = Parallel(2, backend=backend)(delayed(thread_count)(n) for n in (None, -1, 3))
    assert max(counts[:2]) <= max(1, cpu_count() // 2)
    assert counts[2] == 3


def test_nested_blocks_keep_their_order():
    def outer(rows):
        return for_each_block(lambda inner: (rows.start, inner.start), 5, 1, n_jobs=3)

    expected = [[(row, column) for column in range(5)] for row in range(40)]
    assert for_each_block(outer, 40, 1, n_jobs=4) == expected


@pytest.mark.parametrize("in_caller", [True, False])
def test_an_error_in_any_thread_stops_the_other_blocks(in_caller):
    started, running = [], set()

    def work(rows):
        started.append(rows.start)
        if (threading.current_thread() is caller) == in_caller:
            raise KeyError("planted")
        running.add(rows.start)
        time.sleep(0.01)
        running.remove(rows.start)

    caller = threading.current_thread()
    with pytest.raises(KeyError, match="planted"):
        for_each_block(work, 1000, 1, n_jobs=2)
    assert len(started) < 500
    assert not running
