"""Friends only: NSCR
==================

The experiments of Wang et al. (SIGIR 2017) on Last.fm, with every model in its published form. In
each of two splits, a fifth of the users who have friends lose all their interactions and tags.

All published forms share a short schedule; ``--full`` gives them the authors' 100 epochs. Without
Last.fm in SKCROSS_DATA, planted data stand in.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from skcross import NSCR, FactorizationMachine, FriendVote, SocialRegularization
from skcross.datasets import load_lastfm, make_cross_domain
from skcross.model_selection import BridgeUserSplit, compare

SHORT = {"max_epochs": 20, "batch_size": 4096, "learning_rate": 0.08}
GAINS = {
    "NSCR over SR": ("NSCR-2", "SR"),
    "NSCR without layers over SR": ("NSCR-0", "SR"),
    "SR over SFM": ("SR", "SFM"),
    "SFM over MF": ("SFM", "MF"),
    "MF over popularity": ("MF", "popularity"),
    "propagation": ("NSCR-0", "NSCR-0, friends rewired"),
    "tags in NSCR": ("NSCR-2", "NSCR-2-a"),
    "tags in SR": ("SR", "SR-a"),
    "tags in SFM": ("SFM", "SFM-a"),
    "first layer": ("NSCR-1", "NSCR-0"),
    "second layer": ("NSCR-2", "NSCR-1"),
}


def models(friends: pd.DataFrame, user_tags: pd.DataFrame, item_tags: pd.DataFrame) -> dict:
    def published(kind, *tables, **changes):
        schedule = {} if "--full" in sys.argv else SHORT
        if schedule and kind is NSCR and changes.get("n_layers") != 0:
            changes["layer_rate"] = 0.01 / SHORT["learning_rate"]  # faster layers can die
        return kind(*tables, **kind.PAPER | schedule | changes, random_state=0)

    tags = item_tags, user_tags
    rewired = friends.assign(friend=np.random.default_rng(0).permutation(friends["friend"]))
    # With no penalty on friends, SR is MF. One friend in common gives newcomers the mean vector.
    one_friend = friends[["user"]].assign(friend=-1)
    return {
        "MF": published(SocialRegularization, one_friend, social_weight=0),
        "SFM": published(FactorizationMachine, friends, *tags),
        "SFM-a": published(FactorizationMachine, friends),
        "SR": published(SocialRegularization, friends, user_tags),
        "SR-a": published(SocialRegularization, friends),
        **{f"NSCR-{n}": published(NSCR, friends, *tags, n_layers=n) for n in (0, 1, 2)},
        "NSCR-2-a": published(NSCR, friends),
        "NSCR-0, friends rewired": published(NSCR, rewired, *tags, n_layers=0),
        "friend vote": FriendVote(friends),
        "NSCR, our defaults": NSCR(friends, *tags, random_state=0),
    }


def gains(report, metric: str) -> pd.DataFrame:
    """Return each mean difference over the held-out users, with its 95% interval."""
    values = report.per_user.pivot_table(metric, ["split", "user"], "model", observed=True)
    tests = {name: stats.ttest_rel(values[a], values[b]) for name, (a, b) in GAINS.items()}
    table = pd.DataFrame({name: test.confidence_interval() for name, test in tests.items()}).T
    return table.set_axis(["low", "high"], axis=1).assign(gain=table.mean(axis=1))


if __name__ == "__main__":
    try:
        data = load_lastfm(download=False)
        tags = data.tag_assignments, data.tag_assignments  # a model uses only its training pairs'
    except FileNotFoundError as error:
        print(f"Using planted data in place of Last.fm: {error}")
        data = make_cross_domain(domains=["music"], random_state=0)
        tags = data.user_tags, data.item_tags

    cv = BridgeUserSplit(data.friends, n_splits=2, random_state=0)
    metrics = ["ndcg@10", "auc", "recall@5"]
    report = compare(models(data.friends, *tags), data.interactions, cv=cv, metrics=metrics)
    print(report)
    for metric in metrics[:2]:
        print(f"\nGains in {metric}\n{gains(report, metric).round(3)}")
    Path("build/examples").mkdir(parents=True, exist_ok=True)
    report.plot().savefig("build/examples/nscr.png")
