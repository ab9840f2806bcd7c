"""Batches of sequences laid end to end, so that a network computes nothing for padding."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from skcross._typing import IntArray
from skcross.parallel import kernel


class Windows(NamedTuple):
    """Runs of consecutive steps of one user each: the places ``stops - lengths`` to ``stops``."""

    stops: IntArray
    lengths: IntArray

    @classmethod
    def covering(cls, starts: IntArray, max_length: int) -> Self:
        """Cut each user's steps, all but the last, into windows, counting from the end."""
        n_inputs = (np.diff(starts) - 1).clip(0)
        user, number = _count_off(-(-n_inputs // max_length))
        later = number * max_length
        return cls(starts[user + 1] - 1 - later, np.minimum(n_inputs[user] - later, max_length))

    def take(self, rows: IntArray | slice) -> Self:
        """Return some of the windows."""
        return type(self)(self.stops[rows], self.lengths[rows])

    def batches(self, n_steps: int) -> Iterator[Self]:
        """Split the windows, in their order, into batches of about `n_steps` steps."""
        numbers = (np.cumsum(self.lengths) - self.lengths) // n_steps
        for first, stop in pairwise(np.flatnonzero(np.diff(numbers, prepend=-1, append=-1))):
            yield self.take(slice(first, stop))

    def pack(self) -> tuple[IntArray, dict[str, Any]]:
        """Return the place of every step, and the arrays that tell a network how they are laid out.

        ``age`` counts the steps to the end of the window. For attention alone, the windows are
        packed into a grid whose rows are as long as the longest: ``slot`` is a step's flat index in
        it, and ``mask`` tells which slots of its row a slot may attend to.
        """
        window, number = _count_off(self.lengths)
        age, width = self.lengths[window] - 1 - number, int(self.lengths.max())
        slot = _first_slots(self.lengths, width)[window] + number
        grid = np.full((slot[-1] // width + 1, width), -1)
        grid.flat[slot] = window
        mask = (grid[:, :, None] == grid[:, None, :]) & np.tri(width, dtype=bool)
        return self.stops[window] - 1 - age, {"age": age, "slot": slot, "mask": mask[:, None]}


def _count_off(sizes: IntArray) -> tuple[IntArray, IntArray]:
    """Return the group of each member of groups of these sizes, and its number in the group."""
    group = np.repeat(np.arange(len(sizes)), sizes)
    return group, np.arange(len(group)) - (np.cumsum(sizes) - sizes)[group]


@kernel()
def _first_slots(lengths, width):  # type: ignore[no-untyped-def]
    firsts, slot = np.zeros(len(lengths), np.int64), 0
    for window, length in enumerate(lengths):
        if slot % width + length > width:
            slot += width - slot % width
        firsts[window], slot = slot, slot + length
    return firsts
