from unittest import mock

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ttest_rel
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from skorch.callbacks import Callback

from skcross import DANN, TDAR, LogisticMF, Popularity, RecDAN, TextCF, TextMemoryNetwork
from skcross.adaptation.basis import to_equal_moments, to_principal_axes
from skcross.adaptation.embeddings import Embeddings
from skcross.adaptation.tdar import DomainClassifier
from skcross.model_selection import WarmSplit
from skcross.text.vectors import WordVectors


@pytest.fixture
def tdar(vectors):
    stage = TextCF(8, text_network=TextMemoryNetwork(n_topics=16, max_epochs=1), max_epochs=3)
    return TDAR("music", text_cf=stage, word_vectors=vectors, max_epochs=3, random_state=0)


class Watch(Callback):
    """Record each batch, and the classifiers' loss and all weights before and after its step."""

    def initialize(self):
        self.steps = []

    def on_batch_begin(self, net, batch, **_):
        self.before = self.look(net.module_, batch)

    def on_batch_end(self, net, batch, **_):
        (loss, weights), (new_loss, new_weights) = self.before, self.look(net.module_, batch)
        moved = {
            name.split(".")[0] for name in weights if (weights[name] != new_weights[name]).any()
        }
        self.steps.append({"batch": batch, "change": new_loss - loss, "moved": moved})

    def look(self, module, batch):
        weights = {name: values.clone() for name, values in module.state_dict().items()}
        return module.loss(**batch)["domain_loss"].item(), weights


def steps_of(model, X):
    watch = Watch()
    model.set_params(callbacks=[watch], max_epochs=1).fit(X)
    return watch.steps


def test_the_default_beats_popularity_by_far(split):
    train, test = split
    model = TDAR("music", random_state=0).fit(train)
    assert model.score(test) > 1.5 * Popularity().fit(train).score(test)
    last = model.history_[model.history_.stage == "TDAR"]
    assert last[["train_user_accuracy", "train_item_accuracy"]].stack().between(0, 1).all()


@pytest.mark.parametrize(
    ("rate", "moved", "sign"),
    [
        ("classifier_learning_rate", {"classifiers"}, -1),
        ("alignment_rate", {"target", "source"}, 1),
        ("learning_rate", {"target"}, None),
        ("source_learning_rate", {"source"}, None),
    ],
)
def test_each_rate_moves_its_own_weights_the_right_way(tdar, X, rate, moved, sign):
    rates = ["classifier_learning_rate", "alignment_rate", "learning_rate", "source_learning_rate"]
    tdar.set_params(stabilize=False)  # whose noise would hide the change of one step
    first, *_ = steps_of(tdar.set_params(**dict.fromkeys(rates, 0) | {rate: 1e-4}), X)
    assert first["moved"] == moved
    assert sign in (None, np.sign(first["change"]))


def test_a_vector_with_a_count_is_as_so_many_rows():
    classifier, (target, source) = DomainClassifier(3, (4,)), torch.randn(2, 2, 3)
    counted = classifier(target, source, torch.tensor([2, 1, 1, 3]))
    torch.testing.assert_close(counted, classifier(target[[0, 0, 1]], source[[0, 1, 1, 1]]))


def test_tdar_draws_no_target_negative_and_dann_does(tdar, X):
    batches = [step["batch"] for step in steps_of(tdar.set_params(batch_size=256), X)]
    assert sum(batch["item"].numel() for batch in batches) == (X.domain == "music").sum()
    assert all(batch["source_item"].shape == (len(batch["user"]), 9) for batch in batches)
    dann = DANN("music", factorization=LogisticMF(4, max_epochs=1))
    assert steps_of(dann, X)[0]["batch"]["item"].shape[1] == 9


@pytest.mark.parametrize(("alignment_rate", "is_independent"), [(0, True), (0.01, False)])
def test_only_alignment_lets_the_sources_rows_in(
    tdar, split, pairs, alignment_rate, is_independent
):
    train = split[0]
    mixed = np.where(train.domain == "book", (train.item + train.user) % 80, train.item)
    tdar.set_params(alignment_rate=alignment_rate)
    first, second = (tdar.fit(rows).predict(pairs) for rows in (train, train.assign(item=mixed)))
    assert np.array_equal(first, second) == is_independent


