"""What friends, tags, reviews and times say about a user's items, as chains of sparse steps."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

from skcross._typing import BoolArray
from skcross.collaborative.blocks import damping
from skcross.data import Interactions
from skcross.data.interactions import pair_matrix
from skcross.data.scaling import scaled
from skcross.semantic.pruning import keep_largest
from skcross.social.ties import row_shares, symmetric_ties
from skcross.text.tokens import tokenize

_WORDS_PER_ITEM = 64
_N_PERIODS = 256


@dataclass(frozen=True, eq=False)
class Clue:
    """A linear path to scores, from who a user is or from what they have.

    Attributes
    ----------
    profiles : scipy.sparse.csr_array or None
        The row that each trained user starts from; with None, users start from their history.
    steps : tuple of scipy.sparse.csr_array
        What that is multiplied by in turn, from the left. The last has a row for every item.
    """

    profiles: sparse.csr_array | None
    steps: tuple[sparse.csr_array, ...]


class ClueFinder:
    """Derives the clues that the data allow, from any part of their rows."""

    def __init__(self, data: Interactions) -> None:
        self.data = data
        self.has_weights = bool((data.weight != data.weight[:1]).any())
        self.words = None if data.review is None else tokenize(data.review).counts()
        self.ties = None if data.friends is None else symmetric_ties(data.friends)

    def __call__(self, kept: BoolArray) -> dict[str, Clue]:
        """Return the clues by name. They owe nothing to the rows that are not `kept`."""
        data, clues = self.data.take(kept), {}
        rows = data.matrix.sign()
        ballots = scaled(rows, damping(rows.sum(axis=1), 0.25)).T.tocsr()
        if self.ties is not None:
            shares = row_shares(self.ties)
            onward, damped = shares.T.tocsr(), damping(self.ties.sum(axis=1), 0.5)
            clues["friends"] = Clue(self.ties, (rows.T.tocsr(),))
            clues["close friends"] = Clue(scaled(self.ties, columns=damped), (ballots,))
            if self.has_weights:
                shown = data.matrix.sqrt()
                favourites = scaled(shown, damping(shown.sum(axis=1), 1)).T.tocsr()
                clues["friends' favourites"] = Clue(clues["close friends"].profiles, (favourites,))
            clues["friends of friends"] = Clue(self.ties, (onward, ballots))
            clues["circle"] = Clue(shares, (onward, onward, ballots))
        if data.user_tags is not None:
            profiles = _tf_idf(data.user_tags.matrix)
            clues["user tags"] = Clue(profiles, (profiles, ballots))
        if data.item_tags is not None:
            clues["item tags"] = _likeness(_tf_idf(data.item_tags.matrix))
        if self.words is not None and self.words.nnz:
            shape = data.n_items, len(self.data)
            counts = pair_matrix(data.item, np.flatnonzero(kept), shape) @ self.words
            clues["reviews"] = _likeness(normalize(keep_largest(_tf_idf(counts), _WORDS_PER_ITEM)))
        if self.data.time is not None and np.isfinite(self.data.time).any():
            clues["same visit"] = _same_visit(data)
        return clues


def _tf_idf(counts: sparse.csr_array) -> sparse.csr_array:
    if not counts.nnz:
        return counts
    return sparse.csr_array(TfidfTransformer().fit_transform(counts.log1p()), dtype=np.float32)


def _likeness(items: sparse.csr_array) -> Clue:
    """Score items by their likeness to those of a history."""
    return Clue(None, (items.T.tocsr(), items))


def _same_visit(data: Interactions) -> Clue:
    """Score what others chose at about the time that they chose the user's items.

    What was popular while the user was active is left unused: it flatters a random split, and
    misleads about the future.
    """
    assert data.time is not None
    data = data.take(np.isfinite(data.time))
    # Quantiles need no unit of time: each period holds an equal share of the rows.
    order = pd.Series(data.time).rank(method="min").to_numpy(np.int64) - 1
    period = order * _N_PERIODS // max(len(data), 1)
    visit = np.unique(data.user.astype(np.int64) * _N_PERIODS + period, return_inverse=True)[1]
    visits = pair_matrix(visit, data.item, (visit.max(initial=0) + 1, data.n_items))
    visits = visits[np.diff(visits.indptr) > 1]
    visits = scaled(visits, damping(visits.sum(axis=1), 0.5))
    outward = scaled(visits, columns=damping(data.item_degree, 0.5))
    return Clue(None, (outward, visits.T.tocsr()))
