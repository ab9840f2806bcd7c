import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.preprocessing import normalize

from skcross.linalg.adam import Adam
from skcross.linalg.blocks import times
from skcross.linalg.fading import find_half_life
from skcross.linalg.scaling import unit_rows


def test_adam_takes_the_steps_of_torch():
    weights, *gradients = np.random.default_rng(0).standard_normal((6, 4, 3), np.float32)
    twin = torch.tensor(weights)
    ours = Adam([weights], weight_decay=0.5, epsilon=1e-4)
    theirs = torch.optim.AdamW([twin], 0.1, (0.9, 0.99), 1e-4, 0.5)
    for gradient in gradients:
        ours.step([gradient], 0.1)
        twin.grad = torch.tensor(gradient)
        theirs.step()
    np.testing.assert_allclose(weights, twin, atol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_unit_rows_keeps_the_form_the_precision_and_empty_rows(form):
    rows = np.float32([[3, 0, -4], [0, 0, 0], [0, 2, 0]])
    units = unit_rows(form(rows))
    assert (type(units), units.dtype) == (type(form(rows)), np.float32)
    np.testing.assert_allclose(sparse.csr_array(units).toarray(), normalize(rows), rtol=1e-6)
    for shape in (0, 3), (3, 0):
        assert unit_rows(form(np.zeros(shape, np.float32))).shape == shape


@pytest.mark.parametrize("seed", range(5))
def test_a_clear_lead_tells_a_trend_from_chance(seed):
    rng = np.random.default_rng(seed)
    items, ages, lists = rng.integers(60, size=3000), rng.random(3000), np.zeros(3000, int)

    def half_life(items):
        return find_half_life(lists, items, np.ones(3000), ages, n_periods=1, cautious=True)

    assert half_life(items) == np.inf
    assert half_life(np.where(ages < 0.25, items % 20 + 100, items % 21)) < 1


@pytest.mark.parametrize("width", [1, 2, 37])
def test_a_block_product_is_the_dense_one_whatever_the_other_columns(width):
    rng = np.random.default_rng(width)
    matrix = sparse.random_array((50, 30), density=0.15, format="csr", dtype="f", rng=rng)
    block = rng.normal(size=(30, width)).astype(np.float32)
    product = times(matrix, block)
    np.testing.assert_allclose(product, matrix.toarray() @ block, atol=1e-5)
    np.testing.assert_array_equal(product[:, -1:], times(matrix, block[:, -1:]))
