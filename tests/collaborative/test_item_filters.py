import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from skcross import EASE, GraphFilter, Popularity, load, save
from skcross.collaborative.trust import estimate_trust
from skcross.datasets import make_cross_domain
from skcross.exceptions import UnknownUserWarning
from skcross.linalg.blocks import leading_directions, times
from skcross.model_selection import ColdUserSplit, WarmSplit

PLAIN = {"sharpening": 0, "trust": 1, "user_damping": 1}
GF_CF = PLAIN | {"low_pass": 0.3, "item_damping": 0.5, "popularity_damping": 0.5}
WALK = PLAIN | {"low_pass": 0, "item_damping": 1, "popularity_damping": 0}
MODELS = [EASE(5, solver="primal"), EASE(5, solver="dual"), GraphFilter(3), GraphFilter(n_hops=2)]


def random_matrix(seed, n_users=30, n_items=12):
    matrix = np.random.default_rng(seed).random((n_users, n_items)) < 0.3
    return (matrix | np.eye(n_users, n_items, dtype=bool) | (np.arange(n_items) == 0)).astype(float)


def as_table(matrix):
    """Make the first half of the columns books, and the rest music."""
    user, item = np.nonzero(matrix)
    domain = np.where(item < matrix.shape[1] // 2, "book", "music")
    return pd.DataFrame({"user": user, "item": item, "domain": domain})


def all_scores(model, matrix):
    fitted = model.fit(as_table(matrix))
    return fitted.predict(as_table(np.ones_like(matrix))).reshape(matrix.shape)


def ridge_of_each_item(matrix, penalty):
    scores = np.empty_like(matrix)
    for item in range(matrix.shape[1]):
        others = np.delete(matrix, item, axis=1)
        normal = others.T @ others + penalty * np.eye(others.shape[1])
        scores[:, item] = others @ np.linalg.solve(normal, others.T @ matrix[:, item])
    return scores


@settings(max_examples=10, deadline=None, derandomize=True)
@given(
    st.integers(0, 999), st.sampled_from(["primal", "dual"]), st.floats(0.5, 300), st.floats(0.1, 2)
)
def test_ease_is_a_ridge_regression_of_each_item_on_the_others(seed, solver, penalty, weight):
    matrix = random_matrix(seed)
    model = EASE(penalty, solver=solver, domain_weights={"book": weight}, trust=1)
    expected = ridge_of_each_item(matrix * np.repeat([weight, 1], 6), penalty)
    np.testing.assert_allclose(all_scores(model, matrix), expected, atol=2e-3 / penalty + 1e-5)


def test_ease_solvers_agree_beyond_one_block():
    X = make_cross_domain(700, 400, random_state=0).interactions
    primal, dual, iterative = (EASE(solver=s).fit(X) for s in ("primal", "dual", "iterative"))
    lists = primal.recommend(range(50), domain="music")
    np.testing.assert_allclose(dual.predict(lists), lists["score"], rtol=1e-3)
    np.testing.assert_allclose(iterative.predict(lists), lists["score"], rtol=0.06)
    assert np.abs(iterative.diagonal_ / primal.diagonal_ - 1).mean() < 0.01


def test_ease_takes_the_smaller_inverse_and_none_that_is_too_large(monkeypatch):
    tall, wide = as_table(random_matrix(0)), as_table(random_matrix(0).T)
    assert [EASE().fit(X).solver_ for X in (tall, wide)] == ["primal", "dual"]
    monkeypatch.setattr("skcross.collaborative.ease._LARGEST_INVERSE", 5)
    assert EASE().fit(tall).solver_ == "iterative"


def test_ease_refuses_an_inverse_that_cannot_fit_in_memory():
    X = pd.DataFrame({"user": 0, "item": np.arange(1_000_000)})
    with pytest.raises(MemoryError, match="iterative"):
        EASE(solver="primal").fit(X)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.sampled_from([(30, 12), (10, 16)]))
def test_graph_filter_is_gf_cf(seed, shape):
    matrix = random_matrix(seed, *shape)
    matrix[0] = 1
    root = np.sqrt(matrix.sum(axis=0))
    normalized = matrix / np.sqrt(matrix.sum(axis=1))[:, None] / root
    directions = np.linalg.svd(normalized)[2][:3].T
    smooth = (matrix / root) @ directions @ directions.T * root
    expected = matrix @ normalized.T @ normalized + 0.3 * smooth
    np.testing.assert_allclose(all_scores(GraphFilter(3, **GF_CF), matrix), expected, atol=2e-3)


