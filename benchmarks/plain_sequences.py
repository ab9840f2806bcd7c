"""What a user would write by hand for the tasks of `sequence_tasks`, and a tuner for it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import linalg, sparse

from benchmarks.sequence_tasks import DAY, Task


class Plain:
    """Codes rows that are in each user's order, and lists the best of a subclass's `scores`."""

    def fit(self, X: pd.DataFrame) -> Self:
        self.X = X
        self.items = pd.MultiIndex.from_frame(X[["domain", "item"]]).unique()
        self.n = len(self.items)
        rows = self.coded(X, pd.Index(X["user"].unique()))
        self.popularity = np.bincount(rows["item"]).astype(np.float32)
        self.learn(rows)
        return self

    def coded(self, X: pd.DataFrame, users: pd.Index) -> pd.DataFrame:
        items = self.items.get_indexer(pd.MultiIndex.from_frame(X[["domain", "item"]]))
        rows = X.assign(user=users.get_indexer(X["user"]), item=items)
        return rows.query("user >= 0 and item >= 0").sort_values("user", kind="stable")

    def learn(self, rows: pd.DataFrame) -> None:
        raise NotImplementedError

    def weights(self, rows: pd.DataFrame) -> Any:
        return np.ones(len(rows))

    def scores(self, histories: sparse.csr_array) -> np.ndarray:
        raise NotImplementedError

    def recommend(self, users, k, *, domain, exclude_seen=True, history=None) -> pd.DataFrame:
        users, columns = pd.Index(users), np.flatnonzero(self.items.get_level_values(0) == domain)
        rows = self.coded(pd.concat([self.X, history]), users)
        entries = np.float32(self.weights(rows)) + 1e-30, (rows["user"], rows["item"])
        histories, lists = sparse.csr_array(entries, (len(users), self.n)), []
        for start in range(0, len(users), 128):
            block = histories[start : start + 128]
            scores = self.scores(block) + 1e-9 * self.popularity
            if exclude_seen:
                scores[block.nonzero()] = -np.inf
            scores = -(scores if len(columns) == self.n else scores.take(columns, axis=1))
            best = np.argpartition(scores, k)[:, :k]
            order = np.take_along_axis(scores, best, 1).argsort()
            lists.append(columns[np.take_along_axis(best, order, 1)].ravel())
        items = self.items.get_level_values(1)[np.concatenate(lists)]
        ranks = np.tile(np.arange(1, k + 1), len(users))
        return pd.DataFrame(
            {"user": users.repeat(k), "item": items, "domain": domain, "rank": ranks}
        )


@dataclass
class Transitions(Plain):
    """Counts of what followed what within seven steps, summed over a history that fades."""

    decay: float = 0.7
    fade: float = 0.7
    damping: float = 0.0

    def learn(self, rows: pd.DataFrame) -> None:
        rows = rows.drop_duplicates(["user", "item"])
        user, item = rows["user"].to_numpy(), rows["item"].to_numpy()
        counts = sparse.csr_array((self.n, self.n), dtype=np.float32)
        for gap in range(1, 8):
            at = np.flatnonzero(user[gap:] == user[:-gap])
            values = np.full(len(at), self.decay ** (gap - 1), dtype=np.float32)
            counts += sparse.csr_array((values, (item[at], item[at + gap])), counts.shape)
        self.table = (sparse.diags_array(self.popularity**-self.damping) @ counts).tocsr()

    def weights(self, rows: pd.DataFrame) -> Any:
        return self.fade ** rows.groupby("user").cumcount(ascending=False)

    def scores(self, histories: sparse.csr_array) -> np.ndarray:
        return (histories @ self.table).toarray()


@dataclass
class DenseRidge(Plain):
    """A ridge from each prefix to its next item, after TALE (Park et al., WSDM 2025)."""

    regularization: float = 200.0
    time_scale: float = DAY / 2
    floor: float = 0.4

    def learn(self, rows: pd.DataFrame) -> None:
        item, time = rows["item"].to_numpy(), rows["time"].to_numpy()
        place = rows.groupby("user").cumcount().to_numpy()
        later = np.repeat(np.arange(len(rows)), place)
        earlier = np.arange(len(later)) - np.cumsum(place)[later] + later
        values = np.fmax(np.exp((time[earlier] - time[later]) / self.time_scale), self.floor)
        shape = len(rows), self.n
        prefixes = sparse.csr_array((np.float32(values), (later, item[earlier])), shape)
        nexts = sparse.csr_array((np.ones(len(rows), np.float32), (range(len(rows)), item)), shape)
        gram = (prefixes.T @ prefixes).toarray(order="F")
        gram.flat[:: self.n + 1] += self.regularization
        factor = linalg.cho_factor(gram, overwrite_a=True, check_finite=False)
        counts = (prefixes.T @ nexts).toarray(order="F")
        table = linalg.cho_solve(factor, counts, overwrite_b=True, check_finite=False)
        del gram, factor
        self.table = np.ascontiguousarray(table)

    def weights(self, rows: pd.DataFrame) -> Any:
        return np.exp(-rows.groupby("user").cumcount(ascending=False) / 2)

    def scores(self, histories: sparse.csr_array) -> np.ndarray:
        return histories @ self.table


@dataclass
class FadedCounts(Plain):
    """Everyone's counts with a half-life in days or, with `own`, each user's own."""

    half_life: float = 7.0
    own: bool = False

    def learn(self, rows: pd.DataFrame) -> None:
        self.now = rows["time"].max()
        self.trend = np.float32(np.bincount(rows["item"], self.weights(rows)))

    def weights(self, rows: pd.DataFrame) -> Any:
        return 0.5 ** ((self.now - rows["time"]) / DAY / self.half_life)

    def scores(self, histories: sparse.csr_array) -> np.ndarray:
        if self.own:
            return histories.toarray() + 1e-3 * self.trend / self.trend.max()
        return np.tile(self.trend, (histories.shape[0], 1))


TRANSITIONS = [Transitions(rate, rate, damping) for rate in (0.5, 0.8) for damping in (0, 0.5)]
TRENDING = [FadedCounts(days) for days in (0.25, 1, 4, 16, 64)]
BUY_AGAIN = [FadedCounts(days, own=True) for days in (15, 30, 60, 120, 240)]


def tuned(models: Iterable[Plain], task: Task, n_users: int | None = None) -> float:
    """Return the best of the models' NDCG@10. Choosing on the test rows flatters them."""
    return max(task.ndcg(model.fit(task.train), n_users) for model in models)
