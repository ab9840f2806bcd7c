"""Loaders for public data sets that have an official download."""

from typing import Any
from zipfile import ZipFile

import pandas as pd
from sklearn.utils import Bunch

from .storage import Download

GROUPLENS = "https://files.grouplens.org/datasets"

LASTFM = Download("hetrec2011-lastfm-2k.zip", f"{GROUPLENS}/hetrec2011/hetrec2011-lastfm-2k.zip")


def _count_tags(assignments: pd.DataFrame, owner: str) -> pd.DataFrame:
    return assignments.groupby([owner, "tag"]).size().reset_index(name="weight")


def load_lastfm(*, download: bool = True) -> Bunch:
    """Load Last.fm play counts, friendships and tags (HetRec 2011)."""
    with ZipFile(LASTFM.fetch(download)) as archive:

        def read(name: str, columns: list[str], **options: Any) -> pd.DataFrame:
            # Artists' names hold bare quotes, and "null" is a tag.
            return pd.read_csv(
                archive.open(f"{name}.dat"), sep="\t", header=0, names=columns,
                usecols=range(len(columns)), quoting=3, na_filter=False, **options,
            )  # fmt: skip

        plays = read("user_artists", ["user", "item", "weight"])
        friends = read("user_friends", ["user", "friend"])
        titles = read("artists", ["item", "title"])
        words = read("tags", ["id", "tag"], encoding="latin-1").set_index("id")["tag"]
        assignments = read("user_taggedartists", ["user", "item", "tag"])
    plays.insert(2, "domain", "music")
    assignments["tag"] = assignments["tag"].map(words)
    return Bunch(
        interactions=plays,
        friends=friends,
        user_tags=_count_tags(assignments, "user"),
        item_tags=_count_tags(assignments, "item"),
        tag_assignments=assignments,
        titles=titles,
    )
