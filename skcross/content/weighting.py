"""Weigh the features of items by what they say about a user's other items."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import row_norms

from skcross._typing import FloatArray, IntArray
from skcross.content.lift import CoOccurrence
from skcross.data import Features, Interactions
from skcross.data.features import TAGS
from skcross.features.columns import Categories
from skcross.linalg.scaling import scaled, unit_rows

_VECTOR_WEIGHT = 0.3
_LENGTH_PRIOR = 1 / 3


@dataclass(frozen=True, eq=False)
class Weighting:
    """The learned weights of the blocks of item features.

    Attributes
    ----------
    weights : dict of ndarray
        For each sparse block, each column's log lift times its inverse document frequency.
    usual_length : float
        The median length of an item's weighted sparse features, before they are normalised.
    sparse_length : float
        What that length is normalised to.
    vector_lengths : dict of float
        The length of its vector in each dense block.
    """

    weights: dict[str, FloatArray]
    usual_length: float
    sparse_length: float
    vector_lengths: dict[str, float]

    @classmethod
    def of(cls, data: Interactions) -> Self:
        """Learn the weights from the rows of all domains."""
        pairs = CoOccurrence(data.matrix)
        blocks = {name: block.matrix for name, block in data.item_features.items()}
        weights: dict[str, FloatArray] = {
            name: pairs.log_lift(block) * _rarity(block)
            for name, block in blocks.items()
            if sparse.issparse(block)
        }
        usual_length = median_length(_weighted(data, weights))
        alone = cls(weights, usual_length, 1.0, {})
        if not (dense := [name for name in blocks if name not in weights]):
            return alone
        # Vectors have nothing to count, so a block weighs by how alike a user's items are in it.
        gains = [_VECTOR_WEIGHT * pairs.cosine_gain(blocks[name]) for name in dense]
        gains.append(pairs.cosine_gain(alone.features(data)) if weights else 0)
        *shares, sparse_length = np.sqrt(np.divide(gains, sum(gains))).tolist()
        return cls(weights, usual_length, sparse_length, dict(zip(dense, shares, strict=True)))

    def features(self, data: Interactions) -> sparse.csr_array:
        """Return the weighted sparse blocks side by side, in rows of about `sparse_length`.

        A row's length is shrunk towards the usual one before the row is divided by it. Otherwise
        a title of two common words would be a perfect match for every other title with them.
        """
        joined = _weighted(data, self.weights)
        squares = _LENGTH_PRIOR * self.usual_length**2
        squares += (1 - _LENGTH_PRIOR) * row_norms(joined, squared=True)
        return scaled(joined, self.sparse_length / np.sqrt(squares))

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


def median_length(rows: sparse.csr_array | FloatArray) -> float:
    """Return the median length of the rows that are not 0, or 1 if all are."""
    lengths = row_norms(rows)
    return float(np.median(lengths[lengths > 0])) if lengths.any() else 1.0


def _rarity(block: sparse.csr_array) -> FloatArray:
    n_items = np.bincount(block.indices, minlength=block.shape[1])
    return np.log((1 + block.shape[0]) / n_items.clip(min=1))


def _weighted(data: Interactions, weights: dict[str, FloatArray]) -> sparse.csr_array:
    blocks = [scaled(_strengths(data, name), columns=v) for name, v in weights.items()]
    return sparse.hstack([sparse.csr_array((data.n_items, 0)), *blocks], "csr", np.float32)


def _strengths(data: Interactions, name: str) -> sparse.csr_array:
    """Return how strongly each item has each feature of a block, from 0 to 1."""
    block = data.item_features[name].matrix
    if name == TAGS:
        return normalize(block, "max").sqrt() if block.nnz else block
    # The values of words and categories hold their rarity, which the weights have too.
    is_counted = isinstance(data.encoders["item"].readers[name][1], Categories)
    return block.sign() if is_counted else block
