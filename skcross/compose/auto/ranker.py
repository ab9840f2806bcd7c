"""What orders the candidates: a few small networks, each trained without some of the users."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.compose.auto.candidates import Candidates
from skcross.compose.auto.network import SOFTNESS, Network, TrainingLists
from skcross.compose.auto.stage import BLEND
from skcross.data.caching import CachesProperties
from skcross.parallel import for_each_block, kernel

_N_NETWORKS = 4
_ITEMS_PER_LIST = 48
_LISTS_PER_BLOCK = 16  # whose inputs stay in the cache
_BLEND_WEIGHT = 0.3  # what a network starts from, and decays towards
_RULED_OUT = np.float32(-1e4)

Scales = dict[str, tuple[float, float]]


@dataclass(frozen=True, eq=False)
class Ranker(CachesProperties):
    """An average of networks, with the mean and spread of each feature that they read, by name.

    A standardised feature is clipped at `farthest`, and `softness` rounds the networks' units.
    """

    pair_scales: Scales
    user_scales: Scales
    networks: list[Network]
    softness: float = SOFTNESS
    farthest: float = 8.0

    def logits(self, lists: Candidates) -> FloatArray:
        """Return a number for each listed item; the larger, the better."""
        logits = np.empty(lists.is_filled.shape, np.float32)
        for rows in _blocks(np.arange(len(logits))):
            inputs = self.inputs(lists, rows)
            logits[rows] = sum(each.logits(*inputs, self.softness) for each in self.networks)
        return logits / np.float32(len(self.networks))

    def inputs(
        self, lists: Candidates, rows: IntArray, places: IntArray | None = None
    ) -> tuple[FloatArray, FloatArray]:
        """Return the standardised features of some lists' items and users, along a last axis.

        `places` has a row for each of those lists. By default all their items are taken.
        """
        if places is None:
            places = np.arange(lists.pairs.shape[2])[None].repeat(len(rows), axis=0)
        only_place = np.zeros((len(rows), 1), np.intp)
        pair_columns = np.array([lists.pair_names[name] for name in self.pair_scales])
        user_columns = np.array([lists.user_names[name] for name in self.user_scales])
        pair_moments, user_moments = self._moments
        pairs = _standardize(lists.pairs, rows, places, pair_columns, pair_moments, self.farthest)
        users = _standardize(
            lists.users[:, :, None], rows, only_place, user_columns, user_moments, self.farthest
        )
        return pairs, users[:, 0]

    @cached_property
    def _moments(self) -> list[FloatArray]:
        return [np.array([*s.values()], np.float32) for s in (self.pair_scales, self.user_scales)]


def train_ranker(
    lists: Candidates, gains: FloatArray, users: IntArray, seed: list[int], n_jobs: int | None
) -> tuple[Ranker, FloatArray]:
    """Learn to put the items with `gains` first.

    Each network leaves out a share of the `users`. The second result holds each list's logits from
    the network that never saw its user.
    """
    rng = np.random.default_rng(seed)
    pair_scales = {
        k: _scale(lists.pairs[:, n], lists.is_filled) for k, n in lists.pair_names.items()
    }
    user_scales = {k: _scale(lists.users[:, n], True) for k, n in lists.user_names.items()}
    untrained = Ranker(pair_scales, user_scales, [])
    prior = np.array([_BLEND_WEIGHT * (name == BLEND) for name in pair_scales], dtype=np.float32)
    part = rng.integers(_N_NETWORKS, size=users.max() + 1)[users]
    rngs = rng.spawn(_N_NETWORKS)
    networks = [Network.random(len(pair_scales), len(user_scales), own) for own in rngs]
    unbiased = np.empty(gains.shape, np.float32)

    def train(one: slice) -> None:
        network, rng, left_out = networks[one.start], rngs[one.start], part == one.start
        own = np.flatnonzero(~left_out & gains.any(axis=1))
        places, corrections = sample_items(gains[own], rng)
        cells, inputs = (own[:, None], places), untrained.inputs(lists, own, places)
        offsets = np.where(lists.is_filled[cells], np.float32(0), _RULED_OUT) + inputs[0] @ prior
        network.train(TrainingLists(*inputs, offsets + corrections, gains[cells]), rng)
        network.linear_weights[:] += prior
        for rows in _blocks(np.flatnonzero(left_out)):
            unbiased[rows] = network.logits(*untrained.inputs(lists, rows))

    for_each_block(train, _N_NETWORKS, 1, n_jobs)
    return Ranker(pair_scales, user_scales, networks), unbiased


def sample_items(gains: FloatArray, rng: np.random.Generator) -> tuple[IntArray, FloatArray]:
    """Choose places in each list: its hits, up to half of the places, and random misses.

    Also return the logarithm of the number of items that each one stands for in a softmax.
    """
    is_hit = gains > 0
    priority = rng.random(gains.shape) - is_hit
    surplus = np.argsort(np.argsort(priority, axis=1), axis=1) >= _ITEMS_PER_LIST // 2
    places = np.argsort(priority + 2 * (is_hit & surplus), axis=1)[:, :_ITEMS_PER_LIST]
    corrections = np.zeros(places.shape, dtype=np.float32)
    for kind in (is_hit, ~is_hit):
        taken = np.take_along_axis(kind, places, axis=1)
        rate = kind.sum(axis=1).clip(min=1) / taken.sum(axis=1).clip(min=1)
        corrections += taken * np.log(rate)[:, None]
    return places, corrections


def _blocks(rows: IntArray) -> list[IntArray]:
    return [
        rows[start : start + _LISTS_PER_BLOCK] for start in range(0, len(rows), _LISTS_PER_BLOCK)
    ]


def _scale(values: FloatArray, is_filled: BoolArray | bool) -> tuple[float, float]:
    known = values[np.isfinite(values) & is_filled]
    # A feature that never varied has weights that were never trained, so it is switched off.
    if not len(known) or known.min() == known.max():
        return 0.0, np.inf
    return float(known.mean()), float(known.std()) + 0.01


@kernel(error_model="numpy")
def _standardize(
    values: FloatArray,
    rows: IntArray,
    places: IntArray,
    columns: IntArray,
    moments: FloatArray,
    farthest: float,
) -> FloatArray:
    """Turn lists by features by places into `rows` by `places` by `columns`, with 0 for NaN."""
    inputs, limit = np.empty((*places.shape, len(columns)), np.float32), np.float32(farthest)
    for one, row in enumerate(rows):
        for n, column in enumerate(columns):
            mean, factor = moments[n, 0], np.float32(1) / moments[n, 1]
            for slot in range(places.shape[1]):
                value = (values[row, column, np.uint64(places[one, slot])] - mean) * factor
                inputs[one, slot, n] = min(max(value, -limit), limit) if value == value else 0
    return inputs
