import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_info

import skcross
from skcross import ALS, Bias, Popularity, SingleDomain
from skcross.base import Recommender
from skcross.data import SideTables, encode
from skcross.exceptions import ParameterError, UnknownUserWarning
from skcross.limits import TooLargeError
from skcross.metrics import ranking_scorer
from skcross.model_selection import ColdUserSplit
from skcross.preprocessing import MinInteractions, MinRating
from skcross.testing import check_estimator


class Rarest(Recommender):
    def _fit(self, data):
        self.rarity_ = 1 / data.item_degree

    def _score(self, users, domain):
        return np.tile(self.rarity_[self.data_.span(domain)], (len(users), 1))


def test_the_suite_catches_a_model_that_breaks_the_contract():
    class Careless(Rarest):
        def recommend(self, *args, **options):
            return super().recommend(*args, **options | {"exclude_seen": False})

    with pytest.raises(AssertionError):
        check_estimator(Careless)


def test_recommend_reaches_through_searches_and_pipelines(interactions):
    search = GridSearchCV(
        make_pipeline(MinInteractions(per_item=3), ALS(random_state=0)),
        {"als__n_factors": [1, 16]},
        scoring=ranking_scorer(["ndcg@10", "recall@10"]),
        refit="ndcg@10",
        cv=ColdUserSplit(target="music", n_splits=2, random_state=0),
    )
    nest = make_pipeline(MinRating(3), search)
    with pytest.raises(NotFittedError):
        skcross.recommend(nest, domain="music")
    nest.fit(interactions)
    assert search.best_params_ == {"als__n_factors": 16}
    pd.testing.assert_frame_equal(
        skcross.recommend(nest, [0, 1], 5, domain="music"),
        search.best_estimator_[-1].recommend([0, 1], 5, domain="music"),
    )

    history = pd.DataFrame({"user": -1, "item": [1, 2], "domain": "book", "rating": [5, 1]})
    pd.testing.assert_frame_equal(
        skcross.recommend(nest, -1, domain="music", history=history),
        skcross.recommend(nest, -1, domain="music", history=history.head(1)),
    )


def test_a_user_whom_nothing_links_to_the_domain_gets_its_popular_items():
    X = pd.DataFrame({"user": [1, 2, 3, 3], "item": [7, 7, 7, 8], "domain": list("abbb")})
    with pytest.warns(UnknownUserWarning, match="1 user"):
        lists = ALS().fit(X).recommend(1, domain="b")
    assert lists["item"].tolist() == [7, 8]


def test_the_latest_given_rating_and_review_count():
    X = pd.DataFrame(
        {
            "user": 1,
            "item": 1,
            "time": ["2020-03-01", "2020-02-01", "2020-01-01"],
            "rating": [None, 2, 5],
            "review": ["late", None, "early"],
        }
    )
    data = encode(X, details=["rating", "review"])
    assert (data.weight_unit, data.rating[0], data.review[0]) == (3, 2, "late")


def test_item_tags_find_their_domain_or_ask_for_it():
    X = pd.DataFrame({"user": 1, "item": [1, 2, 3, 3], "domain": list("abab")})

    def domains_of(items, target=None):
        side = SideTables(item_tags=pd.DataFrame({"item": items, "tag": "x"}))
        return side.checked(X, target).item_tags["domain"].tolist()

    assert domains_of([1, 2]) == ["a", "b"]
    assert domains_of([2, 99]) == ["b", "b"]
    assert domains_of([1, 3], target="b") == ["b", "b"]
    with pytest.warns(UserWarning, match="1 items with no row"):
        assert domains_of([1, 2, 99], target="b") == ["a", "b"]
    with pytest.raises(ValueError, match="no 'domain' column"):
        domains_of([3])


def test_a_filter_table_with_a_misnamed_user_column_is_refused(interactions):
    model = Popularity().fit(interactions)
    with pytest.raises(ValueError, match="no column 'user'"):
        model.recommend(0, domain="book", exclude=pd.DataFrame({"userId": [0], "item": [1]}))


