"""Write the leaderboard: every estimator, untuned, on every task that suits it.

SKCROSS_DATA names the folder of the data. Each row is written as soon as it is measured, with the
release that measured it. A run skips the rows of the current release, so it can be resumed.
"""

import argparse
from collections.abc import Collection
from time import process_time

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from threadpoolctl import threadpool_limits

import skcross
from benchmarks.contests import CONTESTS, Contest, Setup
from benchmarks.results import format_cell, read_table, write_table
from skcross.model_selection import compare

PAGE = "leaderboard"


def measure(setup: Setup, name: str, metric: str) -> str:
    """Fit and judge one model on one task, and return the text of its cell."""
    model = setup.make(name)
    with threadpool_limits(1):
        start = process_time()
        model.fit(setup.X.iloc[setup.split[0]])
        seconds = process_time() - start
    report = compare({"model": FrozenEstimator(model)}, setup.X, cv=[setup.split], metrics=metric)
    if "model" in report.errors:
        raise RuntimeError(report.errors["model"])
    value, low, high = report.table.loc["model", [metric, f"{metric}_low", f"{metric}_high"]]
    share = f", network {model.network_share_:.0%}" if hasattr(model, "network_share_") else ""
    value, margin = (format_cell(number, ".4f") for number in (value, (high - low) / 2))
    return f"{value} ±{margin} ({seconds:.0f} s{share})"


def ranked(rows: pd.DataFrame, contest: Contest) -> pd.DataFrame:
    """Order the rows by their geometric mean, and put the best of each task in bold."""
    cells = rows[list(contest.tasks)].map(lambda text: text.strip("*"))
    values = cells.map(lambda text: float(text.split()[0])).clip(lower=1e-9)
    gains = np.log(values) * (-1 if contest.metric == "rmse" else 1)
    rows = rows.assign(**cells.mask(gains == gains.max(), "**" + cells + "**"))
    return rows.loc[gains.mean(axis=1).sort_values(ascending=False, kind="stable").index]


def run(contest: Contest, names: Collection[str], rerun: bool = False) -> list[str]:
    """Measure the rows of some models that are missing or older, and return the failures."""
    columns = [*contest.tasks, "release"]
    rows = read_table(PAGE, contest.table).reindex(columns=columns).dropna().astype(object)
    done = () if rerun else rows.index[rows["release"] == skcross.__version__]
    names = [name for name in contest.models if name in names and f"`{name}`" not in done]
    setups, failures = [load() for load in contest.tasks.values() if names], []
    for name in names:
        try:
            cells = [measure(setup, name, contest.metric) for setup in setups]
        except Exception as error:  # one model must not cost the others their rows
            failures.append(f"{contest.table} | {name} | {type(error).__name__}: {error}")
            continue
        rows.loc[f"`{name}`"] = [*cells, skcross.__version__]
        write_table(PAGE, contest.table, ranked(rows, contest).rename_axis("model"), keep=False)
    return failures


def main() -> None:
    everyone = sorted({name for contest in CONTESTS for name in contest.models})
    tables = [contest.table for contest in CONTESTS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help="by default all")
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables)
    parser.add_argument("--rerun", action="store_true", help="measure this release's rows again")
    options = parser.parse_args()
    if unknown := set(options.models) - set(everyone):
        parser.error(f"unknown models {sorted(unknown)}; choose from {everyone}")

    failures = [
        failure
        for contest in CONTESTS
        if contest.table in options.tables
        for failure in run(contest, options.models or everyone, options.rerun)
    ]
    if failures:
        raise SystemExit("These rows failed:\n" + "\n".join(failures))


if __name__ == "__main__":
    main()
