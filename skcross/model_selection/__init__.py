"""Split interactions, and compare models on them."""

from skcross.model_selection.comparison import compare
from skcross.model_selection.report import Report
from skcross.model_selection.splitters import (
    BridgeUserSplit,
    ColdItemSplit,
    ColdUserSplit,
    LastItemSplit,
    NewDomainSplit,
    TemporalSplit,
    WarmSplit,
)

__all__ = [
    "BridgeUserSplit",
    "ColdItemSplit",
    "ColdUserSplit",
    "LastItemSplit",
    "NewDomainSplit",
    "Report",
    "TemporalSplit",
    "WarmSplit",
    "compare",
]
