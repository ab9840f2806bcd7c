"""Weigh the features of items by what they say about a user's other items."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from skcross._typing import FloatArray, IntArray
from skcross.content.lift import CoOccurrence
from skcross.data import Features, Interactions
from skcross.data.features import TAGS
from skcross.features.columns import Categories
from skcross.linalg.scaling import scaled

_VECTOR_WEIGHT = 0.3


@dataclass(frozen=True, eq=False)
class Weighting:
    """The learned weights of the blocks of item features.

    Attributes
    ----------
    weights : dict of ndarray
        For each sparse block, the squared log lift of each column.
    sparse_length : float
        The length of an item's sparse features, all together.
    vector_lengths : dict of float
        The length of its vector in each dense block.
    """

    weights: dict[str, FloatArray]
    sparse_length: float
    vector_lengths: dict[str, float]

    @classmethod
    def of(cls, data: Interactions) -> Self:
        """Learn the weights from the rows of all domains."""
        pairs = CoOccurrence(data.matrix)
        blocks = {name: block.matrix for name, block in data.item_features.items()}
        weights = {k: pairs.log_lift(v) ** 2 for k, v in blocks.items() if sparse.issparse(v)}
        alone = cls(weights, 1.0, {})
        if not (dense := [name for name in blocks if name not in weights]):
            return alone
        # Vectors have nothing to count, so a block weighs by how alike a user's items are in it.
        gains = [_VECTOR_WEIGHT * pairs.cosine_gain(blocks[name]) for name in dense]
        gains.append(pairs.cosine_gain(alone.features(data)) if weights else 0)
        *lengths, sparse_length = np.sqrt(np.divide(gains, sum(gains))).tolist()
        return cls(weights, sparse_length, dict(zip(dense, lengths, strict=True)))

    def features(self, data: Interactions) -> sparse.csr_array:
        """Return the weighted sparse blocks side by side."""
        blocks = [scaled(_strengths(data, name), columns=v) for name, v in self.weights.items()]
        joined = sparse.hstack([sparse.csr_array((data.n_items, 0)), *blocks], "csr", np.float32)
        return unit_rows(joined) * self.sparse_length

    def vectors(self, data: Interactions) -> FloatArray:
        """Return the weighted dense blocks side by side."""
        blocks = [data.item_features[name].matrix * v for name, v in self.vector_lengths.items()]
        return np.hstack([np.empty((data.n_items, 0), np.float32), *blocks])

    def names(self, data: Interactions, columns: IntArray) -> list[str]:
        """Name some columns of `features`, like ``"title: garlic"``."""
        keys, starts = list(self.weights), np.cumsum([0, *map(len, self.weights.values())])
        places = np.searchsorted(starts, columns, side="right") - 1
        return [
            f"{keys[place]}: {data.item_features[keys[place]].names.values[column - starts[place]]}"
            for place, column in zip(places, columns, strict=True)
        ]


def side_by_side(blocks: dict[str, Features], n_rows: int) -> sparse.csr_array:
    """Join blocks without weighting them."""
    matrices = [
        unit_rows(block.matrix.sqrt()) if name == TAGS else sparse.csr_array(block.matrix)
        for name, block in blocks.items()
    ]
    return sparse.hstack([sparse.csr_array((n_rows, 0)), *matrices], "csr", np.float32)


def unit_rows(rows: Any) -> Any:
    """Scale rows to length 1; there may be no rows or no columns."""
    if not min(rows.shape):
        return rows
    return normalize(rows)


def _strengths(data: Interactions, name: str) -> sparse.csr_array:
    """Return how strongly each item has each feature of a block, from 0 to 1."""
    block = data.item_features[name].matrix
    if name == TAGS:
        return normalize(block, "max").sqrt() if block.nnz else block
    # The lift takes the place of a word's or a category's rarity.
    is_counted = isinstance(data.encoders["item"].readers[name][1], Categories)
    return block.sign() if is_counted else block
