"""The training loop: a skorch net that feeds whole batches to a module's own loss."""

import math
import traceback
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from skorch import NeuralNet
from skorch.callbacks import EarlyStopping, EpochTimer
from torch import Tensor, nn

from skcross.neural.callbacks import KeepBest, Progress, StopTraining, Validate
from skcross.neural.optimizer import RowOptimizer

Batch = Mapping[str, Any]

_DIVERGED_GROWTH = 1e4
_DTYPES: dict[str, Any] = {"f": np.float32, "i": np.int64, "u": np.int64}


@dataclass
class Update:
    """How some of a module's parameters learn. A parameter may take part in several updates.

    Parameters
    ----------
    parameters : iterable of Tensor
        What moves.
    learning_rate : float
        How fast.
    optimizer : {"adam", "adagrad", "sgd"}
        The rule. Each update has its own moments.
    weight_decay : float
        An L2 penalty, as in `RowOptimizer`. With a loss that is a mean over the batch, a penalty
        of λ a row is ``λ / batch_size``.
    loss : str
        Which entry of the module's losses is followed.
    ascend : bool
        Raise that loss, as an adversary does.
    """

    parameters: Iterable[Tensor]
    learning_rate: float
    optimizer: str = "adam"
    weight_decay: float = 0.0
    loss: str = "loss"
    ascend: bool = False


def train(
    module: nn.Module,
    batches: Iterable[Batch],
    updates: Sequence[Update],
    *,
    max_epochs: int,
    validate: Validate | None = None,
    patience: int | None = None,
    callbacks: Sequence[Any] | None = None,
    device: str = "cpu",
    verbose: int = 0,
    name: str | None = None,
) -> pd.DataFrame:
    """Train a module in place, and leave it on the CPU in evaluation mode.

    Parameters
    ----------
    module : torch.nn.Module
        ``module.loss(**batch)`` returns a scalar, or a dict of scalars with the key ``"loss"``.
    batches : iterable of dict
        Iterated once an epoch. NumPy arrays become tensors on the device; the rest is untouched.
    updates : sequence of Update
        All their gradients come from one forward pass, before any parameter moves.
    max_epochs : int
        The most passes over `batches`.
    validate : callable, optional
        Called after each epoch, in evaluation mode and without gradients. It returns a score,
        higher being better, or a dict with the key ``"score"``. The best epoch is restored.
    patience : int, optional
        Stop after this many epochs without a better score.
    callbacks : sequence of skorch callbacks, optional
        They see ``train_loss`` and ``valid_score`` in the net's history.
    device : str
        Where to train.
    verbose : int
        Show a progress bar if not 0.
    name : str, optional
        The label of the progress bar.

    Returns
    -------
    pandas.DataFrame
        A row an epoch: ``epoch``, ``seconds``, ``train_<key>`` for each of the module's losses
        (a mean over the batches) and ``valid_<key>`` for each of `validate`'s values.

    Raises
    ------
    FloatingPointError
        If the loss or a weight stops being finite, or the loss ends 10,000 times above its start.
    """
    keep_best = [KeepBest(validate, patience)] if validate else []
    net = _Net(
        module,
        updates,
        max_epochs=max_epochs,
        callbacks=[*keep_best, *(callbacks or []), *([Progress(name)] if verbose else [])],
        device=device,
        verbose=0,
    )
    with torch.enable_grad():
        net.fit(batches)
    module.zero_grad()
    module.cpu().eval()
    if not all(math.isfinite(parameter.detach().sum()) for parameter in module.parameters()):
        raise _diverged("a weight is not finite", len(net.history))
    history = pd.DataFrame(net.history.to_list()).rename(columns={"dur": "seconds"})
    # Adam and Adagrad take bounded steps, so they can wreck a model without overflowing.
    at_start = abs(net.history[0, "batches", 0, "train_loss"])
    kept = history[history["best"]] if "best" in history else history.tail(1)
    if (kept["train_loss"] > _DIVERGED_GROWTH * (at_start + 1)).any():
        raise _diverged("the loss has exploded", kept["epoch"].item())
    return history.drop(columns="batches", errors="ignore")


