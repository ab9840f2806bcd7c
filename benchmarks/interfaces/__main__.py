"""Time everything that users call, beside the fastest peer or a stated baseline.

Finished cells are kept under build/speed/, so a run can be stopped and resumed.
"""

import runpy
import sys
from functools import partial

import pandas as pd

from benchmarks.interfaces import calls, estimators, serving, startup, tuning
from benchmarks.interfaces.cells import Table, main
from benchmarks.timing import timed
from skcross.testing import all_estimators

IDS = ("integer", "text")

#: The races that a family's own benchmark holds. They print their own tables.
RACES = {
    "evaluation": "core evaluation",
    "solver": "core training",
    "loop": "neural",
    "ranking-networks": "networks speed",
    "rating-networks": "rating networks",
    "neumf": "adaptation neumf",
    "transfer": "transfer speed",
    "factorization": "rating factorization",
    "review-head": "rating review_head",
    "tag-graph": "semantic solve",
    "reading": "reading",
}


def delegate(command: str) -> pd.DataFrame:
    module = (argv := command.split())[0]
    sys.argv = argv
    _, seconds = timed(partial(runpy.run_module, f"benchmarks.{module}", run_name="__main__"))
    return pd.DataFrame({"seconds to run": [seconds]}, pd.Index([command], name="benchmark"))


def of_every_estimator(size: str) -> Table:
    cells = {kind.__name__: partial(estimators.measure, kind, size) for kind in all_estimators()}
    return Table(size, cells, partial(estimators.prepare, estimators.SIZES[size]))


def tables() -> list[Table]:
    of_a_model = {
        f"{size}-{ids}": partial(calls.of_a_model, size, ids)
        for size in calls.SHAPES
        for ids in IDS
    }
    return [
        Table("serving", {"gowalla": serving.measure}),
        Table("tuning", {name: partial(tuning.measure, name) for name in tuning.TABLES}),
        Table("latency", {ids: partial(calls.of_one_user, ids) for ids in IDS}),
        Table("calls", of_a_model),
        Table("tools", {ids: partial(calls.of_the_tools, ids) for ids in IDS}),
        Table("startup", {"commands": startup.measure}),
        *map(of_every_estimator, estimators.SIZES),
        Table("races", {name: partial(delegate, command) for name, command in RACES.items()}),
    ]


if __name__ == "__main__":
    main(tables(), __doc__)
