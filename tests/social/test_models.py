import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from skorch.callbacks import Callback, EarlyStopping

import skcross
from skcross import NSCR, FactorizationMachine, FriendVote, Popularity, SocialRegularization
from skcross.datasets import make_cross_domain
from skcross.exceptions import UnknownUserWarning
from skcross.metrics import evaluate, ranking_scorer
from skcross.model_selection import BridgeUserSplit
from skcross.preprocessing import MinInteractions
from skcross.social.propagation import propagate
from skcross.social.ties import symmetric_ties

pytestmark = pytest.mark.filterwarnings("ignore::skcross.exceptions.UnknownUserWarning")

LEARNED = [NSCR, SocialRegularization, FactorizationMachine]
QUICK = {"n_factors": 16, "max_epochs": 6, "learning_rate": 0.1, "random_state": 0}
BRIEF = QUICK | {"max_epochs": 2}


def make_world(seed=0, n_users=300, n_items=96, **settings):
    world = make_cross_domain(n_users, n_items, domains=["music"], random_state=seed, **settings)
    rows = next(BridgeUserSplit(world.friends, random_state=seed).split(world.interactions))
    world.train, world.test = (world.interactions.iloc[part] for part in rows)
    return world


@pytest.fixture(scope="module")
def world():
    return make_world()


def lift(model, world):
    return model.fit(world.train).score(world.test) / Popularity().fit(world.train).score(
        world.test
    )


@pytest.mark.parametrize("model", LEARNED)
def test_friends_help_and_rewired_ones_do_not(model):
    real, rewired = [], []
    for seed in range(2):
        world = make_world(seed)
        shuffled = np.random.default_rng(seed).permutation(world.friends["friend"])
        real.append(lift(model(world.friends, **QUICK), world))
        rewired.append(lift(model(world.friends.assign(friend=shuffled), **QUICK), world))
    assert np.mean(real) > 1.3
    assert np.mean(rewired) < 1.1


@pytest.mark.parametrize(
    "parameters",
    [
        NSCR.PAPER | QUICK | {"n_layers": 0, "max_epochs": 12, "validation_fraction": 0},
        {"loss": "bpr", "n_negatives": 4},
        {"n_layers": 3, "dropout": 0.1, "n_negatives": 16, "learning_rate": 0.05, "max_epochs": 20},
        {"n_rounds": 3, "rescale": False},
    ],
    ids=["paper without layers", "bpr", "deep", "rounds"],
)
def test_every_form_of_nscr_learns(world, parameters):
    assert lift(NSCR(world.friends, **QUICK | parameters), world) > 1.15


def test_tags_help_when_interactions_are_few():
    worlds = [make_world(seed, n_items=400, n_interactions=3) for seed in range(3)]
    tagged = [lift(NSCR(each.friends, each.item_tags, **QUICK), each) for each in worlds]
    bare = [lift(NSCR(each.friends, **QUICK), each) for each in worlds]
    assert np.mean(tagged) > 1.05 * np.mean(bare)


@pytest.mark.parametrize("model", LEARNED)
def test_tags_of_held_out_users_change_no_score(world, model):
    def scores(tags):
        return model(world.friends, user_tags=tags, **BRIEF).fit(world.train).predict(world.test)

    tags = world.user_tags
    held = tags["user"].isin(world.test["user"])
    rewritten = tags.assign(tag=tags["tag"].mask(held, "a new tag"))
    np.testing.assert_array_equal(scores(tags), scores(rewritten))
    np.testing.assert_array_equal(scores(tags), scores(tags[~held]))
    assert not np.array_equal(scores(tags), scores(None))


def test_machine_does_not_lean_on_the_tags_that_newcomers_lack(world):
    model = FactorizationMachine(world.friends, user_tags=world.user_tags, **QUICK)
    assert lift(model, world) > 1.1 * lift(model.set_params(newcomer_share=0), world)


def test_machine_serves_users_by_their_tags_only_on_request(world):
    model = FactorizationMachine(user_tags=world.user_tags, **QUICK)
    assert lift(model, world) == 1
    assert lift(model.set_params(cold_user_tags=True), world) > 1.3