def as_tensors(batch: Batch, device: str | torch.device) -> dict[str, Any]:
    """Move a batch's arrays to a device, floats as float32 and integers as int64."""

    def convert(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            dtype = _DTYPES.get(value.dtype.kind, value.dtype)
            value = torch.from_numpy(value.astype(dtype, "C", copy=not value.flags.writeable))
        return value.to(device) if isinstance(value, Tensor) else value

    return {key: convert(value) for key, value in batch.items()}


def _diverged(what: str, epoch: int) -> FloatingPointError:
    return FloatingPointError(
        f"Training diverged: {what} in epoch {epoch}. Lower the learning_rate."
    )


class _Net(NeuralNet):
    """A skorch net whose data are ready batches and whose criterion is the module's `loss`."""

    def __init__(self, module: nn.Module, updates: Sequence[Update], **settings: Any) -> None:
        super().__init__(module, criterion=nn.Identity, **settings)
        self.updates = updates

    def get_default_callbacks(self) -> list[Any]:
        return [("epoch_timer", EpochTimer())]

    def initialize_optimizer(self) -> "_Net":
        self.steps_ = []
        for update in self.updates:
            parameters = [each for each in update.parameters if each.requires_grad]
            if parameters:
                settings = (update.learning_rate, update.weight_decay, update.ascend)
                optimizer = RowOptimizer(parameters, update.optimizer, *settings)
                self.steps_.append((update, parameters, optimizer))
        # Schedulers know one optimiser. Giving it the groups of all lets them set every rate.
        self.optimizer_ = RowOptimizer([torch.empty(0)])
        self.optimizer_.param_groups = [step[2].param_groups[0] for step in self.steps_]
        return self

    def get_split_datasets(self, X: Any, y: None = None) -> tuple[Any, None]:
        return X, None

    def get_iterator(self, dataset: Any, training: bool = False) -> Any:
        return dataset

    def partial_fit(self, X: Any, y: None = None, **_: Any) -> "_Net":
        self.notify("on_train_begin", X=X, y=y)
        try:
            self.fit_loop(X)
        except StopTraining:
            pass
        except KeyboardInterrupt as interrupt:
            # skorch's own EarlyStopping ends a fit by raising this; any other is a real Ctrl-C.
            *_frames, (frame, _line) = traceback.walk_tb(interrupt.__traceback__)
            if frame.f_code is not EarlyStopping.on_epoch_end.__code__:
                raise
        self.notify("on_train_end", X=X, y=y)
        return self

    def run_single_epoch(self, iterator: Any, training: bool, **_: Any) -> None:
        if not training:
            return
        self.module_.train()
        self.optimizer_.step()  # moves nothing; schedulers check that it was called
        logged: dict[str, list[float]] = {}
        for arrays in iterator:
            batch = as_tensors(arrays, self.device)
            self.notify("on_batch_begin", batch=batch, training=True)
            losses = self.train_step(batch)
            for key, value in losses.items():
                logged.setdefault(key, []).append(value.item())
            self.history.record_batch("train_loss", logged["loss"][-1])
            self.notify("on_batch_end", batch=batch, training=True, loss=losses["loss"])
        if not logged:
            raise ValueError("There is no row to train on.")
        for key, values in logged.items():
            self.history.record(f"train_{key}", sum(values) / len(values))

    def train_step(self, batch: Batch) -> dict[str, Tensor]:
        losses = self.module_.loss(**batch)
        if isinstance(losses, Tensor):
            losses = {"loss": losses}
        gradients = self._gradients(losses)
        for update, parameters, optimizer in self.steps_:
            for parameter in parameters:
                parameter.grad = gradients[update.loss][parameter]
            named = _NamedParameters(self.module_)
            self.notify("on_grad_computed", named_parameters=named, batch=batch, training=True)
            optimizer.step()
            for parameter in parameters:
                parameter.grad = None
        return losses

    def _gradients(self, losses: dict[str, Tensor]) -> dict[str, dict[Tensor, Tensor | None]]:
        """Make one backward pass for each loss that an update follows."""
        gradients: dict[str, dict[Tensor, Any]] = {}
        for update, parameters, _ in self.steps_:
            gradients.setdefault(update.loss, {}).update(dict.fromkeys(parameters))
        for key, wanted in gradients.items():
            if not math.isfinite(losses[key].item()):
                raise _diverged("the loss is not finite", len(self.history))
            found = torch.autograd.grad(
                losses[key], list(wanted), retain_graph=len(gradients) > 1, allow_unused=True
            )
            wanted.update(zip(list(wanted), found, strict=True))
        return gradients


@dataclass
class _NamedParameters:
    """Lists a module's parameters only for the callbacks that ask."""

    module: nn.Module

    def __iter__(self) -> Any:
        return self.module.named_parameters()
