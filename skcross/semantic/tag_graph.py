"""Sum all the paths of a user - tag - tag - item graph, with users and items eliminated."""

from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from skcross._typing import BoolArray, FloatArray
from skcross.linalg.scaling import reciprocal, scaled
from skcross.linalg.solvers import conjugate_gradients

Edges: TypeAlias = sparse.csr_array

_MOST_TAGS_IN_DOUBLE = 4000
_MOST_TAGS_IN_DENSE = 12_000
_BLOCK_COLUMNS = 512
_TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False)
class TagGraph:
    """The system ``K = [[I - AᵀA, -M], [-Mᵀ, I - BᵀB]]``, whose inverse sums the paths.

    A, M and B are `users`, `bridge` and `items`: the blocks of the symmetrically normalised graph,
    times alpha. A tag's scale is alpha over the root of its degree.
    """

    users: sparse.csr_array
    bridge: sparse.csr_array
    items: sparse.csr_array
    user_tag_scale: FloatArray
    item_tag_scale: FloatArray

    @classmethod
    def of(cls, users: Edges, bridge: Edges, items: Edges, alpha: float) -> Self:
        """Normalise the edges from users to their tags, across, and from items to their tags."""
        left = reciprocal(np.sqrt(users.sum(axis=0) + bridge.sum(axis=1)))
        right = reciprocal(np.sqrt(items.sum(axis=0) + bridge.sum(axis=0)))
        return cls(
            scaled(users, reciprocal(np.sqrt(users.sum(axis=1))), alpha * left, np.float64),
            scaled(bridge, left, alpha * right, np.float64),
            scaled(items, reciprocal(np.sqrt(items.sum(axis=1))), alpha * right, np.float64),
            alpha * left,
            alpha * right,
        )

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of user tags and of item tags."""
        return self.bridge.shape

    def solved(self) -> FloatArray | Self:
        """Return the dense matrix that `spread` multiplies by, or itself if that is too large."""
        if max(self.shape) > _MOST_TAGS_IN_DENSE:
            return self
        dtype = np.float64 if max(self.shape) <= _MOST_TAGS_IN_DOUBLE else np.float32
        bridge = self.bridge.astype(dtype)

        # With P = (I - AᵀA)⁻¹ M, the upper right block of K⁻¹ is P (I - BᵀB - MᵀP)⁻¹.
        # LAPACK works in place, so at most two dense matrices exist at a time.
        paths = _solve(_identity_minus_gram(self.users, dtype), bridge.toarray(order="F"))
        paths = np.ascontiguousarray(paths)
        complement = _identity_minus_gram(self.items, dtype)
        back = bridge.T.tocsr()
        for start in range(0, self.shape[1], _BLOCK_COLUMNS):
            block = slice(start, start + _BLOCK_COLUMNS)
            complement[:, block] -= (back[block] @ paths).T
        paths = _solve(complement, paths.T).T

        paths *= self.user_tag_scale[:, None]
        paths *= self.item_tag_scale
        return paths.clip(min=0, out=paths)

    def spread(self, tags: sparse.csr_array) -> FloatArray:
        """Return what rows of user tags send to the item tags, by conjugate gradients."""
        n_user_tags = self.shape[0]
        sources = np.zeros((sum(self.shape), tags.shape[0]))
        sources[:n_user_tags] = (tags.toarray() * self.user_tag_scale).T
        lengths = np.linalg.norm(sources, axis=0)
        steps = conjugate_gradients(self._minus_paths, 1, sources * reciprocal(lengths))
        solution = next(x for x, errors in steps if not errors.max() > _TOLERANCE**2)
        return ((solution[n_user_tags:] * lengths).T * self.item_tag_scale).clip(min=0)

    def connected(self) -> BoolArray:
        """Tell which user tags have a path to the bridge."""
        edges = sparse.block_array([[None, self.users.T], [self.users, None]])
        component = connected_components(edges, directed=False)[1][: self.shape[0]]
        return np.isin(component, component[self.bridge.sum(axis=1) > 0])

    def _minus_paths(self, vectors: FloatArray) -> FloatArray:
        """Multiply by ``K - I``."""
        left, right = np.split(vectors, [self.shape[0]])
        return -np.vstack(
            [
                self.users.T @ (self.users @ left) + self.bridge @ right,
                self.items.T @ (self.items @ right) + self.bridge.T @ left,
            ]
        )


def _identity_minus_gram(edges: sparse.csr_array, dtype: type) -> FloatArray:
    n_tags = edges.shape[1]
    result: FloatArray = np.eye(n_tags, dtype=dtype, order="F")
    by_tag = edges.T.tocsr()
    for start in range(0, n_tags, _BLOCK_COLUMNS):
        block = slice(start, start + _BLOCK_COLUMNS)
        result[:, block] -= (by_tag[block] @ edges).toarray().T
    return result


def _solve(positive_definite: FloatArray, right_side: FloatArray) -> FloatArray:
    factor = linalg.cho_factor(positive_definite, overwrite_a=True, check_finite=False)
    return linalg.cho_solve(factor, right_side, overwrite_b=True, check_finite=False)
