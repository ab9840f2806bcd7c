"""What the four models must learn from planted tastes."""

import subprocess
import sys
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from skcross import CMF, EMCDR, SSCDR, BiTGCF, Popularity, SingleDomain, partial_fit
from skcross.datasets import make_cross_domain
from skcross.exceptions import UnknownUserWarning
from skcross.model_selection import ColdUserSplit
from skcross.preprocessing import MinRating
from skcross.transfer.accounts import Accounts

DATA = make_cross_domain(450, 80, domains=("book", "film", "music"), n_topics=4, random_state=1)
X = DATA.interactions[["user", "item", "domain"]]
TRAIN, TEST = (X.iloc[rows] for rows in next(ColdUserSplit("music", random_state=0).split(X)))
TOPIC = DATA.item_topics.set_index(["domain", "item"])["topic"]
MODELS = {
    "cmf": CMF(16, target="music"),
    "emcdr": EMCDR(16, target="music"),
    "emcdr-mlp": EMCDR(16, target="music", mapping="mlp"),
    "emcdr-everywhere": EMCDR(16),
    "sscdr": SSCDR(16, target="music"),
    "bitgcf": BiTGCF(16, max_epochs=10),
}
each_model = pytest.mark.parametrize("name", MODELS)


def make(name, **parameters):
    return clone(MODELS[name]).set_params(random_state=0, **parameters)


@cache
def fitted(name):
    return make(name).fit(TRAIN)


def fan_of(topic, domain, user=-1):
    items = TOPIC[domain].index[TOPIC[domain] == topic].intersection(TRAIN["item"])
    return pd.DataFrame({"user": user, "item": items[:10], "domain": domain})


@each_model
def test_cold_users_get_far_more_than_popularity(name):
    assert fitted(name).score(TEST) > 1.4 * Popularity().fit(TRAIN).score(TEST)


@each_model
@pytest.mark.parametrize("domain", ["book", "music"])
def test_a_newcomer_is_offered_the_topic_of_their_history(name, domain):
    history = pd.concat([fan_of(topic, domain, -1 - topic) for topic in range(4)])
    lists = fitted(name).recommend([-1, -2, -3, -4], 3, domain="music", history=history)
    assert (TOPIC["music"][lists["item"]].to_numpy() == -1 - lists["user"]).mean() > 0.7


@each_model
def test_a_history_that_adds_nothing_changes_no_score(name):
    rows = TRAIN[TRAIN["user"].isin([0, 200, TEST["user"].iloc[0]])]
    recommend = partial(fitted(name).recommend, rows["user"].unique(), domain="music")
    again = recommend(history=rows.assign(weight=1e-6))
    assert again["score"].to_numpy() == pytest.approx(recommend()["score"], abs=1e-4)


@pytest.mark.parametrize("name", ["cmf", "emcdr", "emcdr-mlp"])
def test_a_copy_of_a_user_gets_that_user_s_scores(name):
    user = TEST["user"].iloc[0]
    history = TRAIN[TRAIN["user"] == user].assign(user=-1)
    copied = fitted(name).recommend(-1, history=history)
    assert copied["score"].to_numpy() == pytest.approx(fitted(name).recommend(user)["score"], 1e-4)


@each_model
@pytest.mark.parametrize(
    ("domain", "to_domain"),
    [("music", "music"), ("book", "music"), ("music", "book"), ("book", "film")],
)
def test_similar_items_share_a_topic(name, domain, to_domain):
    items = TRAIN.loc[TRAIN["domain"] == domain, "item"].value_counts().index[:30]
    similar = fitted(name).similar_items(items, 3, domain, to_domain)
    topics = TOPIC[domain][similar["item"]], TOPIC[to_domain][similar["similar_item"]]
    assert np.equal(*map(np.asarray, topics)).mean() > 0.8


@each_model
@pytest.mark.parametrize("is_cold", [True, False])
def test_an_explanation_adds_up_and_leads_with_a_like_item(name, is_cold):
    users = TEST["user"] if is_cold else TRAIN.loc[TRAIN["domain"] == "music", "user"]
    agrees = []
    for top in fitted(name).recommend(users.unique()[:10], 1, domain="music").itertuples():
        parts = fitted(name).explain(top.user, top.item, "music", k=None)
        assert parts["contribution"].sum() == pytest.approx(top.score, abs=1e-4)
        items = parts[parts["kind"] == "item"]
        assert len(items) == (TRAIN["user"] == top.user).sum()
        agrees.append(TOPIC[tuple(items[["domain", "name"]].iloc[0])] == TOPIC["music", top.item])
    assert np.mean(agrees) >= 0.8


def test_the_baseline_of_a_linear_mapping_is_the_same_for_everyone():
    parts = pd.concat(
        fitted("emcdr").explain(user, 3, k=None) for user in TEST["user"].unique()[:4]
    )
    assert np.ptp(parts.loc[parts["kind"] == "baseline", "contribution"]) < 1e-4


