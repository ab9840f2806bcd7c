"""Split interactions, and compare models on them."""

from skcross.model_selection.comparison import compare
from skcross.model_selection.report import Report
from skcross.model_selection.splitters import (
    BridgeUserSplit,
    ColdUserSplit,
    TemporalSplit,
    WarmSplit,
)

__all__ = ["BridgeUserSplit", "ColdUserSplit", "Report", "TemporalSplit", "WarmSplit", "compare"]
