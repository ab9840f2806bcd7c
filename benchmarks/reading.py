"""Read ten million rows of CSV and of partitioned Parquet, against Arrow's own readers.

python -m benchmarks.reading [ROWS]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from benchmarks.timing import race, show
from skcross.datasets import read_interactions


def exports(n_rows):
    rng = np.random.default_rng(0)
    user, item = rng.integers(0, 500_000, n_rows), rng.integers(0, 50_000, n_rows)
    rating, time = rng.integers(1, 11, n_rows) / 2, rng.integers(10**9, 17 * 10**8, n_rows)
    yield "numbers only", {"userId": user, "movieId": item, "rating": rating, "timestamp": time}
    yield (
        "text ids, domains and dates",
        {
            "user": pc.binary_join_element_wise("u", pa.array(user).cast("string"), ""),
            "item": pc.binary_join_element_wise("sku", pa.array(item).cast("string"), "-"),
            "domain": pa.array(["book", "music", "film"]).take(item % 3),
            "rating": rating,
            "time": time.astype("datetime64[s]"),
        },
    )


def main(n_rows=10_000_000):
    with TemporaryDirectory() as folder:
        path = Path(folder, "export.csv")
        for title, columns in exports(n_rows):
            pyarrow.csv.write_csv(
                pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none")
            )
            contenders = {
                "pyarrow.csv.read_csv": lambda: pyarrow.csv.read_csv(path),
                "the same, then to_pandas": lambda: pyarrow.csv.read_csv(path).to_pandas(),
                "read_interactions": lambda: read_interactions(path),
            }
            show(f"{n_rows:,} rows, {title}", race(contenders))

        parts = Path(folder, "orders")
        pyarrow.parquet.write_to_dataset(pa.table(columns), parts, partition_cols=["domain"])
        contenders = {
            "read_table, then to_pandas": lambda: pyarrow.parquet.read_table(parts).to_pandas(),
            "read_interactions": lambda: read_interactions(parts),
        }
        show(f"{n_rows:,} rows, partitioned Parquet", race(contenders))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
