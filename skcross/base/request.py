"""Read the arguments of ``recommend``: who is asking, and which items each may get."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.extensions import ExtensionArray

from skcross._typing import IntArray
from skcross.data import Catalogue, Ids, Interactions, as_table
from skcross.data.interactions import pair_matrix
from skcross.data.rows import pair_keys, ranges
from skcross.data.tables import is_table
from skcross.exceptions import warn
from skcross.linalg.rows import sorted_rows
from skcross.ranking import Eligible

_FEW_IDS = 128


class Audience(NamedTuple):
    """The users of one call, in the order asked.

    Attributes
    ----------
    everyone : Ids
        All the users whom the model knows.
    seen_rows : ndarray
        The codes in `everyone`, and so the rows in ``Interactions.seen``, or -1.
    codes : ndarray
        The codes among the users from whom the model has learned, or -1.
    asked : pandas.Index or None
        The ids, unless `seen_rows` tell them all. That of an anonymous session is None.
    """

    everyone: Ids
    seen_rows: IntArray
    codes: IntArray
    asked: pd.Index | None = None

    @classmethod
    def of(cls, users: Any, data: Interactions, history: Any = None) -> Self:
        """Read `users`: one id, several, or ``None`` for all of `data` and `history`."""
        everyone = data.everyone
        if users is None and history is not None:
            users = everyone.extended(history["user"])
        rows: IntArray
        if users is None:
            rows, asked = np.arange(len(everyone)), everyone.values
        else:
            rows, asked = _read_ids(users, everyone)
        audience = cls(everyone, rows, rows, asked)
        if data.muted is None:
            return audience
        return audience._replace(codes=data.users.find(audience.ids))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Put audiences one after another. A user may then come more than once."""
        asked = None
        if any(part.asked is not None for part in parts):
            ids = [one for part in parts for one in part.to_list()]
            asked = pd.Index(ids, dtype=object, tupleize_cols=False)
        rows = np.concatenate([part.seen_rows for part in parts])
        return cls(parts[0].everyone, rows, np.concatenate([part.codes for part in parts]), asked)

    @property
    def size(self) -> int:
        """The number of users."""
        return len(self.codes)

    @property
    def ids(self) -> pd.Index:
        """The ids, in the fitted dtype."""
        return self.everyone.decode(self.seen_rows) if self.asked is None else self.asked

    @property
    def is_anonymous(self) -> bool:
        """Whether these are the visitors of sessions that name no user."""
        return self.asked is not None and self.size > 0 and self.asked.values[0] is None

    def to_list(self) -> list[Any]:
        """Return the ids as Python's own values."""
        return self.everyone.to_list(self.seen_rows) if self.asked is None else self.asked.tolist()

    def take(self, rows: IntArray) -> Self:
        """Return some of the users."""
        asked = None if self.asked is None else self.asked.take(rows)
        return type(self)(self.everyone, self.seen_rows[rows], self.codes[rows], asked)

    def find(self, ids: Any, name: str, data: Interactions) -> IntArray:
        """Return the place in the audience of each of `ids`, or -1."""
        known = data.everyone.encode(ids)  # raises for ids of the wrong type
        if self.size == 1 and self.seen_rows[0] >= 0:  # spares a request a table of its ids
            places = np.where(known == self.seen_rows[0], 0, -1)
        else:
            places = Ids("user", self.ids).find(ids)
        if len(ids) and self.size and not np.count_nonzero((known >= 0) | (places >= 0)):
            warn(
                f"{name} has no effect: none of its users, such as {next(iter(ids))!r}, "
                "is known to the model or among those asked for. Check their ids."
            )
        return places


class Pairs(NamedTuple):
    """Items by catalogue code, each for one place in the audience or, with no `users`, for all."""

    users: IntArray | None
    items: IntArray

    def by_user(self, n_users: int) -> tuple[IntArray, IntArray]:
        """Return the same pairs, with the items that hold for all repeated for each user."""
        if self.users is not None:
            return self.users, self.items
        return np.arange(n_users).repeat(len(self.items)), np.tile(self.items, n_users)


def are_plain(ids: list[Any]) -> bool:
    """Tell whether `ids` are few, and of types that need none of pandas' conversions."""
    return len(ids) <= _FEW_IDS and {*map(type, ids)} <= {int, str}


def _read_ids(given: Any, known: Ids) -> tuple[IntArray, pd.Index | None]:
    """Return the codes of one id or several, each once, and the ids too if some are unknown."""
    is_array = isinstance(given, np.integer | np.ndarray | pd.Index | pd.Series | ExtensionArray)
    is_few = is_array and given.size <= _FEW_IDS and given.dtype.kind in "iuOU"
    few = given.tolist() if is_few else given
    few = few if isinstance(few, list) else [few]
    # A few known ids are the usual request, and need none of pandas' conversions.
    if are_plain(few) and not np.count_nonzero((codes := known.find([*dict.fromkeys(few)])) < 0):
        return codes, None
    codes = known.encode(ids := known.select(given))
    return codes, None if (codes >= 0).all() else known.conform(ids)


def read_items(given: Any, domain: int, catalogue: Catalogue) -> tuple[pd.Index, IntArray]:
    """Return one known item of `domain` or several, each once, and their catalogue codes."""
    codes, ids = _read_ids(given, catalogue.items[domain])
    if ids is not None:
        unknown, names = ids[codes < 0].tolist()[0], catalogue.domains.values.tolist()
        found = find_items([unknown], catalogue, range(len(names)))[:, 0]
        holders = [name for name, code in zip(names, found, strict=True) if code >= 0]
        hint = f" It is in {holders}: name one with domain=." if holders else ""
        raise ValueError(
            f"The model knows no item {unknown!r} in the domain {names[domain]!r}.{hint}"
        )
    return catalogue.items[domain].decode(codes), codes + catalogue.offsets[domain]


