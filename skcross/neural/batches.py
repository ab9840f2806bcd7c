"""Whole shuffled batches, and negative items to go with them."""

from collections.abc import Callable, Iterator, Mapping
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from skcross.parallel import kernel

_POOL_PER_NEGATIVE = 16


class Batches:
    """Slices of equally long arrays, shuffled afresh on each pass.

    Parameters
    ----------
    columns : dict of ndarray
        The rows to train on. Each batch is a dict with the same keys.
    batch_size : int
        Rows in a batch; the last may have fewer.
    rng : numpy.random.Generator
        The source of the order and of the negatives.
    negatives : NegativeSampler, optional
        Needs the columns ``user`` and ``item``. A batch's ``item`` then has the shape
        ``(rows, 1 + n_negatives)``, the positive first, so that one lookup serves them all.
    n_negatives : int
        Fresh negatives for each row on each pass.
    """

    def __init__(
        self,
        columns: Mapping[str, np.ndarray],
        batch_size: int,
        rng: np.random.Generator,
        negatives: "NegativeSampler | None" = None,
        n_negatives: int = 1,
    ) -> None:
        self.columns = columns
        self.n_rows = len(next(iter(columns.values())))
        self.batch_size = batch_size
        self.rng = rng
        self.negatives = negatives
        self.n_negatives = n_negatives

    def __len__(self) -> int:
        return -(-self.n_rows // self.batch_size)

    def __iter__(self) -> Iterator[dict[str, np.ndarray]]:
        order = self._shuffle()
        for start in range(0, self.n_rows, self.batch_size):
            rows = order[start : start + self.batch_size]
            batch = {key: column[rows] for key, column in self.columns.items()}
            if self.negatives is not None:
                drawn = self.negatives.draw(
                    batch["user"], batch["item"], self.n_negatives, self.rng
                )
                batch["item"] = np.column_stack([batch["item"], drawn])
            yield batch

    def _shuffle(self) -> np.ndarray:
        return self.rng.permutation(self.n_rows)


class BatchesByUser(Batches):
    """Batches that keep a user's rows together, so that their document is read once an epoch."""

    def _shuffle(self) -> np.ndarray:
        users, order = self.columns["user"], super()._shuffle()
        turns = self.rng.permutation(users.max(initial=0) + 1)
        return order[np.argsort(turns[users[order]], kind="stable")]


class EachEpoch:
    """Batches from a function that is called with the epoch's number, from 0, on each pass."""

    def __init__(self, epoch: Callable[[int], Iterator[Any]]) -> None:
        self.epoch, self.numbers = epoch, count()

    def __iter__(self) -> Iterator[Any]:
        return self.epoch(next(self.numbers))


class NegativeSampler:
    """Draws uniformly from the items of a positive's domain that its user does not have.

    Each draw picks a rank among those items, so nothing is ever rejected. A user who has the
    whole domain gets the positive back, which teaches a pairwise loss nothing.

    Parameters
    ----------
    seen : sparse matrix of shape (n_users, n_items)
        Its stored entries, zeros included, are never drawn.
    domain_offsets : array-like of int, optional
        Domain ``d`` holds the items from ``domain_offsets[d]`` up to ``domain_offsets[d + 1]``.
        By default all items are one domain.
    """

    def __init__(self, seen: sparse.csr_array, domain_offsets: ArrayLike | None = None) -> None:
        seen = sparse.csr_array(seen, copy=True)
        seen.sum_duplicates()
        self.indptr = seen.indptr.astype(np.int64)
        self.indices = seen.indices.astype(np.int64)
        offsets = [0, seen.shape[1]] if domain_offsets is None else domain_offsets
        self.domain_offsets = np.asarray(offsets, np.int64)

    def draw(
        self, users: np.ndarray, items: np.ndarray, n_negatives: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Return an array of shape ``(len(users), n_negatives)``, drawn with replacement."""
        return _unseen_at(
            rng.random((len(users), n_negatives)),
            np.asarray(users, np.int64),
            np.asarray(items, np.int64),
            self.indptr,
            self.indices,
            self.domain_offsets,
        )


class PooledSampler(NegativeSampler):
    """Draws as `NegativeSampler` does, but the rows of a call mostly share a few items a domain.

    A network that reads a document for each distinct item then reads as many in any catalogue.
    """

    def __init__(self, seen: sparse.csr_array, domain_offsets: ArrayLike | None = None) -> None:
        super().__init__(seen, domain_offsets)
        ones = np.ones(len(self.indices), dtype=bool)
        self.seen = sparse.csr_array((ones, self.indices, self.indptr), seen.shape)

    def draw(
        self, users: np.ndarray, items: np.ndarray, n_negatives: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw from a fresh pool, and on their own for the users who have the item drawn."""
        own = super().draw(users, items, n_negatives, rng)
        domains = np.searchsorted(self.domain_offsets, items, side="right")[:, None] - 1
        quantiles = rng.choice(rng.random(_POOL_PER_NEGATIVE * n_negatives), own.shape)
        ranks = quantiles * np.diff(self.domain_offsets)[domains]
        pooled = self.domain_offsets[domains] + ranks.astype(np.int64)
        return np.where(self.seen[users[:, None], pooled].toarray(), own, pooled)


@kernel()
def _unseen_at(quantiles, users, items, indptr, indices, domain_offsets):  # type: ignore[no-untyped-def]
    drawn = np.empty(quantiles.shape, np.int64)
    for row, user in enumerate(users):
        domain = np.searchsorted(domain_offsets, items[row], side="right") - 1
        start, stop = domain_offsets[domain], domain_offsets[domain + 1]
        seen = indices[indptr[user] : indptr[user + 1]]
        if len(domain_offsets) > 2:
            seen = seen[np.searchsorted(seen, start) : np.searchsorted(seen, stop)]
        n_unseen = stop - start - len(seen)
        for column in range(quantiles.shape[1]):
            item = start + int(quantiles[row, column] * n_unseen)
            # Step over the seen items that come before the unseen one of that rank.
            skipped, most = 0, len(seen)
            while skipped < most:
                middle = (skipped + most) >> 1
                below = seen[middle] - middle <= item
                skipped = middle + 1 if below else skipped
                most = most if below else middle
            drawn[row, column] = item + skipped if n_unseen else items[row]
    return drawn
