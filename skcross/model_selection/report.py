"""The result of a comparison."""

from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from skcross.data.files.atomic import replacing
from skcross.data.tables import ONLY_DOMAIN
from skcross.metrics.names import Metric
from skcross.metrics.tally import Tally
from skcross.model_selection import presentation
from skcross.model_selection.bootstrap import summarize

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Report:
    """What :func:`compare` found. Print it, plot it, or write it as a page.

    Attributes
    ----------
    table : pandas.DataFrame
        A row per model, best first. For each metric ``m``: its value ``m``, its interval ``m_low``
        to ``m_high``, the paired difference from the best model ``m_diff``, with ``m_diff_low``,
        ``m_diff_high`` and the p-value ``m_p``, all three corrected for the number of models. Then
        ``fit_seconds`` and ``serve_seconds`` per split, and the ``error`` of a model that failed.
    by_history : pandas.DataFrame
        The same by how many training rows a user has in the held-out domain, or elsewhere if there
        are none, with the number of ``users``.
    by_domain : pandas.DataFrame
        The same by domain.
    per_user : pandas.DataFrame
        Every measurement: a row per model, split, user and domain.
    errors : dict
        The cause of each failure, by model.
    metrics : list of Metric
        The metrics.
    confidence : float
        The level of the intervals.
    """

    def __init__(
        self,
        cases: pd.DataFrame,
        tallies: dict[str, Tally],
        facts: pd.DataFrame,
        metrics: list[Metric],
        confidence: float,
        seed: int,
        n_negatives: int | None = None,
    ) -> None:
        self.metrics = metrics
        self.confidence = confidence
        self.errors = facts["error"].dropna().to_dict()
        self._cases, self._tallies = cases, tallies
        self._seed, self._n_negatives = seed, n_negatives

        table = self._summarize(np.arange(len(cases))).reindex(facts.index).join(facts)
        first = metrics[0]
        self.table = table.sort_values(first.name, ascending=first.is_error, kind="stable")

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
        n_splits = cases["split"].nunique()
        sampled = f", each row among {self._n_negatives} sampled items" if self._n_negatives else ""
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

    def to_html(self, path: str | PathLike[str] | None = None) -> str:
        """Return the report as one self-contained page, and write it to `path` if given."""
        page = presentation.as_html(self)
        if path is not None:
            with replacing(path) as stream:
                stream.write(page.encode())
        return page

    def __repr__(self) -> str:
        return presentation.as_text(self)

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
            self._seed,
        )
        return summary.set_index(pd.Index(list(self._tallies), name="model"))