@pytest.mark.parametrize("model", LEARNED)
def test_a_user_whom_no_anchor_reaches_gets_the_popular_items(world, model):
    friends = pd.concat([world.friends, pd.DataFrame({"user": [900], "friend": [901]})])
    fitted = model(friends, **BRIEF).fit(world.train)
    with pytest.warns(UnknownUserWarning):
        found = fitted.recommend(900)
    expected = Popularity().fit(world.train).recommend(900)
    pd.testing.assert_frame_equal(found.drop(columns="score"), expected.drop(columns="score"))
    assert found["score"].corr(expected["score"]) == pytest.approx(1)  # on the model's own scale


@pytest.mark.parametrize("model", [NSCR, SocialRegularization, FriendVote])
def test_missing_friends_are_named(world, model):
    with pytest.raises(ValueError, match="needs friends"):
        model().fit(world.train)


@pytest.mark.parametrize("model", [*LEARNED, FriendVote])
def test_friends_that_link_nobody_are_told(world, model):
    fitted = model(world.friends + 1000, **({} if model is FriendVote else BRIEF))
    with pytest.warns(UserWarning, match="No user of friends has a row"):
        fitted.fit(world.train)


def test_user_tags_of_nobody_are_told(world):
    tags = world.user_tags.assign(user=world.user_tags["user"] + 1000)
    with pytest.warns(UserWarning, match="No user of user_tags has a row"):
        NSCR(world.friends, user_tags=tags, **BRIEF).fit(world.train)


@pytest.mark.parametrize("model", LEARNED)
def test_the_unit_of_no_weight_matters(world, model):
    def scores(*units):
        X, friends, tags = (
            table.assign(weight=unit * (1 + np.arange(len(table)) % 5))
            for table, unit in zip(
                (world.train, world.friends, world.user_tags), units, strict=True
            )
        )
        return model(friends, user_tags=tags, **BRIEF).fit(X).predict(world.test)

    np.testing.assert_allclose(scores(128, 1 / 64, 1024), scores(1, 1, 1), atol=1e-4)


