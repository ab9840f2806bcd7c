import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from skcross.ranking import BlockScorer, Eligible, FactorScorer, ItemIndex, long_lists


@settings(max_examples=40)
@given(
    spread=st.sampled_from([0, 1e-7, 1]),
    share_allowed=st.sampled_from([0.02, 0.3, 1]),
    seed=st.integers(0, 1000),
)
def test_a_long_list_starts_with_the_short_one(spread, share_allowed, seed):
    rng = np.random.default_rng(seed)
    users = rng.normal(size=(9, 37)).astype(np.float32) * (np.arange(9) > 0)[:, None]
    items = rng.normal(size=37) + spread * rng.normal(size=(900, 37))
    scores = np.where(rng.random((9, 900)) < 0.02, users @ items.T, rng.choice([0.0, -0.0], 900))
    seen, ties = sparse.csr_array(rng.random((9, 910)) < 0.3), rng.permutation(900).astype(np.int32)
    eligible = Eligible(rng.random(900) < share_allowed, ties, seen, np.arange(9), offset=4)

    assert long_lists.is_long(200, 900)
    assert not long_lists.is_long(20, 900)
    for scorer in FactorScorer(users, ItemIndex(items)), BlockScorer(scores.__getitem__, 900):
        long, short = (scorer.top_k(np.arange(9), eligible, k) for k in (200, 20))
        assert_array_equal(long.items[:, :20], short.items)
        assert_array_equal(long.scores[:, :20], short.scores)


def test_scores_that_differ_in_their_last_bits_are_kept_in_order():
    rng = np.random.default_rng(0)
    scores = rng.choice([-1.0, 1.0], (4, 1)) + rng.integers(300, size=(4, 900)) * 2.0**-52
    ties, nothing = rng.permutation(900).astype(np.int32), sparse.csr_array((4, 900))
    eligible = Eligible(np.ones(900, bool), ties, nothing, np.arange(4), offset=0)
    lists = BlockScorer(scores.__getitem__, 900).top_k(np.arange(4), eligible, 200)
    assert_array_equal(lists.items, np.lexsort([np.tile(ties, (4, 1)), -scores])[:, :200])


@pytest.mark.parametrize("k", [5, 200])
def test_a_few_candidates_are_scored_alone(k):
    rng = np.random.default_rng(0)
    scores, seen = rng.normal(size=(9, 900)), sparse.csr_array(rng.random((9, 900)) < 0.3)
    ties = np.arange(900, dtype=np.int32)
    eligible = Eligible(rng.random(900) < 0.05, ties, seen, np.arange(9), offset=0)
    by_pairs = BlockScorer(None, 900, score_pairs=lambda users, items: scores[users, items])
    expected = BlockScorer(scores.__getitem__, 900).top_k(np.arange(9), eligible, k)
    assert_array_equal(by_pairs.top_k(np.arange(9), eligible, k), expected)


@settings(max_examples=25, deadline=None)
@given(sign=st.sampled_from([1, -1, 0]), n_users=st.sampled_from([1, 5]), seed=st.integers(0, 1000))
def test_a_list_far_shorter_than_the_catalogue_equals_a_full_sort(sign, n_users, seed):
    rng, k, n_items = np.random.default_rng(seed), 30, 3000
    users = (sign * rng.integers(4, size=(n_users, 3))).astype(np.float32)
    items = rng.integers(3, size=(n_items, 3)) * rng.zipf(2, (n_items, 1)).clip(max=99)
    seen, ties = rng.random((n_users, n_items)) < 0.3, rng.permutation(n_items).astype(np.int32)
    eligible = Eligible(np.ones(n_items, bool), ties, sparse.csr_array(seen), np.r_[:n_users], 0)
    scores = np.where(seen, -np.inf, users @ items.T)
    assert long_lists.is_long(k, n_items)
    lists = FactorScorer(users, ItemIndex(items)).top_k(np.arange(n_users), eligible, k)
    assert_array_equal(lists.items, np.lexsort([np.tile(ties, (n_users, 1)), -scores])[:, :k])
