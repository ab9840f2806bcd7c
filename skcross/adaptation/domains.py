"""Each domain's rows under codes of its own, so that equal ids in two domains are strangers."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from skcross._typing import IntArray
from skcross.data import Interactions
from skcross.linalg.holdout import hold_out
from skcross.neural.batches import Batches, NegativeSampler
from skcross.neural.ranking import RankingRows
from skcross.neural.validation import MAX_VALIDATION_USERS


@dataclass(frozen=True, eq=False)
class Domain(RankingRows):
    """The training and validation rows of one domain.

    Attributes
    ----------
    name : hashable
        What the caller calls it.
    members : ndarray
        The code that each of its users has in the whole table.
    reviews : ndarray of str objects, or None
        The review of each training row. Those of validation rows are not kept.
    """

    name: Hashable
    members: IntArray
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
        return cls(matrix, held_out, np.array([0, matrix.shape[1]]), name, members, reviews)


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


def check_target(names: Sequence[Hashable], target: Hashable | None) -> None:
    """Raise an error unless the `names` of the domains with rows are the target's and others."""
    if len(names) < 2:
        raise ValueError(
            f"There is no source domain to adapt from: only {names[0]!r} has rows to learn from. "
            "Add another domain's rows, or use TextCF, which needs none."
        )
    if target not in names:
        raise ValueError(f"target must name a domain with rows, one of {names}, not {target!r}.")