@pytest.mark.parametrize("model", [NSCR, FactorizationMachine])
def test_an_item_known_only_by_tags_is_like_those_with_its_tags(model):
    rows = [(user, user % 2 * 5 + (user // 2 + j) % 5) for user in range(20) for j in range(3)]
    tags = pd.DataFrame({"item": range(11), "tag": ["jazz"] * 5 + ["punk"] * 6})
    fitted = model(pd.DataFrame({"user": [0], "friend": [2]}), tags, random_state=0)
    fitted.fit(pd.DataFrame(rows, columns=["user", "item"]))
    assert set(fitted.similar_items(10, k=5)["similar_item"]) == set(range(5, 10))


def test_hidden_layers_give_one_score_through_predict_and_recommend(world):
    model = NSCR(world.friends, n_layers=2, dropout=0.3, **BRIEF).fit(world.train)
    lists = model.recommend(world.test["user"].unique())
    np.testing.assert_allclose(model.predict(lists), lists["score"], atol=1e-5)


def test_a_second_round_resumes_from_the_propagated_vectors(world):
    frozen = BRIEF | {"learning_rate": 1e-12}
    one, two = (NSCR(world.friends, n_rounds=n, **frozen).fit(world.train) for n in (1, 2))
    anchors = np.diff(one.data_.matrix.indptr) > 0
    ties = symmetric_ties(one.data_.friends)
    expected, _ = propagate(ties, one.user_factors_[:, :-1], anchors, one.alpha)
    np.testing.assert_allclose(two.user_factors_[anchors, :-1], expected[anchors], atol=1e-5)


def test_the_penalty_draws_friends_together(world):
    def spread(weight):
        model = SocialRegularization(world.friends, social_weight=weight, **QUICK).fit(world.train)
        users, friends = model.user_factors_[np.array(model.data_.friends.nonzero()), :-1]
        return np.square(users - friends).sum() / np.square(users).sum()  # shrinking is no gain

    assert spread(1.0) < 0.7 * spread(0.0)


def test_the_penalty_counts_once_an_epoch_however_rows_are_batched(world):
    def total_pull(batch_by):
        def add(net, batch, **_):
            pulls.append(batch["pull"].sum().item())

        pulls, callback = [], Callback()
        callback.on_batch_begin = add
        SocialRegularization(world.friends, batch_by=batch_by, callbacks=[callback], **BRIEF).fit(
            world.train
        )
        return sum(pulls)

    assert total_pull("row") == pytest.approx(total_pull("user"), rel=1e-4) != 0


def test_validation_picks_the_epochs_and_then_all_users_train(world):
    stopper = EarlyStopping("valid_score", lower_is_better=False, patience=20)
    parameters = QUICK | {"max_epochs": 40, "patience": 2, "callbacks": [stopper]}
    model = NSCR(world.friends, validation_fraction=0.2, **parameters).fit(world.train)
    search, final = (rows for _, rows in model.history_.groupby("stage", sort=False))
    assert len(final) == search["valid_score"].argmax() + 1 == len(search) - 2
    assert len(model.plot_history().axes) == 2


def test_search_over_a_pipeline(world):
    search = GridSearchCV(
        make_pipeline(MinInteractions(per_item=2), NSCR(world.friends, **QUICK)),
        {"nscr__learning_rate": [1e-6, 0.1]},
        scoring=ranking_scorer("ndcg@10"),
        cv=BridgeUserSplit(world.friends, n_splits=1, random_state=0),
        error_score="raise",
    ).fit(world.interactions)
    assert search.best_params_ == {"nscr__learning_rate": 0.1}
    assert len(skcross.recommend(search, users=[0], k=3)) == 3


@pytest.mark.parametrize("model", [NSCR(), NSCR(rescale=False), SocialRegularization()], ids=repr)
def test_the_parts_of_an_explanation_add_up_to_the_score(world, model):
    model.set_params(friends=world.friends, user_tags=world.user_tags, **BRIEF).fit(world.train)
    for rows, kind in ((world.test, "friend"), (world.train, "baseline")):
        parts = model.explain(rows["user"].iloc[0], rows["item"].iloc[0], k=None)
        assert set(parts["kind"]) == {"item", kind}
        assert parts["contribution"].sum() == pytest.approx(model.predict(rows[:1])[0], abs=1e-3)


def test_hidden_layers_survive_saving(world, tmp_path):
    model = NSCR(world.friends, n_layers=1, n_negatives=8, **BRIEF).fit(world.train)
    skcross.save(model, tmp_path / "model")
    loaded = skcross.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict(world.test), model.predict(world.test))


@pytest.mark.parametrize("model", [NSCR, FactorizationMachine])
def test_items_without_rows_are_ranked_by_their_tags(world, model):
    X, tags = world.interactions, world.item_tags
    new = X["item"] % 4 == 0

    def ndcg(item_tags):
        fitted = model(world.friends, item_tags, **QUICK).fit(X[~new])
        lists = fitted.recommend(k=5, candidates=X["item"][new].unique())
        return evaluate(lists, X[new], ["ndcg@5"]).item()

    shuffled = tags.assign(tag=np.random.default_rng(0).permutation(tags["tag"]))
    assert ndcg(tags) > 1.5 * ndcg(shuffled)


@pytest.mark.parametrize("model", [NSCR, FactorizationMachine])
def test_items_without_rows_are_ranked_by_a_table_of_features(world, model):
    X, topic = world.interactions, world.item_topics["topic"]
    new = X["item"] % 4 == 0

    def ndcg(topics):
        table = world.item_topics[["item"]].assign(genre=[f"genre{each}" for each in topics])
        fitted = model(world.friends, item_features=table, **QUICK).fit(X[~new])
        biases, is_new = fitted.item_factors_[:, -1], fitted.data_.item_degree == 0
        assert biases[is_new].mean() > np.quantile(biases[~is_new], 0.25)
        lists = fitted.recommend(k=5, candidates=X["item"][new].unique())
        return evaluate(lists, X[new], ["ndcg@5"]).item()

    assert ndcg(topic) > 1.5 * ndcg(np.random.default_rng(0).permutation(topic))


def test_machine_serves_users_by_a_table_of_features(world):
    vectors = list(np.eye(world.user_topics["topic"].max() + 1)[world.user_topics["topic"]] - 0.1)
    table = world.user_topics[["user"]].assign(taste=vectors)
    assert lift(FactorizationMachine(user_features=table, **QUICK), world) > 1.3
