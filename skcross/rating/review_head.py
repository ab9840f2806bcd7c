"""The LSTM that reads and writes reviews."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from skcross.linalg.scaling import scaled
from skcross.neural.layers import embedding
from skcross.neural.loop import Update
from skcross.rating.item_embeddings import embed_rows
from skcross.rating.reviews import END, PADDING, UNKNOWN
from skcross.text.tokens import Tokens

_LARGE_CORPUS = 2_000_000  # tokens; the bigrams of a smaller one would be learned by heart
_PSEUDO_COUNT = 10  # added to a token's count, so that a rare one's bigrams say less
_TOKENS_PER_BLOCK = 128  # so that a block of logits stays in cache


class ReviewHead(nn.Module):
    """Predicts each token from the tokens before it and from a context, given at every step.

    Parameters
    ----------
    counts : ndarray
        How often each token of the vocabulary occurs in training.
    context_size, embedding_size, hidden_size : int
        The widths of the context, of a token's vector and of the LSTM.
    n_sampled : int or None
        About how many tokens stand for the vocabulary in the training loss. None means all.
    n_lstms : int
        Separate LSTMs, which share the token vectors and the output layer.
    """

    inclusion: Tensor

    def __init__(
        self,
        counts: np.ndarray,
        context_size: int,
        embedding_size: int,
        hidden_size: int,
        n_sampled: int | None,
        n_lstms: int = 1,
    ) -> None:
        super().__init__()
        frequency = torch.from_numpy((counts + 1) / (counts + 1).sum()).float()
        self.tokens = embedding(len(counts), embedding_size, std=0.3)
        self.lstms = nn.ModuleList(
            nn.LSTM(context_size + embedding_size, hidden_size, batch_first=True)
            for _ in range(n_lstms)
        )
        # The last column is the bias, so that one lookup serves both. It starts as a unigram model.
        self.output = embedding(len(counts), hidden_size + 1, std=0.02)
        self.output.weight.data[:, -1] = frequency.log()
        self.register_buffer("inclusion", _inclusion(frequency, n_sampled))

    def init_embeddings(self, texts: Tokens, rng: np.random.Generator) -> None:
        """Start tokens from what follows them, and outputs from what precedes them.

        An SVD of the bigrams' pointwise mutual information takes in the whole corpus at
        once, where gradient steps meet a rare word only a few times.
        """
        counts, size = np.bincount(texts.codes, minlength=len(texts.words)), len(texts.words)
        pairs = texts.codes[:-1], texts.codes[1:]
        bigrams = sparse.csr_array((np.ones(len(pairs[0]), np.float32), pairs), (size, size))
        inverse = 1 / (counts + _PSEUDO_COUNT)
        bigrams = scaled(bigrams, inverse * counts.sum(), inverse)
        bigrams.data = np.log1p(bigrams.data)
        share = min(1, len(texts.codes) / _LARGE_CORPUS)
        for table, matrix, std in ((self.tokens, bigrams, 0.8), (self.output, bigrams.T, 0.3)):
            width = min(table.embedding_dim - (table is self.output), size)
            start = embed_rows(matrix.tocsr(), width, rng) * std * width**0.5
            table.weight.data[:, :width].mul_(1 - 0.8 * share).add_(share * torch.from_numpy(start))

    def updates(self, learning_rate: float, weight_decay: float = 0.0) -> list[Update]:
        """Return how the weights learn. Every step moves the LSTMs, and few move a word's rows."""
        return [
            Update([self.tokens.weight, self.output.weight], 2 * learning_rate),
            Update(self.lstms.parameters(), 0.4 * learning_rate, weight_decay=weight_decay),
        ]

    def loss(self, tokens: Tensor, context: Tensor, lstm: int = 0) -> Tensor:
        """Estimate the summed cross-entropy of padded reviews from a sample of the vocabulary.

        Dividing each sampled token's term by its chance of being drawn leaves the softmax's
        denominator unbiased. The target's own term is always there, exactly once.
        """
        states, targets = self._read(tokens, context, lstm)
        is_drawn = torch.rand_like(self.inclusion) < self.inclusion
        drawn = is_drawn.nonzero()[:, 0]
        right, others = self.output(torch.cat([targets, drawn])).split([len(targets), len(drawn)])
        logit = torch.linalg.vecdot(states, right)
        logits = torch.addmm(-self.inclusion[drawn].log(), states, others.T)
        repeats = is_drawn[targets].nonzero()[:, 0]
        with torch.no_grad():  # the gradient there is 0 already
            logits[repeats, torch.searchsorted(drawn, targets[repeats])] = -1e4
        return nn.functional.softplus(logits.logsumexp(1) - logit).sum()

    @torch.no_grad()
    def log_loss(self, tokens: Tensor, context: Tensor, lstm: int = 0) -> Tensor:
        """Return the exact cross-entropy of each token that is not padding."""
        states, targets = self._read(tokens, context, lstm)
        blocks = zip(states.split(_TOKENS_PER_BLOCK), targets.split(_TOKENS_PER_BLOCK), strict=True)
        return torch.cat(
            [
                nn.functional.cross_entropy(block @ self.output.weight.T, wanted, reduction="none")
                for block, wanted in blocks
            ]
        )

    @torch.no_grad()
    def write(self, context: Tensor, draws: Tensor, temperature: float, lstm: int = 0) -> Tensor:
        """Write a padded review for each context, of at most as many tokens as it has `draws`.

        A token is the likeliest at temperature 0, and otherwise the quantile of its uniform draw.
        """
        written = torch.full(draws.shape, PADDING)
        unfinished = torch.arange(len(context))
        token, state = torch.full_like(unfinished, END), None
        for step in range(draws.shape[1]):
            inputs = torch.cat([context[unfinished], self.tokens(token)], 1)
            hidden, state = self.lstms[lstm](inputs[:, None], state)
            logits = _with_one(hidden[:, 0]) @ self.output.weight.T
            logits[:, [UNKNOWN] if step else [UNKNOWN, END]] = -torch.inf
            if temperature:
                logits -= logits.amax(1, keepdim=True)
                cumulative = (logits.double() / temperature).exp().cumsum(1)
                quantile = (1 - draws[unfinished, step, None]) * cumulative[:, -1:]
                token = torch.searchsorted(cumulative, quantile)[:, 0]
            else:
                token = logits.argmax(1)
            goes_on = token != END
            unfinished, token = unfinished[goes_on], token[goes_on]
            if not len(unfinished):
                break
            written[unfinished, step] = token
            state = (state[0][:, goes_on], state[1][:, goes_on])
        return written

    def _read(self, tokens: Tensor, context: Tensor, lstm: int) -> tuple[Tensor, Tensor]:
        """Return the state before each real token, and that token."""
        previous = nn.functional.pad(tokens[:, :-1].clamp(min=0), (1, 0), value=END)
        repeated = context[:, None].expand(-1, tokens.shape[1], -1)
        states, _ = self.lstms[lstm](torch.cat([repeated, self.tokens(previous)], 2))
        real = (tokens.flatten() != PADDING).nonzero()[:, 0]
        return _with_one(states.flatten(0, 1).index_select(0, real)), tokens.flatten()[real]


def _with_one(states: Tensor) -> Tensor:
    return nn.functional.pad(states, (0, 1), value=1.0)


def _inclusion(frequency: Tensor, n_sampled: int | None) -> Tensor:
    """Give each token a chance of being drawn that grows with its frequency, up to 1."""
    if n_sampled is None or n_sampled >= len(frequency):
        return torch.ones_like(frequency)
    chance = frequency**0.75
    for _ in range(10):  # what the cap at 1 cuts off goes to the other tokens
        chance = (chance * n_sampled / chance.sum()).clamp(max=1)
    return chance
