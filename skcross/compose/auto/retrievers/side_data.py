"""Retrievers that follow friendships, tags or words, as a chain of sparse steps."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

from skcross.compose.auto.query import History, Query
from skcross.compose.auto.retrievers.item_tables import max_terms
from skcross.compose.auto.scores import DenseScores, Scores, Table, TableScores
from skcross.compose.auto.target import Shared, Target
from skcross.data.features import take_rows
from skcross.linalg.blocks import as_block, times
from skcross.linalg.products import parts, pruned_product
from skcross.linalg.pruning import keep_largest
from skcross.linalg.scaling import damping, scaled
from skcross.social.ties import row_shares, symmetric_ties


@dataclass(frozen=True, eq=False)
class Path:
    """A linear map to scores, from who a user is or from what they have.

    Attributes
    ----------
    profiles : scipy.sparse.csr_array or None
        The row that each trained user starts from; with None, users start from their history.
    steps : tuple of scipy.sparse.csr_array
        What that is multiplied by in turn, from the left. The last has a row for every item.
    """

    profiles: sparse.csr_array | None
    steps: tuple[sparse.csr_array, ...]

    def build(self, target: Target) -> "Path":
        """Return this path, which is built already."""
        return self


@dataclass(eq=False)
class FollowPath:
    """Score the items at the end of a `path`.

    With `n_kept`, its steps are multiplied into one table with rows of that length, and a path
    that starts from a user's items reads them as `history` says.
    """

    path: Shared[Path]
    n_kept: int | None = None
    history: History = field(default_factory=History)
    side = "side data"

    def fit(self, target: Target) -> Self:
        """Cut the path to the target's items."""
        path = target.get(self.path)
        self.profiles_ = path.profiles
        if self.n_kept is None:
            self.steps_ = *path.steps[:-1], path.steps[-1][target.span]
        else:
            self.table_ = target.get(PathTable(self.path, self.n_kept))
            self.history_ = target.get(self.history)
        return self

    def score(self, query: Query) -> Scores:
        """Score from the users' profiles or histories."""
        start = None if self.profiles_ is None else take_rows(self.profiles_, query.codes)
        if self.n_kept is not None:
            weights = self.history_.of(query) if start is None else parts(start)
            return TableScores(weights, self.table_)
        block = as_block(query.rows if start is None else start)
        for step in self.steps_:
            block = times(step, block)
        return DenseScores(block)


@dataclass(frozen=True)
class PathTable:
    """The product of a path's steps, pruned to rows of `n_kept` after each."""

    path: Shared[Path]
    n_kept: int
    terms_per_row: int = 1000

    def build(self, target: Target) -> Table:
        """Multiply from the start of the path."""
        *steps, last = target.get(self.path).steps
        table, *rest = (step.T.tocsr() for step in (*steps, last[target.span]))
        for step in rest:
            table = pruned_product(
                table, step, self.n_kept, max_terms=max_terms(target, self.terms_per_row)
            )
        return Table.of(table if rest else keep_largest(table, self.n_kept))


@dataclass(frozen=True)
class Ties:
    """The friendships, made mutual."""

    is_for_all = True

    def build(self, target: Target) -> sparse.csr_array:
        """Return users by users."""
        return symmetric_ties(target.data.friends)


@dataclass(frozen=True)
class Votes:
    """The step from users to their items.

    A user's rows count 1 each, or with `by_weight` the root of their weight, and are divided by a
    power of their sum.
    """

    activity_damping: float = 0.25
    by_weight: bool = False
    is_for_all = True

    def build(self, target: Target) -> sparse.csr_array:
        """Return all items by users."""
        rows = target.data.matrix.sqrt() if self.by_weight else target.data.matrix.sign()
        return scaled(rows, damping(rows.sum(axis=1), self.activity_damping)).T.tocsr()


@dataclass(frozen=True)
class ThroughFriends:
    """The path to the items of the users who are `n_hops` ties away.

    `friend_damping` is the power of a friend's number of friends that is divided out.
    """

    n_hops: int = 1
    friend_damping: float = 0.0
    votes: Votes = Votes()
    is_for_all = True

    def build(self, target: Target) -> Path:
        """Chain the hops."""
        ties = target.get(Ties())
        shares = row_shares(ties)
        start = scaled(ties, columns=damping(ties.sum(axis=1), self.friend_damping))
        hops = (shares.T.tocsr(),) * (self.n_hops - 1)
        return Path(shares if self.n_hops > 2 else start, (*hops, target.get(self.votes)))


@dataclass(frozen=True)
class ThroughUserFeatures:
    """The path to the items of the users who share a user's tags, or their other attributes."""

    blocks: tuple[str, ...]
    is_for_all = True

    def build(self, target: Target) -> Path:
        """Weigh the features by how rare they are."""
        profiles = joined_blocks(target.data.user_features, self.blocks)
        return Path(profiles, (profiles, target.get(Votes())))


@dataclass(frozen=True)
class ThroughItemFeatures:
    """The path to the items that share tags or other attributes with those of a history."""

    blocks: tuple[str, ...]
    is_for_all = True

    def build(self, target: Target) -> Path:
        """Weigh the features by how rare they are."""
        return _between(joined_blocks(target.data.item_features, self.blocks))


@dataclass(frozen=True)
class ThroughReviews:
    """The path to the items whose reviews share their `n_words` most telling words."""

    n_words: int = 64
    is_for_all = True

    def build(self, target: Target) -> Path:
        """Weigh the words by how rare they are."""
        return _between(normalize(keep_largest(tf_idf(target.fold.reviews), self.n_words)))


def joined_blocks(features: dict, blocks: tuple[str, ...]) -> sparse.csr_array:
    """Return some sparse blocks side by side, as rows of TF-IDF weights of length 1."""
    return tf_idf(sparse.hstack([features[name].matrix for name in blocks], format="csr"))


def tf_idf(counts: sparse.csr_array) -> sparse.csr_array:
    """Return rows of length 1 in which rare columns count more."""
    if not counts.nnz:
        return counts
    return sparse.csr_array(TfidfTransformer().fit_transform(counts.log1p()), dtype=np.float32)


def _between(items: sparse.csr_array) -> Path:
    return Path(None, (items.T.tocsr(), items))
