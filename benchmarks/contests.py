"""The leaderboard's tasks: their rows, their split, and the estimators that suit each."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import skcross
from benchmarks import content_tasks
from benchmarks.tasks import Task
from skcross.datasets import load_amazon, load_lastfm, load_table
from skcross.model_selection import BridgeUserSplit, ColdItemSplit, TemporalSplit, WarmSplit

SEED = 2024  # no default was chosen on these splits


@dataclass(frozen=True)
class Setup:
    """A table, its one split, and the parameters that a model gets if it accepts them."""

    X: pd.DataFrame
    split: tuple[np.ndarray, np.ndarray]
    parameters: dict[str, Any] = field(default_factory=dict)

    def make(self, name: str) -> Any:
        """Build ``"Model"`` or ``"Wrapper(Model)"`` with its defaults, or ``"Model.PAPER"``."""
        outer, _, inner = name.removesuffix(")").partition("(")
        kind = getattr(skcross, outer.removesuffix(".PAPER"))
        offered = self.parameters | {"random_state": SEED}
        given = {key: v for key, v in offered.items() if key in inspect.signature(kind).parameters}
        given |= kind.PAPER if outer.endswith(".PAPER") else {}
        return kind(self.make(inner), **given) if inner else kind(**given)


@dataclass(frozen=True)
class Contest:
    """One table of the page: a row for each model, and a column for each task."""

    table: str
    tasks: dict[str, Callable[[], Setup]]
    models: list[str]
    metric: str = "ndcg@10"


def shared_users(task: Task) -> Setup:
    X = task.load()
    return Setup(X, next(task.splitter(1, SEED).split(X)), {"target": task.target})


def friends_only() -> Setup:
    from benchmarks.social import tags_without

    data = load_lastfm()
    split = next(BridgeUserSplit(data.friends, random_state=SEED).split(data.interactions))
    side = {"friends": data.friends, **tags_without(data, split[1])}
    return Setup(data.interactions, split, side)


def tags_only() -> Setup:
    from examples.tag_graph import lastfm_task

    task = lastfm_task(SEED)
    side = {
        "user_tags": task.user_tags,
        "item_tags": task.item_tags,
        "encyclopedia": skcross.Encyclopedia.from_frame(load_table("enwiki-leads")),
    }
    split = np.flatnonzero(~task.held_out), np.flatnonzero(task.held_out)
    return Setup(task.interactions, split, side)


def reviews_only(source: str, target: str) -> Setup:
    liked = load_table("steam").query("rating == 1")
    own = liked[liked["domain"] == target]
    X = pd.concat([liked[(liked["domain"] == source) & ~liked["user"].isin(own["user"])], own])
    return Setup(X, next(WarmSplit(target, random_state=SEED).split(X)), {"target": target})


def ratings(load: Callable[[], pd.DataFrame]) -> Setup:
    X = load()
    return Setup(X, next(TemporalSplit(per_user=True).split(X)))


def future(table: str, target: str, test_size: float) -> Setup:
    X = load_table(table).filter(["user", "item", "domain", "time", "event"])
    return Setup(X, next(TemporalSplit(target, test_size=test_size).split(X)), {"target": target})


def new_items(name: str) -> Setup:
    task = content_tasks.Task.load(name)
    split = next(ColdItemSplit(task.target, random_state=SEED).split(task.train))
    return Setup(task.train, split, {"target": task.target, "item_features": task.products})


_SHARED = [
    Task(table, target, is_cold)
    for table, target in (("douban", "book"), ("amazon-toys-beauty", "toys"))
    for is_cold in (True, False)
]
_BASELINES = ["Random", "Popularity"]

CONTESTS = [
    Contest(
        "shared_users",
        {task.name: partial(shared_users, task) for task in _SHARED},
        [
            *(*_BASELINES, "SingleDomain(ALS)", "ALS", "BPR", "EASE", "GraphFilter", "NeuMF"),
            *("CMF", "EMCDR", "SSCDR", "BiTGCF", "AutoCross"),
        ],
    ),
    Contest(
        "published",
        {task.name: partial(shared_users, task) for task in _SHARED if task.table == "douban"},
        [f"{name}.PAPER" for name in ("ALS", "EASE", "GraphFilter", "EMCDR", "SSCDR", "BiTGCF")],
    ),
    Contest(
        "what_next",
        {
            "steam: rpg": partial(future, "steam", "rpg", 0.2),
            "deskdrop": partial(future, "deskdrop-events", "articles", 0.02),
        },
        ["Popularity", "Trending", "BuyAgain", "EASE", "NextItem", "SASRec", "AutoCross"],
    ),
    Contest(
        "new_items",
        {"amazon: scientific": partial(new_items, "scientific")},
        ["Popularity", "ContentFilter", "Rerank(ContentFilter)", "AutoCross"],
    ),
    Contest(
        "friends",
        {"lastfm: friends": friends_only},
        [
            *("Popularity", "FriendVote", "SocialRegularization", "FactorizationMachine"),
            *("NSCR", "AutoCross"),
        ],
    ),
    Contest(
        "tags",
        {"lastfm: tags": tags_only},
        [
            *("Popularity", "LexicalMatcher", "ESAMatcher", "GoogleDistanceMatcher"),
            *("EmbeddingMatcher", "GraphPropagation(ESAMatcher)", "AutoCross"),
        ],
    ),
    Contest(
        "reviews",
        {"steam: simulation from strategy": partial(reviews_only, "strategy", "simulation")},
        [
            *(*_BASELINES, "SingleDomain(ALS)", "EASE", "GraphFilter", "TextMemoryNetwork"),
            *("LogisticMF", "TextCF", "DeepCoNN", "DANN", "RecDAN", "TDAR", "AutoCross"),
        ],
    ),
    Contest(
        "ratings",
        {
            "steam: rpg and simulation": partial(
                ratings, lambda: load_table("steam").query("domain in ['rpg', 'simulation']")
            ),
            "amazon: instruments": partial(ratings, partial(load_amazon, "Musical_Instruments")),
        },
        ["Bias", "RatingBlend", "MatrixFactorization", "NCF", "CDL", "CFGCN", "CDN", "DHCD"],
        metric="rmse",
    ),
]
