"""What trust and sharpening add to EASE and GraphFilter.

python -m benchmarks.item_filters [reporting] [fresh]
"""

import sys

import pandas as pd

from benchmarks.results import write_table
from benchmarks.tasks import REPORTING, Task
from skcross import EASE, GraphFilter, Popularity
from skcross.exceptions import expecting_unknown_users

#: The reporting tasks showed the faults of a first rule for the trust, so others judge the second.
TASKS = {
    "reporting": REPORTING,
    "fresh": [
        Task(table, target, is_cold)
        for table, target in (
            ("amazon-game-video-cold", "game"),
            ("steam", "strategy"),
            ("ciao-interactions", "2"),
        )
        for is_cold in (True, False)
    ],
}
MAX_USERS = 500
MODELS = {
    "popularity": Popularity(),
    "plain EASE": EASE(trust=1, solver="iterative"),
    "EASE": EASE(solver="iterative"),
    "plain GraphFilter": GraphFilter(trust=1, sharpening=0),
    "GraphFilter": GraphFilter(),
}


def measure(tasks: list[Task]) -> None:
    rows = {}
    for task in tasks:
        train, test = task.split(random_state=2)
        users = test["user"].drop_duplicates().sample(frac=1, random_state=1)
        test = test[test["user"].isin(users[:MAX_USERS])]
        with expecting_unknown_users():
            rows[task.name] = {name: m.fit(train).score(test) for name, m in MODELS.items()}
        print(task.name, pd.Series(rows[task.name]).round(4).to_dict(), flush=True)
    write_table("item_filters", "trust", pd.DataFrame(rows).T.rename_axis("task"), ".3f")


if __name__ == "__main__":
    for name in sys.argv[1:] or TASKS:
        measure(TASKS[name])
