"""Which items a fold treats as new, and which of those without rows it may offer."""

import numpy as np

from skcross._typing import BoolArray
from skcross.data import Interactions

_LEAST_SHARE, _MOST_SHARE = 0.04, 0.12


class NewItems:
    """Draws items of `domains` to lose all their rows: about as many as are new, or a few.

    An item may also lack rows because it is rare, as about a quarter as many items do as have one
    row. Where most items lack rows, that is taken to be the reason for all.

    Attributes
    ----------
    shares, chances : ndarray of shape (n_domains,)
        The share of the items that is drawn, and the chance that a drawn one stands for a new item.
    """

    def __init__(self, data: Interactions, domains: list[int]) -> None:
        self.degree, self.domain = data.item_degree, data.catalogue.item_domain
        n_none, n_one, n_all = (
            np.bincount(self.domain, is_counted, data.n_domains)
            for is_counted in (self.degree == 0, self.degree == 1, self.degree >= 0)
        )
        is_drawn = (2 * n_none < n_all) & np.isin(range(data.n_domains), domains)
        self.shares = (n_none / n_all.clip(1)).clip(_LEAST_SHARE, _MOST_SHARE) * is_drawn
        # If more are drawn than really lack rows, the extra ones are not truly new either.
        n_drawn = np.maximum(n_none, self.shares * n_all)
        self.chances = (n_none - n_one / 4).clip(0) / n_drawn.clip(1)

    def draw(self, rng: np.random.Generator) -> BoolArray:
        """Choose the items."""
        return (rng.random(len(self.degree)) < self.shares[self.domain]) & (self.degree > 0)

    def offered(self, kept: Interactions, is_new: BoolArray, rng: np.random.Generator) -> BoolArray:
        """Withdraw the items that lost their rows by chance: to offer them would give them away.

        Items drawn as new stand for those that nobody has chosen. Where none are drawn, those stay
        on offer, and so does a like share of the items that lost their rows.
        """
        degree, domain = self.degree, self.domain
        n_unchosen, n_rare = (np.bincount(domain, degree <= n)[domain] for n in (0, 1))
        stays = (degree == 0) | (rng.random(len(degree)) * n_rare < n_unchosen)
        return (kept.item_degree > 0) | np.where(self.shares[domain] > 0, is_new, stays)
