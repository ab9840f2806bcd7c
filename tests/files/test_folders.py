"""A table in many files, as warehouses export it."""

import pandas as pd
import pytest

from skcross.datasets import read_interactions

TABLE = pd.DataFrame(
    {
        "user": ["1", "2", "1"],
        "item": ["a", "b", "c"],
        "domain": ["home/garden", "home/garden", "toys"],
        "time": pd.to_datetime(
            ["2024-01-30 10:00", "2024-01-31 11:00", "2024-01-31 12:00"]
        ).as_unit("us"),
    }
)


@pytest.mark.parametrize("pattern", ["", "**/*.parquet", "domain=*"])
def test_partitions_are_columns(tmp_path, pattern):
    dated = TABLE.assign(date=TABLE["time"].dt.date)
    dated.to_parquet(tmp_path / "orders", partition_cols=["domain", "date"])
    (tmp_path / "orders/_SUCCESS").touch()
    pd.testing.assert_frame_equal(read_interactions(tmp_path / "orders" / pattern), TABLE)


def write_parts(folder, *names):
    folder.mkdir()
    for i, name in enumerate(names):
        TABLE[["user", "item"]].iloc[2 * i : 2 * i + 2].to_parquet(folder / f"{name}.parquet")
    return sorted(folder.iterdir())


@pytest.mark.parametrize(
    ("names", "domains"),
    [
        (["part-0.snappy", "part-1.snappy", "part-2-empty"], ["orders"] * 3),
        (["2024-01", "2024-02"], ["orders"] * 3),
        (["books", "music"], ["books", "books", "music"]),
    ],
)
def test_parts_are_one_domain_and_named_files_several(tmp_path, names, domains):
    files = write_parts(tmp_path / "orders", *names)
    for path in (tmp_path / "orders", tmp_path / "orders/*.parquet", files):
        assert read_interactions(path)["domain"].tolist() == domains


def test_months_do_not_become_domains(tmp_path):
    files = write_parts(tmp_path / "orders", "sales_2024_01", "sales_2024_02")
    with pytest.raises(ValueError, match=r"parts of one domain.*'DOMAIN=.*\*\.parquet'"):
        read_interactions(files)
    assert len(read_interactions({"shop": tmp_path / "orders/*.parquet"})) == 3


def test_no_file_counts_twice(tmp_path):
    TABLE.to_parquet(tmp_path / "a.parquet")
    with pytest.raises(ValueError, match="named twice"):
        read_interactions([tmp_path, tmp_path / "a.parquet"])


def test_a_table_that_keeps_its_deleted_rows(tmp_path):
    write_parts(tmp_path / "orders", "part-0")
    (tmp_path / "orders/_delta_log").mkdir()
    with pytest.raises(ValueError, match="deleted rows"):
        read_interactions(tmp_path / "orders")
