"""Splitters hold out rows of the target domain and keep all others for training.

The rows of one (user, item, domain) always go the same way, so a repeat cannot leak. Which rows are
held out depends on their ids, not on their order in the table.
"""

from skcross.model_selection.splitters.pairs import TemporalSplit, WarmSplit
from skcross.model_selection.splitters.users import BridgeUserSplit, ColdUserSplit

__all__ = ["BridgeUserSplit", "ColdUserSplit", "TemporalSplit", "WarmSplit"]
