"""The rows that a model sets aside to judge its own fit."""

import numpy as np


def hold_out(
    users: np.ndarray, fraction: float, rng: np.random.Generator, max_users: int | None = None
) -> np.ndarray:
    """Mark about `fraction` of the rows at random, leaving every user at least one.

    With `max_users`, only so many users lose rows.
    """
    draws = rng.random(len(users))
    largest = np.zeros(users.max(initial=0) + 1)
    np.maximum.at(largest, users, draws)
    held = (draws < fraction) & (draws < largest[users])
    if max_users is not None:
        held &= np.isin(users, rng.permutation(np.unique(users[held]))[:max_users])
    return held
