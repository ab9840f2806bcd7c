"""Which column of a file plays which role."""

import codecs
import re
import shlex
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

# The heading of a role, or its alternatives; or else the role of each column in turn.
Columns = Mapping[str, str | Sequence[str | None] | None] | Sequence[str | None] | None

# How far down a file its header is looked for.
HEADER_ROWS = 100
# How exports write that there is no id. "NA" is Namibia, and "Nan" a name.
MISSING_IDS = (
    *("NULL", "null", "Null", "(null)", "[NULL]", r"\N", "None", "none", "NONE", "nil"),
    *("undefined", "(not set)", "NaN", "nan", "<NA>", "N/A", "n/a", "#N/A", "(blank)"),
    *("#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!"),
)


def _with_ids(words: str) -> str:
    return " ".join(f"{word} {word}id" for word in words.split())


_HEADINGS = {
    "user": "uid username "
    + _with_ids("user customer reviewer member visitor client account person"),
    "item": "iid asin parentasin isbn sku "
    + _with_ids("item movie film book artist album track song game app product business hotel")
    + " video videoid article articleid",
    "domain": "domain domainid domainname",
    "rating": "rating ratings overall stars starrating bookrating userrating score",
    "weight": "weight confidence plays playcount count quantity",
    "time": "time timestamp unixreviewtime datetime date createdat ratedat reviewdate eventtime "
    "eventtimestamp orderdate invoicedate purchasedate transactiondate",
    "review": "review reviewtext reviewbody text comment",
    "event": "event eventtype eventname action actiontype behavior behaviortype interactiontype",
    "label": "label click clicked isclick liked",
    "friend": "friend friendid",
    "tag": "tag tags tagname tagvalue tagid",
}
# Patterns that count only where no usual heading fits the role, and just one heading fits them.
_RARER_HEADINGS = {"user": "(household|shopper|subscriber)id", "time": r".+timestamp"}
_MOST_SHOWN = 200


@lru_cache(4096)
def _simplify(heading: str) -> str:
    """Drop case, spacing, punctuation and the type that RecBole appends."""
    heading = unicodedata.normalize("NFKC", heading).casefold()
    return re.sub(r":(token|float)(_seq)?\s*$|[\W_]", "", heading)


def fits(heading: str, role: str) -> bool:
    """Tell whether a heading is one of the usual ones for a role."""
    return _simplify(heading) in _HEADINGS.get(role, role).split()


class MissingColumnError(ValueError):
    """No row of headings has the columns that are needed."""


@dataclass(frozen=True)
class Header:
    """A table's headings, and the position among them of each column to read, by its new name."""

    headings: Sequence[str]
    positions: dict[str, int]

    @property
    def taken(self) -> dict[str, str]:
        """The heading of each column to read."""
        return {name: self.headings[position] for name, position in self.positions.items()}

    @property
    def unused(self) -> list[str]:
        """The headings of the other columns."""
        used = self.positions.values()
        return [name for i, name in enumerate(self.headings) if i not in used and name.strip()]


