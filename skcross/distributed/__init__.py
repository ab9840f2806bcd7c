"""Searches, comparisons, indexing and batch recommendation on a Dask cluster."""

from importlib.util import find_spec

if find_spec("distributed") is None:
    raise ModuleNotFoundError(
        "skcross.distributed needs Dask. Install it with: pip install 'skcross[distributed]' "
        "(in a clone: pip install '.[distributed]').",
        name="distributed",
    )

from skcross.distributed.backend import on_cluster
from skcross.distributed.batch import recommend_to_parquet

__all__ = ["on_cluster", "recommend_to_parquet"]
