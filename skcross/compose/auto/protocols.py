"""What a retriever and a feature maker must do. Items are numbered from 0 in the target domain."""

from typing import Protocol, Self, TypeAlias

from skcross._typing import FloatArray, IntArray
from skcross.compose.auto.query import Query
from skcross.compose.auto.scores import Scores
from skcross.compose.auto.target import Target

#: By name, arrays of shape (n_users,) about the users, or (n_users, n_candidates) about the pairs.
#: NaN stands for a value that does not apply.
Columns: TypeAlias = dict[str, FloatArray]


class Component(Protocol):
    """An object that holds its parameters. A copy of it is fitted for each fold and target."""

    @property
    def side(self) -> str:
        """What it reads: "target", "sources", "all" domains, "side data" or "attributes"."""

    def fit(self, target: Target) -> Self:
        """Keep what requests will need, in attributes whose names end in an underscore."""


class Retriever(Component, Protocol):
    """Scores the target's items. Its scores choose the candidates, and are a feature too."""

    def score(self, query: Query) -> Scores:
        """Return scores in which 0 means no evidence."""


class FeatureMaker(Component, Protocol):
    """Describes users and their candidates to the ranker."""

    def transform(self, query: Query, items: IntArray) -> Columns:
        """Return features of the users of `query`, and of `items`, which has a row for each."""
