"""Batches of rows, with their negatives and the features of every user and item in them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse

from skcross._typing import FloatArray, IntArray
from skcross.data import Interactions
from skcross.linalg.scaling import reciprocal
from skcross.neural.batches import NegativeSampler
from skcross.social.inputs import Inputs

# Small data get smaller batches, so that an epoch still takes this many steps.
_MIN_BATCHES = 8


class Rows(NamedTuple):
    """The users of a batch, and the weights of its rows as a matrix of those users by all items."""

    users: IntArray
    weights: sparse.coo_array


class RankingBatches:
    """Batches of about `batch_size` rows, each with its `weight` and `n_negatives` negatives.

    The negatives are uniform unseen items or, if `shared`, one mostly popular set for all rows.
    With `by_user`, a batch holds whole users, whose vectors are then computed once an epoch.
    """

    def __init__(
        self,
        data: Interactions,
        inputs: Inputs,
        weight: FloatArray,
        batch_size: int,
        n_negatives: int,
        shared: bool,
        by_user: bool,
        rng: np.random.Generator,
    ) -> None:
        self.data, self.n_negatives, self.by_user, self.rng = data, n_negatives, by_user, rng
        self.weight = data.to_matrix(weight)
        self.n_rows = np.diff(self.weight.indptr)
        self.n_batches = max(_MIN_BATCHES, -(-len(data) // batch_size))
        self.set_inputs(inputs.items, inputs.users)
        # A feature's penalty is spread over the rows that it occurs in, to add up to one an epoch.
        occurrences = np.r_[data.item_degree, self.n_rows].astype(np.float32) @ abs(self.entities)
        self.penalty_share = reciprocal(occurrences)

        self.unseen = None if shared else NegativeSampler(data.matrix, data.catalogue.offsets)
        # An item's chance of being a shared negative. A small catalogue is taken whole.
        counts = data.item_degree + 0.1
        least = float(data.n_items <= n_negatives)
        self.chance = (n_negatives * counts / counts.sum()).clip(least, 1)
        self.cumulative_chance = self.chance.cumsum()

    def set_inputs(self, items: sparse.csr_array, users: sparse.csr_array) -> None:
        """Set the features that later batches hold."""
        self.entities = sparse.vstack([items, users], format="csr")
        self.entities.sort_indices()

    def epoch(self) -> Iterator[Rows]:
        """Shuffle the rows, or the users who have rows, into batches."""
        return self._shuffled_users() if self.by_user else self._shuffled_rows()

    def _shuffled_rows(self) -> Iterator[Rows]:
        entries = self.weight.tocoo()
        order = self.rng.permutation(entries.nnz)
        for rows in np.array_split(order, min(self.n_batches, len(order))):
            users, places = np.unique(entries.row[rows], return_inverse=True)
            yield Rows(users, sparse.coo_array((entries.data[rows], (places, entries.col[rows]))))

    def _shuffled_users(self) -> Iterator[Rows]:
        order = self.rng.permutation(np.flatnonzero(self.n_rows))
        rows_before = self.n_rows[order].cumsum() - self.n_rows[order]
        number = rows_before * self.n_batches // len(self.data)
        for users in np.split(order, np.flatnonzero(np.diff(number)) + 1):
            yield Rows(users, self.weight[users].tocoo())

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return map(self.batch, self.epoch())

    def batch(self, chosen: Rows, others: IntArray | None = None) -> dict[str, Any]:
        """Build the batch of some rows. `others` are further users whose vectors it needs."""
        (users, rows), catalogue = chosen, self.data.catalogue
        if self.unseen is None:
            negatives = self._shared_negatives()
            log_chance = np.log(self.chance[negatives])
            per_domain = np.diff(np.searchsorted(negatives, catalogue.offsets)).tolist()
        else:
            negatives = self.unseen.draw(users[rows.row], rows.col, self.n_negatives, self.rng)
            log_chance, per_domain = None, []
        items, places = np.unique(np.r_[rows.col, negatives.ravel()], return_inverse=True)

        # The bags list the items, then the users, then the others.
        people = users if others is None else np.r_[users, others]
        features, bags = compact(self.entities[np.r_[items, self.data.n_items + people]])
        uses = np.bincount(np.r_[places[: rows.nnz], len(items) + rows.row], None, bags.shape[0])
        return {
            "features": features,
            "bags": as_sparse_tensor(bags),
            "penalty": (uses @ abs(bags)) * self.penalty_share[features],
            "n_items": len(items),
            "user": rows.row,
            "positive": places[: rows.nnz],
            "negative": places[rows.nnz :].reshape(negatives.shape),
            "weight": rows.data,
            "log_chance": log_chance,
            "domain": catalogue.item_domain[rows.col],
            "negatives_per_domain": per_domain,
        }

    def _shared_negatives(self) -> IntArray:
        """Draw each item with its own chance; evenly spaced draws keep the variance low."""
        points = np.arange(self.cumulative_chance[-1].round().clip(min=1))
        points = (points + self.rng.random()) * self.cumulative_chance[-1] / len(points)
        return np.unique(np.searchsorted(self.cumulative_chance, points))


def compact(matrix: sparse.csr_array) -> tuple[IntArray, sparse.csr_array]:
    """Return the columns that hold an entry, and the matrix of only those."""
    columns, places = np.unique(matrix.indices, return_inverse=True)
    shape = (matrix.shape[0], len(columns))
    return columns, sparse.csr_array((matrix.data, places, matrix.indptr), shape)


def as_sparse_tensor(matrix: sparse.csr_array) -> torch.Tensor:
    """Convert a matrix for `torch.sparse.mm`."""
    matrix.sum_duplicates()
    entries = matrix.tocoo()
    return torch.sparse_coo_tensor(
        torch.from_numpy(np.array(entries.coords, dtype=np.int64)),
        torch.from_numpy(entries.data.astype(np.float32)),
        matrix.shape,
        is_coalesced=True,
        check_invariants=False,
    )
