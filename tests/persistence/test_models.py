"""Nests of models, and the kept files of the first formats.

The contract suite saves and loads every single estimator.
"""

import pickle
from pathlib import Path

import joblib
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import make_scorer, mean_absolute_error
from sklearn.model_selection import GridSearchCV, KFold, RandomizedSearchCV
from sklearn.pipeline import make_pipeline

import skcross
from skcross import ALS, Bias, Popularity, SingleDomain
from skcross.datasets import make_cross_domain
from skcross.metrics import ranking_scorer
from skcross.model_selection import BridgeUserSplit, ColdUserSplit, WarmSplit
from skcross.persistence import load_metadata
from skcross.preprocessing import MinInteractions, MinRating

SAMPLES = Path(__file__).parent / "samples"
DATA = make_cross_domain(40, 15, n_topics=3, n_interactions=5, random_state=0)
X = DATA.interactions
SMALL_ALS = ALS(4, max_epochs=2, random_state=0)

NESTS = {
    "grid over a pipeline": GridSearchCV(
        make_pipeline(MinRating(3), MinInteractions(2), SMALL_ALS),
        [{"als__n_factors": [2, 4]}, {"als": [Popularity()], "minrating": ["passthrough"]}],
        scoring=ranking_scorer(["ndcg@10", "auc"]),
        refit="auc",
        cv=ColdUserSplit("music", n_splits=1, random_state=0),
    ),
    "random search with the default score": RandomizedSearchCV(
        SMALL_ALS,
        {"regularization": stats.loguniform(1, 10)},
        n_iter=2,
        cv=BridgeUserSplit(DATA.friends, n_splits=1, random_state=0),
    ),
    "dict of scorers": GridSearchCV(
        Bias(),
        {},
        scoring={"r2": "r2", "mae": make_scorer(mean_absolute_error, greater_is_better=False)},
        refit="mae",
        cv=KFold(2, shuffle=True, random_state=0),
    ),
    "search in each domain": SingleDomain(
        GridSearchCV(Bias(), {}, scoring="neg_mean_squared_error", cv=WarmSplit(n_splits=1))
    ),
    "frozen": FrozenEstimator(Popularity().fit(X)),
}


def lists(model):
    return skcross.recommend(model, k=5, domain="music")


@pytest.mark.filterwarnings("ignore::skcross.exceptions.UnknownUserWarning")
@pytest.mark.parametrize("nest", NESTS.values(), ids=NESTS)
def test_a_nest_serves_scores_and_refits(tmp_path, nest):
    model = clone(nest).fit(X, X["rating"])
    skcross.save(model, path := tmp_path / "model.skcross")
    joblib.dump(model, tmp_path / "model.joblib")
    loaded = skcross.load(path)
    for twin in (
        loaded,
        pickle.loads(pickle.dumps(loaded)),
        joblib.load(tmp_path / "model.joblib"),
    ):
        pd.testing.assert_frame_equal(lists(twin), lists(model))
    assert loaded.score(X, X["rating"]) == model.score(X, X["rating"])
    assert vars(loaded).keys() == vars(model).keys()
    assert len(lists(clone(loaded).fit(X, X["rating"])))


def test_serving_leaves_no_trace_in_the_file(tmp_path):
    model = clone(SMALL_ALS).fit(X)
    skcross.save(model, before := tmp_path / "before", metadata={"week": 3})
    lists(model)
    skcross.save(model, after := tmp_path / "after", metadata={"week": 3})
    assert before.read_bytes() == after.read_bytes()
    assert load_metadata(after) == {"week": 3}


def test_a_parameter_added_since_gets_its_default(tmp_path):
    model = clone(SMALL_ALS).fit(X)
    del model.verbose
    skcross.save(model, path := tmp_path / "model.skcross")
    assert skcross.load(path).get_params() == SMALL_ALS.get_params()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("version", [1, 2])
def test_the_searches_of_the_first_formats(version):
    """Never rewrite these files: they stand for the models that users have saved."""
    model = skcross.load(SAMPLES / f"format-{version}.skcross")
    expected = pd.read_csv(SAMPLES / f"format-{version}.csv", dtype={"user": str})
    pd.testing.assert_frame_equal(lists(model), expected, check_dtype=False, rtol=1e-4)
