import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.model_selection import GridSearchCV

from skcross import EmbeddingMatcher, ESAMatcher, GraphPropagation, LexicalMatcher
from skcross.exceptions import UnknownUserWarning
from skcross.metrics import evaluate, ranking_scorer
from skcross.model_selection import ColdUserSplit
from skcross.semantic import bridge, encyclopedia, tag_graph


def random_graph(seed):
    """Return A and B, each with an isolated row, and a matcher that holds them as tables."""
    rng = np.random.default_rng(seed)
    A, B = (rng.integers(1, 4, shape) * (rng.random(shape) < 0.4) for shape in [(7, 5), (8, 6)])
    A[0], B[0], A[1], B[1] = 0, 0, 1, 1
    vectors = {f"{side}{tag}": rng.normal(size=3) for side in ("user", "item") for tag in range(6)}

    def table(owner, weights):
        owners, columns = np.indices(weights.shape).reshape(2, -1)
        names = [f"{owner}{column}" for column in columns]
        return pd.DataFrame({owner: owners, "tag": names, "weight": weights.ravel()})

    def encode(tags):
        return [vectors[tag] for tag in tags]

    return A, B, EmbeddingMatcher(table("user", A), table("item", B), encoder=encode, n_neighbors=2)


def all_scores(model):
    lists = model.fit().recommend(k=100)
    return lists.pivot(index="user", columns="item", values="score").to_numpy()


def naive_bridge(similar, k):
    def places(axis):
        return np.argsort(np.argsort(-similar, axis, kind="stable"), axis)

    return similar.clip(0) * ((places(0) < k) | (places(1) < k))


def dense_inverse(A, M, B, alpha):
    W = sparse.block_diag([A, M, B.T]).toarray()
    W = np.pad(W, [(0, len(B)), (len(A), 0)])
    W = W + W.T
    scale = W.sum(axis=1).clip(1e-300) ** -0.5
    return np.linalg.inv(np.eye(len(W)) - alpha * scale[:, None] * W * scale)[: len(A), -len(B) :]


@pytest.mark.filterwarnings("ignore::skcross.exceptions.UnknownUserWarning")
@pytest.mark.parametrize(
    ("limit", "tolerance"),
    [("_BLOCK_COLUMNS", 1e-10), ("_MOST_TAGS_IN_DENSE", 1e-10), ("_MOST_TAGS_IN_DOUBLE", 1e-6)],
    ids=["cholesky", "conjugate gradients", "single precision"],
)
@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.floats(0.05, 0.95), st.sampled_from([0.1, 1, 10]))
def test_tag_only_solve_equals_the_dense_inverse(limit, tolerance, seed, alpha, gamma):
    A, B, matcher = random_graph(seed)
    similar = matcher.similarity([f"user{s}" for s in range(5)], [f"item{t}" for t in range(6)])
    expected = dense_inverse(A, gamma * naive_bridge(similar, 2).astype(float), B, alpha)
    model = GraphPropagation(matcher, alpha=alpha, bridge_weight=gamma, literal=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tag_graph, limit, 2)
        scores = all_scores(model)
    tagged = A.any(axis=1)
    assert_allclose(scores[tagged], expected[tagged], atol=tolerance, rtol=0)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(1, 5))
def test_bridge_keeps_the_top_of_rows_and_columns_across_blocks(seed, k):
    similar = np.random.default_rng(seed).integers(-1, 4, (9, 6)).astype(np.float32)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bridge, "_BLOCK_ENTRIES", 12)
        edges = bridge.nearest_edges(similar.__getitem__, similar.shape, k)
    assert_allclose(edges.toarray(), naive_bridge(similar, k))


def test_one_path_has_the_closed_form(tags):
    matcher = LexicalMatcher(tags("user", ann="jazz"), tags("item", bird="Jazz"))
    assert all_scores(GraphPropagation(matcher, alpha=0.5, literal=True)) == pytest.approx(2 / 45)


@pytest.mark.filterwarnings("ignore:No tag of a user")
def test_no_bridge_gives_zero(tags):
    matcher = LexicalMatcher(tags("user", ann="jazz"), tags("item", a="goal", b="oven"))
    assert not all_scores(GraphPropagation(matcher, literal=True)).any()


@pytest.mark.filterwarnings("ignore::skcross.exceptions.UnknownUserWarning")
def test_swapping_the_sides_transposes_the_scores():
    matcher = random_graph(0)[2].set_params(literal=True)
    scores = all_scores(GraphPropagation(matcher))
    matcher.set_params(
        user_tags=matcher.item_tags.rename(columns={"item": "user"}),
        item_tags=matcher.user_tags.rename(columns={"user": "item"}),
    )
    assert_allclose(all_scores(GraphPropagation(matcher)).T[1:, 1:], scores[1:, 1:], rtol=1e-5)


@pytest.mark.parametrize("most_dense", [100, 1])
def test_an_uncovered_tag_borrows_meaning_from_its_company(wiki, tags, monkeypatch, most_dense):
    monkeypatch.setattr(tag_graph, "_MOST_TAGS_IN_DENSE", most_dense)
    users = tags("user", ann="zzz", bob="zzz, goal", cat="bebop", dan="qqq")
    items = tags("item", a="trumpet", b="striker", c="pasta")
    matcher = ESAMatcher(users, items, wiki, literal=True)
    assert not all_scores(matcher)[0].any()
    assert (all_scores(GraphPropagation(matcher))[0] > 0).tolist() == [False, True, False]

    model = GraphPropagation(matcher.set_params(literal=False)).fit()
    assert model.recommend("ann", k=1)["item"].item() == "b"
    with pytest.warns(UnknownUserWarning):
        model.recommend("dan")


def test_shuffled_meanings_remove_the_gain(planted):
    def precision(user_tags):
        model = GraphPropagation(ESAMatcher(user_tags, planted.item_tags, planted.wiki)).fit()
        return evaluate(model.recommend(), planted.truth, ["precision@10"]).item()

    names = planted.user_tags["tag"].unique()
    swap = dict(zip(names, np.random.default_rng(0).permutation(names), strict=True))
    assert precision(planted.user_tags) > 0.9
    assert precision(planted.user_tags.assign(tag=planted.user_tags["tag"].map(swap))) < 0.4


def test_tunes_without_indexing_again(planted, monkeypatch):
    monkeypatch.delattr(encyclopedia, "index_texts")
    search = GridSearchCV(
        GraphPropagation(ESAMatcher(planted.user_tags, planted.item_tags, planted.wiki)),
        {"alpha": [0.3, 0.9], "matcher__popularity": [0, 1], "matcher__link_weight": [0, 1]},
        scoring=ranking_scorer("ndcg@10"),
        cv=ColdUserSplit(users=planted.user_tags["user"], n_splits=1, random_state=0),
        error_score="raise",
    ).fit(planted.interactions)
    assert search.best_params_["matcher__popularity"] == 1
    assert len(set(search.cv_results_["mean_test_score"])) == 8
    assert search.best_estimator_.matcher.encyclopedia is planted.wiki


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (GraphPropagation(alpha=1), "alpha"),
        (GraphPropagation(alpha=0), "alpha"),
        (GraphPropagation(LexicalMatcher(n_neighbors=0)), "n_neighbors"),
        (GraphPropagation("esa"), "matcher must be"),
    ],
)
def test_bad_parameters_are_named(model, cause):
    with pytest.raises(TypeError, match=cause):
        model.fit()
