import os
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from distributed import KilledWorker, WorkerPlugin
from joblib import Parallel, delayed, parallel_config
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

from skcross import ALS, AutoCross, Encyclopedia
from skcross.compose.auto.stage import Stage
from skcross.datasets import make_shop
from skcross.distributed import backend, on_cluster, recommend_to_parquet
from skcross.metrics import ranking_scorer
from skcross.model_selection import ColdUserSplit, compare
from skcross.parallel import thread_count

CV = ColdUserSplit("music", n_splits=2, random_state=0)


def scores(model, X, n_jobs=None):
    grid, scoring = {"n_factors": [4, 8]}, ranking_scorer()
    search = GridSearchCV(model, grid, scoring=scoring, cv=CV, n_jobs=n_jobs, error_score="raise")
    return search.fit(X).cv_results_["mean_test_score"]


def test_a_search_gives_the_local_result_though_a_worker_dies(client, interactions, watched):
    model = watched(max_epochs=2, random_state=0)
    expected = scores(model, interactions)
    watched.fuse.touch()
    with on_cluster():
        assert_array_equal(scores(model, interactions), expected)
    assert not watched.fuse.exists()


@pytest.mark.filterwarnings("ignore::skcross.exceptions.UnknownUserWarning")
def test_auto_cross_fits_on_the_workers_though_one_dies(client, tmp_path, monkeypatch):
    shop, fuse = make_shop(200, random_state=0), tmp_path / "fuse"
    model = AutoCross(item_features=shop.item_features, n_rounds=2)
    expected = model.fit(shop.interactions).recommend(domain="music")

    class DieAfterATask(WorkerPlugin):
        """Lose the task's result, and all the data that the worker holds."""

        def transition(self, key, start, finish, **details):
            if key.startswith("_run") and finish == "memory":
                with suppress(FileNotFoundError):
                    fuse.unlink()
                    os._exit(1)

    client.register_plugin(DieAfterATask(), "die")
    try:
        monkeypatch.delattr(Stage, "fit")  # so that only a worker can fit anything
        fuse.touch()
        with on_cluster(), threadpool_limits(1):
            model.fit(shop.interactions)
    finally:
        client.unregister_worker_plugin("die")
    assert not fuse.exists()
    recommend_to_parquet(model, tmp_path / "lists", domain="music")
    assert_frame_equal(pd.read_parquet(tmp_path / "lists"), expected, check_exact=True)


def test_joblibs_own_dask_backend_gives_the_local_result(client, interactions):
    model = ALS(max_epochs=2, random_state=0)
    expected = scores(model, interactions)
    with parallel_config("dask"):
        assert_array_equal(scores(model, interactions, n_jobs=-1), expected)


def test_compare_gives_the_local_result_and_sends_the_table_once(client, interactions, monkeypatch):
    models = {"als": ALS(8, max_epochs=2, random_state=0), "broken": ALS(-1)}
    expected = compare(models, interactions, cv=CV).table
    sent, send = [], backend._send
    monkeypatch.setattr(backend, "_send", lambda to, value: sent.append(value) or send(to, value))
    with on_cluster(client):
        actual = compare(models, interactions, cv=CV).table
    timeless = [column for column in expected if "seconds" not in column]
    pd.testing.assert_frame_equal(actual[timeless], expected[timeless], check_exact=True)
    assert sum(isinstance(value, pd.DataFrame) for value in sent) == 1


def test_an_encyclopedia_from_shards_is_that_of_the_whole_dump(client, tmp_path):
    def dump(name, *pages):
        xml = "".join(
            f"<page><title>{title}</title><revision><text>{text}</text></revision></page>"
            for title, text in pages
        )
        (tmp_path / name).write_text(f"<mediawiki>{xml}</mediawiki>")
        return tmp_path / name

    pages = [
        ("Jazz", "swing with [[Sax]] and [[piano]]"),
        ("Sax", "#REDIRECT [[Saxophone]]"),
        ("Piano", "keys and strings"),
        ("Saxophone", "a reed in [[jazz]]"),
    ]
    whole = Encyclopedia.from_dump(dump("whole.xml", *pages), verbose=False)
    with on_cluster():
        shards = [dump(f"{title}.xml", (title, text)) for title, text in pages]
        joined = Encyclopedia.from_dump(shards, verbose=False)
    assert joined.links_.nnz == 3
    assert_array_equal(joined.titles, whole.titles)
    assert_array_equal(joined.terms_, whole.terms_)
    assert_array_equal(joined.links_.toarray(), whole.links_.toarray())
    np.testing.assert_allclose(joined.weights_.toarray(), whole.weights_.toarray(), rtol=1e-6)


def test_work_runs_on_the_workers_one_thread_each_unless_n_jobs_is_1(client):
    with on_cluster():
        assert os.getpid() not in Parallel()(delayed(os.getpid)() for _ in range(4))
        assert Parallel(1)([delayed(os.getpid)()]) == [os.getpid()]
        assert Parallel()(delayed(thread_count)(n) for n in (None, -1)) == [1, 1]


def test_a_table_that_changes_between_calls_is_sent_again(client):
    values = np.zeros(100_000)
    with on_cluster():
        for total in (100_000, 200_000):
            values += 1
            assert Parallel()([delayed(np.sum)(values)]) == [total]


def test_a_failing_or_fatal_task_is_an_error_and_no_hang(client):
    with on_cluster():
        with pytest.raises(ValueError, match="invalid literal"):
            Parallel()([delayed(int)("x")])
        with pytest.raises(KilledWorker):
            Parallel()([delayed(os._exit)(1)])


def test_a_missing_cluster_is_named():
    with pytest.raises(ValueError, match="no Dask cluster"), on_cluster():
        pass


def test_a_missing_dask_is_named():
    code = "import sys; sys.modules['distributed'] = None; import skcross.distributed"
    assert (
        "skcross[distributed]"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )
