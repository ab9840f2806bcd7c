"""A joblib backend that outlives the death of a worker.

joblib's own Dask backend scatters the table to one worker, so a search is cancelled if that worker
dies, and it waits for ever on a task that kills every worker that tries it.
"""

import io
import pickle
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import cloudpickle
import dask
import numpy as np
import pandas as pd
from dask.sizeof import sizeof
from distributed import Client, Future, get_client
from joblib import ParallelBackendBase, parallel_config

_LEAST_SHARED_BYTES = 2**16


@contextmanager
def on_cluster(client: Client | None = None) -> Iterator[None]:
    """Run the parallel work of a block on a Dask cluster.

    That is every scikit-learn search, ``cross_validate``, ``compare``, ``AutoCross.fit`` and
    ``Encyclopedia.from_dump``, unless it has ``n_jobs=1``. Each table and large array is sent once,
    however many fits use it. The tasks of a worker that dies are run again elsewhere.

    Parameters
    ----------
    client : distributed.Client, optional
        By default the current one.

    Examples
    --------
    >>> with Client("scheduler:8786"), on_cluster():  # doctest: +SKIP
    ...     search = GridSearchCV(ALS(), {"n_factors": [32, 128]}, cv=cv).fit(X)
    """
    with parallel_config(_ClusterBackend(current_client(client))), sending_large_values():
        yield


def current_client(client: Client | None) -> Client:
    """Return `client`, or else the current one."""
    try:
        return client or get_client()
    except ValueError as error:
        raise ValueError(
            "There is no Dask cluster to run on. Create a distributed.Client first: Client() uses "
            "this machine, and Client(address) a running scheduler."
        ) from error


def sending_large_values() -> dask.config.set:
    """Silence Dask's advice to scatter what is left with the scheduler on purpose."""
    return dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"})


class _ClusterBackend(ParallelBackendBase):
    default_n_jobs = -1
    supports_retrieve_callback = True

    def __init__(self, client: Client) -> None:
        super().__init__()
        self._client = client
        self._sent: dict[int, Future] = {}
        self._tasks: weakref.WeakSet[Future] = weakref.WeakSet()

    def effective_n_jobs(self, n_jobs: int | None) -> int:
        # With 1, joblib would keep the work here, also when workers are still to join.
        return 1 if n_jobs == 1 else max(2, sum(self._client.nthreads().values()))

    def submit(self, func: Callable[[], Any], callback: Callable[[Future], None]) -> Future:
        shared: list[Future] = []

        def set_aside(value: Any) -> int | None:
            if isinstance(value, np.ndarray | pd.DataFrame) and sizeof(value) > _LEAST_SHARED_BYTES:
                shared.append(self._send_once(value))
                return len(shared) - 1
            return None

        class Pickler(cloudpickle.Pickler):
            persistent_id = staticmethod(set_aside)

        Pickler(stream := io.BytesIO()).dump(func)
        task = self._client.submit(_run, stream.getvalue(), *shared, pure=False)
        self._tasks.add(task)
        task.add_done_callback(callback)
        return task

    def retrieve_result_callback(self, out: Future) -> Any:
        return out.result()

    def abort_everything(self, ensure_ready: bool = True) -> None:
        self._client.cancel(list(self._tasks))

    def stop_call(self) -> None:
        self._sent.clear()  # The caller may change a table before the next call.

    def _send_once(self, value: Any) -> Future:
        if (sent := self._sent.get(id(value))) is None:
            sent = self._sent[id(value)] = _send(self._client, value)
            weakref.finalize(value, self._sent.pop, id(value), None)
        return sent


def _send(client: Client, value: Any) -> Future:
    """Put `value` on the cluster as a task, which unlike scattered data survives any worker."""
    return client.submit(pickle.loads, cloudpickle.dumps(value), pure=False)


def _run(pickled: bytes, *shared: Any) -> Any:
    class Unpickler(pickle.Unpickler):
        persistent_load = staticmethod(shared.__getitem__)

    return Unpickler(io.BytesIO(pickled)).load()()
