"""The figures of a comparison on one set of held-out rows."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from skcross.data.tables import ONLY_DOMAIN
from skcross.metrics.names import Metric
from skcross.metrics.tally import Tally
from skcross.model_selection.bootstrap import SUFFIXES, summarize

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Settings:
    """How the figures are made.

    Attributes
    ----------
    runs : pandas.DataFrame
        Each model's ``fit_seconds, serve_seconds, error``.
    pooled : collection of str
        The custom metrics that have no value per user, and so no interval.
    """

    metrics: list[Metric]
    runs: pd.DataFrame
    confidence: float
    seed: int
    n_negatives: int | None
    pooled: Collection[str]


class Results:
    """The tables of a :class:`~skcross.model_selection.Report`, which describes them."""

    def __init__(self, cases: pd.DataFrame, tallies: dict[str, Tally], settings: Settings) -> None:
        self.metrics = settings.metrics
        self.confidence = settings.confidence
        self.errors = settings.runs["error"].dropna().to_dict()
        self._cases, self._tallies, self._settings = cases, tallies, settings

        table = self._summarize(np.arange(len(cases))).reindex(settings.runs.index)
        first = self.metrics[0]
        self.table = table.join(settings.runs).sort_values(
            first.name, ascending=first.is_error, kind="stable"
        )

    def best(self, metric: str | None = None) -> list[str]:
        """Name the best model by `metric`, or all that tie: those whose gap may be chance."""
        name = self.metrics[0].name if metric is None else metric
        is_behind = self.table[f"{name}_p"] < 1 - self.confidence
        return self.table.index[self.table[name].notna() & ~is_behind].tolist()

    @cached_property
    def by_history(self) -> pd.DataFrame:
        """The table for each size of history."""
        return self.by("history")

    @cached_property
    def by_domain(self) -> pd.DataFrame:
        """The table for each domain."""
        return self.by("domain")

    @cached_property
    def per_user(self) -> pd.DataFrame:
        """Every measurement."""
        parts = []
        for name, tally in self._tallies.items():
            measured = [metric for metric in self.metrics if metric.name in tally.totals]
            values = tally.per_user(measured).reset_index(drop=True)
            parts.append(self._cases.assign(model=name).join(values))
        return pd.concat(parts, ignore_index=True)

    def by(self, *columns: str) -> pd.DataFrame:
        """Break the table down by any of ``"domain"``, ``"history"`` and ``"split"``."""
        order = self.table.index.difference(list(self.errors), sort=False)
        parts = {}
        for key, group in self._cases.groupby(list(columns), observed=True):
            summary = self._summarize(group.index.to_numpy()).loc[order]
            parts[key] = summary.assign(users=group["user"].nunique())
        return pd.concat(parts, names=[*columns, "model"])

    def describe(self) -> str:
        """Say in a sentence what was measured."""
        cases = self._cases
        domains = ", ".join(map(str, cases.loc[cases["domain"] != ONLY_DOMAIN, "domain"].unique()))
        n_splits, n_negatives = cases["split"].nunique(), self._settings.n_negatives
        sampled = f", each row among {n_negatives} sampled items" if n_negatives else ""
        return (
            f"{cases['user'].nunique():,} held-out users{f' in {domains}' if domains else ''}, "
            f"{n_splits} split{'s' if n_splits > 1 else ''}{sampled}; "
            f"{self.confidence:.0%} bootstrap intervals over users."
        )

    def plot(self, metric: str | None = None, ax: Any = None) -> "Figure":
        """Draw each model's result with its interval.

        Parameters
        ----------
        metric : str, optional
            By default all metrics, side by side, or the first one if `ax` is given.
        ax : matplotlib.axes.Axes, optional
            Where to draw.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from skcross.plotting import plot_intervals

        names = [known.name for known in self.metrics]
        if metric is not None and metric not in names:
            raise ValueError(f"{metric!r} was not measured; choose one of {names}.")
        shown = [metric] if metric else names if ax is None else names[:1]
        return plot_intervals(self.table.drop(index=list(self.errors)), shown, ax)

    def _summarize(self, rows: np.ndarray) -> pd.DataFrame:
        names = [metric.name for metric in self.metrics]

        def stack(tables: list[pd.DataFrame]) -> np.ndarray:
            filled = [table.iloc[rows].reindex(columns=names, fill_value=0.0) for table in tables]
            return np.stack(filled, axis=1)

        summary = summarize(
            stack([tally.totals for tally in self._tallies.values()]),
            stack([tally.counts for tally in self._tallies.values()]),
            pd.factorize(self._cases["user"].iloc[rows])[0],
            self.metrics,
            self.confidence,
            self._settings.seed,
        )
        for name in self._settings.pooled:
            summary[[name + suffix for suffix in SUFFIXES if suffix != "_diff"]] = np.nan
        return summary.set_index(pd.Index(list(self._tallies), name="model"))
