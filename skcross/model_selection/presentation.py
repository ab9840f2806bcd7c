"""A report as text and as a page."""

import base64
import io
from collections.abc import Mapping, Sequence

import pandas as pd
from tabulate import tabulate

from skcross.model_selection.results import Results

_LEGEND = (
    "vs best: the paired difference from the highest-placed model, corrected for the number of "
    "models. * marks one that is unlikely to be chance; the models without it tie."
)


def as_text(results: Results, notes: Sequence[str], parts: Mapping[str, Results]) -> str:
    """Return the notes, the ranked tables, the breakdowns of several groups, and the failures."""
    lines = [*notes, results.describe()]
    sections = ["\n".join(lines), _layout(_overview(results, n_differences=1)), _LEGEND]
    for title, part in parts.items():
        sections.append(f"{title}\n{_layout(_part(part, n_differences=1))}")
    for title, table in _breakdowns(results, with_intervals=False).items():
        sections.append(f"{title}\n{_layout(table)}")
    sections += [f"{name} failed: {error}" for name, error in results.errors.items()]
    return "\n\n".join(sections)


def as_html(
    results: Results,
    notes: Sequence[str],
    parts: Mapping[str, Results],
    concentration: pd.DataFrame | None,
    examples: pd.DataFrame | None,
) -> str:
    """Return a page that loads nothing else."""
    from jinja2 import Environment, PackageLoader

    from skcross.plotting import plot_intervals

    names = [metric.name for metric in results.metrics]
    figure = plot_intervals(results.table.drop(index=list(results.errors)), names, detached=True)
    # As an image, the drawing can run no script, whatever the models are called.
    figure.savefig(drawing := io.BytesIO(), format="svg", metadata={"Date": None})
    tables = {title: _part(part, len(names)) for title, part in parts.items()}
    templates = Environment(loader=PackageLoader(__package__, "templates"), autoescape=True)
    return templates.get_template("report.html").render(
        description=results.describe(),
        notes=notes,
        overview=_overview(results, n_differences=len(names)),
        legend=_LEGEND,
        plot=base64.b64encode(drawing.getvalue()).decode(),
        tables=tables | _breakdowns(results, with_intervals=True),
        concentration=concentration,
        examples=examples,
        errors=results.errors,
    )


def _layout(table: pd.DataFrame) -> str:
    return tabulate(table.rename_axis("model"), headers="keys", disable_numparse=True)


def _overview(results: Results, n_differences: int, *, with_times: bool = True) -> pd.DataFrame:
    table, columns = results.table.drop(index=list(results.errors)), []
    for position, metric in enumerate(results.metrics):
        columns.append(_with_interval(table, metric.name))
        if position < n_differences:
            columns.append(_difference(table, metric.name, results))
    for stage in ("fit", "serve") if with_times else ():
        columns.append(table[f"{stage}_seconds"].map("{:.2f} s".format).rename(stage))
    return pd.concat(columns, axis=1)


def _part(results: Results, n_differences: int) -> pd.DataFrame:
    """Lay out a report on some of the rows, with one line for all the models that score 0."""
    table = _overview(results, n_differences, with_times=False)
    scores = results.table.loc[table.index, [metric.name for metric in results.metrics]]
    zeros = table.index[(scores == 0).all(axis=1)]
    if not 1 < len(zeros) < len(table):
        return table
    return table.drop(index=zeros[1:]).rename(index={zeros[0]: f"the {len(zeros)} others"})


def _breakdowns(results: Results, *, with_intervals: bool) -> dict[str, pd.DataFrame]:
    name, tables = results.metrics[0].name, {}
    titles = {"domain": "domain", "history": "the number of a user's training rows"}
    for level, table in (("domain", results.by_domain), ("history", results.by_history)):
        columns = {}
        for label, group in table.groupby(level=level, sort=False):
            group = group.droplevel(level)
            cells = _with_interval(group, name) if with_intervals else group[name].map(_number)
            marks = _marks(group, name, results.confidence)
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


def _difference(table: pd.DataFrame, name: str, results: Results) -> pd.Series:
    cells = _with_interval(table, f"{name}_diff", "+") + _marks(table, name, results.confidence)
    best, is_first = results.best(name), table[f"{name}_diff"] == 0
    if len(best) > 1:
        cells = cells.mask(table.index.isin(best), "tie " + cells).mask(is_first, "tie")
    else:
        cells = cells.mask(is_first, "best" if table[name].count() > 1 else "-")
    return cells.rename("vs best")
