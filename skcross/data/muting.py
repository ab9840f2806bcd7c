"""Give rows weight 0, in a way that ``score`` can undo.

``Pipeline.score`` sends held-out rows through the filters, and would then judge a stricter filter
on easier rows. Nothing but the table reaches the model, so a filter's ``transform`` keeps the
weights that it was given in a column. Scorers never run the filters.
"""

from typing import Any

import numpy as np
import pandas as pd

from skcross._typing import BoolArray
from skcross.data.tables import read_weights

_UNFILTERED = "unfiltered_weight"

#: The column by which a filter tells the model that it muted a row because the pair is disliked.
DISLIKED = "is_disliked"


def mute(frame: pd.DataFrame, rows: BoolArray, *, reversibly: bool = False) -> pd.DataFrame:
    """Return `frame` with weight 0 in `rows`; if `reversibly`, :func:`unmute` undoes that."""
    return reweigh(frame, ~rows, reversibly=reversibly)


def mute_dislikes(frame: pd.DataFrame, rows: BoolArray) -> pd.DataFrame:
    """Do as `mute`, and mark the `rows`, so that they outweigh earlier likings and later views."""
    return mute(frame, rows).assign(**{DISLIKED: rows | marked_dislikes(frame)})


def marked_dislikes(frame: pd.DataFrame) -> BoolArray:
    """Tell which rows :func:`mute_dislikes` has marked."""
    if DISLIKED not in frame.columns:
        return np.zeros(len(frame), dtype=bool)
    return frame[DISLIKED].to_numpy(bool, na_value=False)


def reweigh(frame: pd.DataFrame, factors: Any, *, reversibly: bool = False) -> pd.DataFrame:
    """Do as `mute`, but multiply the weight of each row by its factor."""
    weight = read_weights(frame)
    muted = frame.assign(weight=weight * factors)
    if reversibly and _UNFILTERED not in frame.columns:
        muted[_UNFILTERED] = weight
    return muted


def unmute(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` with the weights that it had before a pipeline's filters."""
    return frame.assign(weight=frame[_UNFILTERED]) if _UNFILTERED in frame.columns else frame
