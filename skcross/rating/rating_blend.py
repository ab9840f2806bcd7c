"""Biases, corrected by a ridge regression on cheap signals."""

from typing import ClassVar

import numpy as np
import pandas as pd

from skcross._typing import FloatArray, Table
from skcross.base import RatingRecommender
from skcross.data import Interactions
from skcross.parameters import Seed, draw_seed
from skcross.ranking import Scorer
from skcross.rating.baseline import Baseline, fit_baseline
from skcross.rating.item_embeddings import embed_by_reviews
from skcross.text.tokens import tokenize
from skcross.text.vocabulary import build_vocabulary, encode

_REVIEW_WORDS, _VOCABULARY_SIZE, _MIN_COUNT, _WIDTH = 100, 10_000, 5, 32


class RatingBlend(RatingRecommender):
    """Predict ratings by `Bias` plus a ridge blend of whatever other signals the data have.

    The signals are matrix factorisation; how many ratings each side has, and from whom; the
    user's liking for items with similar raters, reviews or attributes; the bias that an item's
    attributes predict; and, given ``time``, recent biases. Their weights are learned on five
    folds, and are 0 unless they help significantly.

    Choose it for accuracy without torch or tuning. It costs about ten `MatrixFactorization` fits.

    Parameters
    ----------
    item_features : table, optional
        ``item[, domain]`` and any attributes.
    item_tags : table, optional
        ``item, tag[, weight][, domain]``
    random_state : int, RandomState or None
        Fixes the folds and the starting factors.

    Attributes
    ----------
    baseline_ : Baseline
        The signals and their weights. `explain` gives each one's part in a prediction.

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> X = make_cross_domain(random_state=0).interactions
    >>> RatingBlend(random_state=0).fit(X).score(X) > 0.2
    True
    """

    _details: ClassVar[tuple[str, ...]] = ("rating", "time", "review")

    def __init__(
        self, *, item_features: Table = None, item_tags: Table = None, random_state: Seed = None
    ) -> None:
        self.item_features = item_features
        self.item_tags = item_tags
        self.random_state = random_state

    def _fit(self, data: Interactions) -> None:
        rng, embeddings = np.random.default_rng(draw_seed(self.random_state)), None
        if data.review is not None:
            words = tokenize(data.review)
            vocabulary = build_vocabulary(words, _MIN_COUNT, _VOCABULARY_SIZE)
            if len(vocabulary):
                words = encode(words, vocabulary, max_length=_REVIEW_WORDS)
                embeddings = embed_by_reviews(data.item, data.n_items, words, _WIDTH, rng)
        self.baseline_, _ = fit_baseline("blend", data, self.biases_, embeddings, rng)

    def _user_state(self, rows: Interactions, domain: int) -> Baseline:
        return (
            self.baseline_ if rows is self.data_ else self.baseline_.refit_users(rows, self.biases_)
        )

    def _user_scorer(self, state: Baseline, domain: int) -> Scorer:
        mean, spread = float(self.biases_.mean[domain]), float(self.biases_.spread[domain])
        return self._block_scorer(
            domain,
            lambda users: mean + spread * state.block(users, self.data_.span(domain)),
            lambda users, items: mean + spread * state.pairs(users, items),
        )

    def _item_scorer(self, source: int, domain: int) -> Scorer:
        def embeddings() -> FloatArray:
            tables = self.baseline_.by_signal(self.baseline_.item)
            return np.hstack([tables[name] for name in tables if name.endswith("profile")])

        return self._cosine_scorer(embeddings, source, domain)

    def _explain(self, user: int, item: int) -> pd.DataFrame:
        blend, spread = self.baseline_, self.biases_.spread[self.data_.catalogue.item_domain[item]]
        x = blend.user[user] * blend.item[item]
        parts = blend.by_signal(spread * x * (blend.level + (x[0] + x[1]) * blend.slope))
        rows = [("signal", name, None, part.sum()) for name, part in parts.items()]
        table = pd.DataFrame(rows, columns=["kind", "name", "domain", "contribution"])
        return self._with_baseline(table, user, item)
