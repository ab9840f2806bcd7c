import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skcross.linalg.scaling import damping


@pytest.mark.parametrize("power", [0.25, 0.5, 0.7])
def test_damping_is_correctly_rounded_on_any_processor(power):
    expected = np.array([0, *(math.pow(degree, -power) for degree in range(1, 5000))], np.float32)
    assert_array_equal(damping(np.arange(5000, dtype=np.float32), power), expected)
