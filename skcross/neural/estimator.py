"""What all neural estimators share: their training parameters, seeding and history."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
import torch
from sklearn.utils.validation import check_is_fitted
from torch import nn

from skcross.docstrings import DocstringSlots
from skcross.neural.loop import Batch, Update, train
from skcross.parameters import draw_seed
from skcross.ranking.devices import check_device

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# All threads share torch's generator, so fits that ran at once would disturb each other's draws.
_GENERATOR_LOCK = threading.RLock()

_DOCSTRING_SLOTS = {
    "{training_parameters}": """max_epochs : int
        The most passes over the training rows.
    batch_size : int
        Rows in each step.
    learning_rate : float
        The size of a step. A fit that diverges raises ``FloatingPointError``.
    validation_fraction : float
        The share of the training data that is set aside to choose the best epoch. With 0, or
        too few rows to set any aside, all `max_epochs` are run.
    patience : int or None
        Stop after this many epochs without a better validation score.
    callbacks : list of skorch callbacks, optional
        They can monitor ``train_loss`` and ``valid_score``, which is better when higher.
    device : str
        Where torch trains, such as ``"cuda"``. The fitted model is always on the CPU.
    verbose : int
        Show a progress bar if not 0.
    random_state : int, RandomState or None
        Fixes the result. The global generators of torch and NumPy are left as they were.""",
    "{training_attributes}": """history_ : pandas.DataFrame
        A row for each epoch, with its losses and validation score. `plot_history` draws it.""",
}


class NeuralMixin(DocstringSlots):
    """Gives an estimator the shared training loop.

    The estimator stores the parameters annotated here. In its docstring, the slots
    ``training_parameters`` and ``training_attributes``, in braces, stand for their description.
    """

    _docstring_slots: ClassVar[dict[str, str]] = _DOCSTRING_SLOTS

    max_epochs: int
    batch_size: int
    learning_rate: float
    validation_fraction: float
    patience: int | None
    callbacks: Sequence[Any] | None
    device: str
    verbose: int
    random_state: Any
    history_: pd.DataFrame

    @contextmanager
    def _training(self) -> Iterator[np.random.Generator]:
        """Check the shared parameters, then seed torch for the block and yield a generator."""
        if self.validation_fraction == 1:
            raise ValueError("validation_fraction must be below 1, to leave something to train on.")
        check_device(self.device)
        device = torch.device(self.device)
        on_cpu = device.type == "cpu"

        seed = draw_seed(self.random_state)
        with (
            _GENERATOR_LOCK,
            torch.random.fork_rng([] if on_cpu else None, device_type=device.type),
        ):
            (torch.default_generator if on_cpu else torch).manual_seed(seed)
            yield np.random.default_rng(seed)

    def _train(
        self,
        module: nn.Module,
        batches: Iterable[Batch],
        updates: Sequence[Update] | None = None,
        **settings: Any,
    ) -> pd.DataFrame:
        """Call `train` with this estimator's parameters, which `settings` add to or override.

        By default Adam updates all the parameters at `learning_rate`.
        """
        shared = ("max_epochs", "patience", "callbacks", "device", "verbose")
        own = {key: getattr(self, key) for key in shared}
        own["name"] = type(self).__name__
        updates = updates or [Update(module.parameters(), self.learning_rate)]
        return train(module, batches, updates, **own | settings)

    def plot_history(self) -> "Figure":
        """Draw each loss and validation value against the epoch, with a line for each stage."""
        import matplotlib.pyplot as plt

        check_is_fitted(self, "history_")
        history = self.history_
        logged = history.filter(regex="^(train|valid)_").columns
        figure, axes = plt.subplots(
            ncols=len(logged), figsize=(3.5 * len(logged), 3), squeeze=False, layout="constrained"
        )
        stages = history.get("stage", pd.Series(type(self).__name__, history.index))
        for column, ax in zip(logged, axes[0], strict=True):
            for stage, rows in history.dropna(subset=column).groupby(stages, sort=False):
                ax.plot(rows["epoch"], rows[column], marker=".", label=stage)
            ax.set(xlabel="epoch", title=column.replace("_", " "))
            ax.legend()
        return figure