@dataclass(frozen=True)
class Request:
    """The roles that a table must and may have, and what the caller said about the file.

    `hints` are headings that were named for other files, and count here if this file has them.
    With `keeps_rest`, the columns that have no role are read too.
    """

    required: tuple[str, ...]
    optional: tuple[str, ...]
    keeps_rest: bool = False
    columns: Columns = None
    header: bool | None = None
    encoding: str = "utf-8"
    decimal: str | None = None
    time_format: str | None = None
    sheet: str | None = None
    missing: Sequence[str] | None = None
    skip_invalid: bool = False
    hints: Mapping[str, Sequence[str | None]] = field(default_factory=dict)
    option: str = "--columns"  # what the command line calls `columns`

    def __post_init__(self) -> None:
        try:
            object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name)
        except LookupError:
            raise ValueError(f"There is no encoding {self.encoding!r}.") from None
        if self.decimal not in {None, ".", ","}:
            raise ValueError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        for name in ("columns", "missing"):
            if isinstance(text := getattr(self, name), str):
                raise TypeError(f"{name} must be a list, not the text {text!r}.")
        named = [role for role in self.columns or () if role]
        if unknown := [role for role in named if role not in self.roles]:
            raise ValueError(f"columns names {unknown}, but the roles are {list(self.roles)}.")
        if self.order and (self._lacking(named) or len(set(named)) < len(named)):
            raise ValueError(f"A list of columns needs {list(self.required)}, and no role twice.")

    @property
    def roles(self) -> tuple[str, ...]:
        """All the roles, in the order of the result's columns."""
        return self.required + self.optional

    @property
    def order(self) -> list[str]:
        """The role of each column in turn, if the caller listed them."""
        if self.columns is None or isinstance(self.columns, Mapping):
            return []
        return [role or "" for role in self.columns]

    def named(self, role: str) -> Sequence[str | None]:
        """Return the headings that the caller gave for a role. None lets a file do without."""
        names = self.columns.get(role, []) if isinstance(self.columns, Mapping) else []
        return [names] if names is None or isinstance(names, str) else names

    def locate(self, headings: Sequence[str]) -> Header:
        """Find the roles among `headings`, and refuse if two of them could play one."""
        matches = self._match(headings)
        if self._lacking(matches):
            raise self.complaint([headings])
        if doubts := {role: found for role, found in matches.items() if len(found) > 1}:
            rivals = {role: [headings[i] for i in found] for role, found in doubts.items()}
            causes = [
                f"each of {show(names)} could be the {role}" for role, names in rivals.items()
            ]
            if any(len(set(names)) < len(names) for names in rivals.values()):
                raise ValueError(f"{', and '.join(causes)}. Give them different headings.")
            # An id is likelier to be meant than a name.
            best = {role: max(names, key=_is_id) for role, names in rivals.items()}
            raise ValueError(f"{', and '.join(causes)}. Choose, as in {self.advice(best)}.")
        positions = {role: found[0] for role, found in matches.items()}
        if len(set(positions.values())) < len(positions):
            raise ValueError(f"one column is named for two roles in {self.columns}.")
        for position, heading in enumerate(headings if self.keeps_rest else ()):
            if (name := heading.strip()) and position not in positions.values():
                while name in positions or name in self.roles:
                    name += "_"
                positions[name] = position
        return Header(headings, positions)

    def find_header(self, rows: Sequence[Sequence[str]]) -> int | None:
        """Return the index of the first of `rows` that has the headings that are needed."""
        widest = 0
        for index, row in enumerate(rows):
            width = sum(bool(cell.strip()) for cell in row)
            # Below a header that is not recognised, "7,42,member,book" is no header either.
            may_be_header = width > widest or 2 * sum(map(_is_words, row)) > width
            if may_be_header and not self._lacking(self._match(row)):
                return index
            widest = max(widest, width)
        return None

    def listed(self, rows: Sequence[Sequence[str]], order: Sequence[str]) -> tuple[int, Header]:
        """Return how many of the first `rows` are a header (0 or 1), given each column's role."""
        first, *others = rows
        roles = {role: order.index(role) for role in self.roles if role in order}
        positions = {role: i for role, i in roles.items() if None not in self.named(role)}
        is_header = self.header
        if is_header is None:
            is_header = all(fits(first[i], role) for role, i in roles.items())
            if not is_header and _may_be_header(first, others, self.required):
                raise ValueError(
                    f"the first row, {show(first)}, may be a header. If it is, skip it with "
                    "header=True or --header. If it is data, give header=False or --no-header."
                )
        return int(is_header), Header([f"column {i + 1}" for i in range(len(order))], positions)

    def complaint(self, rows: Iterable[Sequence[str]]) -> MissingColumnError:
        """Say what is missing from the one of `rows` that is likeliest to be meant as a header."""

        def likelihood(row: Sequence[str]) -> tuple[int, int]:
            n_words = sum(map(_is_words, row))
            return len(self._match(row)) * (2 * n_words > len(row)), n_words

        row = max((row for row in rows if "".join(row).strip()), key=likelihood, default=None)
        if row is None:
            return MissingColumnError("the file is empty.")
        lacking = self._lacking(matches := self._match(row))
        wanted = " or ".join(repr(next(iter(self.named(role)), None) or role) for role in lacking)
        cures = []
        if matches or not any(cell.strip().isdecimal() for cell in row):
            if needed := [role for role in lacking if role in self.required]:
                cures.append(f"Name the heading with {self.advice(dict.fromkeys(needed, 'NAME'))}.")
            else:
                cures.append(
                    f"If only some files have it, add {self.advice(dict.fromkeys(lacking))}"
                )
            if "tag" in lacking:
                cures.append("For a column of free text, say text in place of tag.")
        if not matches and len(row) >= len(self.required):
            index = [] if row[0].strip() or len(row) == len(self.required) else [None]
            order = [*index, *self.required, *[None] * len(row)][: len(row)]
            cures.append(
                f"If the file has no header, list its columns in order, as in columns={order} or "
                f"{self.option} {','.join(role or '' for role in order)}"
            )
        return MissingColumnError(f"found no column {wanted} among {show(row)}. {' '.join(cures)}")

    def advice(self, names: Mapping[str, str | None]) -> str:
        """Spell a choice of headings for Python and for the command line."""
        pairs = ",".join(f"{role}={(name or '').replace(',', ' ')}" for role, name in names.items())
        return f"columns={dict(names)} or {self.option} {shlex.quote(pairs)}"

    def _match(self, headings: Sequence[str]) -> dict[str, list[int]]:
        """Return the positions of the headings that could play each role."""
        simple = list(map(_simplify, headings))
        matches: dict[str, list[int]] = {}
        for role in self.roles:
            for name in filter(None, self.named(role) or self.hints.get(role, ())):
                found = [i for i, heading in enumerate(headings) if heading.strip() == name.strip()]
                found = found or [
                    i for i, heading in enumerate(simple) if heading == _simplify(name)
                ]
                if found:
                    matches.setdefault(role, found)
        taken = {position for found in matches.values() for position in found}
        for role in self.roles:
            if role in matches or self.named(role) or None in self.hints.get(role, ()):
                continue
            free = [i for i in range(len(headings)) if i not in taken]
            found = [i for i in free if fits(headings[i], role)]
            if not found and (pattern := _RARER_HEADINGS.get(role)):
                rarer = [i for i in free if re.fullmatch(pattern, simple[i])]
                found = rarer if len(rarer) == 1 else []
            # In Amazon's reviews, an ASIN is one size or colour of its parent.
            if {simple[i] for i in found} == {"asin", "parentasin"}:
                found = [simple.index("parentasin")]
            if found and not (role == "text" and "tag" in matches):
                matches[role] = found
        if "tag" in matches and self.named("text"):
            del matches["tag"]
        return {role: matches[role] for role in self.roles if role in matches}

    def _lacking(self, found: Iterable[str]) -> list[str]:
        present = {*found, "tag"} if "text" in found else {*found}
        named = [role for role in self.optional if self.named(role) and all(self.named(role))]
        return [role for role in (*self.required, *named) if role not in present]


def _is_id(heading: str) -> bool:
    return _simplify(heading).endswith("id")


def _is_words(cell: str) -> bool:
    return bool(cell.strip()) and not re.search(r"\d", cell)


def _may_be_header(
    first: Sequence[str], others: Sequence[Sequence[str]], roles: Sequence[str]
) -> bool:
    """Look for a usual heading, pandas' 0,1,2, or a word above a column of numbers."""
    filled = [cell.strip() for cell in first if cell.strip()]
    is_numbered = len(filled) > 1 and filled == [str(n) for n in range(len(filled))]
    for cell, *below in zip(first, *others, strict=False):
        is_usual = cell not in below and any(fits(cell, role) for role in roles)
        stands_out = _is_words(cell) and not any(map(_is_words, below))
        stands_out |= bool(re.search("[A-Za-z]", cell)) and all(map(str.isdecimal, below))
        if is_usual or (below and stands_out):
            return True
    return is_numbered


def show(cells: Sequence[str]) -> str:
    """List headings or cells in a message."""
    shown = [repr(cell if len(cell) <= 80 else cell[:80] + "...") for cell in cells[:_MOST_SHOWN]]
    return ", ".join(shown) + (f" and {len(cells) - len(shown)} more" * (len(cells) > len(shown)))
