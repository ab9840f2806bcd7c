"""The plain baseline for new items."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

from skcross._typing import BoolArray, IntArray, Table
from skcross.base import Recommender
from skcross.content.matching import FeatureIndex, Queries
from skcross.data import Interactions
from skcross.data.features import TAGS
from skcross.parameters import Jobs
from skcross.ranking import Scorer


@dataclass(eq=False, repr=False)
class TfidfCosine(Recommender):
    """Rank items by the cosine of their features with the sum of a user's items, in all domains.

    It learns nothing from the rows, so it shows what :class:`~skcross.ContentFilter` gains by
    learning. Each column counts the same, and text counts as its single words.

    Parameters
    ----------
    item_features : table, optional
        ``item[, domain]`` and any other columns.
    item_tags : table, optional
        ``item, tag[, weight][, domain]``
    n_jobs : int, optional
        The number of threads.

    Attributes
    ----------
    features_ : scipy.sparse.csr_array of shape (n_items, n_features)
        Rows of length 1.

    Examples
    --------
    >>> import pandas as pd
    >>> titles = ["green tea", "steel pan", "tea pot", "steel knife"]
    >>> products = pd.DataFrame({"item": list("abcd"), "title": titles})
    >>> X = pd.DataFrame({"user": [1, 2], "item": ["a", "b"]})
    >>> TfidfCosine(products).fit(X).recommend(k=1)["item"].tolist()
    ['c', 'd']
    """

    item_features: Table = None
    item_tags: Table = None
    _: KW_ONLY
    n_jobs: Jobs = None

    def _fit(self, data: Interactions) -> None:
        blocks = [
            TfidfTransformer().fit_transform(block.matrix) if name == TAGS else block.matrix
            for name, block in data.item_features.items()
            if not name.endswith(("(word pairs)", "(first word)")) and len(block.names)
        ]
        if not blocks:
            raise ValueError("TfidfCosine needs item_features or item_tags that items share.")
        joined = sparse.hstack([sparse.csr_array(block) for block in blocks], "csr", np.float32)
        self.features_ = normalize(joined)

    def _user_state(self, rows: Interactions, domain: int) -> sparse.csr_array:
        return rows.matrix.sign()

    def _serves(self, rows: Interactions, state: Any, domain: int) -> BoolArray:
        return np.diff(state.indptr) > 0

    def _user_scorer(self, state: sparse.csr_array, domain: int) -> Scorer:
        return self._match(lambda users: normalize(state[users] @ self.features_), domain)

    def _item_scorer(self, source: int, domain: int) -> Scorer:
        start = self.data_.span(source).start
        return self._match(lambda items: self.features_[items + start], domain)

    def _match(self, profiles: Any, domain: int) -> Scorer:
        def queries(codes: IntArray) -> Queries:
            return profiles(codes), np.empty((len(codes), 0), np.float32)

        def index() -> FeatureIndex:
            features = self.features_[self.data_.span(domain)]
            ones = np.ones((features.shape[0], 1), np.float32)
            return FeatureIndex(features, ones[:, :0], ones[:, 0])

        return self._remember(("index", domain), index).scorer(queries, self._n_jobs)