@pytest.mark.parametrize("n_hops", [1, 3])
def test_graph_filter_is_a_random_walk(n_hops):
    matrix = random_matrix(0)
    move = (matrix / matrix.sum(axis=0)).T @ (matrix / matrix.sum(axis=1)[:, None])
    expected = sum(matrix @ np.linalg.matrix_power(move, n + 1) for n in range(n_hops))
    scores = all_scores(GraphFilter(n_hops=n_hops, **WALK), matrix)
    np.testing.assert_allclose(scores / scores.sum(), expected / expected.sum(), rtol=1e-4)


def test_sharpening_subtracts_a_longer_walk_within_each_domain():
    matrix = random_matrix(0)
    move = (matrix / matrix.sum(axis=0)).T @ (matrix / matrix.sum(axis=1)[:, None])
    expected = matrix @ (move - 0.4 * move @ move * np.kron(np.eye(2), np.ones((6, 6))))
    scores = all_scores(GraphFilter(**WALK | {"sharpening": 0.4}), matrix)
    np.testing.assert_allclose(scores / scores.sum(), expected / expected.sum(), atol=1e-6)


@pytest.mark.parametrize("is_same", [False, True])
def test_trust_is_the_posterior_mean_of_a_mixture_that_leaves_each_pick_out(is_same):
    target = random_matrix(5)
    source = target if is_same else random_matrix(6)
    shares = target / target.sum(axis=1, keepdims=True)
    paths = source / np.sqrt(np.outer(source.sum(axis=1), source.sum(axis=0)))
    trusts, likelihood = np.linspace(0.005, 0.995, 100), 1
    for user, item in np.argwhere(target):
        others = np.arange(len(target)) != user
        neighbours = paths[others] @ (source[user] * ((np.arange(12) != item) | (not is_same)))
        if neighbours.any():
            lift = (
                np.average(shares[others, item], weights=neighbours) / shares[others, item].mean()
            )
            likelihood *= (1 + trusts * (lift - 1)) ** shares[user, item]
    rows = sparse.csr_array(target)
    found = estimate_trust(rows if is_same else sparse.csr_array(source), rows)
    assert found == pytest.approx(np.average(trusts, weights=likelihood), abs=1e-4)


def test_a_source_keeps_its_weight_if_the_target_explains_no_more():
    rng = np.random.default_rng(0)
    music = pd.DataFrame({"user": np.arange(4000) // 8, "item": rng.integers(900, size=4000)})
    books = music.assign(item=music["item"].where(music["item"] < 200, rng.permutation(4000) + 200))
    X = pd.concat([music.assign(domain="music"), books.assign(domain="book")])
    assert GraphFilter(low_pass=0).fit(X).trust_[1] == 1


def test_trust_scales_other_domains_and_gives_cold_users_popular_items():
    matrix = random_matrix(4)
    books, music = np.hsplit(matrix, 2)
    music[20] = 0
    inverse = np.linalg.inv(matrix.T @ matrix + 5 * np.eye(12))
    weights = (np.eye(12) - inverse / inverse.diagonal())[:, 6:]
    expected = 0.2 * books @ weights[:6] + music @ weights[6:]
    doubted = 0.8 * (books @ weights[:6]).clip(0).sum(axis=1) * ~music.any(axis=1)
    expected += 0.75 * np.outer(doubted, music.sum(axis=0) / music.sum())
    model = EASE(5, trust=0.2)
    np.testing.assert_allclose(all_scores(model, matrix)[:, 6:], expected, atol=1e-5)
    parts = model.explain(20, 7, "music", k=None).groupby("kind")["contribution"].sum()
    assert parts["item"] == pytest.approx(0.2 * books[20] @ weights[:6, 1], abs=1e-5)
    assert parts.sum() == pytest.approx(expected[20, 1], abs=1e-5)
    with pytest.warns(UnknownUserWarning):
        EASE(trust=0).fit(as_table(matrix)).recommend(20, domain="music")


@pytest.mark.parametrize("kind", [EASE, GraphFilter])
def test_a_source_of_noise_is_not_trusted_and_costs_cold_users_little(kind):
    X = make_cross_domain(overlap=1.0, random_state=0).interactions[["user", "item", "domain"]]
    assert kind().fit(X).trust_.min() > 0.5
    is_book = X["domain"] == "book"
    X.loc[is_book, "item"] = np.random.default_rng(0).permutation(X.loc[is_book, "item"])
    train, test = (X.iloc[rows] for rows in next(ColdUserSplit("music", random_state=0).split(X)))
    model = kind().fit(train)
    assert model.trust_[1] < 0.3
    assert model.score(test) > 0.9 * Popularity().fit(train).score(test)


def test_leading_directions_span_the_planted_ones():
    X = make_cross_domain(random_state=0).interactions.query("domain == 'book'")
    matrix = sparse.csr_array((np.ones(len(X)), (X["user"], X["item"])))
    exact = np.linalg.svd(matrix.toarray(), full_matrices=False)[2][:8]
    assert np.linalg.svd(exact @ leading_directions(matrix, 8))[1].min() > 0.999


def test_a_product_does_not_depend_on_the_block():
    rng = np.random.default_rng(0)
    matrix, block = (
        sparse.random_array((20, 30), density=0.5, rng=rng).tocsr(),
        rng.random((30, 70)),
    )
    np.testing.assert_allclose(times(matrix, block), matrix @ block, rtol=1e-5)
    np.testing.assert_array_equal(times(matrix, block)[:, [3]], times(matrix, block[:, [3]]))


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_explanations_and_similar_items_are_the_terms_of_the_score(model):
    X = as_table(random_matrix(1))
    best = model.fit(X).recommend(4, 1, domain="music").iloc[0]
    parts = model.explain(4, best["item"], "music", k=None).set_index("name")["contribution"]
    assert parts.sum() == pytest.approx(best["score"], rel=1e-4)
    similar = model.similar_items(0, 6, "book", "music").set_index("similar_item")["score"]
    assert model.trust_[1] * similar[best["item"]] == pytest.approx(parts[0], rel=1e-4)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_newcomer_is_served_like_their_twin(model):
    X = as_table(random_matrix(2))
    twin = model.fit(X).recommend(-1, domain="music", history=X[X["user"] == 4].assign(user=-1))
    pd.testing.assert_frame_equal(
        twin.assign(user=4), model.recommend(4, domain="music"), atol=1e-5
    )


@pytest.mark.parametrize("kind", [EASE, GraphFilter])
def test_a_domain_of_weight_zero_is_ignored(kind):
    X = as_table(random_matrix(3)).query("user != 20 or domain == 'book'")
    music = X[X["domain"] == "music"]
    model = kind(domain_weights={"book": 0}).fit(X)
    np.testing.assert_allclose(model.predict(music), kind().fit(music).predict(music), atol=1e-5)
    with pytest.warns(UnknownUserWarning):
        model.recommend(20, domain="music")


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"film": 1}, "film"),
        ({"book": -1}, "at least 0"),
        ([1], "map"),
        ({"book": 0, "music": 0}, "above 0"),
    ],
)
def test_bad_domain_weights_are_refused(weights, message):
    with pytest.raises(ValueError, match=message):
        EASE(domain_weights=weights).fit(as_table(random_matrix(0)))


