"""Build an encyclopedia's index from batches of articles."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from itertools import chain, count, groupby
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import normalize
from tqdm.auto import tqdm

from skcross._typing import IntArray
from skcross.semantic.mediawiki import Page, read_pages
from skcross.semantic.terms import TERM, count_terms
from skcross.semantic.wikitext import canonical_title, text_and_links
from skcross.text.tokens import simplified

_BATCH_CHARACTERS = 8_000_000
_LONGEST_REDIRECT_CHAIN = 8

#: A row per article, and the name of each column: a term, or the title linked to.
_Named: TypeAlias = tuple[sparse.csr_array, list]


class _Part(NamedTuple):
    """What some pages of a dump contribute to the index."""

    titles: list[str]
    counts: _Named
    links: _Named
    redirects: dict[str, str]


class _Stack:
    """Stacks matrices whose columns are matched by name, holding each name once."""

    def __init__(self) -> None:
        self._columns: defaultdict[Hashable, int] = defaultdict(count().__next__)
        self._blocks: list[sparse.csr_array] = []

    def append(self, matrix: sparse.csr_array, names: list) -> None:
        columns = np.fromiter(map(self._columns.__getitem__, names), np.int32)[matrix.indices]
        offsets = matrix.indptr.astype(np.int32 if matrix.nnz < 2**31 else np.int64)
        shape = matrix.shape[0], len(self._columns)
        self._blocks.append(sparse.csr_array((matrix.data, columns, offsets), shape))

    def pop(self) -> _Named:
        blocks, self._blocks = self._blocks or [sparse.csr_array((0, 0), dtype=bool)], []
        for block in blocks:
            block.resize(block.shape[0], len(self._columns))
        return sparse.vstack(blocks, format="csr"), list(self._columns)


def index_texts(texts: pd.Series) -> tuple[NDArray[np.bytes_], sparse.csr_array]:
    """Return the sorted terms of a column of texts, and their weights in each text."""
    stack = _Stack()
    batch = texts.str.len().fillna(0).cumsum().to_numpy() // _BATCH_CHARACTERS
    for _, batch_texts in texts.groupby(batch):
        counts, terms = count_terms(batch_texts)
        stack.append(counts, terms.tolist())
    return _weigh(*stack.pop())


def index_dump(
    paths: list[Path], min_words: int, n_jobs: int | None, verbose: bool
) -> tuple[list[str], NDArray[np.bytes_], sparse.csr_array, sparse.csr_array]:
    """Return the titles, sorted terms, term weights and links of a dump's files, in one pass."""
    if len(paths) == 1:
        whole = _read(paths[0], min_words, n_jobs, verbose)
    else:
        parts = Parallel(n_jobs, return_as="generator")(
            delayed(_read)(path, min_words, n_jobs=1, verbose=False) for path in paths
        )
        whole = _merge(tqdm(parts, "Indexing", len(paths), unit="file", disable=not verbose))
    if not whole.titles:
        raise ValueError(f"The dump holds no article of {min_words} or more words.")

    written_links, targets = whole.links
    ends = _resolve(targets, whole.titles, whole.redirects)
    sources, written = written_links.nonzero()
    links = link_shares(sources, np.array(ends, dtype=np.int32)[written], len(whole.titles))
    return whole.titles, *_weigh(*whole.counts), links


def link_shares(sources: IntArray, targets: IntArray, n_articles: int) -> sparse.csr_array:
    """Return 1 / out-degree for each distinct link between two articles; -1 is no article."""
    kept = (sources >= 0) & (targets >= 0) & (sources != targets)
    ends = (sources[kept].astype(np.int32), targets[kept].astype(np.int32))
    links = sparse.csr_array((np.ones(kept.sum(), bool), ends), shape=(n_articles, n_articles))
    return normalize(links.astype(np.float32), "l1", copy=False)


def _read(path: Path, min_words: int, n_jobs: int | None, verbose: bool) -> _Part:
    size = 0

    def batch_of(page: Page) -> int:
        nonlocal size
        size += len(page.markup)
        return size // _BATCH_CHARACTERS

    batches = groupby(read_pages(path, verbose), batch_of)
    tasks = (delayed(_analyse)(list(pages), min_words) for _, pages in batches)
    return _merge(Parallel(n_jobs, return_as="generator")(tasks))


def _analyse(pages: list[Page], min_words: int) -> _Part:
    articles = [page for page in pages if page.redirect is None]
    parsed = [text_and_links(page.markup, page.namespaces) for page in articles]
    counts, terms = count_terms([text for text, _ in parsed])
    kept = np.flatnonzero(counts.sum(axis=1) >= min_words)

    targets = [parsed[row][1] for row in kept]
    names, offsets = list(chain.from_iterable(targets)), np.cumsum([0, *map(len, targets)])
    entries = np.ones(len(names), bool), np.arange(len(names)), offsets
    return _Part(
        [articles[row].title for row in kept],
        (counts[kept], terms.tolist()),
        (sparse.csr_array(entries, (len(kept), len(names))), names),
        {canonical_title(page.title): page.redirect for page in pages if page.redirect is not None},
    )


def _merge(parts: Iterable[_Part]) -> _Part:
    titles: list[str] = []
    redirects: dict[str, str] = {}
    counts, links = _Stack(), _Stack()
    for part in parts:
        titles += part.titles
        redirects |= part.redirects
        counts.append(*part.counts)
        links.append(*part.links)
    return _Part(titles, counts.pop(), links.pop(), redirects)


def _resolve(links: list[str], titles: list[str], redirects: dict[str, str]) -> list[int]:
    """Return the article that each link leads to, or -1."""
    articles = {canonical_title(title): article for article, title in enumerate(titles)}
    pages: dict[str, int | str] = {**redirects, **articles}
    # Where no page has the very title, MediaWiki takes the one in the other Chinese script.
    variants = {simplified(title): page for title, page in pages.items() if not title.isascii()}

    def follow(page: int | str) -> int:
        for _ in range(_LONGEST_REDIRECT_CHAIN):
            if isinstance(page, int):
                return page
            page = pages[page] if page in pages else variants.get(simplified(page), -1)
        return -1

    return [follow(link) for link in links]


def _weigh(weights: sparse.csr_array, names: list) -> tuple[NDArray[np.bytes_], sparse.csr_array]:
    """Turn counts, in place, into (1 + ln count) · ln(N / df), with every article of length 1."""
    if not names:
        raise ValueError("The articles hold no words.")
    terms = np.array(names, dtype=TERM)
    frequency = np.bincount(weights.indices, minlength=len(terms)).clip(min=1)
    np.log(weights.data, out=weights.data)
    weights.data += 1
    weights.data *= np.log(weights.shape[0] / frequency).astype(np.float32)[weights.indices]
    weights = normalize(weights, copy=False)

    order = np.argsort(terms)
    weights.indices = np.argsort(order).astype(weights.indices.dtype)[weights.indices]
    return terms[order], weights.T.tocsr()
