"""Ids that were read as text, as those of a fitted model."""

import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

from skcross.data import Ids, Interactions
from skcross.data.files.header import MISSING_IDS


def as_known(texts: Iterable[str], *known: Ids) -> pd.Index:
    """Return the known id that each text spells, or else a new one of the same type."""
    codes, distinct = pd.factorize(pd.Index(texts))
    exact, near = dict[str, Any](), dict[str, Any]()
    for values in (ids.values for ids in known):
        spelled = values.map(str) if values.dtype == object else values.astype(str)
        # The reader trims an id, and takes 7.0 for 7.
        for found, keys in (exact, spelled), (near, spelled.str.strip().str.removesuffix(".0")):
            is_asked = keys.isin(distinct)
            found.update(zip(keys[is_asked], values[is_asked].tolist(), strict=True))
    by_text = near | exact
    numeric = not any(isinstance(value, str) for ids in known for value in ids.values[:100])

    def newcomer(text: str) -> Any:
        return int(text) if numeric and re.fullmatch(r"0|-?[1-9][0-9]*", text) else text

    converted = [by_text[text] if text in by_text else newcomer(text) for text in distinct]
    return pd.Index(converted, tupleize_cols=False).take(codes)


def with_known_ids(table: pd.DataFrame, data: Interactions) -> pd.DataFrame:
    """Convert the id columns of `table`."""
    known = {
        "user": [data.everyone],
        "friend": [data.everyone],
        "item": data.catalogue.items,
        "domain": [data.catalogue.domains],
    }
    roles = known.keys() & table.columns
    return table.assign(**{role: as_known(table[role], *known[role]) for role in roles})


def missing_ids(data: Interactions) -> list[str]:
    """Return what stands for no id, less any spelling that the model knows as one."""
    spellings = pd.Index(MISSING_IDS)
    for ids in (data.everyone, data.catalogue.domains, *data.catalogue.items):
        spellings = spellings[ids.find(spellings) < 0]
    return spellings.tolist()
