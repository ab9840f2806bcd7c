import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from skcross.linalg.pruning import keep_largest, smallest_columns


@pytest.mark.parametrize("n_values", [4, 10_000])
@pytest.mark.parametrize("k", [1, 7, 150, 300])
def test_the_largest_entries_are_those_of_a_stable_sort(n_values, k):
    dense = np.random.default_rng(0).integers(-1, n_values, (40, 200)).astype(np.float32)
    dense[0], dense[1] = 0, np.sort(dense[1])
    places = np.argsort(np.argsort(-dense, axis=1, kind="stable"), axis=1)
    expected = np.where((places < k) & (dense > 0), dense, 0)
    assert_array_equal(keep_largest(sparse.csr_array(dense), k).toarray(), expected)


@pytest.mark.parametrize("n_values", [4, 10_000])
@pytest.mark.parametrize("k", [1, 7, 128, 600])
def test_the_smallest_columns_are_those_of_a_stable_sort(n_values, k):
    values = np.random.default_rng(0).integers(n_values, size=(600, 40)).astype(np.float32).T
    values[0], values[1, 5:], values[2, ::3] = 0, np.inf, -np.inf
    expected = np.sort(np.argsort(values, axis=1, kind="stable")[:, :k], axis=1)
    assert_array_equal(smallest_columns(values, k), expected)
