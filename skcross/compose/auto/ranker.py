"""A small network that orders a shortlist, trained by a softmax over each list, in plain NumPy."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from skcross._typing import FloatArray, IntArray
from skcross.compose.auto.rehearsal import Rehearsal
from skcross.compose.auto.shortlist import BLEND, Shortlists
from skcross.parallel import for_each_block

_N_NETWORKS = 4
_N_HIDDEN = 32
_N_EPOCHS = 10
_MOST_STEPS = 800
_LEAST_STEPS = 60
_LISTS_PER_STEP = 32
_ITEMS_PER_LESSON = 48
_LEARNING_RATE = 0.02
_WEIGHT_DECAY = 1.0
_SOFTNESS = 0.5
_BLEND_WEIGHT = 0.3  # what a network starts from, and decays towards
_FARTHEST = 8  # standard deviations
_RULED_OUT = np.float32(-1e4)


class Network(NamedTuple):
    """One hidden layer over the features of an item and of its user, beside a linear term."""

    pair_weights: FloatArray
    user_weights: FloatArray
    hidden_bias: FloatArray
    output_weights: FloatArray
    linear_weights: FloatArray

    @classmethod
    def random(cls, n_pair: int, n_user: int, rng: np.random.Generator) -> Self:
        """Return a network that is yet to be trained."""
        weights = (
            rng.normal(0, 0.5 / np.sqrt(n_pair), (n_pair, _N_HIDDEN)),
            rng.normal(0, 0.3 / np.sqrt(n_user), (n_user, _N_HIDDEN)),
            np.zeros(_N_HIDDEN),
            rng.normal(0, 0.05, _N_HIDDEN),
            np.zeros(n_pair),
        )
        return cls(*(array.astype(np.float32) for array in weights))

    def forward(
        self, pairs: FloatArray, users: FloatArray, softness: float = _SOFTNESS
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the logit of each listed item, the hidden layer, and that layer's roots.

        A unit is a rounded rectifier: ``(x + root) / 2``, with ``root = √(x² + softness)``.
        """
        # Stacked products treat each list alone, so its logits do not depend on the batch.
        hidden = pairs @ self.pair_weights
        hidden += users[:, None] @ self.user_weights + self.hidden_bias
        roots = np.square(hidden)
        roots += softness
        hidden += np.sqrt(roots, out=roots)
        hidden /= 2
        return hidden @ self.output_weights + pairs @ self.linear_weights, hidden, roots

    def gradient(
        self, pairs: FloatArray, users: FloatArray, offsets: FloatArray, gains: FloatArray
    ) -> Self:
        """Differentiate ``−Σ gains × log softmax(logits + offsets)``."""
        logits, hidden, roots = self.forward(pairs, users)
        errors = softmax(logits + offsets, axis=1) * gains.sum(axis=1, keepdims=True) - gains
        by_unit = np.divide(hidden, roots, out=roots)
        by_unit *= errors[..., None]
        by_user = by_unit.sum(axis=1) * self.output_weights
        pairs, hidden, by_unit = (a.reshape(errors.size, -1) for a in (pairs, hidden, by_unit))
        return type(self)(
            pairs.T @ by_unit * self.output_weights,
            users.T @ by_user,
            by_user.sum(axis=0),
            errors.ravel() @ hidden,
            errors.ravel() @ pairs,
        )


@dataclass(frozen=True, eq=False)
class Ranker:
    """An average of networks, with the mean and spread of each feature that they read, by name."""

    pair_scales: dict[str, tuple[float, float]]
    user_scales: dict[str, tuple[float, float]]
    networks: list[Network]
    softness: float = _SOFTNESS

    def logits(self, lists: Shortlists) -> FloatArray:
        """Return a number for each listed item; the larger, the better."""
        inputs = self.inputs(lists)
        return np.mean([each.forward(*inputs, self.softness)[0] for each in self.networks], axis=0)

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
        _descend(network, arrays, rng)
        network.linear_weights[:] += prior
        unbiased[left_out] = network.forward(pair_inputs[left_out], user_inputs[left_out])[0]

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


def _descend(network: Network, arrays: tuple[FloatArray, ...], rng: np.random.Generator) -> None:
    """Run AdamW in place, with a rate that warms up and then falls to 0."""
    n_lessons = len(arrays[0])
    if not n_lessons:
        return
    n_steps = min(max(_N_EPOCHS * n_lessons // _LISTS_PER_STEP, _LEAST_STEPS), _MOST_STEPS)
    order = np.concatenate([rng.permutation(n_lessons) for _ in range(_N_EPOCHS)])
    means, squares = ([np.zeros_like(weights) for weights in network] for _ in range(2))
    for step, batch in enumerate(np.resize(order, (n_steps, _LISTS_PER_STEP)), 1):
        rate = _LEARNING_RATE * min(step / 10, 1) * (1 - step / n_steps)
        gradient = network.gradient(*(array[batch] for array in arrays))
        for weights, slope, mean, square in zip(network, gradient, means, squares, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope * slope - square)
            spread = np.sqrt(square / (1 - 0.99**step)) + 1e-4
            weights -= rate * (mean / (1 - 0.9**step) / spread + _WEIGHT_DECAY * weights)


def _scale(values: FloatArray) -> tuple[float, float]:
    known = values[np.isfinite(values)]
    return (float(known.mean()), float(known.std()) + 0.01) if len(known) else (0.0, np.inf)


def _standardize(
    features: dict[str, FloatArray], scales: dict[str, tuple[float, float]]
) -> FloatArray:
    columns = [(features[name] - mean) / spread for name, (mean, spread) in scales.items()]
    stacked = np.array(columns, dtype=np.float32).clip(-_FARTHEST, _FARTHEST)
    stacked[np.isnan(stacked)] = 0
    return np.ascontiguousarray(np.moveaxis(stacked, 0, -1))
