import shlex

import pytest

from skcross.cli import main
from skcross.datasets import make_cross_domain

DATA = make_cross_domain(100, 20, n_topics=3, n_interactions=6, random_state=0)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in a folder of exports, and return what it printed."""
    monkeypatch.chdir(tmp_path)
    for domain, rows in DATA.interactions.groupby("domain"):
        rows.drop(columns="domain").to_csv(f"{domain}.csv", index=False)
    for name in ("friends", "user_tags", "item_tags", "articles", "links"):
        DATA[name].to_csv(f"{name}.csv", index=False)

    def run(command, code=0):
        returned = main(shlex.split(command))
        printed = capsys.readouterr()
        assert code in {returned, None}, printed.err
        return printed

    return run
