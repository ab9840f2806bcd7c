"""What trust and sharpening add to EASE and GraphFilter, on the tasks that chose no default.

python -m benchmarks.item_filters
"""

import numpy as np
import pandas as pd

from benchmarks.tasks import REPORTING
from benchmarks.timing import show
from skcross import EASE, GraphFilter, Popularity
from skcross.exceptions import expecting_unknown_users

MAX_USERS = 1500
MODELS = {
    "popularity": Popularity(),
    "plain EASE": EASE(trust=1),
    "EASE": EASE(),
    "plain GraphFilter": GraphFilter(trust=1, sharpening=0),
    "GraphFilter": GraphFilter(),
}


def main() -> None:
    rows = {}
    for task in REPORTING:
        train, test = task.split(random_state=1)
        users = test["user"].drop_duplicates().sample(frac=1, random_state=1)
        test = test[test["user"].isin(users[:MAX_USERS])]
        with expecting_unknown_users():
            rows[task.name] = {name: m.fit(train).score(test) for name, m in MODELS.items()}
        print(task.name, pd.Series(rows[task.name]).round(4).to_dict(), flush=True)
    table = pd.DataFrame(rows).T
    table.loc["geometric mean"] = np.exp(np.log(table).mean())
    show("NDCG@10", table)


if __name__ == "__main__":
    main()
