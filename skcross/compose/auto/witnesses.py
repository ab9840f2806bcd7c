"""The one item, and the one voter, that speak most strongly for a shortlisted item.

Experts add up evidence over a history, so they cannot tell one close tie from many loose ones.
"""

import numpy as np
from scipy import sparse

from skcross._typing import FloatArray, IntArray
from skcross.parallel import kernel

_NAMES = "closest item", "surest item", "closest voter", "reach"
_COSINE_PRIOR = 2  # voters added to each audience, so that one coincidence is not a perfect tie
_SHARE_PRIOR = 5


def strongest_witnesses(
    history: sparse.csr_array,
    owners: sparse.csr_array,
    voter_scale: FloatArray,
    votes: sparse.csr_array,
    items: IntArray,
) -> dict[str, FloatArray]:
    """Return four measures of each listed item, by name.

    - closest item: the largest cosine between its audience and that of an item of the history;
    - surest item: the largest share of such an item's audience that chose it too;
    - closest voter: the largest overlap between the user and one of its voters;
    - reach: the share of its voters who have anything in common with the user.

    Parameters
    ----------
    history : scipy.sparse.csr_array
        Users by the items that they may have.
    owners, votes : scipy.sparse.csr_array
        Those items by voters, and the target's items by voters.
    voter_scale : ndarray of shape (n_voters,)
        Multiplies each voter's overlap.
    items : ndarray of shape (n_users, length)
        The shortlists.
    """
    found = np.zeros((len(_NAMES), *items.shape), dtype=np.float32)
    chose = np.zeros((len(voter_scale), items.shape[1]), dtype=np.uint8)
    matrices = ((each.indptr, each.indices, each.data) for each in (history, owners, votes))
    _examine(*matrices, voter_scale, items, chose, found)
    return dict(zip(_NAMES, found, strict=True))


@kernel(error_model="numpy", fastmath=True)
def _examine(history, owners, votes, voter_scale, items, chose, found):  # type: ignore[no-untyped-def]
    length, overlap = items.shape[1], np.zeros(len(voter_scale), np.float32)
    together, item_scale = np.empty(length, np.int32), np.empty(length, np.float32)
    for user, listed in enumerate(items):
        closest_item, surest_item = found[0, user], found[1, user]
        own, strengths = _row(history, user)
        for position, item in enumerate(own):
            voters, values = _row(owners, item)
            for entry, voter in enumerate(voters):
                overlap[voter] += strengths[position] * values[entry]

        for place, item in enumerate(listed):
            voters, closest, n_reached = _row(votes, item)[0], np.float32(0), 0
            for voter in voters:
                if overlap[voter] > 0:
                    chose[voter, place] = 1
                    closest = max(closest, overlap[voter] * voter_scale[voter])
                    n_reached += 1
            found[2, user, place], found[3, user, place] = closest, n_reached / (len(voters) + 1)
            item_scale[place] = 1 / np.sqrt(len(voters) + _COSINE_PRIOR)

        for item in own:
            voters = _row(owners, item)[0]
            together[:] = 0
            for voter in voters:
                choices = chose[voter]
                for place in range(length):
                    together[place] += choices[place]
            to_cosine = np.float32(1 / np.sqrt(len(voters) + _COSINE_PRIOR))
            to_share = np.float32(1 / (len(voters) + _SHARE_PRIOR))
            for place in range(length):
                count = np.float32(together[place])
                closest_item[place] = max(
                    closest_item[place], count * to_cosine * item_scale[place]
                )
                surest_item[place] = max(surest_item[place], count * to_share)

        for item in own:
            for voter in _row(owners, item)[0]:
                if overlap[voter] > 0:
                    overlap[voter] = 0
                    chose[voter] = 0


@kernel(inline="always")
def _row(matrix, row):  # type: ignore[no-untyped-def]
    starts, columns, values = matrix
    return columns[starts[row] : starts[row + 1]], values[starts[row] : starts[row + 1]]
