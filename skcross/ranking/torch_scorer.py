"""The top-k of a factor model on a GPU, with exactly the lists of the CPU."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from sklearn.utils import gen_batches

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.ranking.factors import FactorScorer, ItemIndex
from skcross.ranking.kernels import relative_rounding
from skcross.ranking.lists import Eligible, Lists

_FEWEST_USERS = 64  # below this, the trip to the device costs more than the product
_SCORES_PER_BLOCK = 2**26
_SPARE_ITEMS = 16


class DeviceIndex(ItemIndex):
    """An item index that also keeps its factors on a device, once they are needed there.

    Parameters
    ----------
    factors : ndarray of shape (n_items, n_factors)
        The item factors.
    device : str
        A device of torch.
    """

    def __init__(self, factors: np.ndarray, device: Any) -> None:
        super().__init__(factors)
        self.device = device

    @cached_property
    def on_device(self) -> torch.Tensor:
        """The factors, in the order of the items."""
        return torch.from_numpy(self.factors()).to(self.device)

    def scorer(self, user_factors: FloatArray, n_jobs: int | None) -> FactorScorer:
        """Return what ranks these items for `user_factors`."""
        return TorchScorer(user_factors, self, n_jobs)


class TorchScorer(FactorScorer):
    """Shortlists each user's items on a device, and settles their order on the CPU.

    A device rounds in its own way and breaks ties at will. So it only proposes a few more than k
    items, which are scored again as everywhere else. The rare user for whom an item outside the
    shortlist could still tie or win is ranked by the CPU alone.
    """

    index: DeviceIndex

    def _select(self, users: IntArray, eligible: Eligible, lists: Lists) -> None:
        if len(users) < _FEWEST_USERS:
            return super()._select(users, eligible, lists)
        k, is_settled = lists.items.shape[1], np.empty(len(users), dtype=bool)
        for rows in gen_batches(len(users), max(1, _SCORES_PER_BLOCK // self.n_items)):
            best, is_settled[rows] = self._try(users[rows], eligible.take(np.r_[rows]), k)
            lists.items[rows], lists.scores[rows] = best

        rest = np.flatnonzero(~is_settled)
        on_cpu = FactorScorer(self.user_factors, self.index, self.n_jobs)
        lists.items[rest], lists.scores[rest] = on_cpu.top_k(users[rest], eligible.take(rest), k)
        return None

    def _try(self, users: IntArray, eligible: Eligible, k: int) -> tuple[Lists, BoolArray]:
        """Return the best `k` of each shortlist, and whether no other item can match them."""
        queries = self._queries(users)
        items, rough = self._shortlist(queries, eligible, min(k + _SPARE_ITEMS, self.n_items))
        is_real = rough > -np.inf
        scores = np.full(items.shape, -np.inf)
        scores[is_real] = self.pairs(users[is_real.nonzero()[0]], items[is_real])

        # The bound holds in single precision. Where torch is set to use less, the errors show it.
        scale = np.linalg.norm(queries.astype(np.float64), axis=1) * self.index.lengths[0] + 1e-35
        observed = np.abs(np.subtract(scores, rough, where=is_real, out=np.zeros(items.shape)))
        rounding = max(
            relative_rounding(queries.shape[1]), 4 * (observed.max(axis=1) / scale).max()
        )

        order = np.lexsort((eligible.tie_rank[items], -scores))[:, :k]
        items = np.where(is_real, items, -1)
        best = Lists(np.take_along_axis(items, order, 1), np.take_along_axis(scores, order, 1))
        return best, ~is_real[:, -1] | (best.scores[:, -1] > rough[:, -1] + rounding * scale)

    def _shortlist(
        self, queries: FloatArray, eligible: Eligible, length: int
    ) -> tuple[IntArray, FloatArray]:
        """Return each query's best eligible items with their rough scores, and -inf for others."""
        domain = slice(eligible.offset, eligible.offset + self.n_items)
        vectors, blocked = self.index.on_device, eligible.blocked[eligible.rows][:, domain]

        def moved(array: np.ndarray) -> torch.Tensor:
            return torch.from_numpy(array).to(vectors.device)

        scores = (moved(queries) @ vectors.T).float()
        scores[:, moved(np.flatnonzero(~eligible.allowed))] = -torch.inf
        scores[tuple(moved(codes.astype(np.int64)) for codes in blocked.nonzero())] = -torch.inf
        rough, items = scores.topk(length)
        return items.cpu().numpy(), rough.cpu().numpy()
