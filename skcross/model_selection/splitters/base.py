"""What the splitters share: the coded rows, scikit-learn's calls, and the random draw."""

from abc import abstractmethod
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_random_state

from skcross._typing import BoolArray, FloatArray, IntArray, Table
from skcross.data import Ids, as_table
from skcross.data.catalogue import check_domain
from skcross.data.coding import encode_domains, encode_items
from skcross.data.events import event_order
from skcross.data.rows import pair_keys
from skcross.data.tables import read_times, read_weights
from skcross.parameters import Count, ProperFraction, Seed, check_parameters


class CodedRows:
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
    def has_weight(self) -> BoolArray:
        """Which rows have a positive weight."""
        return read_weights(self.table) > 0

    @cached_property
    def item(self) -> IntArray:
        """The code of each row's item, among those of all domains."""
        return encode_items(self.table, self.domains, self.domain)[1]

    @cached_property
    def pairs(self) -> tuple[IntArray, IntArray]:
        """Each row's pair, numbered by user, domain and item, and one row of each pair."""
        key = pair_keys(self.user, self.item)
        order = np.argsort(key)
        opens = np.diff(key[order], prepend=-1) != 0
        pair = np.empty(len(key), dtype=np.intp)
        pair[order] = np.cumsum(opens) - 1
        return pair, order[opens]

    @cached_property
    def time(self) -> FloatArray:
        """Each row's time, or NaN."""
        return read_times(self.table)

    @cached_property
    def place(self) -> IntArray:
        """Each row's place when sorted by user and time. Copies of a row share the first one's."""
        time = self.time if "time" in self.table.columns else None
        place = np.empty(len(self.user), dtype=np.int64)
        place[event_order(self.user, time)] = np.arange(len(place))
        if time is None or len(self.pairs[1]) == len(place):
            return place
        first = pd.Series(place).groupby([self.pairs[0], time]).transform("min").to_numpy()
        return np.where(np.isnan(time), place, first).astype(np.int64)


class Splitter(BaseCrossValidator):
    """A splitter says which rows it holds out, and which of the others models may learn from."""

    target: Hashable | None
    n_splits: int

    _advice = "The users have too few rows: change test_size, or bring more data."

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
        rows = CodedRows(X, self.target)
        for held_out in self._hold_out(rows):
            if not held_out.any():
                raise ValueError(f"{type(self).__name__} leaves no test user. {self._advice}")
            if not (trains := self._train_on(rows, held_out)).any():
                raise ValueError(f"{type(self).__name__} leaves no training row. {self._advice}")
            yield np.flatnonzero(trains), np.flatnonzero(held_out)

    def get_n_splits(self, X: Table = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of splits."""
        return self.n_splits

    def describe(self) -> str:
        """Say what is held out."""
        return f"{type(self).__name__} holds out {self._describe()}."

    @property
    def _where(self) -> str:
        return "" if self.target is None else f" in {self.target}"

    @abstractmethod
    def _describe(self) -> str:
        """Name what is held out."""

    @abstractmethod
    def _hold_out(self, rows: CodedRows) -> Iterator[BoolArray]:
        """Yield the held-out rows of each split."""

    def _train_on(self, rows: CodedRows, held_out: BoolArray) -> BoolArray:
        """Return the training rows that go with the held-out ones."""
        return ~held_out


class RandomSplitter(Splitter):
    """A splitter that draws what it holds out."""

    def __init__(
        self,
        target: Hashable | None = None,
        *,
        n_splits: Count = 5,
        test_size: ProperFraction = 0.2,
        random_state: Seed = None,
    ) -> None:
        self.target = target
        self.n_splits = n_splits
        self.test_size = test_size
        self.random_state = random_state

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
