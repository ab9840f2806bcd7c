"""Start the workers, and replace any that dies."""

import ipaddress
import os
import signal
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

import uvicorn
from threadpoolctl import threadpool_limits
from uvicorn.supervisors import Multiprocess

from skcross.parallel import thread_count
from skcross.parameters import Count, check_value
from skcross.service.publishing import Publication, logger, publishing

_MOST_DEFAULT_WORKERS = 4
_PATIENCE = 60  # seconds before a silent worker is replaced; one that is starting is silent
_SECONDS_TO_FINISH = 10  # for the requests under way at a shutdown
_IDLE_SECONDS = 75  # Load balancers reuse a connection for 60.


def serve(
    path: str | PathLike[str],
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int | None = None,
    token: str | None = None,
    trusted: Iterable[Any] = (),
) -> None:
    """Answer HTTP requests from the model at `path`, until Ctrl-C or SIGTERM.

    Whenever the file changes, the new model takes over without a pause. If it cannot be loaded,
    the old one goes on. The workers import your script, so call this under
    ``if __name__ == "__main__":``.

    Parameters
    ----------
    path : path
        A fitted model, pipeline or search that :func:`skcross.save` wrote.
    host : str, default="127.0.0.1"
        The address to listen on. Any but a loopback address needs a `token`.
    port : int, default=8000
        With 0, a free one, which is logged.
    workers : int, optional
        The number of processes; by default one for each core, up to 4.
    token : str, optional
        What clients must send as ``Authorization: Bearer <token>``.
    trusted : list of classes and functions, optional
        As in :func:`skcross.load`.
    """
    token = (token or "").strip() or None  # A secret read from a file ends in a newline.
    _check_exposure(host, token)
    for needed in ("prometheus_client", "starlette"):  # Only the workers import them.
        if find_spec(needed) is None:
            raise ModuleNotFoundError(f"Serving needs {needed}: pip install 'skcross[serve]'.")
    if workers is None:
        workers = min(thread_count(-1), _MOST_DEFAULT_WORKERS)
    check_value("workers", workers, Count)
    if not 0 <= port < 2**16:
        raise ValueError(f"port must be between 0 and 65535, not {port}.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the folder is removed
    with tempfile.TemporaryDirectory(prefix="skcross-serve-") as folder:
        publication = Publication(Path(folder), tuple(trusted))
        config = uvicorn.Config(
            partial(_make_app, publication, token),
            factory=True,
            host=host,
            port=port,
            workers=workers,
            ws="none",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_IDLE_SECONDS,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
            timeout_worker_healthcheck=_PATIENCE,
        )
        logger.info("Loading %s. The first time, compiling may take a minute.", path)
        with publishing(Path(path).expanduser(), publication), config.bind_socket() as socket:
            Multiprocess(config, sockets=[socket]).run()


def _check_exposure(host: str, token: str | None) -> None:
    """Refuse to offer a model, which knows who has what, to other machines without a token."""
    is_loopback = host == "localhost"
    with suppress(ValueError):
        is_loopback = ipaddress.ip_address(host).is_loopback
    if not is_loopback and not token:
        raise ValueError(
            f"Listening on {host!r} lets other machines in, so it needs a token. Set SKCROSS_TOKEN "
            "to a long secret (in Python, pass token=), or listen on 127.0.0.1."
        )


def _make_app(publication: Publication, token: str | None) -> Any:
    """Set a worker up. Libraries read these settings as they are imported."""
    os.environ.update(PROMETHEUS_MULTIPROC_DIR=str(publication.folder), OMP_NUM_THREADS="1")
    threadpool_limits(1)  # The workers are what runs in parallel.
    from skcross.service.app import make_app

    return make_app(publication, token)
