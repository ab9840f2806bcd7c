"""A read-only index of articles that gives tags their meaning."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np
import pandas as pd
from numpy.lib import format as npy
from numpy.typing import NDArray
from scipy import sparse

from skcross.data.files.atomic import replacing
from skcross.semantic.indexing import index_dump, index_texts, link_shares
from skcross.semantic.terms import count_terms

# A saved encyclopedia is this line and then eight .npy arrays, each at a multiple of 64 bytes.
_SIGNATURE = b"skcross encyclopedia 1\n"
_N_ARRAYS = 8


class Encyclopedia:
    """The words and links of a set of articles, indexed once for all models.

    Build one with `from_frame` or `from_dump`, keep it with `save`, and reopen it memory-mapped
    with `load`. It never changes, so `sklearn.base.clone` and `copy.deepcopy` share it, and
    joblib's workers map its arrays instead of receiving copies.

    Attributes
    ----------
    terms_ : ndarray of bytes
        The sorted vocabulary: English stems and Chinese words, in UTF-8.
    weights_ : sparse array of shape (n_terms, n_articles)
        ``(1 + ln count) · ln(n_articles / document frequency)``, each article scaled to length 1.
    links_ : sparse array of shape (n_articles, n_articles)
        ``1 / out-degree`` where the row's article links to the column's.

    Examples
    --------
    >>> import pandas as pd
    >>> wiki = Encyclopedia.from_frame(
    ...     pd.DataFrame({"title": ["Jazz", "Piano"], "text": ["swing bands", "keys, strings"]}),
    ...     links=pd.DataFrame({"source": ["Jazz"], "target": ["Piano"]}),
    ... )
    >>> wiki
    Encyclopedia(2 articles, 4 terms, 1 links)
    """

    def __init__(
        self,
        packed_titles: NDArray[np.uint8],
        terms: NDArray[np.bytes_],
        weights: sparse.csr_array,
        links: sparse.csr_array,
    ) -> None:
        self.packed_titles_ = packed_titles
        self.terms_ = terms
        self.weights_ = weights
        self.links_ = links

    @classmethod
    def from_frame(cls, articles: Any, links: Any = None) -> Self:
        """Index a table of articles.

        Parameters
        ----------
        articles : table with columns ``title`` and ``text``
            Plain text, in English, Chinese or both. A title only names its article: its words
            count if the text has them.
        links : table with columns ``source`` and ``target``, optional
            Titles. Repeats, self-links and links that leave ``articles`` are dropped.
        """
        titles, texts = _text_columns(articles, "articles", "title", "text")
        if titles.empty:
            raise ValueError("`articles` has no rows.")
        if titles.isna().any():
            raise ValueError(f"`articles` has {titles.isna().sum()} rows with a missing title.")
        sources = targets = np.empty(0, dtype=int)
        if links is not None:
            article_of = pd.Series(titles.index, index=titles)[~titles.duplicated().to_numpy()]
            sources, targets = (
                article_of.reindex(end, fill_value=-1).to_numpy()
                for end in _text_columns(links, "links", "source", "target")
            )
            if len(sources) and max(sources.max(), targets.max()) < 0:
                raise ValueError("No link names an article: `links` must hold their titles.")
        return cls(_pack(titles), *index_texts(texts), link_shares(sources, targets, len(titles)))

    @classmethod
    def from_dump(
        cls,
        path: str | os.PathLike | Iterable[str | os.PathLike],
        *,
        min_words: int = 1,
        n_jobs: int | None = None,
        verbose: bool = True,
    ) -> Self:
        """Index a MediaWiki XML dump in one streaming pass.

        Links are followed through redirects, and pages of other namespaces are skipped.

        Parameters
        ----------
        path : path or list of paths
            A ``pages-articles`` dump, or its several files: plain XML, ``.bz2``, ``.gz`` or
            ``.xz``.
        min_words : int, default=1
            Skip shorter articles. About 100 drops the stubs of a whole Wikipedia.
        n_jobs : int, optional
            Processes that strip markup and count words. Several files are also read in parallel.
        verbose : bool, default=True
            Show a progress bar.
        """
        given = [path] if isinstance(path, str | os.PathLike) else path
        paths = [Path(file).expanduser().absolute() for file in given]
        if not 0 < len({file.resolve(strict=True) for file in paths}) == len(paths):
            raise ValueError("A dump needs at least one file, and each file only once.")
        titles, terms, weights, links = index_dump(paths, min_words, n_jobs, verbose)
        return cls(_pack(titles), terms, weights, links)

    def save(self, path: str | os.PathLike) -> None:
        """Write the index to one file, which replaces an earlier one only when it is complete."""
        arrays = [self.packed_titles_, self.terms_]
        for matrix in (self.weights_, self.links_):
            arrays += [matrix.data, matrix.indices, matrix.indptr]
        with replacing(path) as file:
            file.write(_SIGNATURE)
            for array in arrays:
                file.write(bytes(-file.tell() % npy.ARRAY_ALIGN))
                npy.write_array(file, array, version=(1, 0), allow_pickle=False)

    @classmethod
    def load(cls, path: str | os.PathLike) -> Self:
        """Open a saved index memory-mapped: only the parts that are used are read."""
        with Path(path).expanduser().resolve().open("rb") as file:
            if file.read(len(_SIGNATURE)) != _SIGNATURE:
                raise ValueError(f"{path} is not a saved Encyclopedia; for a dump use from_dump.")
            try:
                titles, terms, *parts = (_map_array(file) for _ in range(_N_ARRAYS))
            except ValueError as error:
                raise ValueError(f"The encyclopedia {path} is truncated or damaged.") from error
        n_articles = len(parts[-1]) - 1
        weights = sparse.csr_array(tuple(parts[:3]), shape=(len(terms), n_articles))
        links = sparse.csr_array(tuple(parts[3:]), shape=(n_articles, n_articles))
        return cls(titles, terms, weights, links)

    @property
    def titles(self) -> NDArray[np.object_]:
        """The articles' titles, which name the concepts."""
        return np.array(self.packed_titles_.tobytes().decode().split("\0"), dtype=object)

    def look_up(self, texts: Iterable[str | None]) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Return the texts-by-terms counts, and the terms-by-articles weights of those terms.

        A term that no article holds has an empty row of weights.
        """
        counts, terms = count_terms(texts)
        rows = np.searchsorted(self.terms_, terms).clip(max=len(self.terms_) - 1)
        known = self.terms_[rows] == terms
        weights = self.weights_[rows[known]]
        offsets = weights.indptr[np.concatenate([[0], np.cumsum(known)])]
        shape = (len(terms), len(self))
        return counts, sparse.csr_array((weights.data, weights.indices, offsets), shape=shape)

    def __len__(self) -> int:
        return self.weights_.shape[1]

    def __repr__(self) -> str:
        sizes = f"{len(self):,} articles, {len(self.terms_):,} terms, {self.links_.nnz:,} links"
        return f"Encyclopedia({sizes})"

    def __sklearn_clone__(self) -> Self:
        return self

    def __deepcopy__(self, memo: dict) -> Self:
        return self


def check_encyclopedia(encyclopedia: object) -> Encyclopedia:
    """Return an estimator's ``encyclopedia`` parameter, or say how to make one."""
    if not isinstance(encyclopedia, Encyclopedia):
        raise ValueError(
            "`encyclopedia` must be an Encyclopedia, made by its from_frame, from_dump or load; "
            f"got {type(encyclopedia).__name__}."
        )
    return encyclopedia


def _text_columns(table: Any, name: str, *columns: str) -> list[pd.Series]:
    table = table.to_pandas() if hasattr(table, "to_pandas") else pd.DataFrame(table)
    if missing := [column for column in columns if column not in table]:
        raise ValueError(f"`{name}` lacks the columns {missing}; it has {list(table.columns)}.")
    return [table[column].astype("string").reset_index(drop=True) for column in columns]


def _pack(titles: Iterable[str]) -> NDArray[np.uint8]:
    return np.frombuffer("\0".join(title.replace("\0", "") for title in titles).encode(), np.uint8)


def _map_array(file: BinaryIO) -> NDArray:
    file.seek(-file.tell() % npy.ARRAY_ALIGN, os.SEEK_CUR)
    npy.read_magic(file)
    shape, _, dtype = npy.read_array_header_1_0(file)
    if dtype.hasobject:
        raise ValueError("Python objects cannot be mapped.")
    if shape == (0,):
        return np.empty(0, dtype)
    array = np.memmap(file.name, dtype, mode="r", offset=file.tell(), shape=shape)
    file.seek(array.nbytes, os.SEEK_CUR)
    return array
