"""Each domain's rows under codes of its own, so that equal ids in two domains are strangers."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from skcross._typing import IntArray
from skcross.data import Interactions
from skcross.neural.batches import Batches, NegativeSampler
from skcross.neural.validation import hold_out, validation_ndcg

MAX_VALIDATION_USERS = 1000


@dataclass(frozen=True, eq=False)
class Domain:
    """The training and validation rows of one domain.

    Attributes
    ----------
    name : hashable
        What the caller calls it.
    members : ndarray
        The code that each of its users has in the whole table.
    matrix, held_out : sparse matrix of shape (n_users, n_items)
        The training rows and the validation rows.
    reviews : ndarray of str objects, or None
        The review of each training row. Those of validation rows are not kept.
    """

    name: Hashable
    members: IntArray
    matrix: sparse.csr_array
    held_out: sparse.csr_array
    reviews: np.ndarray | None

    @classmethod
    def of(
        cls, data: Interactions, domain: int, validation_fraction: float, rng: np.random.Generator
    ) -> Self:
        """Cut one domain out of a table."""
        rows, span = data.domain == domain, data.span(domain)
        members, user = np.unique(data.user[rows], return_inverse=True)
        item = data.item[rows] - span.start
        held = hold_out(user, validation_fraction, rng, MAX_VALIDATION_USERS)
        matrix, held_out = (
            sparse.csr_array(
                (np.ones(part.sum(), np.float32), (user[part], item[part])),
                shape=(len(members), span.stop - span.start),
            )
            for part in (~held, held)
        )
        reviews = None if data.review is None else data.review[rows][~held]
        name = data.catalogue.domains.values.tolist()[domain]
        return cls(name, members, matrix, held_out, reviews)

    def batches(self, batch_size: int, n_negatives: int, rng: np.random.Generator) -> Batches:
        """Return passes over the training rows; ``item`` has the positive in its first column."""
        user, item = self.matrix.nonzero()
        negatives = NegativeSampler(self.matrix)
        return Batches({"user": user, "item": item}, batch_size, rng, negatives, n_negatives)

    def validator(
        self, make_scorer: Callable[[], Callable[[IntArray], ArrayLike]]
    ) -> Callable[[], float] | None:
        """Return what gives the NDCG@10 on the validation rows, if there are any.

        `make_scorer` runs once an epoch, and returns what scores users against every item.
        """

        def validate() -> float:
            score = make_scorer()
            return validation_ndcg(lambda users, _: score(users), self.held_out, self.matrix)

        return validate if self.held_out.nnz else None


class PairedBatches:
    """A pass over the target's batches, each with as many source rows drawn with replacement.

    The sources are numbered one after another, as their stacked embeddings are. They have a
    generator of their own, so that they cannot change which target rows are drawn.
    """

    def __init__(
        self,
        target: Batches,
        sources: Sequence[Domain],
        n_negatives: int,
        rng: np.random.Generator,
    ) -> None:
        matrix = sparse.block_diag([source.matrix for source in sources], format="csr")
        offsets = np.cumsum([0, *(source.matrix.shape[1] for source in sources)])
        self.target = target
        self.user, self.item = matrix.nonzero()
        self.negatives = NegativeSampler(matrix, offsets)
        self.n_negatives = n_negatives
        self.rng = rng

    def __iter__(self) -> Iterator[dict[str, np.ndarray]]:
        for batch in self.target:
            rows = self.rng.integers(len(self.user), size=len(batch["user"]))
            user, item = self.user[rows], self.item[rows]
            drawn = self.negatives.draw(user, item, self.n_negatives, self.rng)
            yield batch | {"source_user": user, "source_item": np.column_stack([item, drawn])}


def check_target(data: Interactions, target: Hashable | None) -> None:
    """Raise an error unless the target and some other domain have rows."""
    names = data.catalogue.domains.values[np.unique(data.domain)].tolist()
    if len(names) < 2:
        raise ValueError(
            f"There is no source domain to adapt from: only {names[0]!r} has rows to learn from. "
            "Add another domain's rows, or use TextCF, which needs none."
        )
    if target not in names:
        raise ValueError(f"target must name a domain with rows, one of {names}, not {target!r}.")
