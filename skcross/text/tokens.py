"""Split English and Chinese texts into words, many texts at a time."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from itertools import chain, pairwise
from types import ModuleType

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

_HAN = "\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0003134f"
# Vowel signs and other marks are part of a word in Hindi, Thai or Arabic, yet they are not \w.
_MARKS = "".join(c for c in map(chr, range(0x300, 0x2000)) if unicodedata.category(c)[0] == "M")
_LETTERS = rf"(?:[^\W_{_HAN}][{_MARKS}]*)+"
_WORD = re.compile(rf"([{_HAN}]+)|([a-z](?:\+\+|#)(?![a-z0-9])|{_LETTERS}(?:['&]{_LETTERS})*)")
_HAS_HAN = re.compile(f"[{_HAN}]")
_LATIN_ACCENT = re.compile("(?<=[a-z])[\u0300-\u036f]+")
_DECADE_APOSTROPHE = re.compile(r"(?<=\d)'(?=s\b)")

# Lowers ASCII letters and blanks the ASCII characters that no word holds. The bytes of other
# UTF-8 characters are all above 127, and pass through.
_ASCII_FOLD = bytes(
    byte if byte > 127 or chr(byte).isalnum() or chr(byte) in "'&+#" else ord(" ")
    for byte in range(256)
).lower()


@dataclass(frozen=True)
class Tokens:
    """Many texts as codes: text ``i`` is ``words[codes[offsets[i]:offsets[i + 1]]]``."""

    words: NDArray[np.object_]  #: The distinct words, in order of first appearance.
    codes: NDArray[np.int32]
    offsets: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def counts(self) -> sparse.csr_array:
        """Return how often each text (row) holds each word (column), as float32."""
        counts = sparse.csr_array(
            (np.ones(len(self.codes), np.float32), self.codes, self.offsets),
            shape=(len(self), len(self.words)),
            copy=True,
        )
        # Transposing sorts in linear time, which beats sorting row by row.
        by_word = counts.tocsc()
        by_word.sum_duplicates()
        return by_word.tocsr()

    def to_lists(self) -> list[list[str]]:
        """Return each text as a list of words."""
        tokens = self.words[self.codes].tolist()
        return [tokens[start:stop] for start, stop in pairwise(self.offsets)]


def tokenize(texts: Iterable[str | None]) -> Tokens:
    """Split texts into lower-case words.

    Digits are kept, punctuation and Latin accents are dropped, and Chinese is simplified and
    segmented. A missing text has no words.

    Examples
    --------
    >>> tokenize(["Hip-Hop of the 80's, R&B and U2", None, "科幻小說和電影"]).to_lists()
    [['hip', 'hop', 'of', 'the', '80s', 'r&b', 'and', 'u2'], [], ['科幻小说', '和', '电影']]
    """
    # Compiled code cuts the texts into pieces at ASCII blanks and punctuation, so that Python
    # only has to look at each distinct piece, once.
    pieces = pc.ascii_split_whitespace(_fold_ascii(texts))
    coded = pieces.flatten().dictionary_encode()
    split = [_split(piece) for piece in coded.dictionary.to_pylist()]
    codes, words = pd.factorize(np.array(list(chain.from_iterable(split)), dtype=object))
    piece_codes = pa.LargeListArray.from_arrays(
        np.cumsum([0, *map(len, split)]), codes.astype(np.int32)
    ).take(coded.indices)
    return Tokens(
        words=words,
        codes=piece_codes.flatten().to_numpy(),
        offsets=piece_codes.offsets.to_numpy()[pieces.offsets.to_numpy()],
    )


def normalize(text: str) -> str:
    """Fold case, width, Latin accents and traditional Chinese spellings.

    Examples
    --------
    >>> normalize("Beyoncé ＵＫ 電影")
    'beyonce uk 电影'
    """
    if text.isascii():
        return text.lower()
    text = _LATIN_ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold())
    return simplified(unicodedata.normalize("NFC", text).replace("’", "'"))


def simplified(text: str) -> str:
    """Spell Chinese in simplified characters."""
    return _converter("t2s")(text) if _HAS_HAN.search(text) else text


def traditional(text: str) -> str:
    """Spell Chinese in traditional characters."""
    return _converter("s2t")(text) if _HAS_HAN.search(text) else text


def subwords(word: str) -> list[str]:
    """Return a word and, for a Chinese compound, the shorter words inside it.

    Examples
    --------
    >>> subwords("科幻小说")
    ['科幻', '小说', '科幻小说']
    """
    return _segmenter().cut_for_search(word) if _HAS_HAN.match(word) else [word]


def _fold_ascii(texts: Iterable[str | None]) -> pa.Array:
    if isinstance(texts, str):
        raise TypeError("Expected a sequence of texts, but got one string; put it in a list.")
    column = pd.Series(texts).astype("string[pyarrow]").fillna("")
    strings = pa.table({"text": column})["text"].cast(pa.large_string()).combine_chunks()
    _, offsets, characters = strings.buffers()
    folded = pa.py_buffer(characters.to_pybytes().translate(_ASCII_FOLD))
    return pa.LargeStringArray.from_buffers(len(strings), offsets, folded, offset=strings.offset)


def _split(piece: str) -> list[str]:
    if piece.isascii() and piece.isalnum():
        return [piece]
    words: list[str] = []
    for chinese, word in _WORD.findall(_DECADE_APOSTROPHE.sub("", normalize(piece))):
        words += _segmenter().cut(chinese) if chinese else [word]
    return words


@cache
def _converter(direction: str) -> Callable[[str], str]:
    try:
        import opencc
    except ModuleNotFoundError as error:
        raise ImportError("Chinese text needs OpenCC: pip install opencc.") from error
    return opencc.OpenCC(direction).convert


@cache
def _segmenter() -> ModuleType:
    import rjieba

    return rjieba
