"""How related two tags are, which is all that one matcher does differently from another."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from skcross._typing import BoolArray, FloatArray, IntArray, Table
from skcross.parameters import Count, NonNegative
from skcross.semantic.bridge import Similarity, nearest_edges
from skcross.semantic.tags import Names, Profiles
from skcross.text.tags import tag_keys, without_symbols


@dataclass(eq=False, repr=False)
class TagSimilarity:
    """The parameters of a matcher, and its relation between tags.

    A subclass says what tags mean, in `_vectors`.
    """

    #: What knows the meaning of tags, for messages.
    _source: ClassVar[str] = "The encyclopedia"
    _usual_popularity: ClassVar[float] = 1.0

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
