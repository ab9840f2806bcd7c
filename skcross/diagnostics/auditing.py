"""Look for what makes results on a data set and its split misleading."""

from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.model_selection import check_cv

from skcross._typing import BoolArray, IntArray, Table
from skcross.data import Interactions, as_table, encode
from skcross.data.interactions import pair_matrix
from skcross.data.tables import read_times
from skcross.model_selection.twins import encode_every_row, find_twins, twin_matrix

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: The checks whose test rows can be answered from the training rows without any skill.
LEAKS = ("test pair in training", "test item's twin in training", "test review in training")

_SHORTEST_REVIEW = 30  # characters; people repeat "Great game!" without copying it


@dataclass(frozen=True, repr=False)
class Audit:
    """What :func:`audit` found. Print it or plot it.

    Attributes
    ----------
    table : pandas.DataFrame
        A row per check and domain: the ``count`` of rows that it finds, ``of`` how many, their
        ``share``, and whether they are a ``leak``.
    domains : pandas.DataFrame
        For each domain its ``rows, users, items, density, rows_per_user`` and ``shared_users``.
    overlap : pandas.DataFrame
        The number of users that each two domains have in common.
    twins : pandas.DataFrame
        ``item, domain, twin, twin_domain, users``: pairs of items that seem to be one product.
    leaks : pandas.Series of bool
        Whether each test row leaks, in the order and with the index of the test rows.
    """

    table: pd.DataFrame
    domains: pd.DataFrame
    overlap: pd.DataFrame
    twins: pd.DataFrame
    leaks: pd.Series

    def plot(self) -> "Figure":
        """Draw the overlap of the domains, and the share of the rows that each check finds."""
        from skcross.diagnostics.drawing import draw_audit

        return draw_audit(self.overlap, self.table)

    def __repr__(self) -> str:
        found = self.table[self.table["count"] > 0].reset_index()
        found["leak"] = found["leak"].map({True: "LEAK", False: ""})
        sections = [
            self.domains.astype(object).to_markdown(tablefmt="simple", floatfmt=".3g", intfmt=","),
            found.to_markdown(tablefmt="simple", index=False, floatfmt=".1%", intfmt=",")
            if len(found)
            else "No check found anything.",
        ]
        if len(self.leaks):
            sections.append(f"{self.leaks.sum():,} of {len(self.leaks):,} test rows leak.")
        return "\n\n".join(sections)


def audit(X: Table, test: Table = None, *, cv: Any = None) -> Audit:
    """Describe a data set, and find the rows that repeat, leak or cannot be predicted.

    Parameters
    ----------
    X : table
        The interactions, or only the training rows if `test` is given. Weights play no part.
    test : table, optional
        The held-out rows.
    cv : splitter or iterable of (train, test), optional
        In place of `test`: the first split of `X` is audited.

    Returns
    -------
    Audit

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> X = make_cross_domain(random_state=0).interactions
    >>> report = audit(X.iloc[:-100], X.iloc[-130:])
    >>> report.table.loc[("test pair in training", "music"), "count"].item()
    30
    """
    train, test = _split(as_table(X), test, cv)
    table = pd.concat([train, test], ignore_index=True)
    data, user, item = encode_every_row(table)
    domain, twins = data.catalogue.item_domain[item], find_twins(data)
    is_test = np.arange(len(table)) >= len(train)

    of_all = _check_rows(data, user, item, twins)
    of_test = _check_split(data, table, user, item, twins, is_test) if len(test) else {}
    names = pd.Index(data.catalogue.domains.values, name="domain")
    counts = {name: _count(found, domain, names) for name, found in of_all.items()}
    counts |= {name: _count(found, domain[is_test], names) for name, found in of_test.items()}
    findings = pd.concat(counts, names=["check"])
    findings["leak"] = findings.index.isin(LEAKS, level="check")
    leaks = np.any([np.zeros(len(test)), *(of_test[name] for name in of_test.keys() & LEAKS)], 0)

    visits = data.activity.sign()
    first, second = (data.catalogue.decode(twins[end].to_numpy()) for end in ("first", "second"))
    second.columns = pd.Index(["twin", "twin_domain"])
    return Audit(
        findings,
        _describe(data, np.bincount(domain)).set_axis(names),
        pd.DataFrame((visits.T @ visits).toarray(), names, names),
        pd.concat([first, second, twins["users"]], axis=1),
        pd.Series(leaks, test.index, name="leaks"),
    )


