import numpy as np
import pandas as pd
import pytest
from gensim.models import KeyedVectors
from sklearn.base import clone

import skcross
from skcross import TDAR, DeepCoNN, LogisticMF, Popularity, RecDAN, TextCF, TextMemoryNetwork
from skcross.model_selection import WarmSplit, compare
from skcross.testing.parameters import quick_parameters
from skcross.text.vectors import WordVectors

PAPER = TextMemoryNetwork.PAPER | {"n_factors": 8, "max_epochs": 2, "validation_fraction": 0}


@pytest.fixture(params=[TextMemoryNetwork, TextCF, TDAR, DeepCoNN, RecDAN])
def model(request):
    kind = request.param
    model = kind(random_state=0, **quick_parameters(kind, None) | {"max_epochs": 1})
    return model.set_params(target="music") if hasattr(model, "target") else model


def test_rewriting_held_out_reviews_changes_no_score(model, X):
    cv = WarmSplit("music", n_splits=1, random_state=0)
    train, test = next(cv.split(X))

    def results(rows):
        rewritten = X.copy()
        rewritten.iloc[rows, X.columns.get_loc("review")] = "spoiler of the item"
        report = compare({"model": model}, rewritten, cv=cv, metrics="ndcg@50")
        assert not report.errors
        return report.per_user

    untouched = results([])
    pd.testing.assert_frame_equal(results(test), untouched, check_exact=True)
    assert not results(train[::2]).equals(untouched)


def test_the_reviews_of_validation_rows_are_not_read(X):
    X = X.assign(review=[f"row{number}" for number in range(len(X))])
    network = TextMemoryNetwork(vector_size=4, min_count=1, n_topics=4, max_epochs=1)
    stage = TextCF(4, text_network=network, max_epochs=1)
    model = TDAR("music", text_cf=stage, validation_fraction=0.3, max_epochs=1, random_state=0)
    words = model.fit(X).embeddings_["music"].text.word_vectors.words
    assert 0.6 * len(X) < len(words) < 0.8 * len(X)
    assert model.history_.valid_score.between(0, 1).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X.drop(columns="review"), "no 'review' column"),
        (lambda X: X.assign(review=None), "no usable word: all are empty"),
        (lambda X: X.assign(review="?!"), "no usable word: all are empty"),
        (lambda X: X.assign(review=np.arange(len(X)).astype(str)), "no usable word.*min_count"),
    ],
)
def test_tables_without_words_are_refused(model, X, change, message):
    with pytest.raises(ValueError, match=message):
        model.fit(change(X))


def test_vectors_of_another_language_are_refused(model, X):
    model.set_params(word_vectors=WordVectors(np.array(["猫"], dtype=object), np.ones((1, 2))))
    with pytest.raises(ValueError, match="word_vectors has none"):
        model.fit(X)


@pytest.mark.parametrize(
    "reviews", [[None, "", "очень хорошая игра", "科幻小说和电影", np.nan], [None]]
)
def test_missing_and_foreign_reviews_are_fine(model, X, pairs, reviews):
    foreign = pd.Series(np.resize(np.array(reviews, dtype=object), len(X)), X.index)
    scores = model.fit(X.assign(review=X.review.where(X.domain == "book", foreign))).predict(pairs)
    assert np.isfinite(scores).all()


def test_gensim_vectors_are_shared_used_and_saved(model, X, pairs, vectors, tmp_path):
    keyed = KeyedVectors(vectors.vectors.shape[1])
    keyed.add_vectors(list(vectors.words), vectors.vectors)
    twin = clone(model.set_params(word_vectors=keyed))
    assert twin.word_vectors is keyed
    expected = model.set_params(word_vectors=vectors).fit(X).predict(pairs)
    skcross.save(twin.fit(X), tmp_path / "model")
    np.testing.assert_array_equal(skcross.load(tmp_path / "model").predict(pairs), expected)


def test_without_temperature_the_papers_features_are_mean_vectors():
    S = WordVectors(np.array(["a", "b", "c"], dtype=object), np.array([[1.0, 0], [0, 2], [4, 4]]))
    X = pd.DataFrame({"user": [0, 1, 2], "item": [0, 0, 1], "review": ["b a a z", "c", None]})
    model = TextMemoryNetwork(word_vectors=S, min_count=1, **PAPER | {"temperature": 0}).fit(X)
    (part,) = model.embeddings_.values()
    np.testing.assert_allclose(part.user_text, [[0.5, 1], [4, 4], [0, 0]])
    np.testing.assert_allclose(part.item_text, [[5 / 3, 2], [0, 0]], rtol=1e-6)
    np.testing.assert_allclose(model.predict(X), [5 / 6 + 2, 20 / 3 + 8, 0], rtol=1e-6)


def test_attention_learns_to_pass_over_filler(X, vectors):
    def attention_on_filler(learning_rate):
        model = TextMemoryNetwork(word_vectors=vectors, random_state=0, **PAPER)
        model.set_params(max_epochs=15, temperature=30)
        text = model.set_params(learning_rate=learning_rate).fit(X).embeddings_["music"].text
        is_filler = np.isin(text.word_vectors.words, ["the", "this", "was", "and", "really"])
        return text.item_attention[:, is_filler].sum()

    assert attention_on_filler(0.02) < 0.5 * attention_on_filler(0)


