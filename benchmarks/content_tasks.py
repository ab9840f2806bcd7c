"""The real tasks with tables of features. SKCROSS_DATA names the folder of the tables."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from skcross.datasets import load_table
from skcross.exceptions import expecting_unknown_users
from skcross.metrics import evaluate
from skcross.model_selection import ColdItemSplit, NewDomainSplit

# The table and the domains of each task; the last domain is the target.
DEVELOPMENT = {
    "kitchen": ("amazon-food-kitchen", ["food", "kitchen"]),
    "beauty": ("amazon-seq", ["toys", "beauty"]),
    "nutrition": ("complete-journey", ["cosmetics", "meat-pckgd", "nutrition"]),
}
REPORTING = {
    "food": ("amazon-food-kitchen", ["kitchen", "food"]),
    "toys": ("amazon-seq", ["beauty", "toys"]),
    "scientific": ("amazon-2018", ["instruments", "scientific"]),
    "instruments": ("amazon-2018", ["scientific", "instruments"]),
    "drugstore": ("complete-journey", ["deli", "pastry", "drug gm"]),
}


@dataclass(frozen=True)
class Task:
    """Rows to fit on, rows of one domain to predict, and the table of all titled items."""

    train: pd.DataFrame
    test: pd.DataFrame
    products: pd.DataFrame
    target: str

    @classmethod
    def load(cls, name: str) -> Self:
        """Return all the rows as training rows."""
        table, domains = (DEVELOPMENT | REPORTING)[name]
        products = load_table(f"{table}-items").dropna(subset="title")
        products = products[products["domain"].isin(domains)].dropna(axis=1, how="all")
        X = load_table(table)[["user", "item", "domain"]].merge(products[["item", "domain"]])
        products = products.merge(X[["item", "domain"]].drop_duplicates())
        # Ties go to the smaller id, and a shop's smaller ids are older, more popular products.
        ids = products["item"].unique()
        new_id = pd.Series(np.random.default_rng(0).permutation(len(ids)), ids)
        X, products = (rows.assign(item=rows["item"].map(new_id)) for rows in (X, products))
        return cls(X, X[:0], products, domains[-1])

    def new_items(self, seed: int = 0) -> Self:
        """Hold out a fifth of the target's items."""
        return self._split(ColdItemSplit(self.target, n_splits=1, random_state=seed))

    def new_domain(self, keep: float, seed: int = 0) -> Self:
        """Hold out the target's rows, but for a share of its users."""
        return self._split(NewDomainSplit(self.target, keep=keep, n_splits=1, random_state=seed))

    def _split(self, splitter: Any) -> Self:
        train, test = next(splitter.split(self.train))
        return replace(self, train=self.train.iloc[train], test=self.train.iloc[test])

    def users(self, n_users: int | None) -> np.ndarray:
        """Return some of the test users who have a training row."""
        users = np.intersect1d(self.test["user"].unique(), self.train["user"].unique())
        return np.random.default_rng(0).permutation(users)[:n_users]

    def ndcg(self, model: Any, *, among_new: bool = True, n_users: int | None = None) -> float:
        """Return the NDCG@10 of a fitted model, among the held-out items or the whole domain."""
        users, candidates = self.users(n_users), self.test["item"].unique() if among_new else None
        with expecting_unknown_users():
            lists = model.recommend(users, domain=self.target, candidates=candidates)
        return evaluate(lists, self.test[self.test["user"].isin(users)], ["ndcg@10"])["ndcg@10"]
