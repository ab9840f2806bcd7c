import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import ttest_rel
from sklearn.metrics import root_mean_squared_error

from skcross import CDL, CDN, CFGCN, DHCD, NCF, Bias, MatrixFactorization, SingleDomain, WordLSTM
from skcross.datasets import make_cross_domain
from skcross.exceptions import UnknownUserWarning
from skcross.model_selection import TemporalSplit
from skcross.neural.loop import as_tensors
from skcross.rating.network import RatingBatches, Training

TEXT = {"embedding_size": 8, "hidden_size": 16}
QUICK = {"n_factors": 8, "max_epochs": 1, "max_batches": 10, "random_state": 0}
THOROUGH = {"max_epochs": 5, "max_batches": 50, "learning_rate": 0.02, "random_state": 0}


@pytest.fixture(scope="module")
def split():
    X = make_cross_domain(150, 40, n_topics=4, random_state=0).interactions
    return [X.iloc[rows] for rows in next(TemporalSplit(per_user=True).split(X))]


@pytest.fixture(scope="module")
def model(split):
    return DHCD(**QUICK | TEXT | {"max_epochs": 4, "max_batches": 40}).fit(split[0])


def rmse(model, test):
    return root_mean_squared_error(test["rating"], model.predict(test))


def shared_tastes():
    """Everyone rates books; the first 60 of 200 users are new to music."""
    rng = np.random.default_rng(0)
    tastes, traits = rng.choice([-1, 1], (200, 2)), rng.choice([-1, 1], (2, 40))
    user, item = np.nonzero(rng.random((200, 40)) < 0.5)
    rating = 3 + 0.7 * (tastes @ traits)[user, item] + rng.normal(0, 0.2, len(user))
    domain = np.where(item < 20, "book", "music")
    X = pd.DataFrame({"user": user, "item": item, "domain": domain, "rating": rating})
    X["review"] = np.where(rating > 3, "very good", "quite poor")
    is_test = (domain == "music") & (user < 60)
    return X[~is_test], X[is_test]


@pytest.mark.parametrize("baseline", ["bias", "mean"])
@pytest.mark.parametrize(
    ("kind", "own"), [(CDN, {}), (NCF, {}), (CDL, {"hidden_size": 8}), (CFGCN, TEXT)]
)
def test_each_network_learns_what_biases_cannot(kind, own, baseline):
    train, test = shared_tastes()
    model = kind(baseline=baseline, **THOROUGH | own).fit(train)
    assert rmse(model, test) < 0.6 * rmse(Bias().fit(train), test)


@pytest.mark.parametrize(
    "model", [DHCD(**QUICK | TEXT), MatrixFactorization(random_state=0)], ids=["dhcd", "mf"]
)
def test_the_gain_of_cold_users_comes_from_their_other_domain(model):
    train, test = shared_tastes()
    with pytest.warns(UnknownUserWarning):
        alone = rmse(SingleDomain(model).fit(train), test)
    assert rmse(model.fit(train), test) < 0.5 * alone
    strangers = np.random.default_rng(0).permutation(200)[train["user"]]
    shuffled = train.assign(user=np.where(train["domain"] == "book", strangers, train["user"]))
    assert rmse(model.fit(shuffled), test) > 0.95 * alone


@pytest.fixture(scope="module")
def sparse_world():
    data = make_cross_domain(400, 100, n_topics=5, random_state=0)
    test = data.interactions.sample(frac=0.2, random_state=0)
    return data.interactions.drop(test.index), test, data.item_topics


@pytest.mark.parametrize(
    "model",
    [CDN(), CDN(baseline="bias"), NCF(), CFGCN(review_weight=0)],
    ids=["blend", "layers", "ncf", "product"],
)
def test_sparse_tastes_reach_users_newcomers_and_similar_items(sparse_world, model):
    train, test, topics = sparse_world
    is_new = train["user"] < 80
    bias = Bias().fit(train[~is_new])
    model.set_params(max_epochs=4, max_batches=100, random_state=0).fit(train[~is_new])
    known = test[test["user"].isin(train["user"][~is_new])]
    assert rmse(model, known) < 0.96 * rmse(bias, known)

    def error_of_newcomers(model):
        asked = test[test["user"].isin(train["user"][is_new]) & (test["domain"] == "music")]
        lists = model.recommend(asked["user"], 100, domain="music", history=train[is_new])
        return root_mean_squared_error(*lists.merge(asked)[["rating", "score"]].T.to_numpy())

    assert error_of_newcomers(model) < 0.97 * error_of_newcomers(bias)

    topic = topics.set_index(["domain", "item"])["topic"]
    similar = model.similar_items(
        train["item"][~is_new & (train["domain"] == "book")], 3, "book", "music"
    )
    agree = topic["book"][similar["item"]].array == topic["music"][similar["similar_item"]].array
    assert agree.mean() > 0.6  # by chance 0.2


