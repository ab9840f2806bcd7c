"""What the splitters share: the coded rows, scikit-learn's calls, and the random draw."""

from abc import abstractmethod
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_random_state

from skcross._typing import BoolArray, IntArray, Table
from skcross.data import Ids, as_table
from skcross.data.catalogue import check_domain
from skcross.data.coding import encode_domains
from skcross.data.tables import read_weights
from skcross.parameters import Seed, check_parameters


class Rows:
    """A table with the codes of each row's user and domain."""

    def __init__(self, X: Table, target: Hashable | None) -> None:
        self.table = as_table(X)
        self.users, self.user = Ids.factorize("user", self.table["user"])
        self.domains, self.domain = encode_domains(self.table)
        self.in_target = np.full(len(self.table), True)
        if target is not None:
            check_domain(target, names := self.domains.values.tolist())
            self.in_target = self.domain == names.index(target)

    @cached_property
    def teaches(self) -> BoolArray:
        """Which rows have a positive weight."""
        return read_weights(self.table) > 0


class Splitter(BaseCrossValidator):
    """A splitter says which rows it holds out, and trains on all the others."""

    target: Hashable | None
    n_splits: int
    test_size: float

    def split(
        self, X: Table, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[IntArray, IntArray]]:
        """Yield the positions of the training rows and of the held-out rows of each split.

        Parameters
        ----------
        X : table
            The interactions.
        y, groups : None
            Ignored.
        """
        check_parameters(self)
        for held_out in self._hold_out(Rows(X, self.target)):
            if not held_out.any() or held_out.all():
                missing = "training row" if held_out.any() else "test user"
                raise ValueError(
                    f"{type(self).__name__} leaves no {missing} with test_size={self.test_size}: "
                    "the users have too few rows. Change test_size, or bring more data."
                )
            yield np.flatnonzero(~held_out), np.flatnonzero(held_out)

    def get_n_splits(self, X: Table = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of splits."""
        return self.n_splits

    @abstractmethod
    def _hold_out(self, rows: Rows) -> Iterator[BoolArray]:
        """Yield the held-out rows of each split."""


class RandomSplitter(Splitter):
    """A splitter that draws what it holds out."""

    random_state: Seed

    def _draw(self, pool: IntArray) -> Iterator[IntArray]:
        """Yield `test_size` of the `pool` for each split, reusing none until all have served."""
        rng = check_random_state(self.random_state)
        per_shuffle = max(int(1 / self.test_size + 1e-9), 1)
        for split in range(self.n_splits):
            turn = split % per_shuffle
            if turn == 0:
                shuffled = rng.permutation(pool)
            start, stop = (round(edge * self.test_size * len(pool)) for edge in (turn, turn + 1))
            yield shuffled.take(np.arange(start, max(stop, start + 1)), mode="wrap")
