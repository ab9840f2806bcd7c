"""Explicit semantic analysis: a text as weights over an encyclopedia's articles."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import normalize
from sklearn.utils import Tags

from skcross.linalg.pruning import keep_largest
from skcross.parameters import Count, NonNegative, check_parameters
from skcross.semantic.encyclopedia import Encyclopedia, check_encyclopedia

_BLOCK_ENTRIES = 2**24


# As with scikit-learn's own vectorizers, the output stays sparse under transform_output="pandas".
class ESAVectorizer(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turn texts into unit vectors over an encyclopedia's articles, the "concepts".

    Two texts get a high dot product when their words occur in the same articles, even if they
    share no word. The encyclopedia holds all the knowledge, so ``fit`` learns nothing, and a text
    costs the number of articles that hold its words. A text with no known word is a row of zeros.

    Parameters
    ----------
    encyclopedia : Encyclopedia
    n_concepts : int or None, default=1000
        The strongest concepts kept for each text; None keeps all.
    link_weight : float, default=0.1
        The share of a concept's weight added to the articles it links to; 0 is plain ESA.

    References
    ----------
    Gabrilovich and Markovitch, "Computing Semantic Relatedness using Wikipedia-based Explicit
    Semantic Analysis", IJCAI 2007.

    Examples
    --------
    >>> articles = {"title": ["Jazz", "Football"], "text": ["swing, saxophones", "goals, kicks"]}
    >>> esa = ESAVectorizer(encyclopedia=Encyclopedia.from_frame(articles))
    >>> esa.fit_transform(["saxophone"]).toarray()
    array([[1., 0.]], dtype=float32)
    >>> esa.get_feature_names_out()
    array(['Jazz', 'Football'], dtype=object)
    """

    def __init__(
        self,
        encyclopedia: Encyclopedia | None = None,
        *,
        n_concepts: Count | None = 1000,
        link_weight: NonNegative = 0.1,
    ) -> None:
        self.encyclopedia = encyclopedia
        self.n_concepts = n_concepts
        self.link_weight = link_weight

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Check the parameters."""
        self._checked_encyclopedia()
        return self

    def transform(self, X: Iterable[str | None]) -> sparse.csr_array:
        """Return a sparse row of concept weights for each text."""
        encyclopedia = self._checked_encyclopedia()
        if getattr(X, "ndim", 1) != 1:
            raise ValueError("Expected one column of texts, such as table['text'], not a table.")
        counts, weights = encyclopedia.look_up(X)

        # Before pruning, a common word reaches most articles, so texts go a block at a time.
        reached = np.minimum(counts.sign() @ np.diff(weights.indptr), len(encyclopedia))
        _, starts = np.unique(np.cumsum(reached) // _BLOCK_ENTRIES, return_index=True)
        blocks = []
        for rows in np.split(np.arange(counts.shape[0]), starts[1:]):
            concepts = keep_largest(counts[rows] @ weights, self.n_concepts)
            if self.link_weight and encyclopedia.links_.nnz:
                linked = float(self.link_weight) * (concepts @ encyclopedia.links_)
                concepts = keep_largest(concepts + linked, self.n_concepts)
            blocks.append(concepts)
        vectors = sparse.vstack(blocks, format="csr")
        vectors.sort_indices()
        if max(vectors.nnz, len(encyclopedia)) < 2**31:  # several scikit-learn models need this
            vectors.indices, vectors.indptr = sparse.safely_cast_index_arrays(vectors)
        return normalize(vectors, copy=False) if vectors.nnz else vectors

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return the title of each column's article."""
        return self._checked_encyclopedia().titles

    def _checked_encyclopedia(self) -> Encyclopedia:
        check_parameters(self)
        return check_encyclopedia(self.encyclopedia)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags
