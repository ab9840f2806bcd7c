"""What the lists are like: a few users' in full, and how concentrated they all are."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from skcross.data.tables import ONLY_DOMAIN, read_times, read_weights
from skcross.model_selection.folds import Fold

_N_USERS, _N_ITEMS = 3, 5
_TITLE_COLUMNS = ("title", "name")


@dataclass(frozen=True)
class ListSample:
    """The start of a few of one model's lists, and counts over all of them."""

    lists: pd.DataFrame
    distinct_items: int
    top_item: Hashable
    top_share: float


@dataclass(frozen=True)
class ExampleUsers:
    """The domain of a fold that has the most held-out users, and a few of them, drawn at random.

    Attributes
    ----------
    history, held_out : pandas.DataFrame
        The ``user, item, domain`` of those users' latest training rows, and of their hits.
    """

    domain: Hashable
    history: pd.DataFrame
    held_out: pd.DataFrame

    @classmethod
    def of(cls, table: pd.DataFrame, fold: Fold, seed: int) -> Self:
        """Choose the domain and the users, among those who have a history if any has."""
        if "domain" not in table.columns:
            table = table.assign(domain=ONLY_DOMAIN)
        train, hits = table.iloc[fold.train], table.iloc[fold.views["all"].relevant]
        domain = hits.groupby("domain", observed=True, sort=False)["user"].nunique().idxmax()
        hits = hits[hits["domain"].isin([domain])]
        users = hits["user"].drop_duplicates().sample(frac=1, random_state=seed)
        users = users.iloc[np.argsort(~users.isin(train["user"]), kind="stable")[:_N_USERS]]
        history = train[train["user"].isin(users)]
        history = history[read_weights(history) > 0]
        if "time" in history.columns:
            history = history.iloc[np.argsort(np.nan_to_num(read_times(history)), kind="stable")]
        parts = history[::-1], hits[hits["user"].isin(users)]
        return cls(domain, *(rows[["user", "item", "domain"]].drop_duplicates() for rows in parts))

    def sample(self, lists_by_domain: Mapping[Hashable, pd.DataFrame]) -> ListSample | None:
        """Keep what the report needs of one model's lists."""
        lists = lists_by_domain[self.domain]
        if lists.empty:
            return None
        counts = lists["item"].value_counts()
        shown = lists.loc[lists["user"].isin(self.held_out["user"]), ["user", "item"]]
        share = counts.iloc[0] / lists["user"].nunique()
        return ListSample(shown, int((counts > 0).sum()), counts.index[0], share)

    def examples(
        self, samples: Mapping[str, ListSample], item_features: pd.DataFrame | None
    ) -> pd.DataFrame:
        """Return ``user, source, item, domain, title, is_hit``: histories, hits and lists."""
        lists = [
            sample.lists.assign(source=name, domain=[self.domain] * len(sample.lists))
            for name, sample in samples.items()
        ]
        known = self.history.assign(source="history"), self.held_out.assign(source="held out")
        rows = pd.concat([*known, *lists], ignore_index=True)
        keys = ["user", "item", "domain"]
        is_hit = _index(rows, keys).isin(_index(self.held_out, keys))
        is_listed = np.arange(len(rows)) >= sum(map(len, known))
        rows = rows.assign(title=_titles(rows, item_features), is_hit=is_hit & is_listed)
        rows = rows.groupby(["user", "source"], sort=False, observed=True).head(_N_ITEMS)
        return rows[["user", "source", "item", "domain", "title", "is_hit"]].reset_index(drop=True)

    def concentration(
        self, samples: Mapping[str, ListSample], item_features: pd.DataFrame | None
    ) -> pd.DataFrame:
        """Return each model's ``distinct_items, top_item, top_title, top_share``."""
        table = pd.DataFrame(
            [(s.distinct_items, s.top_item, s.top_share) for s in samples.values()],
            index=pd.Index(list(samples), name="model"),
            columns=["distinct_items", "top_item", "top_share"],
        )
        items = pd.DataFrame({"item": table["top_item"], "domain": [self.domain] * len(table)})
        table.insert(2, "top_title", _titles(items, item_features))
        return table


def _titles(items: pd.DataFrame, features: pd.DataFrame | None) -> np.ndarray:
    """Return each item's title, or its id as text."""
    ids = items["item"].astype(object).map(str).to_numpy()
    columns = {} if features is None else {str(name).lower(): name for name in features.columns}
    column = next((columns[name] for name in _TITLE_COLUMNS if name in columns), None)
    if features is None or column is None:
        return ids
    keys = ["item", "domain"] if "domain" in features.columns else ["item"]
    rows = features[features["item"].isin(items["item"])].dropna(subset=column)
    rows = rows.drop_duplicates(keys)
    titles = rows[column].astype(object).set_axis(_index(rows, keys)).reindex(_index(items, keys))
    return np.where(titles.isna(), ids, titles.map(str))


def _index(rows: pd.DataFrame, keys: list[str]) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(rows[keys].astype(object))
