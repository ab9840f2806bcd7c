"""What orders a shortlist: a few small networks, each trained without some of the users."""

from dataclasses import dataclass

import numpy as np

from skcross._typing import FloatArray, IntArray
from skcross.compose.auto.network import SOFTNESS, Lessons, Network
from skcross.compose.auto.rehearsal import Rehearsal
from skcross.compose.auto.shortlist import BLEND, Shortlists
from skcross.parallel import for_each_block

_N_NETWORKS = 4
_ITEMS_PER_LESSON = 48
_BLEND_WEIGHT = 0.3  # what a network starts from, and decays towards
_LISTS_AT_ONCE = 64  # standardising all would take several copies of the features
_FARTHEST = 8  # standard deviations
_RULED_OUT = np.float32(-1e4)


@dataclass(frozen=True, eq=False)
class Ranker:
    """An average of networks, with the mean and spread of each feature that they read, by name.

    A saved ranker keeps the `softness` that its networks were trained with.
    """

    pair_scales: dict[str, tuple[float, float]]
    user_scales: dict[str, tuple[float, float]]
    networks: list[Network]
    softness: float = SOFTNESS

    def logits(self, lists: Shortlists) -> FloatArray:
        """Return a number for each listed item; the larger, the better."""
        inputs = self.inputs(lists)
        return np.mean([each.logits(*inputs, self.softness) for each in self.networks], axis=0)

    def inputs(self, lists: Shortlists) -> tuple[FloatArray, FloatArray]:
        """Return the standardised features, along a last axis."""
        return (
            _standardize(lists.pair_features, self.pair_scales),
            _standardize(lists.user_features, self.user_scales),
        )


def train_ranker(
    rehearsal: Rehearsal, rng: np.random.Generator, n_jobs: int | None
) -> tuple[Ranker, FloatArray]:
    """Learn to put the hidden items first.

    Each network leaves out a share of the users. The second result holds each list's logits from
    the network that never saw its user.
    """
    lists, gains, users = rehearsal.lists, rehearsal.gains(), rehearsal.user
    pair_scales, user_scales = (
        {name: _scale(values) for name, values in features.items()}
        for features in (lists.pair_features, lists.user_features)
    )
    pair_inputs, user_inputs = Ranker(pair_scales, user_scales, []).inputs(lists)
    offsets = np.where(lists.unseen, np.float32(0), _RULED_OUT)
    prior = np.array([_BLEND_WEIGHT * (name == BLEND) for name in pair_scales], dtype=np.float32)
    offsets += pair_inputs @ prior
    fold = rng.integers(_N_NETWORKS, size=users.max() + 1)[users]
    rngs = rng.spawn(_N_NETWORKS)
    networks = [Network.random(len(pair_scales), len(user_scales), own) for own in rngs]
    unbiased = np.empty_like(offsets)

    def train(one: slice) -> None:
        network, rng = networks[one.start], rngs[one.start]
        lessons, left_out = (
            np.flatnonzero((fold != one.start) & gains.any(axis=1)),
            fold == one.start,
        )
        places, stand_ins = _sample_items(gains[lessons], rng)
        cells = lessons[:, None], places
        arrays = pair_inputs[cells], user_inputs[lessons], offsets[cells] + stand_ins, gains[cells]
        network.descend(Lessons(*arrays), rng)
        network.linear_weights[:] += prior
        unbiased[left_out] = network.logits(pair_inputs[left_out], user_inputs[left_out])

    for_each_block(train, _N_NETWORKS, 1, n_jobs)
    return Ranker(pair_scales, user_scales, networks), unbiased


def _sample_items(gains: FloatArray, rng: np.random.Generator) -> tuple[IntArray, FloatArray]:
    """Choose places in each list: its hits, up to half of the places, and random misses.

    Also return the logarithm of the number of items that each one stands for in a softmax.
    """
    is_hit = gains > 0
    priority = rng.random(gains.shape) - is_hit
    surplus = np.argsort(np.argsort(priority, axis=1), axis=1) >= _ITEMS_PER_LESSON // 2
    places = np.argsort(priority + 2 * (is_hit & surplus), axis=1)[:, :_ITEMS_PER_LESSON]
    stand_ins = np.zeros(places.shape, dtype=np.float32)
    for kind in (is_hit, ~is_hit):
        taken = np.take_along_axis(kind, places, axis=1)
        rate = kind.sum(axis=1).clip(min=1) / taken.sum(axis=1).clip(min=1)
        stand_ins += taken * np.log(rate)[:, None]
    return places, stand_ins


def _scale(values: FloatArray) -> tuple[float, float]:
    known = values[np.isfinite(values)]
    return (float(known.mean()), float(known.std()) + 0.01) if len(known) else (0.0, np.inf)


def _standardize(
    features: dict[str, FloatArray], scales: dict[str, tuple[float, float]]
) -> FloatArray:
    shape = next(iter(features.values())).shape
    inputs = np.empty((*shape, len(scales)), dtype=np.float32)
    for start in range(0, len(inputs), _LISTS_AT_ONCE):
        rows = slice(start, start + _LISTS_AT_ONCE)
        columns = [
            (features[name][rows] - mean) / spread for name, (mean, spread) in scales.items()
        ]
        stacked = np.array(columns, dtype=np.float32).clip(-_FARTHEST, _FARTHEST)
        stacked[np.isnan(stacked)] = 0
        inputs[rows] = np.moveaxis(stacked, 0, -1)
    return inputs
