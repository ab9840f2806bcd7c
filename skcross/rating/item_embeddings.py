"""Item embeddings of unit length that owe nothing to the ratings' values: truncated SVDs."""

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from skcross._typing import FloatArray, IntArray
from skcross.data import Interactions
from skcross.data.features import sum_by_owner
from skcross.text.tokens import Tokens


def embed_by_raters(data: Interactions, width: int, rng: np.random.Generator) -> FloatArray:
    """Embed each item by who rated it; a user who rates much says less."""
    evidence = np.bincount(data.user)[data.user].astype(np.float32) ** -0.5
    return embed_rows(data.to_matrix(evidence).T.tocsr(), width, rng)


def embed_by_reviews(
    items: IntArray, n_items: int, reviews: Tokens, width: int, rng: np.random.Generator
) -> FloatArray:
    """Embed each item by the words of its reviews."""
    bags = sum_by_owner(reviews.counts().sign(), items, n_items)
    return embed_rows(TfidfTransformer(sublinear_tf=True).fit_transform(bags), width, rng)


def embed_rows(
    matrix: sparse.csr_array, width: int, rng: np.random.Generator, skip: int = 1
) -> FloatArray:
    """Keep the leading singular directions after the first `skip`, which all rows share."""
    seed = int(rng.integers(2**31))
    left, values, _ = randomized_svd(normalize(matrix), width + skip, n_iter=2, random_state=seed)
    vectors = np.zeros((len(left), width), np.float32)
    vectors[:, : len(values) - skip] = (left * np.sqrt(values))[:, skip:]
    # Normalising would blow the rounding errors of an empty row up into a direction.
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-3)
