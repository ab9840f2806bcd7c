"""NSCR's accuracy for users known only by their friends, and propagation over a large graph.

Run as ``python -m benchmarks.social [accuracy | propagation]``, with SKCROSS_DATA naming the
folder of the tables.
"""

import resource
import sys

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import Bunch

from benchmarks.timing import show, timed
from skcross.datasets import load_lastfm, load_table
from skcross.social.propagation import propagate
from skcross.social.ties import symmetric_ties


def load(name: str) -> Bunch:
    if name == "lastfm":
        return load_lastfm(download=False)
    tables = ("interactions", "friends", "item_tags", "user_tags")
    return Bunch(**{table: load_table(f"{name}-{table.replace('_', '-')}") for table in tables})


def tags_without(data: Bunch, test: np.ndarray) -> dict:
    """Return the tags, less those that the held-out users gave: they tag what they listen to."""
    if "tag_assignments" not in data:
        return {"item_tags": data.item_tags, "user_tags": data.user_tags}
    given = data.tag_assignments
    given = given[~given["user"].isin(data.interactions["user"].iloc[test])]
    return {"item_tags": given[["item", "tag"]], "user_tags": given[["user", "tag"]]}


def accuracy() -> None:
    """Hold out each user who has friends once, over five splits."""
    from skcross import NSCR, FriendVote
    from skcross.model_selection import BridgeUserSplit, compare

    for name in ("lastfm", "yelp"):
        data, results = load(name), {}
        splits = BridgeUserSplit(data.friends, n_splits=5, random_state=0).split(data.interactions)
        for number, split in enumerate(splits):
            models = {
                "vote": FriendVote(data.friends),
                "vote, 2 hops": FriendVote(data.friends, n_hops=2),
                "NSCR": NSCR(data.friends, **tags_without(data, split[1]), random_state=number),
                "NSCR-a": NSCR(data.friends, random_state=number),
            }
            report = compare(models, data.interactions, cv=[split], metrics="ndcg@10")
            results[f"split {number}"] = report.table["ndcg@10"]
        table = pd.DataFrame(results).T
        table.loc["mean"] = table.mean()
        best_baseline = table.drop(columns=["NSCR", "NSCR-a"]).max(axis=1)
        show(f"NDCG@10 on {name}", table.assign(ratio=table["NSCR"] / best_baseline))


def propagation(n_users: int = 1_000_000, n_ties: int = 10_000_000, n_factors: int = 64) -> None:
    """Spread from 5% of the users over random ties, which no cache can help with."""
    rng = np.random.default_rng(0)
    pairs = rng.integers(n_users, size=(2, n_ties), dtype=np.int32)
    friends = sparse.csr_array((np.ones(n_ties), tuple(pairs)), shape=(n_users, n_users))
    vectors = rng.standard_normal((n_users, n_factors), dtype=np.float32)
    anchors = rng.random(n_users) < 0.05

    ties, building = timed(lambda: symmetric_ties(friends))
    _, solving = timed(lambda: propagate(ties, vectors, anchors, alpha=0.5))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    result = {"seconds": [building + solving], "peak GB of the process": [peak]}
    show(f"{n_users:,} users, {n_ties:,} ties, {n_factors} factors", pd.DataFrame(result))


if __name__ == "__main__":
    # Propagation comes first, and without torch, so that the peak memory is its own.
    parts = {"propagation": propagation, "accuracy": accuracy}
    for part in sys.argv[1:] or parts:
        parts[part]()
