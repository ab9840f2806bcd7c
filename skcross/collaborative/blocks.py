"""The names that have moved to `skcross.linalg`."""

from skcross.linalg.blocks import as_block, leading_directions, times
from skcross.linalg.scaling import damping
from skcross.linalg.solvers import conjugate_gradients

__all__ = ["as_block", "conjugate_gradients", "damping", "leading_directions", "times"]
