"""Write the leaderboard: every estimator, with its defaults, on every task that suits it.

SKCROSS_DATA names the folder of the data. Each finished cell is kept under build/leaderboard/, so
a run can be resumed. A cell is measured again when the model's parameters have changed.
"""

import argparse
import hashlib
import json
import re
import textwrap
from collections.abc import Collection
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from threadpoolctl import threadpool_limits

from benchmarks.contests import CONTESTS, Contest, Setup
from skcross.data.files.atomic import replacing
from skcross.model_selection import compare

ROOT = Path(__file__).parents[1]

INTRODUCTION = """\
# Leaderboard

Every estimator runs with its defaults and one seed, on one split of each task that suits it. It is
given the task's target and side data, and nothing is tuned. Rankings cover the whole catalogue.

A cell holds the metric, half the width of its 95% bootstrap interval over users, and the processor
seconds of the fit on one thread. The best of a column is bold. Rows are ordered by their geometric
mean. Two models whose intervals overlap may still differ: `compare` gives the paired test. A rating
network's cell also says how much of a prediction is the network's, and not its blended baseline's.

```
python -m benchmarks.leaderboard                  # measure the missing cells, and write this page
python -m benchmarks.leaderboard --rerun CMF      # measure one model again
```

The fits took {minutes:.0f} minutes in all, on one core of {hardware}.
"""


def measure(setup: Setup, model: Any, metric: str) -> dict[str, float]:
    train = setup.X.iloc[setup.split[0]]
    with threadpool_limits(1):
        start = process_time()
        model.fit(train)
        seconds = process_time() - start
    report = compare({"model": FrozenEstimator(model)}, setup.X, cv=[setup.split], metrics=metric)
    if "model" in report.errors:
        raise RuntimeError(report.errors["model"])
    value, low, high = report.table.loc["model", [metric, f"{metric}_low", f"{metric}_high"]]
    cell = {"value": value, "margin": (high - low) / 2, "seconds": seconds}
    return cell | ({"share": model.network_share_} if hasattr(model, "network_share_") else {})


def fingerprint(model: Any) -> str:
    """Digest the model's plain parameters; its side data belong to the task."""
    plain = {k: v for k, v in model.get_params().items() if np.isscalar(v) or isinstance(v, tuple)}
    return hashlib.sha256(repr(sorted(plain.items())).encode()).hexdigest()[:12]


def cell_path(cache: Path, task: str, name: str) -> Path:
    return cache / (re.sub(r"\W+", "-", f"{task} {name}").strip("-") + ".json")


def read_cell(path: Path) -> dict[str, Any]:
    return json.loads(path.read_text("utf-8")) if path.exists() else {}


def run(contest: Contest, cache: Path, names: Collection[str], rerun: bool) -> list[str]:
    """Measure the missing and stale cells of some models, and return the failures."""
    names, failures = [name for name in contest.models if name in names], []
    for task, load in contest.tasks.items() if names else ():
        setup = load()
        for name in names:
            path = cell_path(cache, task, name)
            try:
                model = setup.make(name)
                digest = fingerprint(model)
                if rerun or read_cell(path).get("parameters") != digest:
                    path.unlink(missing_ok=True)
                    cell = measure(setup, model, contest.metric) | {"parameters": digest}
                    with replacing(path) as stream:
                        stream.write(json.dumps(cell).encode())
                    print(f"{task} | {name} | {_text(cell)}", flush=True)
            except Exception as error:  # one model must not cost the others their cells
                failures.append(f"{task} | {name} | {type(error).__name__}: {error}")
    return failures


def page(contests: list[Contest], cache: Path, hardware: str) -> str:
    sections, seconds = [], 0.0
    for contest in contests:
        cells = pd.DataFrame(
            {
                task: {f"`{m}`": read_cell(cell_path(cache, task, m)) for m in contest.models}
                for task in contest.tasks
            }
        )
        seconds += cells.map(lambda cell: cell.get("seconds", 0)).to_numpy().sum()
        values = cells.map(lambda cell: cell.get("value", np.nan))
        is_error = contest.metric == "rmse"
        is_best = values == (values.min() if is_error else values.max())
        means = np.log(values.clip(lower=1e-9)).mean(axis=1, skipna=False)
        texts = cells.map(_text).mask(is_best, "**" + cells.map(_text) + "**")
        texts = texts.loc[means.sort_values(ascending=is_error, kind="stable").index]
        description = f"{contest.description} The metric is {contest.metric.upper()}."
        sections += [
            f"## {contest.title}",
            textwrap.fill(description, 100),
            texts.rename_axis("model").to_markdown(),
        ]
    introduction = INTRODUCTION.format(minutes=seconds / 60, hardware=hardware)
    return introduction + "\n" + "\n\n".join(sections) + "\n"


def _text(cell: dict[str, Any]) -> str:
    if not cell:
        return "not measured"
    share = f", network {cell['share']:.0%}" if "share" in cell else ""
    return f"{cell['value']:.4f} ± {cell['margin']:.4f} ({cell['seconds']:.0f} s{share})"


def main() -> None:
    everyone = sorted({name for contest in CONTESTS for name in contest.models})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help="by default all")
    parser.add_argument("--rerun", action="store_true", help="ignore their finished cells")
    parser.add_argument("--hardware", default="an AMD EPYC", help="what the page says it ran on")
    options = parser.parse_args()
    if unknown := set(options.models) - set(everyone):
        parser.error(f"unknown models {sorted(unknown)}; choose from {everyone}")

    cache, failures = ROOT / "build" / "leaderboard", []
    cache.mkdir(parents=True, exist_ok=True)
    for contest in CONTESTS:
        failures += run(contest, cache, options.models or everyone, options.rerun)
    (ROOT / "docs" / "results" / "leaderboard.md").write_text(
        page(CONTESTS, cache, options.hardware), "utf-8"
    )
    if failures:
        raise SystemExit("These cells failed:\n" + "\n".join(failures))


if __name__ == "__main__":
    main()