def test_a_newcomers_list_does_not_depend_on_the_others(model, split):
    history = split[0][split[0]["user"] < 5].assign(user=lambda rows: rows["user"] + 1000)
    alone = model.recommend(1002, domain="music", history=history)
    together = model.recommend(history["user"], domain="music", history=history)
    np.testing.assert_allclose(together.query("user == 1002")["score"], alone["score"], rtol=1e-4)


def test_dhcd_beats_bias_and_the_word_lstm(model, split):
    train, test = split
    assert rmse(model, test) < 0.9 * rmse(Bias().fit(train), test)
    plain = WordLSTM(max_epochs=4, max_batches=40, random_state=0, **TEXT).fit(train)
    assert model.perplexity(test) < 0.9 * plain.perplexity(test)


def test_a_batch_moves_only_its_own_domain_and_its_users(model):
    data = model.data_
    ones, rng = np.ones(len(data)), np.random.default_rng(0)
    batches = RatingBatches(data, ones, ones, 50, rng, Training(model.module_), n_frozen_epochs=1)
    model.module_.loss(**as_tensors(next(iter(batches)), "cpu"))["loss"].backward()
    assert model.module_.users.weight.grad is model.module_.items.weight.grad is None
    model.module_.zero_grad()

    batch = as_tensors(next(iter(batches)), "cpu")
    (domain,) = set(data.catalogue.item_domain[batch["item"]])
    network = model.module_
    network.loss(**batch)["rating"].backward()
    for table, codes in ((network.users, batch["user"]), (network.items, batch["item"])):
        assert torch.equal(table.weight.grad.coalesce().indices()[0], codes.unique())
    assert network.head.domains[domain].output.weight.grad.any()
    assert network.head.domains[1 - domain].output.weight.grad is None
    network.zero_grad()


def test_batch_losses_average_to_the_stated_loss(model):
    data, network = model.data_, model.module_
    rng = np.random.default_rng(0)
    baseline, errors = rng.normal(size=(2, len(data)))
    batches = RatingBatches(data, baseline, errors, 300, rng, Training(model.module_))
    with torch.no_grad():
        found = np.mean([network.loss(**as_tensors(batch, "cpu"))["loss"] for batch in batches])
        total = sum(table.weight.square().sum() for table in (network.users, network.items))
        total *= model.regularization
        for rows in (data.domain == 0, data.domain == 1):
            pairs = {"user": data.user[rows], "item": data.item[rows], "baseline": baseline[rows]}
            total += ((network(**as_tensors(pairs, "cpu")).numpy() - errors[rows]) ** 2).sum()
    assert found == pytest.approx(total.item() / len(data), rel=1e-4)


@pytest.mark.parametrize("baseline", ["blend", "mean"])
def test_without_the_review_loss_dhcd_is_cdn(split, baseline):
    train, test = split
    expected = CDN(baseline=baseline, **QUICK).fit(train).predict(test)
    for weight, table in [(0, train), (1, train.assign(review=None))]:
        silent = DHCD(review_weight=weight, baseline=baseline, **QUICK).fit(table)
        np.testing.assert_array_equal(silent.predict(test), expected)
        with pytest.raises(ValueError, match="learned no reviews"):
            silent.generate(test)


def test_without_the_rating_loss_ratings_move_no_weight(split):
    train, _ = split
    first, second = (
        DHCD(rating_weight=0, baseline="mean", **QUICK | TEXT).fit(train, y).module_.state_dict()
        for y in (train["rating"], 6 - train["rating"])
    )
    torch.testing.assert_close(first, second)


def test_a_row_without_a_review_teaches_ratings_and_no_word():
    train, test = shared_tastes()
    train = train.assign(review=train["review"].where(train["domain"] == "book"))
    model = DHCD(baseline="mean", **THOROUGH | TEXT).fit(train)
    assert rmse(model, test) < 0.6 * test["rating"].std()
    assert set(model.vocabulary_) == {"<end>", "<unk>", "very", "good", "quite", "poor"}


def test_the_weights_trade_ratings_against_reviews(split):
    train, test = split
    settings = QUICK | TEXT | {"max_epochs": 3, "max_batches": 30, "baseline": "mean"}
    textual, numeric = (DHCD(rating_weight=w, **settings).fit(train) for w in (0.001, 100))
    assert rmse(numeric, test) < rmse(textual, test)
    assert textual.perplexity(test) < numeric.perplexity(test)


@pytest.mark.parametrize("lstm_per_domain", [False, True])
def test_a_few_reviews_are_learned_by_heart(lstm_per_domain):
    X = pd.DataFrame(
        {
            "user": ["ann", "ann", "bo", "bo"],
            "item": [1, 1, 1, 2],
            "domain": ["music", "book", "book", "music"],
            "rating": [5, 1, 2, 4],
            "review": ["a fine tune", "dull", "a dull and long read", "fine"],
        }
    )
    model = DHCD(
        lstm_per_domain=lstm_per_domain,
        min_count=1,
        regularization=0,
        validation_fraction=0,
        max_epochs=60,
        learning_rate=0.03,
        random_state=0,
        **TEXT,
    )
    assert model.fit(X).generate(X).tolist() == X["review"].tolist()