def read_domains(names: Any, default: Hashable | None, catalogue: Catalogue) -> list[int]:
    """Return the codes of one domain or of a list of them."""
    if not isinstance(names, list | set | np.ndarray | pd.Index | pd.Series):
        return [catalogue.find_domain(default if names is None else names)]
    if not len(names):
        raise ValueError("domain is an empty list; name at least one.")
    return sorted({catalogue.find_domain(name) for name in names})


def read_filter(
    given: Any, name: str, audience: Audience | None, data: Interactions, domains: Sequence[int]
) -> Pairs | None:
    """Code `candidates` or `exclude`. An item that names no domain is sought in all `domains`."""
    if given is None:
        return None
    catalogue, users = data.catalogue, None
    table = as_filter_table(given, name) if is_table(given) else None
    if table is not None:
        ids = table["item"]
    elif isinstance(given, list) and are_plain(given):
        ids = given  # Repeats do no harm.
    else:
        ids = catalogue.items[domains[0]].select(given)
    if table is not None and "domain" in table.columns:
        items = catalogue.encode(table)[0][None]
    else:
        items = find_items(ids, catalogue, domains)
    warn_if_unmatched(name, ids, items)
    if table is not None and "user" in table.columns:
        if audience is None:
            raise ValueError(f"These {name} are items, so they take no 'user' column.")
        users = np.tile(audience.find(table["user"], name, data), len(items))
        kept = (users >= 0) & (items.ravel() >= 0)
        return Pairs(users[kept], items.ravel()[kept])
    return Pairs(None, items[items >= 0])


def find_items(ids: Any, catalogue: Catalogue, domains: Sequence[int]) -> IntArray:
    """Return the code of each id in each of `domains`, or -1, as domains by ids."""
    if len(domains) == 1:
        return catalogue.encode_in(domains[0], ids)[None]
    local = np.stack([catalogue.items[domain].find(ids) for domain in domains])
    if local.size and local.max() < 0:
        catalogue.items[domains[0]].encode(ids)  # raises for ids of the wrong type
    return np.where(local < 0, -1, local + catalogue.offsets[list(domains), None])


def warn_if_unmatched(name: str, ids: Any, items: IntArray) -> None:
    """Warn if some items were given, and the model knows none of them."""
    if items.size and not np.count_nonzero(items >= 0):
        warn(
            f"The model knows none of the items of {name}, such as {next(iter(ids))!r}. Check "
            "their ids and their domain."
        )


def find_eligible(
    data: Interactions,
    domain: int,
    tie_rank: IntArray,
    seen_rows: IntArray,
    candidates: Pairs | None = None,
    excluded: Sequence[Pairs] = (),
) -> Eligible:
    """Combine the filters of one call, for users whose rows in ``data.seen`` are `seen_rows`."""
    span, n_users = data.span(domain), len(seen_rows)
    allowed, only = np.ones(len(tie_rank), dtype=bool), None
    if candidates is not None and candidates.users is None:
        allowed = np.zeros(len(tie_rank), dtype=bool)
        allowed[_within(span, candidates.items)] = True
    elif candidates is not None:
        only = pair_matrix(*candidates, (n_users, data.n_items))[:, span]  # type: ignore[arg-type]
    keys = []
    for users, items in excluded:
        if users is None or n_users == 1:
            allowed[_within(span, items)] = False
        else:
            keys.append(pair_keys(users, items))
    if not keys:
        return Eligible(allowed, tie_rank, data.seen, seen_rows, span.start, only)

    positions, owners = ranges(data.seen.indptr, seen_rows)
    pairs = np.sort(np.concatenate([pair_keys(owners, data.seen.indices[positions]), *keys]))
    is_first = np.ones(len(pairs), dtype=bool)
    is_first[1:] = pairs[1:] != pairs[:-1]
    pairs = pairs[is_first]
    starts = pairs.searchsorted(np.arange(n_users + 1) << 32)
    blocked = sorted_rows(np.ones(len(pairs), dtype=bool), pairs & 0xFFFFFFFF, starts, data.n_items)
    return Eligible(allowed, tie_rank, blocked, np.arange(n_users), span.start, only)


def as_filter_table(table: Any, name: str) -> pd.DataFrame:
    """Check a table of (user, item) pairs, or one of nothing but items and their domains."""
    columns = column_names(table)
    # With any other column, a misnamed user column would silently apply to everyone.
    if "user" not in columns and not set(columns) <= {"item", "domain"}:
        raise ValueError(
            f"{name} has no column 'user'; its columns are {list(columns)}. For items that hold "
            "for everyone, pass only the 'item' column."
        )
    required = ("user", "item") if "user" in columns else ("item",)
    return as_table(table, required, name=name, allow_empty=True)


def column_names(table: Any) -> Sequence[Hashable]:
    """Return the columns of a table; those of an array start with user and item."""
    if isinstance(table, pd.DataFrame):
        return table.columns.tolist()
    if hasattr(type(table), "collect_schema"):  # A lazy Polars frame warns if asked for `columns`.
        return table.collect_schema().names()
    if isinstance(table, pa.Table | pa.RecordBatch | pa.RecordBatchReader):
        return table.schema.names
    return getattr(table, "columns", ["user", "item"])


def _within(span: slice, items: IntArray) -> IntArray:
    return items[(items >= span.start) & (items < span.stop)] - span.start
