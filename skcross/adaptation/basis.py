"""Bring the factors of domains that were factorised apart into one space, in closed form."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import orthogonal_procrustes
from scipy.stats import gmean
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

from skcross._typing import FloatArray
from skcross.adaptation.domains import Domain
from skcross.adaptation.embeddings import Embeddings


def to_principal_axes(part: Embeddings) -> Embeddings:
    """Make U and V the singular vectors of the centred ``U·V``, equally scaled.

    No list changes: the users' mean moves into the items' bias, and the items' mean added the same
    to all of a user's scores.
    """
    (users, of_users), (items, of_items) = (
        np.linalg.qr(_centred(side) / len(side) ** 0.5)
        for side in (part.user_factors, part.item_factors)
    )
    left, strengths, right = np.linalg.svd(of_users @ of_items.T, full_matrices=False)
    strengths[strengths < 1e-6 * strengths[0]] = 0  # rounding errors, which centring leaves
    unfilled = (0, 0), (0, part.user_factors.shape[1] - len(strengths))  # in a tiny domain
    users, items = (
        np.pad(side * np.sqrt(strengths * len(side)), unfilled)
        for side in (users @ left, items @ right.T)
    )
    bias = part.item_bias + part.item_factors @ part.user_factors.mean(axis=0)
    return replace(part, user_factors=users, item_factors=items, item_bias=bias)


def to_equal_moments(parts: Sequence[Embeddings]) -> list[Embeddings]:
    """Give all domains' factors one mean and covariance, by averaging their singular values."""
    parts = [to_principal_axes(part) for part in parts]
    spreads = np.array([part.user_factors.std(axis=0) for part in parts])
    spreads[:, spreads.min(axis=0) == 0] = 1  # an axis that some domain lacks stays as it is
    scales = gmean(spreads) / spreads
    return [
        replace(part, user_factors=part.user_factors * by, item_factors=part.item_factors * by)
        for part, by in zip(parts, scales, strict=True)
    ]


def anchor(
    target: Embeddings,
    domain: Domain,
    sources: Sequence[tuple[Embeddings, Domain]],
    n_rows: float,
) -> tuple[Embeddings, list[Embeddings]]:
    """Draw the target's factors towards those that its words would have in the sources.

    A ridge regression from each source's text features to its V predicts the target's V, and the
    source is rotated so that this prediction faces the target's own. An item with n rows takes
    ``exp(-n / n_rows)`` of the prediction, and a user as much as their items do.
    """
    assert target.text is not None
    own = 1 - np.exp(-domain.matrix.sum(axis=0) / n_rows)[:, None]
    predicted, rotated = np.zeros_like(target.item_factors), []
    for source, rows in sources:
        assert source.text is not None
        degree = rows.matrix.sum(axis=0)
        ridge = Ridge().fit(source.item_text, source.item_factors, degree / (degree + n_rows))
        guess = ridge.predict(source.text.embed(target.text.item_attention))
        guess = _like(guess.reshape(predicted.shape), source.item_factors)
        turn = orthogonal_procrustes(guess, own * target.item_factors)[0]
        predicted += guess @ turn / len(sources) ** 0.5
        users, items = source.user_factors @ turn, source.item_factors @ turn
        rotated.append(replace(source, user_factors=users, item_factors=items))

    history = normalize(domain.matrix, "l1")
    users = _like(history @ predicted, predicted)
    users += (history @ own) * (target.user_factors - users)
    items = predicted + own * (target.item_factors - predicted)
    return replace(target, user_factors=users, item_factors=items), rotated


def _centred(vectors: FloatArray) -> FloatArray:
    return vectors - vectors.mean(axis=0)


def _like(vectors: FloatArray, model: FloatArray) -> FloatArray:
    """Undo the shrinkage of a regression or a mean: give each vector the length of `model`'s."""
    return normalize(_centred(vectors)) * np.linalg.norm(model) / len(model) ** 0.5
