"""Each user's and item's reviews as one document, and the base of the networks that read it."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from skcross._typing import IntArray
from skcross.text.tokens import Tokens
from skcross.text.vectors import WordVectors
from skcross.text.vocabulary import take

_DOCUMENTS_PER_STEP = 1024


class Documents(nn.Module):
    """The start of each owner's reviews, joined in random order.

    Parameters
    ----------
    reviews : Tokens
        The reviews, coded as `word_vectors` are.
    owners : ndarray
        The user, or the item, of each review.
    n_owners, length : int
        The number of documents, and the words that each is cut or padded to.
    word_vectors : WordVectors
        Vectors of length 1, which stay fixed. Padding is a vector of zeros.
    rng : numpy.random.Generator
        The source of the order.
    """

    codes: Tensor
    vectors: Tensor

    def __init__(
        self,
        reviews: Tokens,
        owners: IntArray,
        n_owners: int,
        length: int,
        word_vectors: WordVectors,
        rng: np.random.Generator,
    ) -> None:
        super().__init__()
        order = np.lexsort((rng.random(len(owners)), owners))
        reviews = take(reviews, order, length)
        starts = reviews.offsets[np.searchsorted(owners[order], np.arange(n_owners + 1))]
        is_word = np.arange(length) < np.diff(starts)[:, None]
        codes = np.zeros(is_word.shape, np.int32)
        codes[is_word] = 1 + reviews.codes[(starts[:-1, None] + np.arange(length))[is_word]]
        self.register_buffer("codes", torch.from_numpy(codes))
        vectors = torch.from_numpy(np.pad(word_vectors.vectors, ((1, 0), (0, 0))))
        # Layers are initialised for inputs whose values are of order 1.
        self.register_buffer("vectors", vectors * vectors.shape[1] ** 0.5)

    def owners(self) -> Tensor:
        """Return the code of every document."""
        return torch.arange(len(self.codes), device=self.codes.device)


class Reader(nn.Module):
    """Base class of networks that turn a document into a vector."""

    def forward(self, documents: Documents, owners: Tensor) -> Tensor:
        """Return a vector for each of `owners`, reading each distinct document once."""
        distinct, places = owners.unique(return_inverse=True)
        blocks = documents.codes[distinct].split(_DOCUMENTS_PER_STEP)
        vectors = torch.cat([self._read(codes, documents.vectors) for codes in blocks])
        return functional.embedding(places, vectors)

    def _read(self, codes: Tensor, vectors: Tensor) -> Tensor:
        raise NotImplementedError


def standardize(pooled: Tensor) -> Tensor:
    """Spread out pooled features: left all alike, they would teach a network only popularity."""
    return functional.layer_norm(pooled, pooled.shape[1:])
