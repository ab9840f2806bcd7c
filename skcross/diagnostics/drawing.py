"""The diagnostics' plots. This is imported on first use, because matplotlib is slow to load."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from skcross.plotting import plot_intervals

_MOST_LABELLED_COLUMNS = 10


def draw_gains(table: pd.DataFrame, metric: str) -> Figure:
    """Draw the table of a `TransferMatrix`."""
    measured = table[table["error"].isna()]
    figure, (grid, intervals) = _panels(0.28 * len(measured))
    relative = (table["gain"] / table["alone"].where(table["alone"] > 0)).unstack()
    limit = relative.abs().max(axis=None) or 1
    is_clear = table["verdict"].isin(["helps", "hurts"]).unstack(fill_value=False)
    colors = {"cmap": "RdBu", "vmin": -1.5 * limit, "vmax": 1.5 * limit}
    _draw_grid(grid, relative, "{:+z.0%}", shades=relative * is_clear, **colors)
    grid.set(title=f"change in {metric} (grey if unclear)", xlabel="target", ylabel="source")

    labels = [f"{source} → {target}" for source, target in measured.index]
    plot_intervals(measured.set_axis(labels), ["gain"], intervals)
    intervals.axvline(0, color="black", linewidth=0.8)
    return figure


def draw_audit(overlap: pd.DataFrame, findings: pd.DataFrame) -> Figure:
    """Draw the overlap and the table of an `Audit`."""
    figure, (grid, checks) = _panels(
        max(0.35 * len(findings.index.unique("check")), 0.25 * len(overlap))
    )
    _draw_grid(
        grid, overlap.div(np.diag(overlap), axis=0), "{:.0%}", cmap="Blues", vmin=0, vmax=1.6
    )
    grid.set(title="users in common", xlabel="who are also in", ylabel="share of the users of")

    shares = findings["share"].unstack().reindex(findings.index.unique("check"))
    _draw_grid(checks, shares, "{:.1%}", cmap="Oranges", vmin=0, vmax=1)
    checks.set(title="rows found (leaks in red)", xlabel="domain")
    is_leak = (findings["leak"] & (findings["count"] > 0)).groupby(level="check", sort=False).any()
    for label, leaks in zip(checks.get_yticklabels(), is_leak[shares.index], strict=True):
        label.set_color("firebrick" if leaks else "black")
    return figure


def _panels(height: float) -> tuple[Figure, Any]:
    return pyplot.subplots(1, 2, figsize=(11, np.clip(height + 1, 3.5, 60)), layout="constrained")


def _draw_grid(
    ax: Any, values: pd.DataFrame, template: str, shades: pd.DataFrame | None = None, **colors: Any
) -> None:
    image = ax.imshow(
        (values if shades is None else shades).to_numpy(float), aspect="auto", **colors
    )
    is_crowded = values.shape[1] > _MOST_LABELLED_COLUMNS
    if is_crowded:  # the cells hold no numbers, so the colours need a key
        key = ax.figure.colorbar(image, ax=ax, format=PercentFormatter(1))
        key.ax.set_ylim(top=min(1, key.vmax) if shades is None else key.vmax)
    for axis, labels in ((ax.xaxis, values.columns), (ax.yaxis, values.index)):
        axis.set_ticks(range(len(labels)), labels=list(map(str, labels)), parse_math=False)
    ax.tick_params(axis="x", labelrotation=90 * is_crowded)
    for (row, column), value in np.ndenumerate(values.to_numpy(float)):
        if not (is_crowded or np.isnan(value)):
            ax.text(column, row, template.format(value), ha="center", va="center")
