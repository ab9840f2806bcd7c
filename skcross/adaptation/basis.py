"""Express each domain's factors in a standard basis, without changing any list.

``U·V`` stays the same when U is multiplied by a matrix and V by its inverse, so two domains that
were factorised apart differ by an arbitrary matrix. Classifiers would spend their steps on that.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skcross._typing import FloatArray
from skcross.adaptation.embeddings import Embeddings

_SMALLEST_VARIANCE = 1e-4  # as a share of the mean; a small domain does not fill every direction


def to_principal_axes(parts: Sequence[Embeddings]) -> list[Embeddings]:
    """Make the factors the singular vectors of ``U·V``, with signs on which the domains agree."""
    turned = []
    for part in map(_whitened, parts):
        variances, axes = _eigen(part.item_factors)
        turned.append(_transformed(part, axes * variances**0.25))
    first = _text_moments(turned[0])
    signs = [np.where((_text_moments(part) * first).sum(axis=0) < 0, -1, 1) for part in turned]
    return [_transformed(part, np.diag(sign)) for part, sign in zip(turned, signs, strict=True)]


def to_equal_moments(parts: Sequence[Embeddings]) -> list[Embeddings]:
    """Give all domains' factors a mean of 0, and their users one covariance.

    Centring the items changes all of a user's scores by the same amount.
    """
    scale = np.mean([part.user_factors.std() for part in parts]) or 1
    parts = [_whitened(part, scale) for part in to_principal_axes(parts)]
    return [replace(p, item_factors=p.item_factors - p.item_factors.mean(axis=0)) for p in parts]


def _whitened(part: Embeddings, scale: float = 1.0) -> Embeddings:
    """Decorrelate the users' factors, and move their mean into the items' bias."""
    mean, (variances, axes) = part.user_factors.mean(axis=0), _eigen(part.user_factors)
    bias = part.item_bias + part.item_factors @ mean
    part = replace(part, user_factors=part.user_factors - mean, item_bias=bias)
    return _transformed(part, scale * axes / np.sqrt(variances) @ axes.T)


def _transformed(part: Embeddings, matrix: FloatArray) -> Embeddings:
    users = (part.user_factors @ matrix).astype(np.float32)
    items = (part.item_factors @ np.linalg.inv(matrix).T).astype(np.float32)
    return replace(part, user_factors=users, item_factors=items)


def _eigen(vectors: FloatArray) -> tuple[FloatArray, FloatArray]:
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(vectors.T, bias=True)))
    return variances + _SMALLEST_VARIANCE * (variances.mean() or 1), axes


def _text_moments(part: Embeddings) -> FloatArray:
    """Return how the items' factors go with the text features that all domains share."""
    centred = part.item_factors - part.item_factors.mean(axis=0)
    return part.item_text[:, : part.n_shared].T @ centred
