"""Match users to items by the tags that they have in common."""

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.extmath import row_norms

from skcross._typing import BoolArray, FloatArray
from skcross.data.interactions import pair_matrix
from skcross.semantic.domain_model import Affinity
from skcross.semantic.matcher import Matcher
from skcross.semantic.tags import Names, Profiles


class LexicalMatcher(Matcher):
    """Score by the cosine of a user's and an item's tags, times a popularity prior.

    Choose it when both sides use one vocabulary, as when tags come from histories or reviews. It
    needs no encyclopedia and its fit is linear in the number of tags. Case, accents, Chinese script
    and the punctuation between words do not matter. With no tag in common it warns, and users get
    the most popular items. A tag is covered if both users and items have it.

    Parameters
    ----------
    {tag_parameters}
    {scoring_parameters}

    Attributes
    ----------
    {tag_attributes}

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

    _default_power = 0.5

    def _vectors(self, tags: Names) -> FloatArray:
        return np.zeros((len(tags), 1), dtype=np.float32)

    def _is_known(self, names: Names, keys: Names, of_users: BoolArray) -> BoolArray:
        return pd.Index(keys).isin(keys[of_users]) & pd.Index(keys).isin(keys[~of_users])

    def _is_pairwise(self) -> bool:
        return True

    def _affinity(self, users: Profiles, items: Profiles, popularity: FloatArray) -> Affinity:
        return self._nearest_tags(users, items, 1)

    def _nearest_tags(self, tags: Profiles, others: Profiles, k: int) -> sparse.csr_array:
        same = pd.Index(others.keys).get_indexer(tags.keys)
        shape = len(tags.keys), len(others.keys)
        return pair_matrix(np.arange(len(same)), same, shape).astype(np.float64)

    def _lengths(self, profiles: Profiles) -> FloatArray:
        return row_norms(profiles.weights)
