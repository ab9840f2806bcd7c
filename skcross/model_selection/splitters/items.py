"""Hold out whole items."""

from collections.abc import Iterator

import numpy as np

from skcross._typing import BoolArray
from skcross.model_selection.splitters.base import CodedRows, RandomSplitter


class ColdItemSplit(RandomSplitter):
    """Hold out all the rows of some of the target's items.

    It asks how well a model finds an audience for items that are new to the catalogue. A model
    needs `item_features` to know them.

    Parameters
    ----------
    target : hashable, optional
        The domain to hold out from; by default all.
    n_splits : int, default=5
        The number of splits. No item is held out twice until all have been.
    test_size : float, default=0.2
        The share of the target's items in each split.
    random_state : int, RandomState or None
        Fixes the splits.

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> X = make_cross_domain(random_state=0).interactions
    >>> train, test = next(ColdItemSplit("music", random_state=0).split(X))
    >>> X.iloc[train].merge(X.iloc[test], on=["item", "domain"]).empty
    True
    """

    _advice = "The target has too few items: change test_size, or bring more data."

    def _describe(self) -> str:
        return f"all the rows of a random {self.test_size:.0%} of the items{self._where}"

    def _hold_out(self, rows: CodedRows) -> Iterator[BoolArray]:
        for chosen in self._draw(np.unique(rows.item[rows.in_target])):
            yield np.isin(rows.item, chosen)
