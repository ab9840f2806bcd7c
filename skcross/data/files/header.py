"""Which column of a file plays which role."""

import codecs
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

# The heading of a role, or its alternatives; or else the role of each column in turn.
Columns = Mapping[str, str | Sequence[str | None] | None] | Sequence[str | None] | None

# How far down a file its header is looked for.
HEADER_ROWS = 100

_PEOPLE = "customer reviewer member visitor client account person"
_THINGS = "movie film book artist album track song game app product business hotel video article"


def _with_id(words: str) -> str:
    return " ".join(f"{word}id" for word in words.split())


# For each role, the headings that stand for it, in groups from the likeliest to the least likely.
# Two headings of one group in the same file are ambiguous.
_HEADINGS = {
    "user": ["user", "userid uid", _with_id(_PEOPLE), "username", _PEOPLE],
    "item": ["item", "itemid iid", "parentasin", _with_id(_THINGS), "asin isbn sku", _THINGS],
    "domain": ["domain", "domainid domainname"],
    "rating": ["rating", "ratings overall stars starrating bookrating userrating", "score"],
    "weight": ["weight", "confidence plays playcount", "count quantity"],
    "time": [
        "time",
        "timestamp unixreviewtime",
        "datetime",
        "date",
        "createdat ratedat reviewdate",
    ],
    "review": ["review", "reviewtext reviewbody", "text comment"],
    "friend": ["friend", "friendid"],
    "tag": ["tag", "tagname tagvalue", "tagid"],
    "title": ["title"],
    "text": ["text"],
    "source": ["source"],
    "target": ["target"],
}


def _simplify(heading: str) -> str:
    """Drop case, spacing, punctuation and the type that RecBole appends."""
    heading = unicodedata.normalize("NFKC", heading).casefold()
    return re.sub(r":(token|float)(_seq)?\s*$|[\W_]", "", heading)


class MissingColumnError(ValueError):
    """A row of headings lacks a column that is needed."""


@dataclass(frozen=True)
class Request:
    """The roles that a table must and may have, and what the caller said about the file."""

    required: tuple[str, ...]
    optional: tuple[str, ...]
    columns: Columns = None
    encoding: str = "utf-8"
    decimal: str | None = None
    time_format: str | None = None
    sheet: str | None = None
    option: str = "--columns"  # what the command line calls `columns`

    def __post_init__(self) -> None:
        try:
            object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name)
        except LookupError:
            raise ValueError(f"There is no encoding {self.encoding!r}.") from None
        if self.decimal not in {None, ".", ","}:
            raise ValueError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if isinstance(self.columns, str):
            raise TypeError(f"columns must be a dict or a list of roles, not {self.columns!r}.")
        named = [role for role in self.columns or () if role]
        if unknown := [role for role in named if role not in self.roles]:
            raise ValueError(f"columns names {unknown}, but the roles are {list(self.roles)}.")
        if self.order and not set(self.required) <= set(named):
            raise ValueError(f"A list of columns must include {list(self.required)}.")

    @property
    def roles(self) -> tuple[str, ...]:
        """All the roles, in the order of the result's columns."""
        return self.required + self.optional

    @property
    def order(self) -> list[str]:
        """The role of each column in turn, if the caller said that the file has no header."""
        if self.columns is None or isinstance(self.columns, Mapping):
            return []
        return [role or "" for role in self.columns]

    def locate(self, headings: Sequence[str]) -> dict[str, int]:
        """Return the position among `headings` of each role that is there."""
        given = self.columns if isinstance(self.columns, Mapping) else {}
        chosen = {
            role: [names] if names is None or isinstance(names, str) else names
            for role, names in given.items()
        }
        simple = [_simplify(heading) for heading in headings]
        taken = {_simplify(heading) for names in chosen.values() for heading in names if heading}
        matches = {}
        for role in self.roles:
            if role in chosen:
                groups = [{_simplify(heading)} for heading in chosen[role] if heading]
            else:
                groups = [set(group.split()) - taken for group in _HEADINGS[role]]
            found = ([i for i, name in enumerate(simple) if name in group] for group in groups)
            if positions := next(filter(None, found), None):
                matches[role] = positions
            elif role in self.required or all(chosen.get(role, [None])):
                wanted = chosen.get(role, [None])[0] or role
                raise MissingColumnError(
                    f"found no column {wanted!r} among {_show(headings)}. {self._advice(role)}"
                )
        for role, positions in matches.items():
            if len(positions) > 1:
                rivals = _show([headings[i] for i in positions])
                raise ValueError(f"each of {rivals} could be the {role}. {self._advice(role)}")
        return {role: positions[0] for role, positions in matches.items()}

    def is_header(self, row: Sequence[str]) -> bool:
        """Tell whether a row holds the usual headings, in a file that was said to have none."""
        usual = [" ".join(_HEADINGS[role]).split() for role in self.required]
        return all(any(_simplify(cell) in headings for cell in row) for headings in usual)

    def find_header(self, rows: Iterable[Sequence[str]]) -> tuple[int, dict[str, int]]:
        """Return the index of the first of `rows` that is a header, and its roles' positions."""
        complaint, widest = MissingColumnError("the file is empty."), 0
        for index, row in enumerate(rows):
            try:
                return index, self.locate(row)
            except MissingColumnError as error:
                # The first of the fullest rows is the one that was meant as the header.
                if (width := sum(bool(cell.strip()) for cell in row)) > widest:
                    complaint = MissingColumnError(
                        f"{error} If the file has no header, list its columns in order: "
                        f"columns={list(self.required)} or {self.option} {','.join(self.required)}."
                    )
                    widest = width
        raise complaint

    def _advice(self, role: str) -> str:
        return f"Name its column with columns={{'{role}': 'NAME'}} or {self.option} {role}=NAME."


def _show(headings: Sequence[str]) -> str:
    return ", ".join(repr(heading[:40]) for heading in headings[:20])