def test_the_review_head_teaches_tastes_that_the_ratings_alone_hide():
    """Everyone gives books the same rating, but the words of their reviews betray their taste."""
    rng = np.random.default_rng(0)
    user, item = np.nonzero(rng.random((300, 10)) < 0.4)
    music = pd.DataFrame({"user": user, "item": item, "domain": "music"})
    music["rating"] = 3 + (-1.0) ** (user + item)
    books = music.assign(domain="book", rating=3.0, review=np.where(user % 2, "loud", "calm"))
    train, test = pd.concat([books, music[user >= 100]]), music[user < 100]

    def errors(review_weight):
        model = DHCD(**DHCD.PAPER, **TEXT, n_factors=4, batch_size=100, validation_fraction=0)
        model.set_params(review_weight=review_weight, learning_rate=0.05, random_state=0)
        return ((model.fit(train).predict(test) - test["rating"]) ** 2).groupby(test["user"]).mean()

    dhcd, cdn = errors(3), errors(0)
    assert dhcd.mean() < 0.5 < 0.9 < cdn.mean()
    assert ttest_rel(dhcd, cdn).pvalue < 1e-6


def test_each_head_is_kept_at_its_own_best_epoch(split):
    train = split[0].assign(rating=np.random.default_rng(0).normal(size=len(split[0])))
    settings = QUICK | TEXT | {"baseline": "mean", "max_epochs": 6, "patience": 1}
    each, early = (DHCD(monitor=m, **settings).fit(train) for m in ("each", "rating"))
    np.testing.assert_allclose(each.predict(train), early.predict(train))
    assert each.history_["train_rating"].count() == len(early.history_) < len(each.history_)
    assert each.perplexity(split[1]) < 0.95 * early.perplexity(split[1])


def test_the_networks_share_is_that_of_its_corrections(split):
    train, model = split[0], CDN(baseline="bias", validation_fraction=0, **QUICK)
    assert model.set_params(trust=0).fit(train).network_share_ == 0
    own = model.set_params(trust=0.5).fit(train).predict(train) - Bias().fit(train).predict(train)
    rest = Bias().fit(train).predict(train) - train.groupby("domain")["rating"].transform("mean")
    assert model.network_share_ == pytest.approx(own @ own / (own @ own + rest @ rest), rel=0.35)
    assert model.set_params(**CDN.PAPER).fit(train).network_share_ == 1


def test_the_default_network_adds_to_the_blend_that_it_corrects(sparse_world):
    train, test, _ = sparse_world
    model = CDN(max_batches=50, random_state=0).fit(train)
    errors = (model.predict(test) - test["rating"]) ** 2
    lists = model.recommend(range(5), domain="music")
    np.testing.assert_allclose(lists["score"], model.predict(lists), atol=1e-4)
    assert model.network_share_ > 0.01
    model.trust_ = 0.0
    assert ttest_rel(errors, (model.predict(test) - test["rating"]) ** 2).statistic < -3


def test_a_word_that_one_user_wrote_is_not_known(split):
    train = split[0].assign(review=split[0]["review"].mask(split[0]["user"] == 0, "xyzzy " * 9))
    for model in DHCD(**QUICK | TEXT), WordLSTM(max_epochs=1, max_batches=1, **TEXT):
        assert "xyzzy" not in model.fit(train).vocabulary_


def test_reviews_are_no_input_to_a_rating(model, split):
    _, test = split
    np.testing.assert_array_equal(model.predict(test), model.predict(test.assign(review="awful")))


def test_strangers_get_a_review_and_wrong_ids_an_error(model):
    pairs = pd.DataFrame({"user": [0, 9999], "item": [9999, 0], "domain": "book"})
    assert all(model.generate(pairs))
    assert len(model.generate(pairs[:0])) == 0
    with pytest.raises((TypeError, ValueError), match="str"):
        model.generate(pairs.astype({"user": str}))


@pytest.mark.parametrize(("bad", "message"), [(None, "null"), ("five", "not a number")])
def test_a_bad_rating_is_named(split, bad, message):
    train, _ = split
    with pytest.raises(ValueError, match=message):
        DHCD().fit(train.assign(rating=[bad, *train["rating"][1:]]))


def test_cdl_needs_text(split):
    with pytest.raises(ValueError, match="'review' column"):
        CDL().fit(split[0].drop(columns="review"))


def test_cdl_draws_items_with_the_same_words_together(split):
    train, _ = split
    reviews = np.where(train["item"] % 2, "odd words", "even text")
    settings = {"hidden_size": 8, "content_weight": 1000, "max_epochs": 4, "max_batches": 40}
    model = CDL(**QUICK | settings).fit(train.assign(review=reviews))
    vectors = model.module_.items.weight.detach()
    is_odd = model.data_.catalogue.decode(np.arange(len(vectors)))["item"].to_numpy() % 2
    nearest = torch.cdist(vectors, vectors).fill_diagonal_(np.inf).argmin(1)
    assert np.mean(is_odd[nearest] == is_odd) > 0.9