def test_a_fresh_probe_cannot_tell_the_aligned_domains_apart(tdar, X):
    def accuracy(model):
        book, music = (part.user_factors for part in model.fit(X).embeddings_.values())
        n = min(len(book), len(music))
        probe = make_pipeline(StandardScaler(), MLPClassifier(32, solver="lbfgs", random_state=0))
        return cross_val_score(probe, np.r_[book[:n], music[:n]], np.repeat([0, 1], n), cv=3).mean()

    tdar.set_params(n_factors=16, text_cf__max_epochs=30, max_epochs=30)
    assert 0.35 < accuracy(tdar) < 0.65 < 0.8 < accuracy(tdar.set_params(alignment_rate=0))


@pytest.mark.parametrize(
    "settings",
    [{}, {"anchor_weight": 0, "match_moments": False, "alignment_rate": 0.05, "max_epochs": 150}],
    ids=["default", "classifiers alone"],
)
def test_alignment_carries_over_which_topics_go_together(settings, tmp_path):
    """Each user likes three topics. A target user has one row, so only the source shows which."""
    rng, words = np.random.default_rng(0), np.array([f"t{n}" for n in range(12)], dtype=object)

    def rows(domain, users, n_rows, n_per_topic):
        user = np.repeat(users, n_rows)
        topic = user % 4 + 4 * rng.integers(3, size=len(user))
        item = topic + 12 * rng.integers(n_per_topic, size=len(user))
        return pd.DataFrame({"user": user, "item": item, "domain": domain, "review": words[topic]})

    users = np.arange(300, 600)
    train = pd.concat([rows("book", np.arange(300), 8, 10), rows("music", users, 1, 4)])
    stage = TextCF(8, text_network=TextMemoryNetwork(n_topics=0, max_epochs=1), max_epochs=30)
    model = TDAR("music", text_cf=stage, word_vectors=WordVectors(words, np.eye(12)))
    model.set_params(memory=str(tmp_path), random_state=0, **settings)

    def precision(alignment_rate):
        lists = model.set_params(alignment_rate=alignment_rate).fit(train).recommend(users)
        return (lists.item % 4 == lists.user % 4).groupby(lists.user).mean()

    aligned, control = precision(model.alignment_rate), precision(0)
    assert aligned.mean() > 1.3 * control.mean()
    assert ttest_rel(aligned, control).pvalue < 1e-6


@settings(max_examples=10)
@given(st.integers(1, 12), st.integers(1, 12), st.integers(1, 6))
def test_a_change_of_basis_changes_no_list(n_users, n_items, n_factors):
    rng = np.random.default_rng(0)
    users, items = (rng.normal(size=(n, n_factors)) for n in (n_users, n_items))
    part = Embeddings(np.arange(n_users), users, items, users[:, :0], items[:, :0], items[:, 0])
    turned = to_principal_axes(part)
    shift = turned.users() @ turned.items().T - part.users() @ part.items().T
    np.testing.assert_allclose(np.ptp(shift, axis=1), 0, atol=1e-6)


def test_matched_domains_have_the_same_means_and_covariances():
    rng, parts = np.random.default_rng(0), []
    for size in 20, 50:
        users, items = rng.exponential(size, (2, size, 4))
        parts.append(Embeddings(np.arange(size), users, items, users, items, items[:, 0]))
    matched = to_equal_moments(parts)
    sides = [side for part in matched for side in (part.user_factors, part.item_factors)]
    for side in sides:
        np.testing.assert_allclose(side.mean(axis=0), 0, atol=1e-6)
        np.testing.assert_allclose(*(np.cov(x.T, bias=True) for x in (side, sides[0])), atol=1e-6)


