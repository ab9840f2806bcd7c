"""The skorch callbacks that the training loop adds."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import torch
from skorch import NeuralNet
from skorch.callbacks import Callback
from tqdm.auto import tqdm

Validate = Callable[[], float | Mapping[str, float]]


class StopTraining(Exception):
    """Raised by a callback to end a fit early and keep its result."""


class KeepBest(Callback):
    """Score every epoch, stop when the score stalls, and restore the best weights.

    skorch's `EarlyStopping` copies frozen buffers too, and restores only if it stops early.
    """

    def __init__(self, validate: Validate, patience: int | None) -> None:
        self.validate = validate
        self.patience = patience

    def on_train_begin(self, net: NeuralNet, **_: Any) -> None:
        """Start afresh."""
        self.best_score_, self.best_epoch_ = -math.inf, 0
        self.best_weights_: dict[torch.Tensor, torch.Tensor] = {}

    def on_epoch_end(self, net: NeuralNet, **_: Any) -> None:
        """Log the validation values, and stop if patience has run out."""
        for key, value in self._score(net).items():
            net.history.record(f"valid_{key}", float(value))
        if self.patience is not None and len(net.history) - self.best_epoch_ >= self.patience:
            raise StopTraining

    def on_train_end(self, net: NeuralNet, **_: Any) -> None:
        """Go back to the best epoch, and mark it in the history."""
        for parameter, best in self.best_weights_.items():
            parameter.data = best
        for row in net.history:
            row["best"] = row["epoch"] == self.best_epoch_

    @torch.no_grad()
    def _score(self, net: NeuralNet) -> Mapping[str, float]:
        net.module_.eval()
        result = self.validate()
        values = result if isinstance(result, Mapping) else {"score": result}
        if values["score"] > self.best_score_:
            self.best_score_, self.best_epoch_ = values["score"], len(net.history)
            learned = (each for each in net.module_.parameters() if each.requires_grad)
            self.best_weights_ = {parameter: parameter.clone() for parameter in learned}
        return values


class Progress(Callback):
    """A bar over the epochs, with the latest loss and validation score."""

    def __init__(self, name: str | None) -> None:
        self.name = name

    def on_train_begin(self, net: NeuralNet, **_: Any) -> None:
        """Open the bar."""
        self.bar_ = tqdm(total=net.max_epochs, desc=self.name, unit="epoch")

    def on_epoch_end(self, net: NeuralNet, **_: Any) -> None:
        """Advance it."""
        latest = net.history[-1]
        shown = {key: latest[key] for key in ("train_loss", "valid_score") if key in latest}
        self.bar_.set_postfix(shown, refresh=False)
        self.bar_.update()

    def on_train_end(self, net: NeuralNet, **_: Any) -> None:
        """Close it."""
        self.bar_.close()
