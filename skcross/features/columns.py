"""The ways to turn a column into a block whose rows have length 1, or 0 where a cell is missing.

Each class is fitted by ``of``, which returns the reader together with the block of those cells.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.preprocessing import normalize

from skcross._typing import FloatArray, IntArray
from skcross.features.sentences import encode_sentences
from skcross.text.tokens import tokenize

_MAX_TERMS = 200_000
_N_KNOTS = 8
_MAX_WIDTH = 128
_MAX_EXAMPLES = 50_000


@dataclass(frozen=True, eq=False)
class Categories:
    """A column for each value that several rows share; a cell may hold a list of values.

    A value of one row alone links nothing, and may be private, so it is not kept.

    Attributes
    ----------
    names : pandas.Index
        The values, as lower-case text.
    rarity : ndarray
        The inverse document frequency of each.
    """

    read_as: ClassVar[str] = "categories"

    names: pd.Index
    rarity: FloatArray

    @classmethod
    def of(cls, cells: pd.Series) -> tuple[Self, sparse.csr_array]:
        """Learn the values of `cells`."""
        terms, found = cls._find_terms(cells)
        counts = np.bincount(found.indices, minlength=len(terms))
        kept = pd.DataFrame({"count": -counts, "name": terms})[counts > 1]
        kept = kept.sort_values(["count", "name"]).head(_MAX_TERMS).index.to_numpy()
        rarity = 1 + np.log((1 + len(cells)) / (1 + counts[kept]))
        reader = cls(terms[kept], rarity.astype(np.float32))
        return reader, reader._weigh(terms, found)

    def transform(self, cells: pd.Series) -> sparse.csr_array:
        """Return the block of `cells`, without the values that are new."""
        return self._weigh(*self._find_terms(cells))

    @staticmethod
    def _find_terms(cells: pd.Series) -> tuple[pd.Index, sparse.csr_array]:
        values = cells.reset_index(drop=True).explode().dropna()
        codes, distinct = pd.factorize(values)
        # A missing value turns the 7 of other rows into 7.0.
        spellings = pd.Series(distinct).astype("string").str.strip().str.lower()
        spelled, terms = spellings.str.removesuffix(".0").replace("", None).factorize()
        known = spelled[codes] >= 0
        pairs = values.index.to_numpy()[known], spelled[codes][known]
        return pd.Index(terms), _matrix(np.ones(known.sum()), *pairs, (len(cells), len(terms)))

    def _weigh(self, terms: pd.Index, found: sparse.csr_array) -> sparse.csr_array:
        entries = found.tocoo()
        columns = self.names.get_indexer(terms)[entries.col]
        rows, columns = entries.row[columns >= 0], columns[columns >= 0]
        return _matrix(self.rarity[columns], rows, columns, (found.shape[0], len(self.names)), True)


class Words(Categories):
    """TF-IDF of the words that several rows share."""

    read_as: ClassVar[str] = "words"

    @staticmethod
    def _find_terms(cells: pd.Series) -> tuple[pd.Index, sparse.csr_array]:
        tokens = tokenize(cells)
        return pd.Index(tokens.words, dtype="string"), tokens.counts()


class WordPairs(Categories):
    """TF-IDF of neighbouring words, which name a product line better than either word does."""

    read_as: ClassVar[str] = "word pairs"

    @staticmethod
    def _find_terms(cells: pd.Series) -> tuple[pd.Index, sparse.csr_array]:
        tokens = tokenize(cells)
        rows = np.repeat(np.arange(len(tokens)), np.diff(tokens.offsets))
        first = np.flatnonzero(rows[1:] == rows[:-1])
        codes, pairs = pd.factorize(
            tokens.codes[first].astype(np.int64) << 32 | tokens.codes[first + 1]
        )
        words = pd.Index(tokens.words, dtype="string")
        terms = words.take(pairs >> 32) + " " + words.take(pairs & 0xFFFFFFFF)
        return terms, _matrix(np.ones(len(codes)), rows[first], codes, (len(cells), len(terms)))


class FirstWord(Categories):
    """The first word of a text, which in a product's title is mostly its brand."""

    read_as: ClassVar[str] = "first word"

    @staticmethod
    def _find_terms(cells: pd.Series) -> tuple[pd.Index, sparse.csr_array]:
        tokens = tokenize(cells)
        rows = np.flatnonzero(np.diff(tokens.offsets))
        first, shape = tokens.codes[tokens.offsets[rows]], (len(cells), len(tokens.words))
        found = _matrix(np.ones(len(rows)), rows, first, shape)
        return pd.Index(tokens.words, dtype="string"), found


