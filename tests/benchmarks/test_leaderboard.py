import re

from benchmarks import leaderboard
from benchmarks.contests import CONTESTS, Contest, Setup
from skcross import Popularity
from skcross.model_selection import WarmSplit
from skcross.testing import all_estimators


def test_every_estimator_is_on_the_board():
    entered = {
        word for each in CONTESTS for name in each.models for word in re.findall(r"\w+", name)
    }
    assert {estimator.__name__ for estimator in all_estimators()} <= entered


def test_cells_are_measured_once_and_again_when_parameters_change(interactions, tmp_path, capsys):
    split = next(WarmSplit("music", random_state=0).split(interactions))
    setup = Setup(interactions, split, {"n_factors": 8})
    models = ["Popularity", "SingleDomain(ALS)", "FriendVote"]
    contest = Contest("Planted", "Made up.", {"music": lambda: setup}, models)

    def measured(rerun=False):
        (failure,) = leaderboard.run(contest, tmp_path, models, rerun)
        assert "FriendVote" in failure
        return [line.split(" | ")[1] for line in capsys.readouterr().out.splitlines()]

    assert measured() == models[:2]
    assert measured() == []
    setup.parameters["n_factors"] = 16
    assert measured() == ["SingleDomain(ALS)"]
    assert measured(rerun=True) == models[:2]

    best, popularity, failed = leaderboard.page([contest], tmp_path, "a machine").splitlines()[-3:]
    train, test = (interactions.iloc[rows] for rows in split)
    assert f"{Popularity().fit(train).score(test):.4f} ±" in popularity
    assert re.search(r"SingleDomain\(ALS\).*\*\*", best)
    assert "not measured" in failed