def test_text_beats_factors_on_a_sparse_target_unless_it_is_shuffled(split):
    train, test = split
    shuffled = train.assign(review=np.random.default_rng(0).permutation(train.review))
    factors_alone = LogisticMF(16, random_state=0).fit(train).score(test)
    for model in TextMemoryNetwork(random_state=0), TextCF(16, random_state=0):
        assert model.fit(train).score(test) > 1.2 * factors_alone
        assert model.fit(shuffled).score(test) < 1.1 * factors_alone


def test_words_written_in_one_domain_serve_a_newcomer_to_another():
    X = skcross.datasets.make_cross_domain(400, 80, overlap=1, random_state=0).interactions
    is_hidden = (X.domain == "music") & (X.user < 100)
    model = TextMemoryNetwork(random_state=0).fit(X[~is_hidden])
    popularity = Popularity().fit(X[~is_hidden])
    assert model.score(X[is_hidden]) > 1.3 * popularity.score(X[is_hidden])


@pytest.mark.parametrize("joint", [False, True])
def test_text_cf_is_mf_without_text_and_tmn_without_factors(split, pairs, vectors, joint):
    def scores(model):
        return model.set_params(random_state=0).fit(split[0]).predict(pairs)

    network = TextMemoryNetwork(word_vectors=vectors)
    silent = clone(network).set_params(text_weight=0)
    without_text = scores(TextCF(8, text_network=silent, joint=joint, max_epochs=3))
    np.testing.assert_allclose(without_text, scores(LogisticMF(8, max_epochs=3)), atol=1e-5)
    frozen = TextCF(1, text_network=network, joint=joint, max_epochs=1, learning_rate=0)
    np.testing.assert_allclose(scores(frozen), scores(network), atol=0.01)


def test_a_joint_loss_leaves_the_factors_less_to_learn(split, vectors):
    def first_loss(joint):
        network = TextMemoryNetwork(word_vectors=vectors, text_weight=2)
        model = TextCF(8, text_network=network, joint=joint, max_epochs=1, random_state=0)
        return model.fit(split[0]).history_.train_loss.iloc[-1]

    assert first_loss(joint=True) < first_loss(joint=False)


def test_explain_splits_the_text_score_and_names_topic_words_first(world, X, vectors):
    model = TextMemoryNetwork(word_vectors=vectors, popularity_weight=0, random_state=0).fit(X)
    best = model.recommend(X.user[X.domain == "music"].iloc[0], k=1, domain="music").iloc[0]
    words = model.explain(best.user, best["item"], "music", k=None)
    assert words.contribution.sum() == pytest.approx(best.score, rel=1e-4)

    rows = X.merge(world.item_topics)
    topics = rows.topic[rows.review.str.contains(rf"\b{words.name[0]}\b", case=False)]
    topic = rows.topic[(rows.domain == "music") & (rows.item == best["item"])].iloc[0]
    assert (topics == topic).mean() > 0.5


def test_likeness_of_factors_leaves_popularity_out_and_stays_in_its_domain(X):
    plain = LogisticMF(4, learning_rate=0, popularity_weight=0, max_epochs=1, random_state=0)
    biased = clone(plain).set_params(popularity_weight=1)
    pd.testing.assert_frame_equal(
        *(model.fit(X).similar_items([0, 1], domain="book") for model in (plain, biased))
    )
    with pytest.raises(ValueError, match="across domains"):
        plain.similar_items(0, domain="book", to_domain="music")


def test_explain_splits_a_score_of_factors_among_the_users_items(X):
    model, row = LogisticMF(4, max_epochs=3, random_state=0).fit(X), X.iloc[-1]
    parts = model.explain(row.user, 5, row.domain, k=None)
    assert set(parts.name[parts.kind == "item"]) == set(X.item[X.user == row.user])
    assert parts.contribution.sum() == pytest.approx(model.predict(X[-1:].assign(item=5))[0])


def test_a_word_that_one_user_wrote_is_not_saved(model, X, tmp_path):
    secret = X.review.mask(X.user == X.user.iloc[0], "xyzzy " * 9)
    skcross.save(model.fit(X.assign(review=secret)), tmp_path / "model")
    assert b"xyzzy" not in (tmp_path / "model").read_bytes()


def test_an_update_serves_new_users_and_items_nearly_as_a_refit_does():
    X = skcross.datasets.make_cross_domain(400, 80, overlap=1, random_state=0).interactions
    test = X[X.user < 80].sample(frac=0.3, random_state=0)
    train, model = X.drop(test.index), LogisticMF(16, max_epochs=20, random_state=0)
    is_late = (train.user < 80) | (train.item < 10)
    refitted, popular = (each.fit(train).score(test) for each in (model, Popularity()))
    updated = model.fit(train[~is_late]).partial_fit(train[is_late]).score(test)
    assert updated - popular > 0.7 * (refitted - popular) > 0
