"""Recommend for many users at once, with each worker writing its own Parquet files."""

import os
import pickle
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import dask
import pandas as pd
from distributed import Client, WorkerPlugin, get_worker
from fsspec import AbstractFileSystem, url_to_fs
from joblib import parallel_config

from skcross._typing import Table
from skcross.base.history import as_history
from skcross.base.request import Audience, as_filter_table
from skcross.data import Ids, Interactions
from skcross.data.tables import is_table
from skcross.distributed.backend import current_client, sending_large_values
from skcross.exceptions import expecting_unknown_users, warn_of_unknown_users
from skcross.nesting import recommend, unwrap
from skcross.parameters import Count, check_value

_MOST_ROWS_PER_FILE = 1_000_000
_FILES_PER_THREAD = 4  # so that no worker idles while a slow one finishes

_Written = tuple[int, list[tuple[int, str]]]  # rows, and the counts and answers of unknown users


def recommend_to_parquet(
    estimator: Any,
    path: str | os.PathLike[str],
    users: Any = None,
    k: int = 10,
    *,
    domain: Hashable | None = None,
    exclude_seen: bool = True,
    candidates: Any = None,
    exclude: Any = None,
    history: Table = None,
    users_per_file: int | None = None,
    storage_options: dict[str, Any] | None = None,
    client: Client | None = None,
) -> int:
    """Write the table of :func:`skcross.recommend` to a folder of Parquet files, on a cluster.

    The model is sent to each worker once, and no list passes through this process. Read in the
    order of their names, the files hold exactly the table that a local call returns. An empty file
    named ``_SUCCESS`` is written last.

    Parameters
    ----------
    estimator : estimator
        A fitted model, or a fitted pipeline or search that ends in one.
    path : path or URL
        A new or empty folder that every worker can reach, such as ``s3://bucket/lists``.
    users : collection of ids, Dask series, or table with a ``user`` column, optional
        By default all known users. One who appears in several partitions gets one list.
    k, domain, exclude_seen, candidates, exclude, history
        As in :meth:`skcross.base.Recommender.recommend`. A worker gets only its own users' rows
        of a table.
    users_per_file : int, optional
        By default enough for four files a thread, of at most a million rows each.
    storage_options : dict, optional
        Passed to the fsspec file system of a URL.
    client : distributed.Client, optional
        By default the current one.

    Returns
    -------
    int
        The number of rows written.

    Examples
    --------
    >>> users = dask.dataframe.read_parquet("users/")["user"]  # doctest: +SKIP
    >>> recommend_to_parquet(model, "lists/", users, k=10, domain="music")  # doctest: +SKIP
    10000000
    """
    client, model = current_client(client), unwrap(estimator)[1]
    check_value("users_per_file", users_per_file, Count | None)
    # Asking for nobody finds a mistake in the arguments before anything is sent.
    no_rows = recommend(estimator, [], k, domain=domain)
    files, folder = url_to_fs(os.fspath(path), **storage_options or {})
    if files.exists(folder) and (not files.isdir(folder) or files.ls(folder)):
        raise FileExistsError(f"{path} is not an empty folder. Remove it, or name a new one.")

    candidates, exclude, history = (
        client.compute(given, sync=True) if dask.is_dask_collection(given) else given
        for given in (candidates, exclude, history)
    )
    options = {
        "domain": domain,
        "exclude_seen": exclude_seen,
        "candidates": _as_filter(candidates, "candidates"),
        "exclude": _as_filter(exclude, "exclude"),
        "history": None if history is None else as_history(history, model.data_),
    }
    ids = Audience.of(_gather(users, client), model.data_, options["history"]).ids
    if users_per_file is None:
        n_files = _FILES_PER_THREAD * max(1, sum(client.nthreads().values()))
        users_per_file = max(1, min(-(-len(ids) // n_files), _MOST_ROWS_PER_FILE // k))

    files.makedirs(folder, exist_ok=True)
    per_user = {name: v for name, v in options.items() if is_table(v) and "user" in v.columns}
    common = {name: v for name, v in options.items() if name not in per_user} | {"k": k}
    parts = _parts(ids, per_user, users_per_file, model.data_)
    written = _Job(estimator, common, files, folder).run(parts, client)
    if not (n_rows := sum(length for length, _ in written)):
        _write(no_rows, files, folder, 0)
    files.touch(f"{folder}/_SUCCESS")
    if fallbacks := [each for _, of_part in written for each in of_part]:
        warn_of_unknown_users(sum(n_users for n_users, _ in fallbacks), fallbacks[0][1])
    return n_rows


def _gather(users: Any, client: Client) -> Any:
    """Fetch partitioned ids. They are small beside the model, which holds every user's rows."""
    if is_table(users) and "user" in getattr(users, "columns", ()):
        users = users["user"]
    if dask.is_dask_collection(users):
        return client.compute(users.map_partitions(pd.Series.drop_duplicates), sync=True)
    return users


def _as_filter(given: Any, name: str) -> Any:
    if is_table(given):
        return as_filter_table(given, name)
    return list(given) if isinstance(given, Iterator) else given  # every part reads it


def _parts(
    ids: pd.Index, tables: dict[str, pd.DataFrame], size: int, data: Interactions
) -> Iterator[dict[str, Any]]:
    """Yield the arguments of ``recommend`` for `size` users at a time."""
    rows = {}
    for name, table in tables.items():
        data.everyone.encode(table["user"])  # raises for ids of the wrong type
        rows[name] = table.groupby(Ids("user", ids).find(table["user"]) // size).indices
    for number, start in enumerate(range(0, len(ids), size)):
        own = {name: table.iloc[rows[name].get(number, [])] for name, table in tables.items()}
        yield {"users": ids[start : start + size], **own}


@dataclass
class _Job(WorkerPlugin):
    """What all parts share. As a plugin it reaches each worker once, also one that joins later."""

    estimator: Any
    options: dict[str, Any]
    files: AbstractFileSystem
    folder: str

    def run(self, parts: Iterator[dict[str, Any]], client: Client) -> list[_Written]:
        name, tasks = f"skcross-{uuid4().hex}", []
        try:
            client.register_plugin(self, name)
            with sending_large_values():
                for number, part in enumerate(map(pickle.dumps, parts)):
                    tasks.append(client.submit(_write_part, name, number, part, pure=False))
            return client.gather(tasks)
        finally:
            client.cancel(tasks)
            client.unregister_worker_plugin(name)


def _write_part(name: str, number: int, part: bytes) -> _Written:
    """Write some users' lists; a second attempt overwrites what a dead worker left."""
    job: Any = get_worker().plugins[name]
    # The worker's threads already fill its cores, so the model must add none of its own.
    with parallel_config("sequential", nesting_level=1), expecting_unknown_users() as fallbacks:
        lists = recommend(job.estimator, **job.options, **pickle.loads(part))
    # An empty column of objects has no type, and would clash with the other files.
    if len(lists):
        _write(lists, job.files, job.folder, number)
    return len(lists), fallbacks


def _write(lists: pd.DataFrame, files: AbstractFileSystem, folder: str, number: int) -> None:
    with files.open(f"{folder}/part-{number:06d}.parquet", "wb") as file:
        lists.to_parquet(file, index=False)
