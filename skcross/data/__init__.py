"""From the caller's tables to integer codes and sparse matrices."""

from skcross.data.catalogue import Catalogue
from skcross.data.coding import encode
from skcross.data.events import Events
from skcross.data.features import Features
from skcross.data.growth import Growth
from skcross.data.ids import Ids
from skcross.data.interactions import Interactions
from skcross.data.side import SideTables
from skcross.data.tables import as_table

__all__ = [
    "Catalogue",
    "Events",
    "Features",
    "Growth",
    "Ids",
    "Interactions",
    "SideTables",
    "as_table",
    "encode",
]
