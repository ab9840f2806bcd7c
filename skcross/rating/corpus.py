"""Feed reviews to a review head, for training and for exact losses."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from skcross._typing import FloatArray, IntArray
from skcross.rating.network import group_rows
from skcross.rating.review_head import ReviewHead
from skcross.rating.reviews import PADDING, length_batches
from skcross.text.tokens import Tokens
from skcross.text.vocabulary import take

_READING_BATCH = 64
_MAX_VALIDATION_TOKENS = 5000  # the exact softmax costs several times as much as training does


def exact_losses(
    head: ReviewHead, targets: Tokens, rows: IntArray, contexts: Tensor, lstms: IntArray
) -> FloatArray:
    """Return the summed cross-entropy of the reviews `rows`, to which the other arrays belong."""
    targets, losses = take(targets, rows), np.zeros(len(rows))
    for group in group_rows(lstms, np.flatnonzero(np.diff(targets.offsets))):
        for chosen, tokens in length_batches(targets, group, _READING_BATCH):
            on_device = torch.from_numpy(tokens).to(contexts.device)
            each = head.log_loss(on_device, contexts[chosen], lstms[chosen[0]]).cpu().numpy()
            losses[chosen] = np.bincount((tokens != PADDING).nonzero()[0], each)
    return losses


@dataclass
class Corpus:
    """The reviews of a fit, cut into those to learn from and those to validate on.

    Attributes
    ----------
    targets : Tokens
        The review of every row.
    lstms : ndarray
        Which LSTM reads each.
    train, valid : ndarray
        The rows of each part that have a review.
    """

    targets: Tokens
    lstms: IntArray
    train: IntArray
    valid: IntArray
    _unread: IntArray = field(default_factory=lambda: np.zeros(0, np.intp))

    @classmethod
    def of(
        cls, targets: Tokens, lstms: IntArray, held: np.ndarray, rng: np.random.Generator
    ) -> "Corpus":
        """Validate on some of the `held` rows; learn from them only if there are no others."""
        lengths = np.diff(targets.offsets)
        valid = rng.permutation(np.flatnonzero(held & (lengths > 0)))
        valid = valid[lengths[valid].cumsum() - lengths[valid] < _MAX_VALIDATION_TOKENS]
        train = np.flatnonzero(~held & (lengths > 0))
        return (
            cls(targets, lstms, train, valid) if len(train) else cls(targets, lstms, valid, train)
        )

    def batches(
        self, batch_size: int, max_batches: int | None, rng: np.random.Generator
    ) -> list[dict[str, Any]]:
        """Draw an epoch's batches, each with its ``rows``, ``tokens``, ``lstm`` and ``scale``.

        Every batch's summed loss is scaled alike. A mean within each would make the tokens of short
        reviews count for more, and the model too quick to end.
        """
        size = min(len(self.train), (max_batches or len(self.train)) * batch_size)
        if len(self._unread) < size:  # every review is read once before any is read again
            self._unread = np.r_[self._unread, rng.permutation(self.train)]
        rows, self._unread = np.split(self._unread, [size])
        drawn = [
            {"rows": chosen, "tokens": tokens, "lstm": int(self.lstms[chosen[0]])}
            for group in group_rows(self.lstms, rows)
            for chosen, tokens in length_batches(self.targets, group, batch_size)
        ]
        scale = len(drawn) / float(np.diff(self.targets.offsets)[rows].sum())
        return [drawn[at] | {"scale": scale} for at in rng.permutation(len(drawn))[:max_batches]]

    def validation_loss(self, head: ReviewHead, contexts: Tensor) -> float:
        """Return the exact cross-entropy per token, given the context of each validation row."""
        losses = exact_losses(head, self.targets, self.valid, contexts, self.lstms[self.valid])
        return float(losses.sum() / np.diff(self.targets.offsets)[self.valid].sum())
