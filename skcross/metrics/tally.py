"""Per-user sums, from which every metric, and its interval, is a ratio."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from skcross._typing import FloatArray, IntArray
from skcross.data import Ids
from skcross.data.ids import as_column
from skcross.metrics.names import Metric


@dataclass(frozen=True)
class Tally:
    """What each user adds to each metric in each domain.

    A metric is ``finish(totals.sum() / counts.sum())``. A list counts once; a rating error counts
    once per held-out row.

    Attributes
    ----------
    cases : pandas.DataFrame
        ``user, domain``.
    totals, counts : pandas.DataFrame
        A row per case and a column per metric name.
    """

    cases: pd.DataFrame
    totals: pd.DataFrame
    counts: pd.DataFrame

    @classmethod
    def of(
        cls, users: Ids, domain: Hashable, sums: dict[str, tuple[FloatArray, FloatArray]]
    ) -> Self:
        """Build the tally of one domain from each metric's totals and counts."""
        domains = pd.Index([domain], tupleize_cols=False).take(np.zeros(len(users), dtype=int))
        return cls(
            pd.DataFrame({"user": as_column(users.values), "domain": as_column(domains)}),
            pd.DataFrame({name: totals for name, (totals, _) in sums.items()}),
            pd.DataFrame({name: counts for name, (_, counts) in sums.items()}),
        )

    @classmethod
    def concat(cls, parts: Iterable[Self]) -> Self:
        """Stack tallies."""
        tables = zip(*((part.cases, part.totals, part.counts) for part in parts), strict=True)
        return cls(*(pd.concat(table, ignore_index=True) for table in tables))

    def means(self, metrics: Sequence[Metric]) -> pd.Series:
        """Return each metric over all cases."""
        ratios = self.totals.sum() / self.counts.sum()
        return pd.Series({metric.name: metric.finish(ratios[metric.name]) for metric in metrics})

    def per_user(self, metrics: Sequence[Metric]) -> pd.DataFrame:
        """Return each metric by user, and also by domain if there are several."""
        ratios = self.totals / self.counts
        table = pd.DataFrame(
            {metric.name: metric.finish(ratios[metric.name]) for metric in metrics}
        )
        if self.cases["domain"].nunique() > 1:
            return table.set_index(pd.MultiIndex.from_frame(self.cases))
        return table.set_index(pd.Index(self.cases["user"], tupleize_cols=False))


def per_list(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the sums of a metric that has one value per user."""
    return values, np.ones(len(values))


def per_row(values: FloatArray, owner: IntArray, n_users: int) -> tuple[FloatArray, FloatArray]:
    """Return the sums of a metric that has one value per row."""
    totals, counts = np.bincount(owner, values, n_users), np.bincount(owner, minlength=n_users)
    return totals.astype(float), counts.astype(float)