@pytest.mark.parametrize("model", [EASE(), GraphFilter()], ids=repr)
def test_the_defaults_learn(model):
    X = make_cross_domain(random_state=0).interactions
    train, test = (X.iloc[rows] for rows in next(WarmSplit("music", random_state=0).split(X)))
    assert model.fit(train).score(test) > 1.5 * Popularity().fit(train).score(test)


@pytest.mark.parametrize("model", [EASE(solver="iterative"), GraphFilter()], ids=type)
def test_tables_keep_the_accuracy_of_the_exact_filter(model):
    X = make_cross_domain(1000, 800, random_state=0).interactions
    train, test = (X.iloc[rows] for rows in next(WarmSplit("music", random_state=0).split(X)))
    exact = model.set_params(retrieval="exact").fit(train).score(test)
    assert model.set_params(retrieval="tables").fit(train).score(test) > 0.96 * exact
    assert np.diff(model.tables_.neighbours[1].indptr).max() == 100


@pytest.mark.parametrize("solver", ["primal", "dual"])
def test_ease_keeps_its_inverse_and_regresses_new_items_on_the_old(solver, monkeypatch, tmp_path):
    monkeypatch.setattr("skcross.collaborative.ease._LARGEST_REINVERTED", 0)
    matrix, new = random_matrix(0, 200), 3
    matrix[:, new] = np.arange(200) % 40 == 1
    X, old = as_table(matrix), np.delete(matrix, new, axis=1)
    is_late = (X["item"] == new) | (X["user"] == 20)
    model = EASE(5, solver=solver, trust=1).fit(X[~is_late])
    save(model.partial_fit(X[is_late][:2]).partial_fit(X[is_late][2:]), tmp_path / "model")
    scores = load(tmp_path / "model").predict(as_table(np.ones_like(matrix))).reshape(200, -1)

    fitted = np.delete(old, 20, axis=0)
    inverse = np.linalg.inv(fitted.T @ fitted + 5 * np.eye(11))
    products = matrix[:, new] @ old
    expected = old - old @ inverse / inverse.diagonal() + np.outer(matrix[:, new], products / 10)
    expected = np.insert(expected, new, old @ inverse @ products, axis=1)
    np.testing.assert_allclose(scores, expected, atol=1e-3)
