"""What `skcross compare` does where the options leave it open."""

from argparse import Namespace
from typing import Any

import pandas as pd

import skcross
from skcross.exceptions import warn
from skcross.model_selection import BridgeUserSplit, ColdUserSplit, TemporalSplit, WarmSplit

DEMO_TARGET = "music"

QUESTIONS = {
    "cold": "Users who are new to the target, known from their other domains (--split cold).",
    "warm": "Users who are already active, with some of their rows hidden (--split warm).",
    "temporal": "Each user's latest rows (--split temporal).",
    "bridge": "Users who are known only through their friends (--split bridge).",
}

# With fewer shared users, a cold split would hold out too few to tell models apart.
_ENOUGH_SHARED_USERS = 50
# Fewer leaking rows change no comparison.
_HARMLESS_LEAKS = 0.02


def demo_data(options: Namespace) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Generate interactions, and side data too if the chosen models or split may need them."""
    data = skcross.datasets.make_cross_domain(random_state=options.seed)
    if not options.models and options.split != "bridge":
        return data.interactions, {}
    side = {name: data[name] for name in ("friends", "user_tags", "item_tags")}
    side["encyclopedia"] = skcross.Encyclopedia.from_frame(data.articles, data.links)
    return data.interactions, side


def default_split(n_shared: int) -> str:
    """Ask the cross-domain question wherever the target shares enough users to answer it."""
    return "cold" if n_shared >= _ENOUGH_SHARED_USERS else "warm"


def make_splitter(split: str, side: dict[str, Any], options: Namespace) -> Any:
    """Return the splitter of that name."""
    draws = {"n_splits": options.splits, "random_state": options.seed}
    if split == "temporal":
        return TemporalSplit(options.target)
    if split == "bridge":
        if "friends" not in side:
            raise ValueError("--split bridge holds out users who have friends: give --friends.")
        return BridgeUserSplit(side["friends"], options.target, **draws)
    if split == "cold" and options.target is None:
        raise ValueError("--split cold holds out users of one domain: name it with --target.")
    return (ColdUserSplit if split == "cold" else WarmSplit)(options.target, **draws)


def warn_of_leaks(table: pd.DataFrame, cv: Any) -> None:
    """Say so if held-out rows can be read off the training rows, as with a film of two genres."""
    found = skcross.diagnostics.audit(table, cv=cv)
    if (share := found.leaks.mean()) > _HARMLESS_LEAKS:
        checks = found.table.query("leak and count > 0").index.unique("check")
        warn(
            f"{share:.0%} of the held-out rows can be read off the training rows "
            f"({', '.join(checks)}), which flatters the models. Keep each product in one domain, "
            "under one id; skcross.diagnostics.audit lists them."
        )


def default_models(
    table: pd.DataFrame, side: dict[str, Any], split: str, n_shared: int
) -> list[str]:
    """Choose the quick models that the data can support. None of them needs torch."""
    names = ["autocross", "als", "ease", "graphfilter"]
    if n_shared >= _ENOUGH_SHARED_USERS:
        names += ["cmf", "emcdr"]
    if split in {"warm", "temporal"} and table["domain"].nunique() > 1:
        names.append("singledomain:als")  # It shows whether the other domains help at all.
    if "friends" in side:
        names.append("friendvote")
    if {"user_tags", "item_tags"} <= side.keys():
        names.append("esamatcher" if "encyclopedia" in side else "lexicalmatcher")
    return names
