import numpy as np
import pandas as pd
import pytest

from benchmarks import results

PAGE = """\
Before.

<!-- table: scores -->
| task | a | b |
|---|---|---|
| one | .100 | .200 |
| two | .300 | .400 |
<!-- end -->

After.
"""


@pytest.fixture
def page(tmp_path, monkeypatch):
    monkeypatch.setattr(results, "PAGES", tmp_path)
    (tmp_path / "page.md").write_text(PAGE)
    return tmp_path / "page.md"


def test_rows_are_replaced_kept_and_added(page):
    frame = pd.DataFrame({"a": [0.5, 1234.5], "b": [np.nan, 2.0]}, index=["one", "three"])
    for _ in range(2):
        results.write_table("page", "scores", frame.rename_axis("task"))
    assert page.read_text() == PAGE.replace(".100 | .200", ".500 | ").replace(
        "<!-- end", "| three | 1,234 | 2.00 |\n\n<!-- end"
    )


def test_other_headings_replace_the_whole_table(page):
    results.write_table("page", "scores", pd.DataFrame({"task": ["one"], "c": [0.5]}), ".4f")
    assert "| task | c |\n|---|---|\n| one | .5000 |\n\n<!-- end -->" in page.read_text()


def test_a_page_without_the_mark_is_an_error(page):
    with pytest.raises(ValueError, match="no table marked 'speed'"):
        results.write_table("page", "speed", pd.DataFrame({"a": [1]}))
    assert page.read_text() == PAGE


def test_the_best_of_a_row_or_a_column_is_bold():
    frame = pd.DataFrame([[0.1, 0.2], [0.4, 0.3]])
    assert results.bold_best(frame).values.tolist() == [[".100", "**.200**"], ["**.400**", ".300"]]
    assert results.bold_best(frame, axis=0)[1].tolist() == [".200", "**.300**"]
