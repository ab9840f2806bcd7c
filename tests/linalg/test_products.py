import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from skcross.linalg.products import pruned_product
from skcross.linalg.pruning import keep_largest


def counts(rng, shape):
    return sparse.csr_array(rng.poisson(0.4, shape).astype(np.float32))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(1, 25))
def test_it_equals_pruning_the_whole_product_ties_included(seed, k):
    rng = np.random.default_rng(seed)
    left, right = counts(rng, (15, 9)), counts(rng, (9, 20))
    expected = keep_largest(left @ right, k).toarray()
    np.testing.assert_array_equal(pruned_product(left, right, k).toarray(), expected)


def test_a_limit_on_the_work_cuts_only_the_long_rows_and_favours_no_ids():
    right = sparse.csr_array(np.r_[np.ones((1, 1000)), np.eye(1, 1000, 999)])
    product = pruned_product(sparse.eye_array(2, format="csr"), right, 1000, max_terms=101)
    assert 50 < product[[0]].nnz <= 100
    assert 300 < product[[0]].indices.mean() < 700
    assert product[[1]].indices.tolist() == [999]
