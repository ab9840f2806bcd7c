"""The base of models that compare the tags of users with the tags of items."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import gen_batches
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from skcross._typing import BoolArray, FloatArray, IntArray, Table
from skcross.data.scaling import scaled
from skcross.docstrings import DocstringSlots
from skcross.limits import require_memory
from skcross.semantic.bridge import Similarity, aligned_edges, nearest_edges
from skcross.semantic.crossing import Affinity
from skcross.semantic.tag_recommender import TagRecommender
from skcross.semantic.tags import Names, Profiles, tag_keys

_BLOCK_ROWS = 1024
_NEAREST_TAGS = 10

_DOCSTRING_SLOTS = {
    "{tag_parameters}": """user_tags : table, optional
        ``user, tag[, weight]``, or ``user, text``. Users also get the tags of their rows in `X`.
    item_tags : table, optional
        ``item, tag[, weight][, domain]``, or with ``text`` for ``tag``. By default, the most
        telling words of each item's reviews in `X`.""",
    "{scoring_parameters}": """n_neighbors : int or None, default=100
        The edges kept for each tag, to its most related tags of the other side; None keeps all.
    popularity : float or None, default=None
        The power of an item's popularity by which its score is multiplied; 0 is no prior. None is
        1, unless another predicts held-out rows of `X` clearly better.
    literal : bool, default=False
        Score as the paper's baseline does: no prior, and similarities as they are.""",
    "{tag_attributes}": """coverage_ : float
        The share of the distinct tags whose meaning is known.
    uncovered_tags_ : ndarray of str
        The other tags.""",
}


class Matcher(DocstringSlots, TagRecommender):
    """Base class of matchers. A subclass says what tags mean, in `_vectors`.

    By default a score is the mean strength of the edges between a user's and an item's tags,
    times the prior. With ``literal=True`` it is the cosine of their summed tag vectors.
    """

    user_tags: Table
    item_tags: Table
    n_neighbors: int | None
    popularity: float | None
    literal: bool

    #: What knows the meaning of tags, for messages.
    _source = "The encyclopedia"
    _docstring_slots = _DOCSTRING_SLOTS
    _smoothing = 0.3
    _usual_popularity = 1.0

    def similarity(self, tags: Iterable[str], others: Iterable[str]) -> FloatArray:
        """Return how related each of `tags` is to each of `others`. It needs no fit.

        Two spellings of one tag get 1, and a tag of unknown meaning gets 0 with any other.
        """
        if isinstance(tags, str) or isinstance(others, str):
            raise TypeError("Expected two lists of tags, but got one string; put it in a list.")
        left, right = (np.array([str(tag) for tag in side], object) for side in (tags, others))
        if not len(left) or not len(right):
            return np.zeros((len(left), len(right)), dtype=np.float32)
        return self._tag_similarity(left, right)(np.arange(len(left)))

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

    def _tag_similarity(self, tags: Names, others: Names) -> Similarity:
        compare = self._comparison(self._vectors(tags), self._vectors(others))
        keys, other_keys = np.split(pd.factorize(tag_keys(np.r_[tags, others]))[0], [len(tags)])

        def similarity(rows: IntArray) -> FloatArray:
            block = compare(rows).astype(np.float32, copy=False)
            block[keys[rows, None] == other_keys] = 1
            return block

        return similarity

    def _nearest_tags(self, tags: Profiles, others: Profiles) -> sparse.csr_array:
        """Return the similarities of each of `tags` to the few `others` that are most like it."""
        similarity = self._tag_similarity(tags.names, others.names)
        return nearest_edges(similarity, (len(tags.names), len(others.names)), _NEAREST_TAGS)

    def _coverage(self, users: Profiles, items: list[Profiles]) -> pd.Series:
        """Tell, by name, whether the meaning of each distinct tag is known."""
        sides = [users, *items]
        known = [self._is_known(side, sides) for side in sides]
        keys = pd.Index(np.concatenate([side.keys for side in sides]))
        names = np.concatenate([side.names for side in sides])
        covered = pd.Series(np.concatenate(known), index=pd.Index(names, dtype=object))
        share_a_tag = keys[len(users.keys) :].isin(users.keys).any()
        for whose, side, flags in [("users'", users, known[:1]), ("items'", items[0], known[1:])]:
            if not covered.any() or not (share_a_tag or np.concatenate(flags).any()):
                self._report_no_coverage(whose, side.names)
        return covered[~keys.duplicated()]

    def _is_known(self, side: Profiles, sides: list[Profiles]) -> BoolArray:
        return row_norms(self._vectors(side.names)) > 0

    def _report_no_coverage(self, whose: str, names: Names) -> None:
        raise ValueError(
            f"{self._source} covers none of the {whose} tags, such as {names[:3].tolist()}. "
            "Use one in the language of the tags, and check that they are words and not codes."
        )

    def _matcher(self) -> Self:
        return self

    def _is_pairwise(self) -> bool:
        return self.literal

    def _affinity(self, users: Profiles, items: Profiles, popularity: FloatArray) -> Affinity:
        if self.literal:
            return self._all_pairs(users.names, items.names)
        similarity = self._tag_similarity(users.names, items.names)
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