def test_equal_ids_in_two_domains_are_strangers(tdar, split, pairs):
    train = split[0]
    is_source = train.domain == "book"
    # The source's users take over ids of the target's, in the same order.
    taken = np.r_[np.unique(train.user[~is_source]), 1000 + np.arange(400)]
    places = np.searchsorted(np.unique(train.user[is_source]), train.user)
    shared = np.where(is_source, taken[places], train.user)
    tdar.set_params(word_vectors=None, text_cf__text_network__vector_size=8)
    expected = tdar.fit(train).predict(pairs)
    np.testing.assert_array_equal(tdar.fit(train.assign(user=shared)).predict(pairs), expected)


def test_later_stages_leave_the_text_features_as_they_are(tdar, X, vectors):
    network = TextMemoryNetwork(n_topics=16, max_epochs=1, word_vectors=vectors, random_state=0)
    before, after = network.fit(X).embeddings_, tdar.fit(X).embeddings_
    for domain, part in before.items():
        np.testing.assert_array_equal(part.user_text, after[domain].user_text)
        np.testing.assert_array_equal(part.item_text, after[domain].item_text)


def test_a_search_fits_the_earlier_stages_once_a_split(tdar, X, tmp_path):
    cv = WarmSplit("music", n_splits=2, random_state=0)
    search = GridSearchCV(tdar, {"alignment_rate": [0, 0.01, 0.1]}, cv=cv, refit=False)
    expected = search.fit(X).cv_results_["mean_test_score"]
    tdar.set_params(memory=str(tmp_path))
    with mock.patch.object(TextCF, "_learn", autospec=True, side_effect=TextCF._learn) as learn:
        scores = search.fit(X).cv_results_["mean_test_score"]
    assert learn.call_count == 2
    np.testing.assert_array_equal(scores, expected)


def test_every_source_takes_part_and_gets_its_own_factors_back(tdar, X):
    films = X[(X.domain == "book") & (X.item < 30)].assign(domain="video")
    X = pd.concat([X, films])
    still = tdar.set_params(alignment_rate=0, source_learning_rate=0).fit(X).embeddings_
    alone = tdar._prepare(tdar.text_cf, TextCF).fit(X).embeddings_
    moved = tdar.set_params(alignment_rate=0.01).fit(X).embeddings_
    for source in ("book", "video"):
        np.testing.assert_array_equal(still[source].item_factors, alone[source].item_factors)
        assert not np.allclose(moved[source].item_factors, alone[source].item_factors)


def test_the_papers_form_learns(split):
    train, test = split
    model = TDAR("music", **TDAR.PAPER).set_params(
        n_factors=16,
        max_epochs=15,
        text_cf__max_epochs=15,
        text_cf__text_network__max_epochs=2,
        text_cf__text_network__vector_size=16,
    )
    assert TDAR.PAPER["text_cf"].max_epochs == 200
    history = model.set_params(random_state=0).fit(train).history_.query("stage == 'TDAR'")
    assert history.train_loss.iloc[-1] < history.train_loss.iloc[0]
    assert model.score(test) > 0


@pytest.mark.parametrize("kind", [TDAR, DANN, RecDAN])
def test_a_source_and_a_target_are_required(kind, X):
    with pytest.raises(ValueError, match="no source domain"):
        kind("music").fit(X[X.domain == "music"])
    with pytest.raises(ValueError, match="no source domain"):
        kind("music").fit(X.assign(weight=1.0 * (X.domain == "music")))
    with pytest.raises(ValueError, match=r"target must name.*'book', 'music'"):
        kind().fit(X)


def test_a_stage_of_the_wrong_kind_is_refused(X):
    with pytest.raises(TypeError, match="TextCF"):
        TDAR("music", text_cf=TextMemoryNetwork()).fit(X)


def test_a_domain_of_muted_rows_is_passed_over(tdar, X, pairs):
    muted = X.head(20).assign(domain="film", weight=0.0)
    expected = tdar.fit(X).predict(pairs)
    np.testing.assert_array_equal(
        tdar.fit(pd.concat([X.assign(weight=1.0), muted])).predict(pairs), expected
    )
