import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import stats
from sklearn.pipeline import make_pipeline

from skcross import CMF, EMCDR, Popularity
from skcross.datasets import make_cross_domain
from skcross.diagnostics import transfer_matrix
from skcross.metrics import evaluate
from skcross.model_selection import ColdUserSplit, WarmSplit

RELATED = make_cross_domain(400, 80, overlap=1.0, random_state=0).interactions
NOISE = make_cross_domain(400, 80, domains=["noise"], random_state=1).interactions
X = pd.concat([RELATED, NOISE], ignore_index=True)[["user", "item", "domain"]]
MODEL = CMF(16, source_weight=3, random_state=0)
COLD = ColdUserSplit(n_splits=2, random_state=0)


def test_a_related_domain_helps_and_noise_does_not():
    result = transfer_matrix(X, MODEL, cv=COLD)
    helps = result.table.index[result.table["verdict"] == "helps"]
    assert set(helps) == {("book", "music"), ("music", "book")}
    assert result.matrix.loc["book", "music"] == result.table.loc[("book", "music"), "gain"]
    assert COLD.target is None
    assert "helps" in repr(result)
    figure = result.plot()
    assert len(figure.axes[0].texts) == 6
    pyplot.close(figure)


def test_noise_hurts_and_the_interval_is_that_of_a_paired_t_test():
    cv = WarmSplit("music", n_splits=1, random_state=0)
    train, test = (X.iloc[rows] for rows in next(cv.split(X)))

    def by_user(*domains):
        model = CMF(16, target="music", source_weight=3, random_state=0)
        lists = model.fit(train[train["domain"].isin(domains)]).recommend()
        return evaluate(lists, test, ["ndcg@10"], per_user=True)["ndcg@10"]

    alone, together = by_user("music"), by_user("music", "noise")
    pipeline = make_pipeline(MODEL)
    cell = transfer_matrix(X, pipeline, cv=cv, sources=["noise"], targets=["music"]).table.iloc[0]
    expected = [
        alone.mean(),
        together.mean(),
        *stats.ttest_rel(together, alone).confidence_interval(),
    ]
    assert cell[["alone", "together", "gain_low", "gain_high"]].tolist() == pytest.approx(expected)
    assert cell["verdict"] == "hurts"


def test_a_model_that_ignores_other_domains_gains_exactly_nothing():
    table = transfer_matrix(X, Popularity(), targets="music").table
    assert not table[["gain", "gain_low", "gain_high"]].to_numpy().any()
    assert set(table["verdict"]) == {"unclear"}


def test_a_pair_that_fails_keeps_its_cause_and_spares_the_others():
    apart = pd.concat([RELATED, NOISE.assign(user=NOISE["user"] + 1000)])
    table = transfer_matrix(apart, EMCDR(8), cv=COLD, targets=["music", "noise"]).table
    assert table["verdict"].tolist() == ["helps", "failed", "failed", "failed"]
    assert table["shared_users"].tolist() == [400, 0, 0, 0]
    assert "needs shared users" in table.loc[("noise", "music"), "error"]
    assert np.isnan(table.loc[("noise", "music"), "gain"])
    with pytest.raises(ValueError, match="No pair of domains"):
        transfer_matrix(apart, cv=COLD, targets=["noise"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"X": NOISE}, "two different domains"),
        ({"targets": ["film"]}, "Unknown domain"),
        ({"metric": "rmse"}, "ranking"),
        ({"cv": 3}, "has a target"),
        ({"confidence": 95}, "confidence"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        transfer_matrix(**{"X": X} | options)


def test_a_copy_of_the_target_is_not_taken_for_help():
    music = X[X["domain"] == "music"]
    rows = pd.concat([music, music.assign(domain="cart")])
    with pytest.raises(ValueError, match="has a twin"):
        transfer_matrix(rows, MODEL, cv=COLD, targets="music")
