"""The real tasks in which order and time matter. SKCROSS_DATA names the folder of the tables."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from skcross.datasets import load_table
from skcross.exceptions import expecting_unknown_users
from skcross.metrics import evaluate

DAY = 86_400
_PAIR = ["user", "item"]


@dataclass(frozen=True)
class Task:
    """Rows to fit on, in each user's order, and later rows of one domain to predict.

    `history` holds the rows between the two, which a model sees only when it recommends. With
    `n_negatives`, a user's one test item is ranked among so many of the domain's `n_items`.
    """

    target: str
    train: pd.DataFrame
    test: pd.DataFrame
    history: pd.DataFrame | None = None
    exclude_seen: bool = True
    n_negatives: int | None = None
    n_items: int = 0

    def ndcg(self, model: Any, n_users: int | None = None) -> float:
        """Return a fitted model's NDCG@10, on all test users or on a fixed sample of them."""
        users = self.test["user"].drop_duplicates()
        users = users.sample(min(n_users or len(users), len(users)), random_state=0)
        test = self.test[self.test["user"].isin(users)]
        history = None if self.history is None else self.history[self.history["user"].isin(users)]
        # An item below 30 times the spacing of the negatives has no real chance of the top 10.
        k = 10 if self.n_negatives is None else 30 * self.n_items // self.n_negatives
        with expecting_unknown_users():
            lists = model.recommend(
                users, k, domain=self.target, exclude_seen=self.exclude_seen, history=history
            )
        if self.n_negatives is None:
            return float(evaluate(lists, test, "ndcg@10").iloc[0])
        return self._among_negatives(lists.merge(test[_PAIR])) / len(test)

    def _among_negatives(self, hits: pd.DataFrame) -> float:
        """Sum the hits' NDCG, as its expectation over all draws of the negatives."""
        known = pd.concat([self.train, self.history])
        n_seen = known.loc[known["domain"] == self.target, "user"].value_counts()
        pool = self.n_items - 1 - n_seen.reindex(hits["user"], fill_value=0).to_numpy()
        above = np.arange(10)[:, None]
        chances = hypergeom.pmf(above, pool, hits["rank"].to_numpy() - 1, self.n_negatives)
        return float((chances / np.log2(above + 2)).sum())

    def alone(self) -> Self:
        """Return the task without the rows of the other domains."""
        return self._map(lambda rows: rows[rows["domain"] == self.target])

    def with_clock(self, clock: Literal["days", "positions", "none"]) -> Self:
        """Return the task with whole days, or places in each user's sequence, or no times."""
        if clock == "none":
            return self._map(lambda rows: rows.drop(columns="time", errors="ignore"))
        if clock == "days":
            return self._map(lambda rows: rows.assign(time=rows["time"] // DAY))
        places = pd.concat([self.train, self.history]).groupby("user").cumcount()
        return self._map(lambda rows: rows.assign(time=places))

    def _map(self, change: Callable[[pd.DataFrame], pd.DataFrame]) -> Self:
        history = None if self.history is None else change(self.history)
        return replace(self, train=change(self.train), history=history)


def _leave_one_out(rows: pd.DataFrame, target: str, validation: bool, **protocol: Any) -> Task:
    """Fit on all but each user's last two rows. The first of them is history, or validates."""
    from_end = rows.groupby("user").cumcount(ascending=False)
    test = rows[(from_end == int(validation)) & (rows["domain"] == target)]
    history = None if validation else rows[from_end == 1]
    return Task(target, rows[from_end > 1], test, history, **protocol)


def _cut(rows: pd.DataFrame, share: float) -> tuple[pd.DataFrame, pd.DataFrame]:
    is_past = rows["time"] < rows["time"].quantile(1 - share)
    return rows[is_past], rows[~is_past]


def _shuffle_days(rows: pd.DataFrame) -> pd.DataFrame:
    """Shuffle each user's rows of one day, which the source lists in the order of their ids."""
    runs = ((rows["user"] != rows["user"].shift()) | (rows["time"].diff() != 0)).cumsum()
    return rows.iloc[np.lexsort([np.random.default_rng(0).random(len(rows)), runs])]


def amazon(domain: str, shuffled: bool = False, validation: bool = False) -> Task:
    """Hold out each user's last row of Beauty, Toys or Sports. Sports has no times."""
    rows = load_table("amazon-seq").query("domain == @domain")
    rows = rows[[*_PAIR, "domain", "time"]].astype({"time": float}).dropna(axis=1, how="all")
    return _leave_one_out(_shuffle_days(rows) if shuffled else rows, domain, validation)


def food_kitchen(domain: str, shuffled: bool = False, validation: bool = False) -> Task:
    """Follow ABXI: rank the last row of the merged sequence among 999 items of its domain."""
    rows = load_table("amazon-food-kitchen")[[*_PAIR, "domain", "time"]]
    n_items = rows.loc[rows["domain"] == domain, "item"].nunique()
    rows = _shuffle_days(rows) if shuffled else rows
    return _leave_one_out(rows, domain, validation, n_negatives=999, n_items=n_items)


def _deskdrop() -> pd.DataFrame:
    return load_table("deskdrop-events")[[*_PAIR, "domain", "time", "event"]]


def deskdrop_last(validation: bool = False) -> Task:
    """Hold out the last new article of each reader who has five, and their later events."""
    rows = _deskdrop()
    firsts = rows.drop_duplicates(_PAIR)
    firsts = firsts[firsts.groupby("user")["item"].transform("size") >= 5]
    test = firsts.groupby("user").nth(-2 if validation else -1)
    is_later = rows.index.isin(test.index)
    return Task("articles", rows[~rows.assign(on=is_later).groupby("user")["on"].cummax()], test)


def deskdrop_cut(share: float = 0.01, validation: bool = False) -> Task:
    """Hold out the last `share` of the log, and predict the articles new to their readers."""
    rows = _cut(_deskdrop(), share)[0] if validation else _deskdrop()
    train, later = _cut(rows, share)
    is_new = ~pd.concat([train, later]).duplicated(_PAIR)
    return Task("articles", train, later[is_new[later.index]])


def groceries(domain: str = "produce", share: float = 0.04, validation: bool = False) -> Task:
    """Hold out the last `share` of the log, and predict one department, repeats included."""
    rows = load_table("complete-journey")[[*_PAIR, "domain", "time"]]
    train, later = _cut(_cut(rows, share)[0] if validation else rows, share)
    test = later[later["domain"] == domain].drop_duplicates(_PAIR)
    return Task(domain, train, test, exclude_seen=False)


#: Each loader takes ``validation=True``, for an earlier cut that holds no test row.
TASKS: dict[str, Callable[..., Task]] = {
    **{name: partial(amazon, name) for name in ("beauty", "toys", "sports")},
    **{f"{name}, shuffled": partial(amazon, name, True) for name in ("beauty", "toys")},
    **{name: partial(food_kitchen, name) for name in ("food", "kitchen")},
    **{f"{name}, shuffled": partial(food_kitchen, name, True) for name in ("food", "kitchen")},
    "deskdrop, last": deskdrop_last,
    "deskdrop, cut": deskdrop_cut,
    "groceries": groceries,
}
