import numpy as np
import pytest
from sklearn.linear_model import Ridge

from skcross.transfer.mapping import Mapping


def test_linear_mapping_is_a_ridge_regression():
    inputs, outputs = np.random.default_rng(0).normal(size=(2, 30, 4))
    padded = np.c_[inputs, np.ones(30)]
    expected = Ridge(2.0, fit_intercept=False).fit(padded, outputs).predict(padded)
    assert Mapping.linear(inputs, outputs, 2.0)(inputs) == pytest.approx(expected, abs=1e-5)


def test_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    mapping = Mapping([rng.normal(size=(4, 6)), rng.normal(size=(7, 3))])
    vectors, errors = rng.normal(size=(2, 5, 3))
    for layer, gradient in zip(mapping.layers, mapping.gradients(vectors, errors), strict=True):
        for entry in np.ndindex(layer.shape):
            before = (mapping(vectors) * errors).sum()
            layer[entry] += 1e-7
            slope = ((mapping(vectors) * errors).sum() - before) / 1e-7
            assert gradient[entry] == pytest.approx(slope, abs=1e-4)


def test_perceptron_learns_a_bend_that_a_matrix_cannot():
    rng = np.random.default_rng(0)
    inputs = 2 * rng.standard_normal((2000, 8), np.float32)
    outputs = np.tanh(2 * inputs) / 2
    bent, straight = (
        np.square(mapping(inputs) - outputs).mean()
        for mapping in (
            Mapping.perceptron(inputs, outputs, 0.01, rng),
            Mapping.linear(inputs, outputs, 0.01),
        )
    )
    assert bent < 0.8 * straight
