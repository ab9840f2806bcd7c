import re

import pytest

import skcross
from benchmarks import leaderboard, results
from benchmarks.contests import CONTESTS, Contest, Setup
from skcross.model_selection import WarmSplit
from skcross.testing import all_estimators

PAGE = """\
<!-- table: planted -->
| model | music | release |
|---|---|---|
| `Popularity` | **.9000 ±.0100 (1 s)** | 0.2.0 |
| `Random` | .0001 ±.0001 (0 s) | 0.2.0 |
<!-- end -->
"""


def test_every_estimator_is_on_the_board():
    entered = {
        word for each in CONTESTS for name in each.models for word in re.findall(r"\w+", name)
    }
    assert {estimator.__name__ for estimator in all_estimators()} <= entered


@pytest.mark.parametrize("contest", CONTESTS, ids=lambda contest: contest.table)
def test_the_page_has_each_table_in_order(contest):
    rows = results.read_table(leaderboard.PAGE, contest.table)
    assert rows.equals(leaderboard.ranked(rows, contest))


def test_a_published_form_has_the_papers_parameters():
    model = Setup(None, None, {"target": "music"}).make("EMCDR.PAPER")
    assert (model.target, model.mapping) == ("music", "mlp")


def test_rows_are_measured_once_for_each_release(interactions, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(results, "PAGES", tmp_path)
    (tmp_path / "leaderboard.md").write_text(PAGE, "utf-8")
    split = next(WarmSplit("music", random_state=0).split(interactions))
    models = ["Popularity", "SingleDomain(ALS)", "FriendVote"]
    setup = Setup(interactions, split, {"n_factors": 8})
    contest = Contest("planted", {"music": lambda: setup}, [*models, "Random"])

    def n_measured(rerun=False):
        (failure,) = leaderboard.run(contest, models, rerun)
        assert "FriendVote" in failure
        return capsys.readouterr().out.count("| model |")

    assert [n_measured(), n_measured(), n_measured(rerun=True)] == [2, 0, 2]

    rows = results.read_table("leaderboard", "planted")
    assert rows.index.tolist() == ["`SingleDomain(ALS)`", "`Popularity`", "`Random`"]
    assert rows["release"].tolist() == [skcross.__version__, skcross.__version__, "0.2.0"]
    assert rows["music"].str.startswith("**").tolist() == [True, False, False]
    train, test = (interactions.iloc[part] for part in split)
    expected = skcross.Popularity().fit(train).score(test)
    assert float(rows["music"].iloc[1].split()[0]) == pytest.approx(expected, abs=5e-5)
