"""Decide which spellings are one tag."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from skcross.text.tokens import normalize, tokenize

_DASHES = str.maketrans(dict.fromkeys("‐‑‒–—−", "-"))
_PUNCTUATION = re.compile(
    r"""(?P<meaningful>
        (?:(?<=\d)|(?<=\d\ )) [^\w\s] (?=\ ?\d)  # 1.5, 1-5, 1/5
        | (?<![^\W_]) (?:[-!](?=[^\s-])|\.(?=\d))  # -36, !new, .5
        | (?<=\w) -$  # A-
        | (?<=\d) ['"\]] (?!s\b) | \[ (?=-?\d)  # 5', (0, 5], [0, 5)
        | [%‰*] | !(?==)
    ) | [^\w\s©®]""",
    re.VERBOSE,
)
_SYMBOL_CATEGORIES = {"Sm", "Sc", "So"}  # mathematics, currency and pictures


def tag_keys(names: Iterable[str]) -> NDArray[np.object_]:
    """Return a key for each tag, which two tags share if only their spelling differs.

    Case, accents, Chinese script and the punctuation between words are spelling. Symbols, signs
    and the punctuation of numbers are not: they follow the key's words, after a tab.

    Examples
    --------
    >>> len(set(tag_keys(["Hip-Hop", "hip hop", "hip_hop"]))), len(set(tag_keys(["電影", "电影"])))
    (1, 1)
    >>> len(set(tag_keys(["price<5", "price>5", "lat=-36", "lat=36", "kids=3+", "kids=3"])))
    6
    """
    texts = [normalize(name).strip() for name in names]
    keys = [
        "\t".join([" ".join(words), *_symbols(text.translate(_DASHES))]) if words else text
        for text, words in zip(texts, tokenize(texts).to_lists(), strict=True)
    ]
    return np.array(keys, dtype=object)


def without_symbols(keys: Iterable[str]) -> NDArray[np.object_]:
    """Reduce keys to their words."""
    return np.array([key.partition("\t")[0] for key in keys], dtype=object)


def _symbols(text: str) -> list[str]:
    """List the marks that carry meaning, each with the number of letters and digits before it."""
    symbols, n_letters, start = [], 0, 0
    for mark in _PUNCTUATION.finditer(text):
        n_letters += sum(map(str.isalnum, text[start : mark.start()]))
        start = mark.end()
        if mark["meaningful"] or unicodedata.category(mark[0]) in _SYMBOL_CATEGORIES:
            symbols.append(f"{n_letters}{mark[0]}")
    return symbols
