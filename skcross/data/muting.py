"""Give rows weight 0, in a way that ``score`` can undo.

``Pipeline.score`` sends held-out rows through the filters, and would then judge a stricter filter
on easier rows. Nothing but the table reaches the model, so a note travels in its ``attrs``. Another
column would make ``transform`` differ from ``fit_transform``. Scorers never run the filters.
"""

from typing import Any

import numpy as np
import pandas as pd

from skcross._typing import BoolArray
from skcross.data.tables import read_weights

_WEIGHTED_BEFORE = "skcross.weighted_before_filters"


def mute(frame: pd.DataFrame, rows: BoolArray, *, reversibly: bool = False) -> pd.DataFrame:
    """Return `frame` with weight 0 in `rows`; if `reversibly`, :func:`unmute` can tell which."""
    weight = read_weights(frame)
    muted = frame.assign(weight=np.where(rows, 0.0, weight))
    if reversibly:
        # As text, the note is cheap for pandas to copy, and fit to be written with the table.
        note = [len(frame), np.packbits(weight > 0).tobytes().hex()]
        muted.attrs[_WEIGHTED_BEFORE] = _note_of(frame) or note
    return muted


def unmute(frame: pd.DataFrame) -> pd.DataFrame:
    """Give weight 1 to the rows that had any before a pipeline's filters, and 0 to the rest."""
    if (note := _note_of(frame)) is None:
        return frame
    bits = np.frombuffer(bytes.fromhex(note[1]), dtype=np.uint8)
    return frame.assign(weight=np.unpackbits(bits, count=len(frame)))


def _note_of(frame: pd.DataFrame) -> list[Any] | None:
    note = frame.attrs.get(_WEIGHTED_BEFORE)
    # pandas hands a table's notes on to its parts, for which this one does not hold.
    return note if note and note[0] == len(frame) else None
