"""Drawings. This is imported on first use, because matplotlib is slow to load."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib import pyplot
from matplotlib.figure import Figure

_COLOR = "#2166ac"


def plot_intervals(
    table: pd.DataFrame, columns: Sequence[str], ax: Any = None, *, detached: bool = False
) -> Figure:
    """Draw each row of `table` as a point with its interval, in a panel per column.

    Parameters
    ----------
    table : pandas.DataFrame
        For each of `columns` ``c``, also ``c_low`` and ``c_high``. The index gives the labels.
    columns : sequence of str
        What to draw.
    ax : matplotlib.axes.Axes, optional
        Where to draw a single column.
    detached : bool, default=False
        Whether to keep the figure from pyplot, which would show it and hold on to it.

    Returns
    -------
    matplotlib.figure.Figure
    """
    panels = [ax]
    if ax is None:
        size = (1.8 + 3.4 * len(columns), 1.0 + 0.36 * len(table))
        figure = (Figure if detached else pyplot.figure)(figsize=size, layout="constrained")
        panels = list(figure.subplots(1, len(columns), sharey=True, squeeze=False)[0])
    rows = range(len(table))
    for panel, column in zip(panels, columns, strict=True):
        panel.hlines(rows, table[f"{column}_low"], table[f"{column}_high"], color=_COLOR)
        panel.plot(table[column].to_numpy(), rows, "o", color=_COLOR)
        # Without this, a name that holds two dollar signs is read as a formula.
        panel.set_yticks(rows, labels=list(map(str, table.index)), parse_math=False)
        panel.set(xlabel=column, ylim=(len(table) - 0.5, -0.5))
        panel.locator_params(axis="x", nbins=5)
        panel.grid(axis="x", alpha=0.3)
        panel.spines[["top", "right"]].set_visible(False)
    return panels[0].figure
