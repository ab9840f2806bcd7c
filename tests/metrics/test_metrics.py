import numpy as np
import pandas as pd
import pytest
import pytrec_eval
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import mean_absolute_error, roc_auc_score, root_mean_squared_error

from skcross import ALS, Popularity
from skcross.metrics import evaluate, ranking_scorer
from skcross.model_selection import WarmSplit

FIVE = pd.DataFrame({"user": 1, "item": list("abcde"), "rank": range(1, 6)})


def truth_of(items, user=1, **columns):
    return pd.DataFrame({"user": user, "item": list(items), **columns})


@settings(max_examples=40)
@given(seed=st.integers(0, 10**6), k=st.sampled_from([1, 3, 10, 20]), is_graded=st.booleans())
def test_metrics_equal_trec_eval(seed, k, is_graded):
    rng = np.random.default_rng(seed)
    run = {f"u{u}": [f"i{i}" for i in rng.permutation(25)[: rng.integers(1, 15)]] for u in range(9)}
    relevant = {
        user: {
            f"i{i}": int(rng.integers(1, 4)) if is_graded else 1 for i in rng.integers(25, size=7)
        }
        for user in run
    }
    lists = [(u, item, rank) for u, items in run.items() for rank, item in enumerate(items, 1)]
    truth = [(u, item, grade) for u, items in relevant.items() for item, grade in items.items()]
    truth = pd.DataFrame(2 * truth, columns=["user", "item", "relevance"])
    names = {"precision": "P", "recall": "recall", "map": "map_cut", "ndcg": "ndcg_cut"}
    names = {ours: f"{theirs}_{k}" for ours, theirs in (names | {"hit_rate": "success"}).items()}
    names["mrr"] = "recip_rank"

    scored = {u: {item: -float(n) for n, item in enumerate(items[:k])} for u, items in run.items()}
    expected = pytrec_eval.RelevanceEvaluator(relevant, set(names.values())).evaluate(scored)
    actual = evaluate(
        pd.DataFrame(lists, columns=["user", "item", "rank"]).sample(frac=1, random_state=0),
        truth if is_graded else truth.drop(columns="relevance"),
        [f"{name}@{k}" for name in names],
        per_user=True,
    )
    expected = pd.DataFrame(expected).T.loc[actual.index, list(names.values())]
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-9)


def test_worked_examples():
    assert evaluate(FIVE, truth_of("ac"), "f1@5").item() == pytest.approx(4 / 7)
    assert evaluate(FIVE, truth_of("acz"), ["ap@5", "ap@1", "map@1"]).tolist() == pytest.approx(
        [5 / 9, 1, 1 / 3]
    )


def test_a_user_without_a_list_scores_zero_and_weight_zero_is_not_relevant():
    truth = truth_of("aab", user=[1, 2, 1], weight=[1, 1, 0])
    assert evaluate(FIVE, truth, "precision@5", per_user=True)["precision@5"].to_dict() == {
        1: 0.2,
        2: 0,
    }
    assert evaluate(FIVE.head(0), truth, "ndcg@5").item() == 0


def test_equal_ids_in_other_domains_are_no_hits():
    truth = truth_of("aa", domain=["book", "music"])
    by_user = evaluate(FIVE.assign(domain="book"), truth, "hit_rate@5", per_user=True)
    assert by_user["hit_rate@5"].to_dict() == {(1, "book"): 1, (1, "music"): 0}


def test_coverage_and_novelty():
    train = truth_of("aaaabbcd", user=[1, 2, 3, 4, 1, 2, 1, 1])
    lists = truth_of("abac", user=[5, 5, 6, 6], rank=[1, 2, 1, 2])
    values = evaluate(
        lists, truth_of("zz", [5, 6]), ["coverage@1", "coverage@2", "novelty@2"], train=train
    )
    assert values.tolist() == pytest.approx([1 / 4, 3 / 4, (0 + 1 + 0 + 2) / 4])


def test_rating_errors_equal_scikit_learns(interactions):
    scored = interactions.assign(score=np.random.default_rng(0).normal(3, 1, len(interactions)))
    pair = scored["rating"], scored["score"]
    assert evaluate(scored[::-1], interactions, ["rmse", "mae"]).tolist() == pytest.approx(
        [root_mean_squared_error(*pair), mean_absolute_error(*pair)]
    )


