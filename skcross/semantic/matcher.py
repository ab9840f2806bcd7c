"""The base of models that compare the tags of users with the tags of items."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import gen_batches
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from skcross._typing import BoolArray, FloatArray, IntArray, Table
from skcross.limits import require_memory
from skcross.linalg.scaling import scaled
from skcross.parameters import Count, NonNegative
from skcross.semantic.bridge import Similarity, aligned_edges, nearest_edges
from skcross.semantic.domain_model import Affinity
from skcross.semantic.tag_recommender import TagRecommender
from skcross.semantic.tags import Names, Profiles
from skcross.text.tags import tag_keys, without_symbols

_BLOCK_ROWS = 1024


@dataclass(eq=False, repr=False)
class Matcher(TagRecommender):
    """Base class of matchers, which differ in what they take a tag to mean (`_vectors`).

    By default a score is the mean strength of the edges between a user's and an item's tags,
    times the prior. With ``literal=True`` it is the cosine of their summed tag vectors.
    """

    _smoothing = 0.3
    #: What knows the meaning of tags, for messages.
    _source: ClassVar[str] = "The encyclopedia"
    _default_power: ClassVar[float] = 1.0

    user_tags: Table = None
    item_tags: Table = None
    _: KW_ONLY
    n_neighbors: Count | None = 100
    popularity: NonNegative | None = None
    literal: bool = False

    def similarity(self, tags: Iterable[str], others: Iterable[str]) -> FloatArray:
        """Return how related each of `tags` is to each of `others`. It needs no fit.

        Two spellings of one tag get 1, and a tag of unknown meaning gets 0 with any other.
        """
        if isinstance(tags, str) or isinstance(others, str):
            raise TypeError("Expected two lists of tags, but got one string; put it in a list.")
        left, right = (np.array([str(tag) for tag in side], object) for side in (tags, others))
        if not len(left) or not len(right):
            return np.zeros((len(left), len(right)), dtype=np.float32)
        sides = (Profiles(sparse.csr_array((0, len(s))), s, tag_keys(s)) for s in (left, right))
        return self._tag_similarity(*sides)(np.arange(len(left)))

    def _vectors(self, tags: Names) -> Any:
        """Return a dense or sparse row for each tag: of length 1, or 0 if it is unknown."""
        raise NotImplementedError

    def _comparison(self, left: Any, right: Any) -> Similarity:
        """Return what compares some `left` vectors with all the `right` ones."""
        columns = right.T.tocsr() if sparse.issparse(right) else right.T
        return lambda rows: safe_sparse_dot(left[rows], columns, dense_output=True)

    def _shared_concepts(self, tags: Names, others: Names) -> Names:
        """Name what links each of `tags` to its partner in `others`, if anything does."""
        return np.full(len(tags), None)

    def _tag_similarity(self, tags: Profiles, others: Profiles) -> Similarity:
        compare = self._comparison(self._vectors(tags.names), self._vectors(others.names))
        keys = np.r_[tags.keys, others.keys]
        (key, other_key), (words, other_words) = (
            np.split(pd.factorize(each)[0], [len(tags.keys)])
            for each in (keys, without_symbols(keys))
        )

        def similarity(rows: IntArray) -> FloatArray:
            block = compare(rows).astype(np.float32, copy=False)
            block[words[rows, None] == other_words] /= 2  # most vectors are blind to "<" and ">"
            block[key[rows, None] == other_key] = 1
            return block

        return similarity

    def _nearest_tags(self, tags: Profiles, others: Profiles, k: int) -> sparse.csr_array:
        """Return the similarities of each of `tags` to the `k` `others` that are most like it."""
        shape = len(tags.names), len(others.names)
        return nearest_edges(self._tag_similarity(tags, others), shape, k)

    def _coverage(self, users: Profiles, items: list[Profiles]) -> pd.Series:
        """Tell, by name, whether the meaning of each distinct tag is known."""
        names = np.concatenate([side.names for side in (users, *items)])
        keys = np.concatenate([side.keys for side in (users, *items)])
        known = self._is_known(names, keys, np.arange(len(keys)) < len(users.keys))
        return pd.Series(known, pd.Index(names, dtype=object))[~pd.Index(keys).duplicated()]

    def _is_known(self, names: Names, keys: Names, of_users: BoolArray) -> BoolArray:
        known = row_norms(self._vectors(names)) > 0
        share_a_tag = pd.Index(keys[of_users]).isin(keys[~of_users]).any()
        for whose, side in ("users'", of_users), ("items'", ~of_users):
            if not known.any() or not (share_a_tag or known[side].any()):
                raise ValueError(
                    f"{self._source} covers none of the {whose} tags, such as "
                    f"{names[side][:3].tolist()}. Use one in the language of the tags, and check "
                    "that they are words and not codes."
                )
        return known

    def _matcher(self) -> Self:
        return self

    def _is_pairwise(self) -> bool:
        return self.literal

    def _affinity(self, users: Profiles, items: Profiles, popularity: FloatArray) -> Affinity:
        if self.literal:
            return self._all_pairs(users.names, items.names)
        similarity = self._tag_similarity(users, items)
        edges = aligned_edges(similarity, users, items, popularity, self.n_neighbors)
        # As in a walk on the tag graph, a much-used tag passes on less to each of its owners.
        shares = (side.weights.sum(axis=0) / side.weights.sum() for side in (users, items))
        rows, columns = (1 / np.sqrt(share * len(share)) for share in shares)
        return scaled(edges, rows, columns)

    def _all_pairs(self, tags: Names, others: Names) -> FloatArray:
        require_memory(
            4.0 * len(tags) * len(others),
            f"literal=True on {len(tags):,} user tags and {len(others):,} item tags",
            "Drop the rarest tags, or leave literal=False.",
        )
        compare = self._comparison(self._vectors(tags), self._vectors(others))
        pairs = np.empty((len(tags), len(others)), dtype=np.float32)
        for rows in gen_batches(len(tags), _BLOCK_ROWS):
            pairs[rows] = compare(np.arange(rows.start, rows.stop))
        return pairs

    def _lengths(self, profiles: Profiles) -> FloatArray:
        if not self.literal or not profiles.weights.nnz:
            return super()._lengths(profiles)
        used = np.unique(profiles.weights.indices)
        weights, vectors = profiles.weights[:, used], self._vectors(profiles.names[used])
        vectors = vectors.astype(np.float64)
        batches = gen_batches(weights.shape[0], _BLOCK_ROWS)
        return np.concatenate([row_norms(weights[rows] @ vectors) for rows in batches])
