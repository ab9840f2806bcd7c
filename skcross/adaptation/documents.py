"""Each user's and item's reviews as one document, and the networks that read documents."""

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


class ConvolutionReader(Reader):
    """A convolution, ReLU, the maximum over positions, and a dense layer."""

    def __init__(self, vector_size: int, n_filters: int, window: int, width: int) -> None:
        super().__init__()
        self.filters = nn.Conv1d(vector_size, n_filters, window, padding=window - 1)
        self.dense = nn.Linear(n_filters, width)

    def _read(self, codes: Tensor, vectors: Tensor) -> Tensor:
        return self.dense(_standardize(self.peaks(codes, vectors).relu()))

    def peaks(self, codes: Tensor, vectors: Tensor) -> Tensor:
        """Return each filter's largest response to each document.

        A response is a sum of one term for each word of a window. Words repeat, so their terms are
        computed once, and only the window that wins needs a gradient.
        """
        assert self.filters.bias is not None
        n_filters, _, window = self.filters.weight.shape
        words, places = functional.pad(codes, (window - 1, window - 1)).unique(return_inverse=True)
        # A row for each word at each place of a window.
        terms = (vectors[words] @ self.filters.weight.permute(1, 2, 0).flatten(1)).view(
            -1, n_filters
        )
        windows = window * places.unfold(1, window, 1) + torch.arange(window, device=codes.device)

        responses = functional.embedding_bag(windows.flatten(0, 1), terms.detach(), mode="sum")
        # Images one pixel high, with the channels last in memory, get torch's fastest maximum.
        images = responses.view(len(codes), 1, -1, n_filters).permute(0, 3, 1, 2)
        _, best = functional.max_pool2d(images, images.shape[2:], return_indices=True)

        winners = windows.mT.gather(2, best.flatten(1)[:, None].expand(-1, window, -1))
        return terms.gather(0, winners.flatten(0, 1)).view_as(winners).sum(1) + self.filters.bias


class RecurrentReader(Reader):
    """The mean of an LSTM's states over the words."""

    def __init__(self, vector_size: int, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(vector_size, width, batch_first=True)

    def _read(self, codes: Tensor, vectors: Tensor) -> Tensor:
        states, _ = self.lstm(functional.embedding(codes, vectors))
        is_word = (codes > 0)[..., None]
        return _standardize((states * is_word).sum(1) / is_word.sum(1).clamp(min=1))


def _standardize(pooled: Tensor) -> Tensor:
    """Pooling makes all documents alike; left so, a network learns popularity and no more."""
    return functional.layer_norm(pooled, pooled.shape[1:])