def _split(table: pd.DataFrame, test: Table, cv: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    if cv is not None:
        if test is not None:
            raise ValueError("Give either test or cv, not both.")
        if isinstance(cv, Integral):
            raise ValueError("cv must be a splitter, such as WarmSplit(), or a list of splits.")
        train_rows, test_rows = next(check_cv(cv).split(table))
        return table.iloc[train_rows], table.iloc[test_rows]
    if test is None:
        return table, table.iloc[:0]
    test = as_table(test, name="test")
    if ("domain" in table.columns) != ("domain" in test.columns):
        raise ValueError("Only one of X and test has a 'domain' column; give it to both.")
    # This raises for ids of different types, which would hide every leak.
    trained = encode(table.drop(columns="weight", errors="ignore"))
    trained.users.encode(test["user"])
    if "domain" not in test.columns or test["domain"].isin(table["domain"]).all():
        trained.catalogue.encode(test)
    return table, test


def _describe(data: Interactions, n_rows: IntArray) -> pd.DataFrame:
    visits, n_items = data.activity.sign(), np.diff(data.catalogue.offsets)
    n_users, n_pairs = visits.sum(axis=0), data.activity.sum(axis=0)
    columns = {
        "rows": n_rows,
        "users": n_users,
        "items": n_items,
        "density": n_pairs / n_users / n_items,
        "rows_per_user": n_pairs / n_users,
        "shared_users": (visits.sum(axis=1) > 1) @ visits,
    }
    return pd.DataFrame(columns)


def _check_rows(
    data: Interactions, user: IntArray, item: IntArray, twins: pd.DataFrame
) -> dict[str, BoolArray]:
    domain = data.catalogue.item_domain[item]
    is_shared = np.diff(data.activity.indptr) > 1
    is_isolated = is_shared @ data.activity == 0
    return {
        "repeated row": pd.MultiIndex.from_arrays([user, item]).duplicated(),
        "user's only row in the domain": data.activity[user, domain] == 1,
        "item's only row": data.item_degree[item] == 1,
        "item has a twin": np.isin(item, twins[["first", "second"]]),
        "domain shares no user": is_isolated[domain] & (data.n_domains > 1),
    }


def _check_split(
    data: Interactions,
    table: pd.DataFrame,
    user: IntArray,
    item: IntArray,
    twins: pd.DataFrame,
    is_test: BoolArray,
) -> dict[str, BoolArray]:
    """Tell for each check which of the test rows it finds."""
    seen = pair_matrix(user[~is_test], item[~is_test], (data.n_users, data.n_items))
    tested, domain = (user[is_test], item[is_test]), data.catalogue.item_domain[item]
    visits = pair_matrix(user[~is_test], domain[~is_test], (data.n_users, data.n_domains))
    is_known = visits.sum(axis=1)[tested[0]] > 0
    found = {
        "test pair in training": seen[tested],
        "test item's twin in training": (seen @ twin_matrix(twins, data.n_items))[tested],
        "test user not in training": ~is_known,
        "test user only in other domains": is_known & ~visits[tested[0], domain[is_test]],
        "test item not in training": seen.sum(axis=0)[tested[1]] == 0,
    }
    if "review" in table.columns:
        review = table["review"].astype("string").fillna("")
        written = pd.MultiIndex.from_arrays([user, pd.factorize(review)[0]])
        is_long = (review.str.len() >= _SHORTEST_REVIEW).to_numpy(bool)
        found["test review in training"] = written[is_test].isin(written[~is_test & is_long])
    if "time" in table.columns:
        time, latest = read_times(table), np.full(data.n_users, -np.inf)
        np.fmax.at(latest, user[~is_test], time[~is_test])
        found["user has later training rows"] = time[is_test] < latest[tested[0]]
        # Buying again later is behaviour to predict, not a copy of the answer.
        trained = pd.Series(np.where(is_test, np.nan, time)).groupby([user, item]).transform("max")
        is_repeat = (time > trained.to_numpy())[is_test]
        found["test pair repeats an earlier row"] = is_repeat
        found["test pair in training"] &= ~is_repeat
    return found


def _count(found: BoolArray, domain: IntArray, names: pd.Index) -> pd.DataFrame:
    count, total = (np.bincount(rows, minlength=len(names)) for rows in (domain[found], domain))
    table = pd.DataFrame({"count": count, "of": total}, names)[total > 0]
    return table.assign(share=table["count"] / table["of"])
