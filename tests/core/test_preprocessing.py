import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import skcross
from skcross import ALS, Popularity
from skcross.metrics import ranking_scorer
from skcross.model_selection import WarmSplit
from skcross.preprocessing import MinInteractions, MinRating


@pytest.mark.parametrize("k", [2, 5, 8])
def test_min_interactions_gives_the_k_core(interactions, k):
    X = pd.concat([interactions, interactions.head(500)])
    edges = list(zip(X["user"], zip(X["item"], X["domain"], strict=True), strict=True))
    core = nx.k_core(nx.Graph(edges), k)
    filtered = MinInteractions(k, k).fit_transform(X)
    assert filtered["weight"].tolist() == [core.has_edge(*edge) for edge in edges]
    pd.testing.assert_frame_equal(filtered.drop(columns="weight"), X)


def test_a_filter_that_leaves_nothing_says_so(interactions):
    with pytest.raises(ValueError, match="Lower them"):
        MinInteractions(per_user=1000).fit(interactions)
    with pytest.raises(ValueError, match="lower its threshold"):
        make_pipeline(MinRating(6), ALS()).fit(interactions)


def test_min_rating_follows_the_latest_rating_and_keeps_other_weights():
    X = pd.DataFrame(
        {"user": 1, "item": list("aabb"), "time": [2, 1, 2, 1], "weight": [2, 3, 4, 5]}
    )
    ratings = [1, 5, 5, 1]
    assert MinRating().fit_transform(X, ratings)["weight"].tolist() == [0, 0, 4, 5]
    assert MinRating().fit_transform(X.assign(rating=ratings))["weight"].tolist() == [0, 0, 4, 5]
    with pytest.raises(ValueError, match="'rating' column"):
        MinRating().fit(X)


def test_filters_do_not_change_what_a_pipeline_is_judged_on(interactions):
    train, test = (
        interactions.iloc[rows] for rows in next(WarmSplit(random_state=0).split(interactions))
    )
    test = test.assign(weight=np.arange(len(test)) % 3)
    pipeline = make_pipeline(MinRating(4), MinInteractions(3, 10), ALS(8)).fit(train)
    scorer, liked = ranking_scorer("ndcg@10"), MinRating(4).fit_transform(test)
    assert pipeline.score(test) == scorer(pipeline, test)
    assert pipeline[-1].score(liked) == scorer(pipeline, liked)

    coverage = ranking_scorer("coverage@3")
    plain, strict = (make_pipeline(MinInteractions(1, n), Popularity()).fit(train) for n in (1, 20))
    assert coverage(strict, test) == pytest.approx(coverage(plain, test))


@pytest.mark.filterwarnings("error")
def test_history_serves_a_user_who_had_too_few_rows(interactions):
    own = interactions.query("user == 0").assign(user=-1)
    pipeline = make_pipeline(make_pipeline(MinInteractions(per_user=3), "passthrough"), ALS(8))
    pipeline.fit(pd.concat([interactions, own.head(1)]))
    assert len(skcross.recommend(pipeline, -1, domain="music", history=own)) == 10
