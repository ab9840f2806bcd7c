"""The words that each user and item keeps, and attention over them."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from skcross.data.features import sum_by_owner
from skcross.linalg.pruning import keep_largest
from skcross.text.tokens import Tokens

_OWNERS_PER_STEP = 4096


def top_words(
    reviews: Tokens, matrix: sparse.csr_array, max_words: int
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Return the tf-idf of the `max_words` most telling words of each user and of each item.

    A word counts once a review, and is the more telling the fewer items it is used for.
    """
    uses = reviews.counts().sign()
    by_user, by_item = (
        sum_by_owner(uses, owners, n_owners)
        for owners, n_owners in zip(matrix.nonzero(), matrix.shape, strict=True)
    )
    n_items_of_word = np.bincount(by_item.indices, minlength=by_item.shape[1])
    rarity = np.log((1 + matrix.shape[1]) / n_items_of_word.clip(1), dtype=np.float32)
    for counts in (by_user, by_item):
        counts.sort_indices()
        counts.data = np.log1p(counts.data) * rarity[counts.indices]
    return keep_largest(by_user, max_words), keep_largest(by_item, max_words)


def small_embedding(n_rows: int, width: int) -> nn.Embedding:
    """Return a table that starts as in the authors' code."""
    values = 0.01 + 0.02 * torch.randn(n_rows, width)
    return nn.Embedding.from_pretrained(values, freeze=False, sparse=True)


class Memory(nn.Module):
    """Attention of users, or of items, over their words, which lie end to end without padding.

    Parameters
    ----------
    prior : sparse matrix of shape (n_owners, n_words)
        The words of each owner, with weights that multiply the softmax's terms.
    keys : torch.nn.Embedding
        T, which users and items share.
    temperature : float
        τ.
    """

    starts: Tensor
    words: Tensor
    log_prior: Tensor

    def __init__(self, prior: sparse.csr_array, keys: nn.Embedding, temperature: float) -> None:
        super().__init__()
        self.queries = small_embedding(prior.shape[0], keys.embedding_dim)
        self.keys = keys
        self.temperature = temperature
        self.register_buffer("starts", torch.tensor(prior.indptr, dtype=torch.long))
        self.register_buffer("words", torch.tensor(prior.indices, dtype=torch.long))
        self.register_buffer("log_prior", torch.tensor(np.log(prior.data)))

    def forward(self, owners: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the owners' words, their attention, and where each owner's words start."""
        lengths = self.starts[owners + 1] - self.starts[owners]
        offsets = lengths.cumsum(0) - lengths
        owner = torch.repeat_interleave(lengths)
        entries = (self.starts[owners] - offsets)[owner] + torch.arange(len(owner)).to(owner)
        words = self.words[entries]

        match = (self.queries(owners).index_select(0, owner) * self.keys(words)).sum(1)
        logits = self.temperature * match + self.log_prior[entries]
        zeros = logits.new_zeros(len(owners))
        largest = zeros.scatter_reduce(0, owner, logits.detach(), "amax", include_self=False)
        terms = (logits - largest[owner]).exp()
        return words, terms / zeros.index_add(0, owner, terms).index_select(0, owner), offsets

    @torch.no_grad()
    def attention(self) -> sparse.csr_array:
        """Return every owner's attention, as owners by words."""
        owners = torch.arange(self.queries.num_embeddings).to(self.starts)
        weights = torch.cat([self(block)[1] for block in owners.split(_OWNERS_PER_STEP)])
        values, words, starts = (each.cpu().numpy() for each in (weights, self.words, self.starts))
        layout = values, words.astype(np.int32), starts.astype(np.int32)
        return sparse.csr_array(layout, (len(owners), self.keys.num_embeddings))
