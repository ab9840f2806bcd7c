import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from skcross.ranking import BlockScorer, Eligible, FactorScorer, ItemIndex


def everything(n_users, n_items):
    nothing = sparse.csr_array((n_users, n_items), dtype=bool)
    ties = np.arange(n_items, dtype=np.int32)
    return Eligible(np.ones(n_items, bool), ties, nothing, np.arange(n_users), 0)


@settings(max_examples=40)
@given(
    n_users=st.sampled_from([1, 3, 300]),
    n_items=st.sampled_from([1, 63, 64, 513, 1500]),
    k=st.sampled_from([1, 10, 700]),
    has_candidates=st.booleans(),
    hidden=st.sampled_from([0.03, 1]),
    seed=st.integers(0, 1000),
)
def test_the_scorers_equal_a_full_sort(n_users, n_items, k, has_candidates, hidden, seed):
    rng = np.random.default_rng(seed)
    # Small whole numbers make exact ties; uneven lengths make users stop early.
    users = rng.integers(-2, 3, (n_users, 3)).astype(np.float32)
    items = rng.integers(-2, 3, (n_items, 3)) * rng.zipf(2, (n_items, 1)).clip(max=99)
    scores = users @ items.T
    seen = (rng.random(scores.shape) < 0.2) & (scores >= np.quantile(scores, 1 - hidden))
    only = rng.random(scores.shape) < (0.5 if has_candidates else 1)
    allowed, tie_rank = rng.random(n_items) > hidden / 10, rng.permutation(n_items).astype(np.int32)
    blocked = sparse.csr_array(np.c_[np.ones((n_users, 2), bool), seen])
    eligible = Eligible(
        allowed,
        tie_rank,
        blocked,
        np.arange(n_users),
        offset=2,
        only=sparse.csr_array(only) if has_candidates else None,
    )

    k = min(k, n_items)
    masked = np.where(allowed & only & ~seen, scores, -np.inf)
    best = np.lexsort((np.broadcast_to(tie_rank, scores.shape), -masked))[:, :k]
    best_scores = np.take_along_axis(masked, best, axis=1)
    for scorer in (
        FactorScorer(users, ItemIndex(items)),
        BlockScorer(scores.__getitem__, n_items),
        BlockScorer(lambda rows: np.asfortranarray(scores[rows]), n_items),
    ):
        lists = scorer.top_k(np.arange(n_users), eligible, k)
        assert_array_equal(lists.items, np.where(np.isinf(best_scores), -1, best))
        assert_array_equal(lists.scores, best_scores)


def test_near_ties_do_not_depend_on_the_batch_or_the_threads():
    rng = np.random.default_rng(0)
    users = rng.normal(size=(600, 48)).astype(np.float32)
    items = (rng.normal(size=48) + 1e-7 * rng.normal(size=(1100, 48))).astype(np.float32)
    exact = np.einsum("uf,if->ui", users.astype(float), items.astype(float))
    expected = np.argsort(-exact, kind="stable")[:, :10]
    for n_jobs, batch in [(1, np.arange(600)), (2, np.arange(600)), (None, np.array([17]))]:
        scorer = FactorScorer(users, ItemIndex(items), n_jobs)
        lists = scorer.top_k(batch, everything(len(batch), 1100), 10)
        assert_array_equal(lists.items, expected[batch])


def test_scores_that_are_not_finite_are_an_error():
    scorer = BlockScorer(lambda users: np.full((len(users), 2), np.nan), 2)
    with pytest.raises(FloatingPointError, match="diverged"):
        scorer.top_k(np.arange(3), everything(3, 2), 1)


@settings(max_examples=15, deadline=None)
@given(
    n_factors=st.sampled_from([5, 32, 65]),
    spread=st.sampled_from([1e-4, 0.03, 10]),
    scale=st.sampled_from([1e-40, 1e-20, 1, 1e12]),
    seed=st.integers(0, 1000),
)
def test_one_query_and_a_few_get_the_lists_of_a_full_sort(n_factors, spread, scale, seed):
    rng, n_items = np.random.default_rng(seed), 1700
    users = rng.normal(size=(4, n_factors)).astype(np.float32)
    items = rng.normal(size=n_factors) + spread * rng.normal(size=(n_items, n_factors))
    items = (scale * items * (rng.random((n_items, 1)) > 0.1)).astype(np.float32)
    exact = np.einsum("uf,if->ui", users.astype(float), items.astype(float))
    expected = np.argsort(-exact, kind="stable")[:, :10]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("skcross.ranking.factors._CACHED_FACTORS", 0)
        scorer = FactorScorer(users, ItemIndex(items))
        for batch in np.r_[2], np.r_[:4]:
            lists = scorer.top_k(batch, everything(len(batch), n_items), 10)
            assert_array_equal(lists.items, expected[batch])
    levels, steps, error = scorer.index.quantized
    vectors = scorer.index.vectors.astype(float)
    lost = np.linalg.norm(levels[:, :n_factors] * steps[:, None].astype(float) - vectors, axis=1)
    assert (lost <= 1.0001 * error * np.linalg.norm(vectors, axis=1)).all()
    assert error < 0.03 or scale < 1e-30
