"""The experiments of Wang et al. (SIGIR 2017) on Last.fm, with every model in its published form.

    python -m benchmarks.nscr_paper [claims] [tail] [--full]

``--full`` gives every model the authors' schedule. SKCROSS_DATA names the folder of the data.
"""

import sys
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from benchmarks.gains import paired_gains
from benchmarks.results import write_table
from skcross import NSCR, FactorizationMachine, FriendVote, SocialRegularization
from skcross.datasets import load_lastfm
from skcross.model_selection import BridgeUserSplit, Report, compare

PAGE = "../papers/nscr"
METRICS = {"ndcg@10": "NDCG@10", "auc": "AUC", "recall@5": "Recall@5"}
# Adagrad moves by its rate times the root of its steps, so this goes as far as the authors' does.
SHORT = {"max_epochs": 20, "batch_size": 4096, "learning_rate": 0.04, "validation_fraction": 0}
GAINS = {
    "NSCR-0 over itself on rewired friends": ("NSCR-0", "NSCR-0, rewired"),
    "NSCR-2 over SR": ("NSCR-2", "SR"),
    "NSCR-0 over SR": ("NSCR-0", "SR"),
    "SR over SFM": ("SR", "SFM"),
    "SFM over MF": ("SFM", "MF"),
    "MF over popularity": ("MF", "popularity"),
    "tags in NSCR-2": ("NSCR-2", "NSCR-2-a"),
    "tags in SR": ("SR", "SR-a"),
    "tags in SFM": ("SFM", "SFM-a"),
    "the first layer": ("NSCR-1", "NSCR-0"),
    "the second layer": ("NSCR-2", "NSCR-1"),
}


def published(kind: type, *tables: pd.DataFrame, **changes: Any) -> Any:
    schedule = {} if "--full" in sys.argv else SHORT
    if schedule and kind is NSCR:
        changes["layer_rate"] = 0.25  # the authors' rate: faster layers can die
    return kind(*tables, **kind.PAPER | schedule | changes, random_state=0)


def run(name: str, models: dict, X: pd.DataFrame, friends: pd.DataFrame, n_splits: int) -> Report:
    cv = BridgeUserSplit(friends, n_splits=n_splits, random_state=0)
    report = compare(models, X, cv=cv, metrics=list(METRICS))
    write_table(PAGE, name, report.table[list(METRICS)].rename(columns=METRICS))
    return report


def claims(data: Bunch) -> None:
    """Compare all the published forms, on the artists who have five listeners or more."""
    X, friends = data.interactions, data.friends
    X = X[X.groupby("item")["item"].transform("size") >= 5]
    tags = [data.tag_assignments] * 2  # a model uses only those of its training pairs
    rewired = friends.assign(friend=np.random.default_rng(0).permutation(friends["friend"]))
    # With no penalty on friends, SR is MF. One friend in common gives newcomers the mean vector.
    one_friend = friends[["user"]].assign(friend=-1)
    models = {
        "MF": published(SocialRegularization, one_friend, social_weight=0),
        "SFM": published(FactorizationMachine, friends, *tags),
        "SFM-a": published(FactorizationMachine, friends),
        "SR": published(SocialRegularization, friends, tags[0]),
        "SR-a": published(SocialRegularization, friends),
        **{f"NSCR-{n}": published(NSCR, friends, *tags, n_layers=n) for n in (0, 1, 2)},
        "NSCR-2-a": published(NSCR, friends),
        "NSCR-0, rewired": published(NSCR, rewired, *tags, n_layers=0),
        "`FriendVote`": FriendVote(friends),
        "`NSCR`, our defaults": NSCR(friends, *tags, random_state=0),
    }
    gains = paired_gains(run("claims", models, X, friends, n_splits=2).per_user, GAINS)
    write_table(PAGE, "gains", gains.rename_axis("gain of").to_frame("NDCG@10 (95% interval)"))


def tail(data: Bunch) -> None:
    """Show on all artists that the loss and the hidden layers together flatten the top of lists."""
    tables = data.friends, data.tag_assignments, data.tag_assignments
    models = {
        "`NSCR.PAPER` exactly": NSCR(*tables, **NSCR.PAPER, random_state=0),
        "NSCR-2": published(NSCR, *tables),
        'NSCR-2 with `loss="bpr"`': published(NSCR, *tables, loss="bpr"),
        "NSCR-0": published(NSCR, *tables, n_layers=0),
    }
    run("tail", models, data.interactions, data.friends, n_splits=1)


if __name__ == "__main__":
    for part in [name for name in sys.argv[1:] if name != "--full"] or ["claims", "tail"]:
        globals()[part](load_lastfm(download=False))
