"""Match users to items by the tags that they have in common."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.extmath import row_norms

from skcross._typing import BoolArray, FloatArray
from skcross.data.interactions import pair_matrix
from skcross.semantic.matcher import Matcher
from skcross.semantic.tags import Names, Profiles


class LexicalMatcher(Matcher):
    """Score by the cosine of a user's and an item's tags, times a popularity prior.

    Choose it when both sides use one vocabulary, as when tags come from histories or reviews. It
    needs no encyclopedia and its fit is linear in the number of tags. Case, accents, Chinese script
    and the punctuation between words do not matter. With no tag in common it warns, and users get
    the most popular items.

    Parameters
    ----------
    {tag_parameters}
    n_neighbors : int or None, default=100
        Used by `GraphPropagation` only: the edges kept for each tag.
    popularity : float or None, default=None
        The power of an item's popularity by which its score is multiplied. None is 0.5, unless
        another predicts held-out rows of `X` clearly better.
    literal : bool, default=False
        Score as the paper's baseline does, with no prior.

    Attributes
    ----------
    coverage_ : float
        The share of the distinct tags that both users and items have.
    uncovered_tags_ : ndarray of str
        The other tags.

    References
    ----------
    A baseline of Yang et al., "A Graph-based Recommendation across Heterogeneous Domains",
    CIKM 2015.

    Examples
    --------
    >>> users = pd.DataFrame({"user": ["ann"], "tag": ["Hip Hop"]})
    >>> items = pd.DataFrame({"item": ["Aida", "Illmatic"], "tag": ["opera", "hip-hop"]})
    >>> LexicalMatcher(users, items).fit().recommend("ann")["item"].tolist()
    ['Illmatic', 'Aida']
    """

    #: The tag-graph paper's baseline.
    PAPER: ClassVar[dict[str, Any]] = {"literal": True}

    _usual_popularity = 0.5

    def _vectors(self, tags: Names) -> FloatArray:
        return np.zeros((len(tags), 1), dtype=np.float32)

    def _is_known(self, side: Profiles, sides: list[Profiles]) -> BoolArray:
        others = sides[1:] if side is sides[0] else sides[:1]
        return pd.Index(side.keys).isin(np.concatenate([other.keys for other in others]))

    def _report_no_coverage(self, whose: str, names: Names) -> None:
        """Disjoint vocabularies are the case that this baseline is there to show."""

    def _is_pairwise(self) -> bool:
        return True

    def _affinity(
        self, users: Profiles, items: Profiles, popularity: FloatArray
    ) -> sparse.csr_array:
        return self._nearest_tags(users, items, 1)

    def _nearest_tags(self, tags: Profiles, others: Profiles, k: int) -> sparse.csr_array:
        same = pd.Index(others.keys).get_indexer(tags.keys)
        shape = len(tags.keys), len(others.keys)
        return pair_matrix(np.arange(len(same)), same, shape).astype(np.float64)

    def _lengths(self, profiles: Profiles) -> FloatArray:
        return row_norms(profiles.weights)