@pytest.mark.parametrize(
    "parameters", [{"n_factors": 0}, {"n_factors": 2.5}, {"alpha": np.nan}, {"n_jobs": 0}]
)
def test_a_bad_parameter_is_named(interactions, parameters):
    with pytest.raises(ParameterError, match=f"{next(iter(parameters))} of ALS must be"):
        ALS(**parameters).fit(interactions)


def test_jobs_that_cannot_fit_are_refused_with_their_size(interactions):
    with pytest.raises(TooLargeError, match=r"GB.*Lower n_factors"):
        ALS(10**9).fit(interactions)
    ids = np.arange(300_000)
    model = Popularity().fit(pd.DataFrame({"user": ids, "item": ids}))
    with pytest.raises(TooLargeError, match=r"GB.*Lower k"):
        model.recommend(k=10**6)
    assert len(model.recommend(0, k=10**12)) == len(ids) - 1


def test_serving_restores_the_blas_threads(interactions):
    model = ALS(4, n_jobs=2).fit(interactions)
    before = threadpool_info()
    model.recommend(domain="book")
    assert threadpool_info() == before


def test_plain_models_run_without_torch_gensim_or_matplotlib():
    program = """
import sys

class Absent:
    def find_spec(self, name, path, target=None):
        if name in ("torch", "skorch", "gensim", "matplotlib"):
            raise ModuleNotFoundError(name=name)

sys.meta_path.insert(0, Absent())
import skcross

data = skcross.datasets.make_cross_domain(100, 40, random_state=0)
tags = {"user_tags": data.user_tags, "item_tags": data.item_tags}
models = [skcross.ALS(), skcross.FriendVote(friends=data.friends), skcross.LexicalMatcher(**tags)]
assert not skcross.model_selection.compare(models, data.interactions).errors
skcross.NSCR
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "NSCR needs torch and skorch. Install them with: pip install" in result.stderr


def test_one_user_under_two_types_is_refused(interactions):
    with pytest.raises(TypeError, match="both 0 and '0'"):
        Popularity().fit(pd.concat([interactions, interactions.astype({"user": str})]))


@pytest.mark.parametrize("name", ["users", "candidates", "exclude"])
def test_a_dict_is_not_read_as_its_keys(interactions, name):
    with pytest.raises(TypeError, match="not a dict"):
        Popularity().fit(interactions).recommend(domain="book", **{name: {0: [1, 2]}})


def test_one_users_candidates_cost_nothing_for_the_others():
    ids = np.arange(500_000)
    model = Popularity().fit(pd.DataFrame({"user": ids, "item": ids}))
    candidates = pd.DataFrame({"user": 0, "item": ids[1:50_001]})
    assert len(model.recommend(k=50_000, candidates=candidates)) == 50_000


def test_times_are_read_only_to_order_repeats(interactions):
    X = interactions.assign(time="03/25/2020")
    np.testing.assert_array_equal(*(Bias().fit(rows).predict(X) for rows in (X, interactions)))
    with pytest.raises(ValueError, match="ISO 8601"):
        Bias().fit(pd.concat([X, X]))


def test_scoring_in_threads_leaves_the_warning_on(interactions):
    model = Popularity().fit(interactions)
    with pytest.warns(UnknownUserWarning) as caught, ThreadPoolExecutor(4) as pool:  # noqa: PT031
        list(pool.map(model.score, 16 * [interactions.assign(user=-1)]))
        model.recommend(-1, domain="book")
    assert len(caught) == 1


def test_a_warning_points_at_the_callers_line(interactions):
    nest = make_pipeline(MinRating(1), SingleDomain(Bias())).fit(interactions)
    with pytest.warns(UnknownUserWarning, match="biases") as caught:  # noqa: PT031
        skcross.recommend(nest, -1, domain="book")
        nest.predict(interactions.head(1).assign(user=-1))
    assert [warning.filename for warning in caught] == [__file__] * 2


def test_a_number_for_an_id_from_a_file_is_told_what_to_pass(interactions):
    model = Popularity().fit(interactions.astype({"user": str}))
    with pytest.raises(TypeError, match="files are text: pass '7'"):
        model.recommend([7], domain="book")
