"""Splitters hold out rows of the target domain, and train on the rows that a model could have had.

The random ones keep the rows of one (user, item, domain) together, so that a repeat cannot leak,
and choose rows by their ids, not by their order in the table.
"""

from skcross.model_selection.splitters.items import ColdItemSplit
from skcross.model_selection.splitters.temporal import LastItemSplit, TemporalSplit, has_times
from skcross.model_selection.splitters.users import BridgeUserSplit, ColdUserSplit, NewDomainSplit
from skcross.model_selection.splitters.warm import WarmSplit

__all__ = [
    "BridgeUserSplit",
    "ColdItemSplit",
    "ColdUserSplit",
    "LastItemSplit",
    "NewDomainSplit",
    "TemporalSplit",
    "WarmSplit",
    "has_times",
]
