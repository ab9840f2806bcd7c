import dask.dataframe as dd
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import skcross
from skcross.distributed import recommend_to_parquet
from skcross.exceptions import IdTypeError, UnknownUserWarning
from skcross.parallel import thread_count
from skcross.preprocessing import MinRating

pytestmark = pytest.mark.usefixtures("client")


@pytest.fixture(scope="module")
def model(interactions):
    return skcross.ALS(8, max_epochs=2, random_state=0).fit(interactions)


def assert_holds(folder, expected):
    assert (folder / "_SUCCESS").exists()
    pd.testing.assert_frame_equal(pd.read_parquet(folder), expected, check_exact=True)


def test_the_model_reaches_each_worker_once_and_leaves_it(client, interactions, watched, tmp_path):
    model, folder = watched(8, max_epochs=2).fit(interactions), tmp_path / "lists"
    assert recommend_to_parquet(model, folder, domain="music", users_per_file=20) == 6000
    assert_holds(folder, model.recommend(domain="music"))
    assert len(list(folder.glob("*.parquet"))) == 30
    arrivals = watched.arrivals.read_text().split()
    assert len(arrivals) == len(set(arrivals)) == 2
    assert "skcross" not in str(client.run(lambda dask_worker: list(dask_worker.plugins)))


def test_the_files_are_whole_though_a_worker_dies(interactions, watched, tmp_path):
    model = watched(8, max_epochs=2).fit(interactions)
    watched.fuse.touch()
    recommend_to_parquet(model, tmp_path / "lists", domain="music")
    assert not watched.fuse.exists()
    assert_holds(tmp_path / "lists", model.recommend(domain="music"))


def test_a_model_adds_no_threads_to_those_of_its_worker(interactions, tmp_path):
    class Counting(skcross.ALS):
        def recommend(self, *args, **options):
            return super().recommend(*args, **options).assign(threads=thread_count(self.n_jobs))

    recommend_to_parquet(Counting(2, n_jobs=-1).fit(interactions), tmp_path, domain="music")
    assert set(pd.read_parquet(tmp_path)["threads"]) == {1}


def test_partitioned_users_get_one_list_each_and_one_warning(interactions, tmp_path):
    X = interactions.assign(user="u" + interactions["user"].astype(str))
    model = skcross.SingleDomain(skcross.Bias()).fit(X)
    users = pd.DataFrame({"user": ["new", *X["user"][::-50], "newer", "new"]})
    with pytest.warns(UnknownUserWarning) as local:
        expected = model.recommend(users["user"], 3, domain="book")
    with pytest.warns(UnknownUserWarning) as remote:
        recommend_to_parquet(model, tmp_path, dd.from_pandas(users, 4), 3, domain="book")
    assert [str(each.message) for each in remote] == [str(each.message) for each in local]
    assert_holds(tmp_path, expected)


def test_filters_and_history_go_with_their_users(interactions, tmp_path):
    pipeline = make_pipeline(MinRating(3), skcross.ALS(8, max_epochs=2)).fit(interactions)
    rows = interactions.query("user < 40").assign(user=lambda X: X["user"] - 10)
    options = {
        "domain": "music",
        "history": rows,
        "candidates": rows[["user"]]
        .drop_duplicates()
        .merge(pd.Series(range(30), name="item"), "cross"),
        "exclude": [1, 2],
    }
    recommend_to_parquet(pipeline, tmp_path, **options | {"history": dd.from_pandas(rows, 2)})
    assert_holds(tmp_path, skcross.recommend(pipeline, **options))


@pytest.mark.parametrize("options", [{"users": []}, {"candidates": []}])
def test_no_rows_make_an_empty_table(model, tmp_path, options):
    assert recommend_to_parquet(model, tmp_path, domain="music", **options) == 0
    assert_holds(tmp_path, model.recommend(domain="music", **options))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"domain": None}, ValueError, "several domains"),
        ({"k": 0}, ValueError, "k must be"),
        ({"users": ["7"]}, IdTypeError, "has type str"),
        ({"exclude": ["7"]}, IdTypeError, "has type str"),
        ({"exclude": pd.DataFrame({"user": ["7"], "item": 1})}, IdTypeError, "has type str"),
        ({"users_per_file": 0}, ValueError, "users_per_file must be"),
    ],
)
def test_a_mistake_writes_nothing(model, tmp_path, options, error, message):
    with pytest.raises(error, match=message):
        recommend_to_parquet(model, tmp_path, **{"domain": "music"} | options)
    assert not list(tmp_path.iterdir())


def test_earlier_files_are_never_replaced(model, tmp_path):
    (tmp_path / "part-000000.parquet").write_text("precious")
    with pytest.raises(FileExistsError, match="not an empty folder"):
        recommend_to_parquet(model, tmp_path, domain="music")
    assert (tmp_path / "part-000000.parquet").read_text() == "precious"