@dataclass(frozen=True, eq=False)
class Numbers:
    """A number is shared between its two nearest quantiles, so its unit and outliers do not matter.

    Attributes
    ----------
    knots : ndarray
        The quantiles.
    """

    read_as: ClassVar[str] = "numbers"

    knots: FloatArray

    @classmethod
    def of(cls, cells: pd.Series) -> tuple[Self, sparse.csr_array]:
        """Learn the quantiles of `cells`."""
        values = cls.read(cells)
        levels = np.linspace(0.02, 0.98, _N_KNOTS)
        knots = np.unique(np.quantile(values[~np.isnan(values)], levels, method="nearest"))
        reader = cls(knots if len(knots) > 1 else np.r_[np.nanmin(values), np.nanmax(values)])
        return reader, reader.transform(cells)

    @property
    def names(self) -> pd.Index:
        """What each column stands for."""
        return pd.Index([f"about {knot:.12g}" for knot in self.knots])

    def transform(self, cells: pd.Series) -> sparse.csr_array:
        """Return the block of `cells`."""
        values = self.read(cells)
        rows = np.flatnonzero(~np.isnan(values))
        place = np.interp(values[rows], self.knots, np.arange(len(self.knots)))
        left = np.minimum(place.astype(int), len(self.knots) - 2)
        shares, shape = np.r_[left + 1 - place, place - left], (len(cells), len(self.knots))
        return _matrix(shares, np.r_[rows, rows], np.r_[left, left + 1], shape, True)

    @staticmethod
    def read(cells: pd.Series) -> FloatArray:
        """Return the numbers, with NaN for a cell that holds none."""
        values = pd.to_numeric(cells, errors="coerce").to_numpy(np.float64, na_value=np.nan)
        return np.where(np.isfinite(values), values, np.nan)


class Dates(Numbers):
    """Dates, read as numbers of days."""

    read_as: ClassVar[str] = "dates"

    @property
    def names(self) -> pd.Index:
        """What each column stands for."""
        return pd.Index([f"about {np.datetime64(round(knot * 86400), 's')}" for knot in self.knots])

    @staticmethod
    def read(cells: pd.Series) -> FloatArray:
        """Return the days since 1970, with NaN for a cell that holds no date."""
        dates = pd.to_datetime(cells, errors="coerce", utc=True, format="ISO8601")
        seconds = dates.dt.tz_localize(None).to_numpy().astype("datetime64[s]")
        return (seconds - np.datetime64(0, "s")) / np.timedelta64(1, "D")


@dataclass(frozen=True, eq=False)
class Vectors:
    """Embeddings, centred and whitened, as a few directions would otherwise decide every cosine.

    Attributes
    ----------
    mean : ndarray of shape (n_inputs,)
    projection : ndarray of shape (n_inputs, n_outputs)
    """

    read_as: ClassVar[str] = "vectors"

    mean: FloatArray
    projection: FloatArray

    @classmethod
    def of(cls, cells: Any) -> tuple[Self, FloatArray]:
        """Learn the spread of `cells`: an array, or a column of lists."""
        vectors = _stack(cells)
        given = np.flatnonzero(np.isfinite(vectors).all(axis=1))
        examples = vectors[given[:: 1 + len(given) // _MAX_EXAMPLES]]
        mean = examples.mean(axis=0)
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(examples.T, bias=True)))
        variances, axes = variances[: -_MAX_WIDTH - 1 : -1], axes[:, : -_MAX_WIDTH - 1 : -1]
        # The mean variance keeps the weakest directions, which are noise, from being blown up.
        reader = cls(
            mean, (axes / np.sqrt(variances + variances.mean() + 1e-30)).astype(np.float32)
        )
        return reader, reader.transform(vectors)

    @property
    def names(self) -> pd.Index:
        """The number of each direction."""
        return pd.RangeIndex(self.projection.shape[1])

    def transform(self, cells: Any) -> FloatArray:
        """Return the block of `cells`."""
        vectors = _stack(cells, len(self.mean))
        if vectors.shape[1] != len(self.mean):
            raise ValueError(f"its vectors have {vectors.shape[1]} numbers, not {len(self.mean)}")
        whitened = vectors @ self.projection - self.mean @ self.projection
        return normalize(np.nan_to_num(whitened, copy=False, posinf=0, neginf=0), copy=False)


