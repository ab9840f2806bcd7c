"""Index terms: the one analysis that articles and tags both go through."""

from collections.abc import Iterable
from itertools import chain

import numpy as np
import pandas as pd
import snowballstemmer
from numpy.typing import NDArray
from scipy import sparse

from skcross.text.tokens import subwords, tokenize

# Terms are fixed-width UTF-8, so that a vocabulary can be searched where it lies on disk.
TERM = np.dtype("S32")

# Taggers write "80s" where encyclopedias write "1980s".
_DECADES = {str(year)[2:] + "s": f"{year}s" for year in range(1920, 2020, 10)}


def count_terms(texts: Iterable[str | None]) -> tuple[sparse.csr_array, NDArray[np.bytes_]]:
    """Return the texts-by-terms counts, and the terms.

    A term is the stem of an English word, or a Chinese word or a word inside it.
    """
    tokens = tokenize(texts)
    stems = snowballstemmer.stemmer("english").stemWords(tokens.words)
    parts = [subwords(_DECADES.get(stem, stem)) for stem in stems]
    encoded = [part.encode()[: TERM.itemsize] for part in chain.from_iterable(parts)]
    codes, terms = pd.factorize(np.array(encoded, dtype=object))
    word_terms = sparse.csr_array(
        (np.ones(len(codes), np.float32), codes, np.cumsum([0, *map(len, parts)])),
        shape=(len(parts), len(terms)),
    )
    return tokens.counts() @ word_terms, terms.astype(TERM)
