"""Unit vectors that say which items are alike, whatever their ratings."""

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from skcross._typing import FloatArray, IntArray
from skcross.data import Interactions
from skcross.text.tokens import Tokens


def describe_by_users(data: Interactions, width: int, rng: np.random.Generator) -> FloatArray:
    """Describe each item by who rated it; a user who rates much says less."""
    evidence = np.bincount(data.user)[data.user].astype(np.float32) ** -0.5
    return _directions(data.to_matrix(evidence).T.tocsr(), width, rng)


def describe_by_words(
    owners: IntArray, n_owners: int, reviews: Tokens, width: int, rng: np.random.Generator
) -> FloatArray:
    """Describe each user or item by the words of the reviews that it owns."""
    bags = bags_of_words(owners, n_owners, reviews)
    return _directions(TfidfTransformer(sublinear_tf=True).fit_transform(bags), width, rng)


def bags_of_words(owners: IntArray, n_owners: int, reviews: Tokens) -> sparse.csr_array:
    """Count, for each owner and word, the owner's reviews that hold the word."""
    rows = np.arange(len(owners))
    owns = sparse.csr_array((np.ones(len(rows), np.float32), (owners, rows)), (n_owners, len(rows)))
    return owns @ reviews.counts().sign()


def _directions(matrix: sparse.csr_array, width: int, rng: np.random.Generator) -> FloatArray:
    """Keep the leading singular directions but the first, which all rows share."""
    seed = int(rng.integers(2**31))
    left, strengths, _ = randomized_svd(normalize(matrix), width + 1, n_iter=2, random_state=seed)
    vectors = np.zeros((len(left), width), np.float32)
    vectors[:, : len(strengths) - 1] = (left * np.sqrt(strengths))[:, 1:]
    # Normalising would blow the rounding errors of an empty row up into a direction.
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-3)
