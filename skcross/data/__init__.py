"""From the caller's tables to integer codes and sparse matrices."""

from skcross.data.catalogue import Catalogue
from skcross.data.coding import encode, encode_history
from skcross.data.ids import Ids
from skcross.data.interactions import Interactions, Tags
from skcross.data.side import SideTables
from skcross.data.tables import as_table

__all__ = [
    "Catalogue",
    "Ids",
    "Interactions",
    "SideTables",
    "Tags",
    "as_table",
    "encode",
    "encode_history",
]
