import signal
from concurrent.futures import ThreadPoolExecutor

import matplotlib.pyplot as plt
import numpy as np
import pytest
import torch
from sklearn.base import BaseEstimator
from skorch.callbacks import Callback, EarlyStopping, GradientNormClipping, LRScheduler
from torch import nn

from skcross.neural.batches import Batches
from skcross.neural.estimator import NeuralMixin
from skcross.neural.layers import embedding
from skcross.neural.loop import Update, train


class Bowl(nn.Module):
    """One step of SGD at the rate 0.25 halves the distance to 8."""

    def __init__(self):
        super().__init__()
        self.x = nn.Parameter(torch.zeros(()))

    def loss(self):
        return {"loss": (self.x - 8) ** 2, "slope": 3 * self.x}


def roll(rate=0.25, max_epochs=5, **settings):
    bowl = Bowl()
    update = Update(bowl.parameters(), rate, "sgd")
    return bowl, train(bowl, [{}], [update], max_epochs=max_epochs, **settings)


class Means(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.dropout, self.out = embedding(4, 8), nn.Dropout(0.1), nn.Linear(8, 1)

    def loss(self, group, value):
        return (self.out(self.dropout(self.table(group)))[:, 0] - value).square().mean()


class GroupMeans(NeuralMixin, BaseEstimator):
    """Learn the mean of each group.

    {training_parameters}
    """

    max_epochs, batch_size, learning_rate, validation_fraction = 6, 16, 0.05, 0.0
    patience = callbacks = None

    def __init__(self, random_state=None, device="cpu", verbose=0):
        self.random_state, self.device, self.verbose = random_state, device, verbose

    def fit(self):
        group = np.arange(200) % 4
        with self._training() as rng:
            self.module_ = Means()
            batches = Batches({"group": group, "value": group - 1.5}, self.batch_size, rng)
            self.history_ = self._train(self.module_, batches)
        return self

    def predict(self):
        return self.module_.out(self.module_.table.weight)[:, 0].tolist()


def test_history_has_every_logged_value():
    bowl, history = roll(max_epochs=3)
    assert history["epoch"].tolist() == [1, 2, 3]
    assert history["train_loss"].tolist() == [64, 16, 4]
    assert history["train_slope"].tolist() == [0, 12, 18]
    assert bowl.x.item() == 7
    assert not bowl.training


def test_early_stopping_restores_the_best_epoch():
    scores = iter([1, 3, 2, 2, 9])
    bowl, history = roll(validate=lambda: {"score": next(scores), "extra": 1}, patience=2)
    assert history["valid_score"].tolist() == [1, 3, 2, 2]
    assert history["best"].tolist() == [False, True, False, False]
    assert "valid_extra" in history
    assert bowl.x.item() == 6


def test_updates_follow_their_own_losses_from_one_forward_pass():
    bowl = Bowl()
    updates = [
        Update([bowl.x], 0.25, "sgd"),
        Update([bowl.x], 0.5, "sgd", loss="slope", ascend=True),
    ]
    train(bowl, [{}], updates, max_epochs=1)
    assert bowl.x.item() == 4 + 1.5


def test_skorch_callbacks_schedule_clip_and_stop():
    assert roll(callbacks=[LRScheduler("StepLR", step_size=1, gamma=0.5)], max_epochs=2)[0].x == 5
    assert roll(max_epochs=2, callbacks=[GradientNormClipping(1)])[0].x.item() == pytest.approx(0.5)
    stopper = EarlyStopping("train_loss", patience=1, threshold=0.9)
    assert len(roll(callbacks=[stopper])[1]) == 2


@pytest.mark.parametrize("moment", ["on_batch_end", "on_epoch_end"])
def test_ctrl_c_interrupts(moment):
    def press(*_, **__):
        signal.default_int_handler(signal.SIGINT, None)

    with pytest.raises(KeyboardInterrupt):
        roll(callbacks=[type("Press", (Callback,), {moment: press})()])


@pytest.mark.parametrize(("rate", "max_epochs"), [(1e6, 20), (1e38, 1), (5, 5)])
def test_divergence_raises_in_the_last_step_and_short_of_overflow(rate, max_epochs):
    with pytest.raises(FloatingPointError, match=r"diverged.*learning_rate"):
        roll(rate, max_epochs)


def test_sparse_and_dense_parameters_learn_together():
    assert GroupMeans(0).fit().predict() == pytest.approx([-1.5, -0.5, 0.5, 1.5], abs=0.25)


def test_seed_fixes_the_result_and_leaves_global_state_alone():
    def states():
        return torch.get_rng_state().tolist(), np.random.get_state()[1:3]  # noqa: NPY002

    before = states()
    results = [GroupMeans(seed).fit().predict() for seed in (0, 0, 1, None, None)]
    np.testing.assert_equal(states(), before)
    assert results[0] == results[1]
    assert len(set(map(tuple, results))) == 4


def test_fits_in_several_threads_give_the_result_of_a_lone_one():
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda seed: GroupMeans(seed).fit().predict(), [0, 0, 0]))
    assert results == 3 * [GroupMeans(0).fit().predict()]


def test_progress_bar_only_on_request(capsys):
    GroupMeans().fit()
    assert capsys.readouterr() == ("", "")
    GroupMeans(verbose=1).fit()
    assert "6/6" in capsys.readouterr().err


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_missing_device_is_named():
    with pytest.raises(ValueError, match="'cuda' is not available"):
        GroupMeans(device="cuda").fit()


def test_plot_history_draws_the_losses():
    model = GroupMeans(0).fit()
    figure = model.plot_history()
    np.testing.assert_equal(
        figure.axes[0].lines[0].get_ydata(), model.history_["train_loss"].values
    )
    plt.close(figure)


def test_shared_parameters_are_documented():
    assert "patience : int or None" in GroupMeans.__doc__
