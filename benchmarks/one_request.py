"""The cost of one request to `ALS`, beside the same job done by hand over implicit.

python -m benchmarks.one_request
"""

import numpy as np
import pandas as pd

from benchmarks.interfaces.by_hand import ByHand, our_als
from benchmarks.interfaces.calls import rows
from benchmarks.interfaces.measuring import latencies
from benchmarks.timing import show

SETTINGS = {"n_factors": 128, "regularization": 20.0, "max_epochs": 3}
N_REQUESTS = 300
SESSION_LENGTH = 5


def measure(size: str, ids: str) -> pd.DataFrame:
    X = rows(size, ids)
    model, peer = our_als(**SETTINGS).fit(X), ByHand(X).fit(**SETTINGS)
    users, items = (X[name].unique()[:N_REQUESTS].tolist() for name in ("user", "item"))
    sessions = np.reshape(X["item"][: N_REQUESTS * SESSION_LENGTH].tolist(), (N_REQUESTS, -1))
    tables = [pd.DataFrame({"user": users[0], "item": session}) for session in sessions]
    contests = {
        "one user": (model.recommend, users, lambda user: peer.recommend([user]), users),
        "one session": (
            lambda session: model.recommend(history=session),
            sessions.tolist(),
            peer.recommend_for,
            tables,
        ),
        "one user's history": (
            lambda table: model.recommend(users[0], history=table),
            tables,
            peer.recommend_for,
            tables,
        ),
        "one similar item": (model.similar_items, items, lambda i: peer.similar_items([i]), items),
        "100 similar items": (
            model.similar_items,
            [items[:100]] * 9,
            peer.similar_items,
            [items[:100]] * 9,
        ),
    }
    table = pd.DataFrame(
        [np.median(latencies(*contest[:2])), np.median(latencies(*contest[2:]))]
        for contest in contests.values()
    ).set_axis(["ms", "implicit ms"], axis=1)
    table.index = [f"{size}, {ids} ids: {name}" for name in contests]
    return table.assign(**{"speed-up": table["implicit ms"] / table["ms"]})


if __name__ == "__main__":
    shapes = ("small", "integer"), ("small", "text"), ("large", "text")
    show("The median request", pd.concat(measure(*shape) for shape in shapes))
