import os

import dask
import pytest
from distributed import Client, LocalCluster

from skcross import ALS


@pytest.fixture(scope="session")
def cluster():
    # On a busy machine, a killed worker needs more than the usual 15 seconds to come back.
    with (
        dask.config.set({"distributed.deploy.lost-worker-timeout": "5m"}),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"allowed_failures": 1, "dashboard": False},
            silence_logs=60,
        ) as processes,
    ):
        yield processes


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected:
        connected.wait_for_workers(2, timeout=300)
        yield connected


@pytest.fixture
def watched(tmp_path):
    """Make a kind of ALS that notes where it arrives, and can kill the worker that calls it."""
    arrivals, fuse, home = tmp_path / "arrivals", tmp_path / "fuse", os.getpid()

    def die_if_armed():
        try:
            fuse.unlink()
        except FileNotFoundError:
            return
        assert os.getpid() != home
        os._exit(1)

    class Watched(ALS):
        def fit(self, X, y=None):
            die_if_armed()
            return super().fit(X)

        def recommend(self, *args, **options):
            if os.getpid() != home:
                die_if_armed()
            return super().recommend(*args, **options)

        def __setstate__(self, state):
            super().__setstate__(state)
            with arrivals.open("a") as log:
                print(os.getpid(), file=log)

    Watched.arrivals, Watched.fuse = arrivals, fuse
    return Watched
