"""The three kinds of request, and the experts that are asked about each."""

import numpy as np
from scipy import sparse

from skcross._typing import IntArray

#: A user has rows in the target, rows only elsewhere, or nothing but friends and tags.
CASES = ("warm", "cold", "no rows")
WARM, COLD, NO_ROWS = range(len(CASES))
USERS_PER_BLOCK = 64

#: Experts by name, with their weights in the blend that draws up the shortlist. An expert of weight
#: 0 only advises the ranker.
Roster = dict[str, float]

_SIDE_DATA_ON_USERS: Roster = {
    "friends": 1.0,
    "close friends": 0.0,
    "friends' favourites": 0.5,
    "friends of friends": 1.0,
    "circle": 0.5,
    "user tags": 0.5,
    "meaning of tags": 0.6,
    "company of tags": 0.6,
    "most tagged": 0.001,
}
_SIDE_DATA: Roster = {"item tags": 0.2, "reviews": 0.2, "same visit": 0.5, **_SIDE_DATA_ON_USERS}
_WARM: Roster = {
    "target cosine": 1.0,
    "target neighbours": 0.0,
    "target items": 0.7,
    "target early ridge": 0.7,
    "sources cosine": 0.2,
    "sources items": 1.0,
    "voters' broad tastes": 0.5,
    "voters' narrow tastes": 1.0,
    "peers": 0.1,
}
_COLD: Roster = {
    "sources cosine": 1.0,
    "sources walk": 0.3,
    "sources items": 0.5,
    "sources early ridge": 0.3,
    "broad tastes": 1.3,
    "narrow tastes": 0.3,
    "long walk": 0.4,
    "peers": 0.2,
    "popularity": 0.1,
}
_NO_ROWS: Roster = {"peers": 0.6, "popularity": 0.01}
_CLOSE_TRUST = 0.5
_MOST_ROWS_TO_REPASS = 2_000_000
_REPASSING = "ridge", "long walk"


def choose_rosters(trust: float, n_rows: int) -> list[Roster]:
    """Return a roster for each of `CASES`, given the `trust` in the best source."""
    warm, cold = _WARM | _SIDE_DATA, _COLD | _SIDE_DATA
    if trust > _CLOSE_TRUST:  # the domains are nearly one, and repay a fuller regression
        warm |= {"joined early ridge": 0.7, "joined ridge": 0.0}
        cold |= {"sources ridge": 0.0}
    if n_rows > _MOST_ROWS_TO_REPASS:  # these experts pass over the rows again and again
        warm, cold = (
            {name: weight for name, weight in each.items() if not name.endswith(_REPASSING)}
            for each in (warm, cold)
        )
    return [warm, cold, _NO_ROWS | _SIDE_DATA_ON_USERS]


def is_of_target(name: str) -> bool:
    """Tell whether an expert or a feature owes nothing to sources and side data."""
    return name.startswith("target")


def target_alone(roster: Roster) -> Roster:
    """Return the experts that know only the target."""
    return {name: weight for name, weight in roster.items() if is_of_target(name)}


def case_of(rows: sparse.csr_array, span: slice) -> IntArray:
    """Return the position in `CASES` of the user of each row."""
    has_rows = [np.diff(rows[:, span].indptr) > 0, np.diff(rows.indptr) > 0]
    return np.select(has_rows, [WARM, COLD], NO_ROWS)


def blocks_by_case(cases: IntArray) -> list[tuple[int, IntArray]]:
    """Split the positions in `cases` into small blocks, each with its case. Cases take turns."""
    casts = [np.flatnonzero(cases == case) for case in range(len(CASES))]
    return [
        (case, cast[start : start + USERS_PER_BLOCK])
        for start in range(0, max(map(len, casts)), USERS_PER_BLOCK)
        for case, cast in enumerate(casts)
        if start < len(cast)
    ]
