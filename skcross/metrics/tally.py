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
    def empty(cls, cases: pd.DataFrame) -> Self:
        """Return a tally of no metric."""
        return cls(cases, cases[[]], cases[[]])

    @classmethod
    def concat(cls, parts: Iterable[Self]) -> Self:
        """Stack tallies. A metric that a part lacks counts for nothing there."""
        tables = zip(*((part.cases, part.totals, part.counts) for part in parts), strict=True)
        cases, totals, counts = (pd.concat(table, ignore_index=True) for table in tables)
        return cls(cases, totals.mask(counts.isna(), 0.0), counts.fillna(0.0))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Put tallies of different metrics side by side."""
        if len(parts) == 1:
            return parts[0]
        cases = all_cases(parts)
        parts = [part.aligned(cases) for part in parts]
        totals = pd.concat([part.totals for part in parts], axis=1)
        return cls(cases, totals, pd.concat([part.counts for part in parts], axis=1))

    def aligned(self, cases: pd.DataFrame) -> Self:
        """Lay the tally out on `cases`, which include its own. The others count for nothing."""
        both = pd.concat([cases, self.cases]).groupby(["user", "domain"], sort=False, observed=True)
        places, every = both.ngroup().to_numpy()[len(cases) :], range(len(cases))
        totals = self.totals.set_axis(places).reindex(every, fill_value=0.0)
        return type(self)(
            cases, totals, self.counts.set_axis(places).reindex(every, fill_value=0.0)
        )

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


def all_cases(tallies: Iterable[Tally]) -> pd.DataFrame:
    """Return the cases that any of the `tallies` has."""
    return pd.concat([tally.cases for tally in tallies]).drop_duplicates(ignore_index=True)


def per_list(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the sums of a metric that has one value per user."""
    return values, np.ones(len(values))


def per_row(values: FloatArray, owner: IntArray, n_users: int) -> tuple[FloatArray, FloatArray]:
    """Return the sums of a metric that has one value per row."""
    totals, counts = np.bincount(owner, values, n_users), np.bincount(owner, minlength=n_users)
    return totals.astype(float), counts.astype(float)
