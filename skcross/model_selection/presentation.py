"""A report as text and as a page."""

import base64
import io
from typing import TYPE_CHECKING

import pandas as pd
from tabulate import tabulate

if TYPE_CHECKING:
    from skcross.model_selection.report import Report

_LEGEND = (
    "vs best: the paired difference from the best model, corrected for the number of models; "
    "* marks one that is unlikely to be chance."
)


def as_text(report: "Report") -> str:
    """Return the ranked table, the breakdowns that have several groups, and the failures."""
    sections = [report.describe(), _layout(_overview(report, n_differences=1)), _LEGEND]
    for title, table in _breakdowns(report, with_intervals=False).items():
        sections.append(f"{title}\n{_layout(table)}")
    sections += [f"{name} failed: {error}" for name, error in report.errors.items()]
    return "\n\n".join(sections)


def as_html(report: "Report") -> str:
    """Return a page that loads nothing else."""
    from jinja2 import Environment, PackageLoader

    from skcross.plotting import plot_intervals

    names = [metric.name for metric in report.metrics]
    figure = plot_intervals(report.table.drop(index=list(report.errors)), names, detached=True)
    # As an image, the drawing can run no script, whatever the models are called.
    figure.savefig(drawing := io.BytesIO(), format="svg", metadata={"Date": None})
    templates = Environment(loader=PackageLoader(__package__, "templates"), autoescape=True)
    return templates.get_template("report.html").render(
        description=report.describe(),
        overview=_overview(report, n_differences=len(names)),
        legend=_LEGEND,
        plot=base64.b64encode(drawing.getvalue()).decode(),
        breakdowns=_breakdowns(report, with_intervals=True),
        errors=report.errors,
    )


def _layout(table: pd.DataFrame) -> str:
    return tabulate(table.rename_axis("model"), headers="keys", disable_numparse=True)


def _overview(report: "Report", n_differences: int) -> pd.DataFrame:
    table, columns = report.table.drop(index=list(report.errors)), []
    for position, metric in enumerate(report.metrics):
        columns.append(_with_interval(table, metric.name))
        if position < n_differences:
            columns.append(_difference(table, metric.name, report.confidence))
    for stage in ("fit", "serve"):
        columns.append(table[f"{stage}_seconds"].map("{:.2f} s".format).rename(stage))
    return pd.concat(columns, axis=1)


def _breakdowns(report: "Report", *, with_intervals: bool) -> dict[str, pd.DataFrame]:
    name, tables = report.metrics[0].name, {}
    titles = {"domain": "domain", "history": "the number of a user's training rows"}
    for level, table in (("domain", report.by_domain), ("history", report.by_history)):
        columns = {}
        for label, group in table.groupby(level=level, sort=False):
            group = group.droplevel(level)
            cells = _with_interval(group, name) if with_intervals else group[name].map(_number)
            marks = _marks(group, name, report.confidence)
            n_users = group["users"].iloc[0]
            columns[f"{label}\n{n_users:,} user{'s' if n_users > 1 else ''}"] = cells + marks
        if len(columns) > 1:
            tables[f"{name} by {titles[level]}"] = pd.DataFrame(columns)
    return tables


def _number(value: float, sign: str = "") -> str:
    return "-" if pd.isna(value) else f"{value:{sign}.4f}"


def _with_interval(table: pd.DataFrame, name: str, sign: str = "") -> pd.Series:
    def text(value: float, low: float, high: float) -> str:
        interval = "" if pd.isna(low) else f" [{_number(low, sign)}, {_number(high, sign)}]"
        return _number(value, sign) + interval

    cells = map(text, table[name], table[f"{name}_low"], table[f"{name}_high"])
    return pd.Series(cells, index=table.index, name=name)


def _marks(table: pd.DataFrame, name: str, confidence: float) -> pd.Series:
    return (table[f"{name}_p"] < 1 - confidence).map({True: " *", False: ""})


def _difference(table: pd.DataFrame, name: str, confidence: float) -> pd.Series:
    cells = _with_interval(table, f"{name}_diff", "+") + _marks(table, name, confidence)
    return cells.mask(table[f"{name}_diff"] == 0, "best").rename("vs best")
