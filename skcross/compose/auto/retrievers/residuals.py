"""The sparse half of a filter whose other half is low-rank."""

from dataclasses import dataclass

from skcross.compose.auto.retrievers.item_tables import max_terms
from skcross.compose.auto.retrievers.low_rank import Embedding
from skcross.compose.auto.scores import Table
from skcross.compose.auto.target import Target
from skcross.linalg.blocks import times
from skcross.linalg.products import pruned_product
from skcross.linalg.pruning import keep_largest
from skcross.linalg.scaling import damping, scaled
from skcross.ranking.kernels import dot_pairs


@dataclass(frozen=True)
class Residuals:
    """The co-occurrence of near items, less the part that an `embedding` already explains.

    With A the embedding's scaled rows and V its directions, the table holds the `n_kept` largest
    entries of ``AᵀA − V Vᵀ AᵀA``, found among each item's `n_searched` largest of ``AᵀA``. Together
    with `LowPass` it acts like a ridge regression, which also flattens the leading directions.

    A history is scaled like the rows to the power of `history_power`, and `terms_per_row` is as in
    `CoOccurrence`.
    """

    embedding: Embedding
    n_kept: int = 100
    n_searched: int = 300
    history_power: float = 0.5
    terms_per_row: int = 300

    def build(self, target: Target) -> Table:
        """Count the pairs, and subtract."""
        return target.reuse(self, lambda: self._subtract(target))

    def _subtract(self, target: Target) -> Table:
        space, span = target.get(self.embedding), target.span
        scale, directions = space.projection.scale, space.projection.directions
        rows = self.embedding.balanced(space.rows, self.embedding.weights(target), scale)
        rows.eliminate_zeros()
        choices, most = rows[:, span], max_terms(target, self.terms_per_row)
        table = pruned_product(rows.T.tocsr(), choices, self.n_searched, max_terms=most)

        item, neighbour = table.tocoo().coords
        explained = times(choices.T.tocsr(), times(rows, directions))
        table.data -= dot_pairs(directions, item, explained, neighbour)
        table.data[(table.data < 0) | (item == neighbour + span.start)] = 0
        table.eliminate_zeros()
        table = keep_largest(table, self.n_kept)
        return Table.of(scaled(table, scale**self.history_power, damping(scale[span], 1)))