@dataclass(frozen=True, eq=False)
class EncodedTexts:
    """Texts as a ``text_encoder`` gives them. Each distinct text is encoded once.

    Attributes
    ----------
    encoder : transformer or str
        A fitted transformer, or the name of a sentence model.
    whitening : Vectors or None
        For dense results.
    names : pandas.Index
        What each column stands for.
    """

    read_as: ClassVar[str] = "encoded text"

    encoder: Any
    whitening: Vectors | None
    names: pd.Index

    @classmethod
    def of(cls, cells: pd.Series, encoder: Any) -> tuple[Self, Any]:
        """Fit a copy of `encoder` on the distinct texts of `cells`."""
        codes, texts = _distinct_texts(cells)
        if isinstance(encoder, str):
            encoded = encode_sentences(encoder, texts)
        else:
            encoder = clone(encoder, safe=False)
            encoded = encoder.fit_transform(texts)
        reader = cls(encoder, None, pd.RangeIndex(encoded.shape[1]))
        if not sparse.issparse(encoded):
            whitening = Vectors.of(np.asarray(encoded))[0]
            reader = cls(encoder, whitening, whitening.names)
        elif hasattr(encoder, "vocabulary_"):
            reader = replace(reader, names=pd.Index(encoder.get_feature_names_out()))
        return reader, reader._spread(encoded, codes)

    def transform(self, cells: pd.Series) -> Any:
        """Return the block of `cells`."""
        codes, texts = _distinct_texts(cells)
        texts = texts or [""]
        if isinstance(self.encoder, str):
            return self._spread(encode_sentences(self.encoder, texts), codes)
        return self._spread(self.encoder.transform(texts), codes)

    def _spread(self, encoded: Any, codes: IntArray) -> Any:
        if self.whitening is None:
            encoded = sparse.csr_array(normalize(encoded), dtype=np.float32)
        else:
            encoded = self.whitening.transform(np.asarray(encoded))
        rows = np.flatnonzero(codes >= 0)
        return (
            _matrix(np.ones(len(rows)), rows, codes[rows], (len(codes), encoded.shape[0])) @ encoded
        )


def _distinct_texts(cells: pd.Series) -> tuple[IntArray, list[str]]:
    codes, texts = cells.astype("string").factorize(sort=True)
    return codes, texts.tolist()


def _stack(cells: Any, width: int = 0) -> FloatArray:
    """Return a table of numbers, or a column of lists, as an array with NaN for missing ones."""
    if isinstance(cells, pd.DataFrame):
        return cells.to_numpy(dtype=np.float32, na_value=np.nan)
    if isinstance(cells, np.ndarray):
        return cells.astype(np.float32, copy=False)
    lengths = cells.map(len, na_action="ignore").to_numpy(dtype=float, na_value=0)
    if len(found := np.unique(lengths[lengths > 0])) > 1:
        raise ValueError(f"its vectors have different lengths, {found[0]:.0f} and {found[1]:.0f}")
    vectors = np.full((len(cells), int(found[0]) if len(found) else width), np.nan, np.float32)
    if len(found):
        vectors[lengths > 0] = cells[lengths > 0].tolist()
    return vectors


def _matrix(
    values: FloatArray,
    rows: IntArray,
    columns: IntArray,
    shape: tuple[int, int],
    unit: bool = False,
) -> sparse.csr_array:
    pairs = rows.astype(np.int32), columns.astype(np.int32)
    matrix = sparse.csr_array((values.astype(np.float32), pairs), shape=shape)
    matrix.eliminate_zeros()
    return normalize(matrix, copy=False) if unit and matrix.nnz else matrix