@each_model
def test_domains_without_shared_users_are_refused_but_one_alone_is_fitted(name):
    apart = TRAIN.assign(user=TRAIN["user"].astype(str) + TRAIN["domain"])
    with pytest.raises(ValueError, match="needs shared users"):
        make(name).fit(apart)
    alone = SingleDomain(make(name, max_epochs=1)).fit(apart)
    assert len(alone.recommend(apart["user"].iloc[-1], domain="music")) == 10


def test_a_source_that_shares_no_user_with_the_target_is_not_mapped():
    X = TRAIN.assign(user=TRAIN["user"].mask(TRAIN["domain"] == "film", TRAIN["user"] + 1000))
    model = make("emcdr").fit(X)
    with pytest.warns(UnknownUserWarning):
        model.recommend(X["user"].max())
    with pytest.raises(ValueError, match="share no user"):
        model.similar_items(3, domain="film", to_domain="music")
    with pytest.raises(ValueError, match="'film' and the other domains"):
        make("emcdr", target="film").fit(X)


@each_model
def test_a_domain_whose_rows_all_have_weight_0_is_harmless(name):
    model = make(name, max_epochs=2).fit(TRAIN.assign(weight=1.0 * (TRAIN["domain"] != "film")))
    assert np.isfinite(model.score(TEST))


def test_without_mapped_weight_a_warm_user_s_other_domains_play_no_part():
    model, user = make("emcdr", mapped_weight=0).fit(TRAIN), TRAIN["user"].iloc[-1]
    after = model.recommend(user, history=fan_of(0, "book", user))
    assert after["score"].to_numpy() == pytest.approx(model.recommend(user)["score"], 1e-4)


def test_the_weight_of_sources_trades_their_fit_for_the_target_s():
    books, music = (TRAIN[TRAIN["domain"] == domain] for domain in ("book", "music"))
    light, heavy = (make("cmf", source_weight=weight).fit(TRAIN) for weight in (0.2, 5))
    ratios = [model.predict(music).mean() / model.predict(books).mean() for model in (light, heavy)]
    assert ratios[0] > 1 > ratios[1]


def test_threads_do_not_change_the_factors():
    X = make_cross_domain(1500, 40, n_interactions=3, random_state=0).interactions
    one, three = (make("cmf", n_jobs=n_jobs).fit(X).user_factors_ for n_jobs in (1, 3))
    assert np.array_equal(one, three)


def test_a_hop_averages_a_user_with_their_items():
    before, after = (make("sscdr", n_hops=n, max_epochs=2).fit(TRAIN) for n in (0, 1))
    items = Accounts.of(before.data_).matrix[[5]].indices
    points = np.vstack([before.account_vectors_[5], before.item_factors_[items, :-1]])
    assert np.linalg.norm(before.item_factors_[:, :-1], axis=1).max() <= 1 + 1e-5
    assert after.account_vectors_[5] == pytest.approx(points.mean(axis=0), abs=1e-6)


def test_the_triplet_loss_maps_a_user_s_items_nearer_to_them():
    def advantage(weight):
        model = make("sscdr", unsupervised_weight=weight, n_hops=0).fit(TRAIN)
        accounts, books = Accounts.of(model.data_), model.data_.span(0)
        here, there = accounts.bridges(0, 2)
        mapped = model.centres_[2] + model.mappings_[0, 2](model.item_factors_[books, :-1])
        distances = np.square(model.account_vectors_[there, None] - mapped).sum(axis=2)
        return distances.mean() - distances[accounts.matrix[here].nonzero()].mean()

    assert advantage(1.0) > 1.2 * advantage(0.0) > 0


def test_only_bitgcf_needs_torch():
    code = "import sys; from skcross import CMF, EMCDR, SSCDR; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("kind", [CMF, EMCDR])
def test_an_update_forgets_the_likes_that_dislikes_take_back(kind, interactions):
    X = interactions.drop(columns="review")
    user, item = X.groupby("user")["domain"].nunique().idxmax(), X["item"].iloc[0]
    withdrawn = X[(X["user"] == user) & (X["domain"] == "book") | (X["item"] == item)]
    dislikes = withdrawn.assign(rating=1, time=X["time"].max() + 1)
    model = make_pipeline(MinRating(3), kind(8, max_epochs=4, random_state=0))
    updated = partial_fit(clone(model).fit(X), dislikes)[-1]
    refitted = clone(model).fit(pd.concat([X, dislikes]))[-1]
    assert np.isfinite(updated.recommend(domain="music")["score"]).all()
    reasons = (each.explain(user, 3, "music", k=None) for each in (updated, refitted))
    names = [
        set(rows.loc[rows["kind"] == "item", ["name", "domain"]].itertuples(False))
        for rows in reasons
    ]
    assert names[0] == names[1]
    assert "book" not in {domain for _, domain in names[0]}
