"""The items of all domains under one numbering."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from skcross._typing import IntArray
from skcross.data.caching import CachesProperties
from skcross.data.ids import Ids, as_column, as_index
from skcross.data.tables import rows_by_domain


class Catalogue(CachesProperties):
    """Every (domain, item) pair, numbered so that each domain is one range of codes.

    Parameters
    ----------
    domains : Ids
        The domains.
    items : list of Ids
        The items of each domain.
    """

    def __init__(self, domains: Ids, items: list[Ids]) -> None:
        self.domains = domains
        self.items = items

    def __len__(self) -> int:
        return int(self.offsets[-1])

    @cached_property
    def offsets(self) -> IntArray:
        """The first code of each domain, and then the number of items."""
        return np.cumsum([0, *map(len, self.items)])

    @cached_property
    def item_domain(self) -> IntArray:
        """The domain code of each item."""
        return np.repeat(np.arange(len(self.items), dtype=np.int32), np.diff(self.offsets))

    @cached_property
    def _domain_codes(self) -> dict[Hashable, int]:
        return {name: code for code, name in enumerate(self.domains.values.tolist())}

    def span(self, domain: int) -> slice:
        """Return the range of codes of a domain's items."""
        return slice(int(self.offsets[domain]), int(self.offsets[domain + 1]))

    def find_domain(self, name: Hashable | None) -> int:
        """Return the code of the domain `name`; ``None`` stands for the only one."""
        check_domain(name, self._domain_codes)
        return 0 if name is None else self._domain_codes[name]

    def encode(self, frame: pd.DataFrame, domain: Hashable = None) -> tuple[IntArray, IntArray]:
        """Return the item code (-1 if unknown) and the domain code of each row.

        `domain` names the domain of a table that has no such column.
        """
        items = np.empty(len(frame), dtype=np.int32)
        domains = np.empty(len(frame), dtype=np.int32)
        ids = as_index(frame["item"])
        for name, rows in rows_by_domain(frame, domain):
            domains[rows] = code = self.find_domain(name)
            items[rows] = self.encode_in(code, ids if len(rows) == len(ids) else ids.take(rows))
        return items, domains

    def find(self, frame: pd.DataFrame) -> IntArray:
        """Return the item code of each row, or -1 if its item or its domain is unknown."""
        codes = np.full(len(frame), -1)
        for name, rows in rows_by_domain(frame):
            if (domain := self.domains.find([name])[0]) >= 0:
                codes[rows] = self.encode_in(domain, frame["item"].iloc[rows])
        return codes

    def encode_in(self, domain: int, ids: Any) -> IntArray:
        """Return the codes of item ids of one domain, with -1 for an unknown one."""
        local = self.items[domain].encode(ids)
        return np.where(local < 0, -1, local + self.offsets[domain])

    def require_in(self, domain: int, ids: Any) -> IntArray:
        """Do as `encode_in`, but raise an error for any unknown id."""
        where = f" in the domain {self.domains.values.tolist()[domain]!r}"
        return self.items[domain].require(ids, where) + self.offsets[domain]

    def decode(self, codes: IntArray) -> pd.DataFrame:
        """Return the table ``item, domain`` of some item codes."""
        domains = self.domains.decode(self.item_domain[codes])
        return pd.DataFrame({"item": as_column(self.ids.take(codes)), "domain": as_column(domains)})

    @cached_property
    def ids(self) -> pd.Index:
        """The id of each item."""
        columns = [pd.Series(as_column(ids.values)) for ids in self.items if len(ids)]
        if len({column.dtype.kind for column in columns} & {*"iuf"}) > 1:
            columns = [column.astype(object) for column in columns]  # or all would become floats
        return as_index(pd.concat(columns))


def check_domain(name: Hashable | None, domains: Iterable[Hashable]) -> None:
    """Raise an error that lists the `domains`, unless `name` singles one of them out."""
    known = list(domains)
    if name is None and len(known) > 1:
        raise ValueError(
            f"There are several domains, {known}: name one with domain= or, in a table, with a "
            "'domain' column."
        )
    if name is not None and name not in known:
        raise ValueError(f"Unknown domain {name!r}; choose one of {known}.")
