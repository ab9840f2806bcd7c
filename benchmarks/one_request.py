"""The cost of one request to `ALS` and `NextItem`, beside the same job done by hand over implicit.

python -m benchmarks.one_request
"""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.interfaces.by_hand import ByHand, our_als
from benchmarks.interfaces.calls import SHAPES, rows
from benchmarks.interfaces.measuring import latencies
from benchmarks.results import write_table
from skcross import NextItem

SETTINGS = {"n_factors": 128, "regularization": 20.0, "max_epochs": 3}
CATALOGUES = SHAPES | {"200,000 items": (40_000, 200_000, 1_500_000)}
N_REQUESTS = 300
SESSION_LENGTH = 5


def measure(size: str, ids: str) -> dict[str, str]:
    """Return each call's median milliseconds, and its speed-up over implicit."""
    X = rows(CATALOGUES[size], ids)
    model, peer = our_als(**SETTINGS).fit(X), ByHand(X).fit(**SETTINGS)
    users, items = (X[name].unique()[:N_REQUESTS].tolist() for name in ("user", "item"))
    sessions = np.reshape(X["item"][: N_REQUESTS * SESSION_LENGTH].tolist(), (N_REQUESTS, -1))
    tables = [pd.DataFrame({"user": users[0], "item": session}) for session in sessions]

    def median(work, requests) -> float:
        return float(np.median(latencies(work, requests)))

    def race(ours, theirs, requests) -> tuple[float, float]:
        return median(ours, requests), median(theirs, requests)

    def of_sessions(model) -> float:
        return median(lambda session: model.recommend(history=session), sessions.tolist())

    folding_in = median(peer.recommend_for, tables)
    times = {
        "one user": race(model.recommend, peer.recommend, [[user] for user in users]),
        "a session": (of_sessions(model), folding_in),
        "a user with a `history` table": (
            median(lambda table: model.recommend(users[0], history=table), tables),
            folding_in,
        ),
        "300 users, `k=1000`": race(
            partial(model.recommend, k=1000), partial(peer.recommend, k=1000), [users] * 7
        ),
        "`similar_items`, 1": race(model.similar_items, peer.similar_items, [[i] for i in items]),
        "`similar_items`, 100": race(model.similar_items, peer.similar_items, [items[:100]] * 21),
    }
    cells = {call: f"{ours:.2f} ({theirs / ours:.1f}x)" for call, (ours, theirs) in times.items()}
    return cells | {"a session, `NextItem`": f"{of_sessions(NextItem().fit(X)):.2f}"}


if __name__ == "__main__":
    shapes = [*product(SHAPES, ("integer", "text")), ("200,000 items", "text")]
    table = pd.DataFrame({f"{size}, {ids}": measure(size, ids) for size, ids in shapes})
    write_table("speed", "one request", table.rename_axis("call"))
