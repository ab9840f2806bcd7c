"""Friends only: NSCR
==================

The experiments of Wang et al. (SIGIR 2017), on Last.fm and on Yelp. A fifth of the users who have
friends lose all their interactions. Name ``lastfm`` or ``yelp`` on the command line to run only
one. Without their files in SKCROSS_DATA, planted data stand in.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch

from skcross import NSCR, FactorizationMachine, FriendVote, SocialRegularization
from skcross.datasets import load_lastfm, load_table, make_cross_domain
from skcross.model_selection import BridgeUserSplit, compare
from skcross.plotting import plot_intervals

METRICS = ["ndcg@10", "auc", "recall@5"]
PLOTS = Path("build/examples")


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


def experiments(friends, item_tags, user_tags) -> dict[str, dict]:
    """Return the models of each experiment, by name."""
    nscr = NSCR(friends, item_tags, user_tags, random_state=0)
    sr = SocialRegularization(friends, user_tags, random_state=0)
    sfm = FactorizationMachine(friends, item_tags, user_tags, random_state=0)
    no_tags = {"item_tags": None, "user_tags": None}

    def variant(model=nscr, **parameters):
        return clone(model).set_params(**parameters)

    # Hidden layers are slow, so all depths are compared at a smaller size.
    small = {"n_factors": 32, "n_negatives": 128, "batch_size": 2048} | no_tags
    return {
        "main": {
            "friend vote": FriendVote(friends),
            "friend vote, 2 hops": FriendVote(friends, n_hops=2),
            "SFM": sfm,
            "SR": sr,
            "NSCR": nscr,
            "published NSCR": variant(**NSCR.PAPER),
            "published NSCR-a": variant(**NSCR.PAPER | no_tags),
        },
        "attributes": {
            "SFM": sfm,
            "SFM-a": variant(sfm, **no_tags),
            "SR": sr,
            "SR-a": variant(sr, user_tags=None),
            "NSCR": nscr,
            "NSCR-a": variant(**no_tags),
        },
        "depth": {f"{n} layers": variant(n_layers=n, **small) for n in (0, 1, 2)},
        "factors": {f"{n} factors": variant(n_factors=n) for n in (8, 32, 128)} | {"NSCR": nscr},
        "dropout": {"NSCR": nscr} | {f"dropout {p}": variant(dropout=p) for p in (0.2, 0.5)},
    }


def run(name: str, data: Bunch) -> None:
    split = next(BridgeUserSplit(data.friends, random_state=0).split(data.interactions))
    groups = experiments(data.friends, **tags_without(data, split[1]))
    models = {label: model for group in groups.values() for label, model in group.items()}
    report = compare(models, data.interactions, cv=[split], metrics=METRICS)
    print(f"\n{name}\n{report}")

    PLOTS.mkdir(parents=True, exist_ok=True)
    for experiment, group in groups.items():
        figure = plot_intervals(report.table.loc[["popularity", *group]], METRICS)
        figure.savefig(PLOTS / f"nscr_{name}_{experiment}.png")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["lastfm", "yelp"]:
        try:
            data = load(name)
        except FileNotFoundError as error:
            print(f"Using planted data in place of {name}: {error}")
            run("planted", make_cross_domain(domains=["music"], random_state=0))
            break
        run(name, data)