@pytest.mark.parametrize(
    ("lists", "truth", "metric", "cause"),
    [
        (FIVE, truth_of("a"), "ndgc@5", "Unknown metric"),
        (FIVE, truth_of("a"), "ndcg@0", "at least 1"),
        (FIVE, truth_of("a"), "coverage@5", "train="),
        (FIVE, truth_of("a", user="1"), "ndcg@5", "type int.*type str"),
        (FIVE, truth_of("aa", domain=["x", "y"]), "ndcg@5", "no 'domain' column"),
        (FIVE.assign(domain="x"), truth_of("a", domain="y"), "ndcg@5", "lists are for the domains"),
        (FIVE.assign(rank=range(5)), truth_of("a"), "ndcg@5", "from 1"),
        (FIVE.assign(item="a"), truth_of("a"), "ndcg@5", "repeats an item"),
        (FIVE.drop(columns="rank"), truth_of("a"), "ndcg@5", "no 'rank' column"),
    ],
)
def test_bad_input_names_its_cause(lists, truth, metric, cause):
    with pytest.raises(ValueError, match=cause):
        evaluate(lists, truth, metric)


@pytest.fixture(scope="module", params=[ALS(8, random_state=0), Popularity()], ids=repr)
def ranked(request, interactions):
    """Return a model, its test rows, and the whole ranking of each test user."""
    split = next(WarmSplit("music", random_state=0).split(interactions))
    train, test = (interactions.drop(columns="rating").iloc[rows] for rows in split)
    test = test[test["item"].isin(train.query("domain == 'music'")["item"])]
    model = request.param.fit(train)
    lists = model.recommend(test["user"], 1000, domain="music")
    lists = lists.merge(test[["user", "item"]].assign(relevant=True), how="left")
    return model, test, lists.assign(relevant=lists["relevant"].notna())


def test_auc_equals_scikit_learns(ranked):
    model, test, lists = ranked
    expected = np.mean([roc_auc_score(g["relevant"], g["score"]) for _, g in lists.groupby("user")])
    assert ranking_scorer("auc")(model, test) == pytest.approx(expected, abs=1e-6)


def test_sampled_hit_rate_equals_really_drawing_negatives(ranked):
    model, test, lists = ranked
    rng, hits = np.random.default_rng(0), []
    for _, own in 3 * list(lists.groupby("user")):
        scores = own["score"] + 1e-9 * rng.random(len(own))
        for score in scores[own["relevant"]]:
            hits.append((rng.choice(scores[~own["relevant"]], 20, replace=False) > score).sum() < 3)
    sampled = [ranking_scorer("hit_rate@3", n_negatives=20, random_state=s) for s in range(5)]
    assert np.mean([scorer(model, test) for scorer in sampled]) == pytest.approx(
        np.mean(hits), abs=0.015
    )


TRAIN = truth_of("aaabbcd", user=[1, 2, 3, 2, 3, 3, 4])  # Popularity lists a, b, c, d


def test_a_dislike_is_no_hit_but_its_rating_is_still_predicted():
    truth = truth_of("bcb", user=[1, 1, 4], rating=[1, 5, 2])
    model = Popularity().fit(TRAIN)
    lists = model.recommend([1, 4])
    assert model.score(truth) == evaluate(lists, truth, "ndcg@10").item() == 1 / np.log2(3)
    assert ranking_scorer("mrr@10", min_rating=None)(model, truth) == (1 + 1 / 2) / 2
    assert evaluate(lists, truth.assign(relevance=1), "mrr@10").item() == (1 + 1 / 2) / 2
    assert evaluate(lists.assign(score=5), truth, ["mrr@10", "mae"]).tolist() == [1 / 2, 7 / 3]


def test_a_repeat_counts_only_where_lists_may_offer_it():
    model, truth = Popularity().fit(TRAIN), truth_of("ab")
    assert ranking_scorer("recall@1")(model, truth) == 1
    assert ranking_scorer(["recall@1", "recall@2"], exclude_seen=False)(model, truth) == {
        "recall@1": 0.5,
        "recall@2": 1,
    }
    assert model.score(TRAIN) == 0


def test_the_latest_rating_of_a_held_out_pair_decides():
    truth = truth_of("aabbccd", rating=[None, 1, 5, 1, 5, 1, 4], time=[1, 2, 1, 2, 2, 1, 1])
    assert evaluate(FIVE, truth, ["precision@5", "mrr@5"]).tolist() == [2 / 5, 1 / 3]
