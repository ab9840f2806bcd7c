"""Build an encyclopedia's index from batches of articles."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import normalize

from skcross.semantic.mediawiki import Page, canonical_title, read_pages, text_and_links
from skcross.semantic.terms import TERM, count_terms

_BATCH_CHARACTERS = 8_000_000
_LONGEST_REDIRECT_CHAIN = 8

Index = tuple[list[str], NDArray[np.bytes_], sparse.csr_array, sparse.csr_array]


class _Rows:
    """A sparse matrix that grows by batches of rows, whose columns are named by keys."""

    def __init__(self) -> None:
        self.columns: defaultdict[Any, int] = defaultdict(count().__next__)
        self._batches: list[sparse.csr_array] = []

    def code(self, keys: Iterable[Any]) -> NDArray[np.int32]:
        return np.fromiter(map(self.columns.__getitem__, keys), np.int32)

    def append(self, values: NDArray, columns: NDArray[np.int32], offsets: NDArray) -> None:
        shape = (len(offsets) - 1, max(len(self.columns), 1))
        self._batches.append(sparse.csr_array((values, columns, offsets.astype(np.int32)), shape))

    def take(self) -> sparse.csr_array:
        batches, self._batches = self._batches, []
        for batch in batches:
            batch.resize(batch.shape[0], len(self.columns))
        return sparse.vstack(batches, format="csr")


def index_texts(texts: Any) -> tuple[NDArray[np.bytes_], sparse.csr_array]:
    """Return the sorted terms of a column of texts, and their weights in each text."""
    rows = _Rows()
    batch = texts.str.len().fillna(0).cumsum().to_numpy() // _BATCH_CHARACTERS
    for _, batch_texts in texts.groupby(batch):
        counts, terms = count_terms(batch_texts)
        rows.append(counts.data, rows.code(terms.tolist())[counts.indices], counts.indptr)
    return _weigh(rows)


def index_dump(path: Path, min_words: int, n_jobs: int | None, verbose: bool) -> Index:
    """Return a dump's titles, sorted terms, term weights and links, in one pass over it."""
    titles: list[str] = []
    redirects: dict[str, str] = {}
    term_rows, link_rows = _Rows(), _Rows()
    batches = _article_batches(read_pages(path, verbose), redirects)
    for batch_titles, counts, terms, links in Parallel(n_jobs, return_as="generator")(
        delayed(_analyse)(batch, min_words) for batch in batches
    ):
        titles += batch_titles
        term_rows.append(counts.data, term_rows.code(terms.tolist())[counts.indices], counts.indptr)
        targets = link_rows.code(chain.from_iterable(links))
        link_rows.append(np.ones(len(targets), bool), targets, np.cumsum([0, *map(len, links)]))
    if not titles:
        raise ValueError(f"The dump {path} holds no article of {min_words} or more words.")

    article_of = {canonical_title(title): article for article, title in enumerate(titles)}
    ends = np.array([_resolve(title, article_of, redirects) for title in link_rows.columns], int)
    written = link_rows.take().tocoo()
    return titles, *_weigh(term_rows), link_shares(written.row, ends[written.col], len(titles))


def link_shares(sources: NDArray, targets: NDArray, n_articles: int) -> sparse.csr_array:
    """Return 1 / out-degree for each distinct link between two articles; -1 is no article."""
    kept = (sources >= 0) & (targets >= 0) & (sources != targets)
    ends = (sources[kept].astype(np.int32), targets[kept].astype(np.int32))
    links = sparse.csr_array((np.ones(kept.sum(), bool), ends), shape=(n_articles, n_articles))
    return normalize(links.astype(np.float32), "l1", copy=False)


def _article_batches(pages: Iterator[Page], redirects: dict[str, str]) -> Iterator[list[Page]]:
    """Yield the articles in batches of bounded size, and note the redirects on the way."""
    batch, size = [], 0
    for page in pages:
        if page.redirect is not None:
            redirects[canonical_title(page.title)] = page.redirect
            continue
        batch.append(page)
        size += len(page.markup)
        if size >= _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _analyse(pages: list[Page], min_words: int) -> tuple:
    texts, links = zip(*(text_and_links(page.markup) for page in pages), strict=True)
    counts, terms = count_terms(texts)
    kept = np.flatnonzero(counts.sum(axis=1) >= min_words)
    return [pages[row].title for row in kept], counts[kept], terms, [links[row] for row in kept]


def _resolve(title: str, article_of: dict[str, int], redirects: dict[str, str]) -> int:
    for _ in range(_LONGEST_REDIRECT_CHAIN):
        if title not in redirects:
            break
        title = redirects[title]
    return article_of.get(title, -1)


def _weigh(rows: _Rows) -> tuple[NDArray[np.bytes_], sparse.csr_array]:
    """Turn counts into (1 + ln count) · ln(N / df), with every article of length 1."""
    if not rows.columns:
        raise ValueError("The articles hold no words.")
    terms = np.array(list(rows.columns), dtype=TERM)
    weights = rows.take()
    frequency = np.bincount(weights.indices, minlength=len(terms)).clip(min=1)
    np.log(weights.data, out=weights.data)
    weights.data += 1
    weights.data *= np.log(weights.shape[0] / frequency).astype(np.float32)[weights.indices]
    normalize(weights, copy=False)

    order = np.argsort(terms)
    weights.indices = np.argsort(order).astype(weights.indices.dtype)[weights.indices]
    return terms[order], weights.T.tocsr()
