import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.base import clone

import skcross
from skcross import (
    EmbeddingMatcher,
    ESAMatcher,
    GoogleDistanceMatcher,
    GraphPropagation,
    LexicalMatcher,
)
from skcross.exceptions import UnknownUserWarning
from skcross.semantic.prior_power import best_lower_bound

MODELS = {
    "esa": ESAMatcher,
    "literal esa": lambda *data: ESAMatcher(*data, literal=True),
    "google": GoogleDistanceMatcher,
    "graph": lambda *data: GraphPropagation(ESAMatcher(*data)),
    "literal graph": lambda *data: GraphPropagation(ESAMatcher(*data), literal=True),
}

pytestmark = pytest.mark.filterwarnings("error", "ignore:No .* has a row in X")


@pytest.fixture(params=MODELS)
def make(request, wiki):
    return lambda users=None, items=None: MODELS[request.param](users, items, wiki)


@pytest.fixture
def users(tags):
    return tags("user", ann="bebop, swing", bob="goal", cat="oven")


@pytest.fixture
def items(tags):
    return tags("item", bird="saxophone", final="striker, referee, stadium", lasagne="pasta")


def best(model, users=None, **options):
    return model.recommend(users, k=1, **options)["item"].tolist()


def test_meaning_outweighs_a_tag_or_two(make, users, items):
    assert best(make(users, items).fit()) == ["bird", "final", "lasagne"]


def test_one_user_or_one_item_is_enough(make, users, items):
    assert best(make(users.head(1), items).fit()) == ["bird"]
    assert make(users.head(1), items.head(1)).fit().recommend()["score"].item() > 0


def test_chinese_in_either_spelling(make, tags):
    users, items = tags("user", ann="钢琴", bob="宇宙飛船"), tags("item", a="外星人", b="即興")
    assert best(make(users, items).fit()) == ["b", "a"]


def test_prior_prefers_the_popular_of_equal_meaning(wiki, users, tags):
    items = tags("item", a="trumpet", b="trumpet", c="pasta").assign(weight=[1, 20, 1])
    X = pd.DataFrame({"user": list("uvwxyz"), "item": "a"})
    for model in (
        ESAMatcher(users, items, wiki),
        GraphPropagation(ESAMatcher(users, items, wiki)),
    ):
        assert best(model.fit(), "ann") == ["b"]
        assert best(model.fit(X), "ann") == ["a"]
    scores = ESAMatcher(users, items, wiki, popularity=0).fit().recommend("ann", k=2)["score"]
    assert scores[0] == pytest.approx(scores[1])


def test_an_untagged_item_is_ranked_by_its_popularity(wiki, users, items):
    X = pd.DataFrame({"user": list(map(str, range(90))), "item": ["hit"] * 89 + ["flop"]})
    model = ESAMatcher(users, items, wiki).fit(X)
    assert model.recommend("ann", k=2)["item"].tolist() == ["bird", "hit"]
    assert model.explain("ann", "hit")["kind"].tolist() == ["popularity"]


@pytest.mark.parametrize("n_items", [3, 10, 300])
def test_the_span_of_the_prior_grows_with_the_catalogue(wiki, users, n_items):
    items = pd.DataFrame({"item": range(n_items), "tag": "trumpet"})
    X = pd.DataFrame({"user": list(map(str, range(5000))), "item": 0})
    scores = ESAMatcher(users, items, wiki).fit(X).recommend("ann", k=n_items)["score"]
    assert scores.max() / scores.min() == pytest.approx(1 + (n_items / 10) ** 2, rel=1e-4)


def test_a_rare_synonym_does_not_beat_a_popular_one(wiki, users, tags):
    items = tags("item", a="saxophone", b="trumpet", c="pasta").assign(weight=[1, 50, 1])
    matcher = ESAMatcher(users, items, wiki)
    assert best(matcher.fit(), "ann") == best(GraphPropagation(matcher).fit(), "ann") == ["b"]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 9999), st.sampled_from([1, 1000]), st.sampled_from([1, 20]))
def test_plain_meaning_wins_among_a_few_tags(seed, weight, copies):
    """Tags of one topic have a cosine near 0.8, and any others near 0.25."""
    rng = np.random.default_rng(seed)

    def table(owner, n_topics):
        rows = [
            (100 * topic + copy, f"{topic} {owner} {tag}")
            for topic in range(n_topics)
            for copy in range(rng.choice([1, copies]))
            for tag in rng.choice(3, rng.integers(1, 4), replace=False)
        ]
        return pd.DataFrame(rows, columns=[owner, "tag"])

    def encode(tags):
        noise = [np.random.default_rng(list(tag.encode())).normal(0, 0.1, 32) for tag in tags]
        return np.eye(32)[[int(tag[0]) for tag in tags]] + 0.65 * np.eye(32)[-1] + noise

    users, items = table("user", rng.integers(1, 5)), table("item", 4)
    items["weight"] = np.where(items["item"] == 100 * rng.integers(4), weight, 1)
    matcher = EmbeddingMatcher(users, items, encoder=encode)
    for model in (matcher, GraphPropagation(matcher)):
        lists = model.fit().recommend(k=1)
        assert (lists["user"] // 100 == lists["item"] // 100).all()


def test_tags_come_from_history_in_another_domain(make, tags, items):
    books = tags("item", bio="bebop", rules="goal").assign(domain="book")
    X = pd.DataFrame({"user": ["ann", "bob"], "item": ["bio", "rules"], "domain": "book"})
    model = make(None, pd.concat([books, items.assign(domain="shop")])).fit(X)
    assert best(model, domain="shop") == ["bird", "final"]
    history = X.tail(1).assign(user="new")
    assert best(model, "new", domain="shop", history=history) == ["final"]


def test_history_serves_a_model_that_had_no_interactions(make, users, items):
    model = make(users, items).fit()
    history = pd.DataFrame({"user": ["new"], "item": ["lasagne"]})
    assert best(model, "new", history=history, exclude_seen=False) == ["lasagne"]


def test_tags_come_from_free_text(make):
    posts = pd.DataFrame({"user": [1, 2, 1], "text": ["I love bebop!", "What a goal.", None]})
    blurbs = pd.DataFrame({"item": ["a", "b"], "text": ["The striker's year", "For the trumpet"]})
    assert best(make(posts, blurbs).fit()) == ["b", "a"]


def test_tags_come_from_reviews(make):
    X = pd.DataFrame(
        [
            (1, "a", "book", "all about bebop"),
            (2, "b", "book", "a goal on every page"),
            (3, "c", "film", "a great striker"),
            (4, "d", "film", "a great trumpet"),
        ],
        columns=["user", "item", "domain", "review"],
    )
    X = pd.concat([X, X.assign(user=X["user"] + 10)])
    model = make().fit(X)
    assert best(model, [1, 2], domain="film") == ["d", "c"]
    assert best(model, 9, domain="film", history=X.head(1).assign(user=9)) == ["d"]


def test_a_saved_model_holds_no_word_that_one_user_wrote(tmp_path):
    reviews = ["bebop xyzzy", "goal xyzzy plugh", "bebop", "goal"]
    X = pd.DataFrame({"user": [1, 1, 2, 2], "item": [1, 2, 1, 2], "review": reviews})
    skcross.save(LexicalMatcher().fit(X), tmp_path / "model")
    pickled = pickle.dumps(skcross.load(tmp_path / "model"))
    assert b"bebop" in pickled
    assert b"xyzzy" not in pickled
    assert b"plugh" not in pickled


def test_texts_of_held_out_pairs_are_not_used():
    texts = pd.DataFrame({"user": [1, 2, 2], "item": [1, 2, 1], "text": ["bebop", "goal", "oven"]})
    model = LexicalMatcher(item_tags=texts).fit(texts.head(2))
    assert set(model.users_.names) == {"bebop", "goal"}


@pytest.mark.parametrize(
    "setting", [{"transform_output": "pandas"}, {"transform_output": "polars"}], ids=str
)
def test_scikit_learns_settings_change_nothing(make, users, items, setting):
    def answers():
        model = make(users, items).fit()
        return model.recommend(), model.similar_items("bird"), model.explain("ann", "bird")

    expected = answers()
    with config_context(**setting, assume_finite=True, enable_metadata_routing=True):
        for found, wanted in zip(answers(), expected, strict=True):
            pd.testing.assert_frame_equal(found, wanted)


@pytest.mark.parametrize("name", ["esa", "graph"])
def test_the_unit_of_no_weight_matters(planted, name):
    tables = planted.interactions, planted.user_tags.query("user % 2 == 0"), planted.item_tags

    def scores(*units):
        X, users, items = (
            table.assign(weight=unit * (1 + np.arange(len(table)) % 5))
            for table, unit in zip(tables, units, strict=True)
        )
        return MODELS[name](users, items, planted.wiki).fit(X).predict(X)

    assert_allclose(scores(128, 1 / 64, 1024), scores(1, 1, 1), rtol=1e-3)


def test_new_users_and_items_need_no_refit(make, users, items, tags):
    model = make(users, items).fit()
    before = model.recommend()
    extended = model.with_tags(tags("user", abe="bebop, swing", zoe="recipe"))
    assert best(extended, "zoe") == ["lasagne"]
    assert_allclose(extended.recommend("abe")["score"], model.recommend("ann")["score"])

    extended = extended.with_tags(item_tags=tags("item", cake="baking", alto="saxophone"))
    assert set(extended.recommend("cat", k=2)["item"]) == {"cake", "lasagne"}
    assert set(extended.recommend("zoe", k=2)["item"]) == {"cake", "lasagne"}
    assert set(extended.recommend("ann", k=2)["item"]) == {"alto", "bird"}
    assert_allclose(extended.predict(before), before["score"], rtol=1e-6)
    pd.testing.assert_frame_equal(model.recommend(), before)


def test_an_update_brings_rows_and_tags(make, users, items, tags):
    model = make(users, items).fit()
    rows = pd.DataFrame({"user": ["zoe"], "item": ["lasagne"]})
    model.partial_fit(
        rows, item_tags=tags("item", cake="baking"), user_tags=tags("user", al="goal")
    )
    assert best(model, ["zoe", "al", "ann"]) == ["cake", "final", "bird"]


def test_new_tags_keep_what_was_seen(planted):
    X = planted.interactions.assign(weight=np.arange(len(planted.interactions)) % 3)
    model = ESAMatcher(planted.user_tags, planted.item_tags, planted.wiki).fit(X)
    extended = model.with_tags(planted.user_tags.head(1).assign(user=-1))
    pd.testing.assert_frame_equal(extended.recommend(range(200)), model.recommend())
    with pytest.raises(TypeError, match="str"):
        model.with_tags(planted.user_tags.astype(str))
    with pytest.raises(ValueError, match="opera"):
        model.with_tags(item_tags=planted.item_tags.assign(domain="opera"))


def test_lexical_matches_a_new_tag_exactly(tags):
    model = LexicalMatcher(tags("user", ann="a"), tags("item", x="a", y="b"), literal=True).fit()
    lists = model.with_tags(tags("user", bob="B")).recommend("bob")
    assert lists[["item", "score"]].to_numpy().tolist() == [["y", 1], ["x", 0]]


def test_explanation_names_the_tags_and_adds_up(make, users, items):
    model = make(users, items).fit()
    parts = model.explain("ann", "bird", k=None)
    assert parts["contribution"].sum() == pytest.approx(model.recommend("ann", k=1)["score"].item())
    pairs = parts[parts["kind"] == "tag"]
    assert set(pairs["name"]) == {"bebop", "swing"}
    assert set(pairs["item_tag"]) == {"saxophone"}
    if not isinstance(model, GoogleDistanceMatcher):
        assert set(pairs["concept"]) == {"Jazz"}


taggings = st.lists(
    st.tuples(
        st.integers(0, 3),
        st.sampled_from(["bebop", "swing", "goal", "oven", "zzz", "!"]),
        st.sampled_from([1e-9, 1, 1e9]),
    ),
    max_size=6,
)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.sampled_from(list(MODELS)), taggings, taggings)
def test_any_small_tables_give_scores_that_explain_adds_up_to(wiki, name, of_users, of_items):
    users = pd.DataFrame([(0, "trumpet", 1), *of_users], columns=["user", "tag", "weight"])
    items = pd.DataFrame([(0, "saxophone", 1), *of_items], columns=["item", "tag", "weight"])
    model = MODELS[name](users, items, wiki).fit()
    with warnings.catch_warnings(action="ignore", category=UnknownUserWarning):
        assert (model.recommend()["score"] >= 0).all()
    top = model.recommend(0, k=1)
    parts = model.explain(0, top["item"].item(), k=None)
    assert parts["contribution"].sum() == pytest.approx(top["score"].item(), rel=1e-4)


def test_an_extended_model_survives_saving(make, users, items, tags, tmp_path):
    model = make(users, items).fit().with_tags(tags("user", zoe="recipe"))
    skcross.save(model, tmp_path / "model")
    loaded = skcross.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.recommend(), model.recommend())
    assert best(loaded.with_tags(tags("user", yan="referee")), "yan") == ["final"]


def test_reports_coverage(make, tags):
    model = make(tags("user", ann="bebop, zzz"), tags("item", a="Bebop, goal, oven")).fit()
    assert model.coverage_ == 3 / 4
    assert model.uncovered_tags_.tolist() == ["zzz"]


def test_a_domain_without_tags_falls_back(make, users, items):
    X = pd.DataFrame({"user": ["bob", "cat", "cat"], "item": list("yxy"), "domain": "book"})
    model = make(users, items.assign(domain="shop")).fit(X)
    with pytest.warns(UnknownUserWarning):
        assert best(model, "ann", domain="book") == ["y"]
    with pytest.raises(ValueError, match="had no tags"):
        model.with_tags(item_tags=items.assign(domain="book"))


def test_bad_tags_are_named(make, users, items):
    for model, cause in [
        (make(users.assign(tag=["bebop", " ", "goal", "oven"]), items), "empty tag"),
        (make(users.assign(tag="zzz"), items), "covers none of the users' tags"),
        (make(users, items.assign(tag="zzz")), "covers none of the items' tags"),
        (make(users.assign(tag="zzz"), items.assign(tag="zzz")), "covers none"),
        (make(None, items), "No user has a tag"),
        (make(users, items.assign(weight=0)), "No item has a tag"),
        (make(pd.DataFrame({"user": [1], "text": ["of the"]}), items), "no content words"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.fit()
    with pytest.raises(ValueError, match="give item_tags"):
        make(users).fit(pd.DataFrame({"user": ["ann"], "item": ["a"]}))


def test_unequal_tag_counts_alone_do_not_decide_the_lists(planted):
    fame = np.random.default_rng(0).lognormal(0, 2, 120)
    items = planted.item_tags.assign(weight=fame[planted.item_tags["item"]])
    lists = ESAMatcher(planted.user_tags, items, planted.wiki).fit().recommend(k=5)
    assert len(lists.merge(planted.truth)) > 0.75 * len(lists)


@pytest.mark.parametrize("kind", ["hits", "tastes"])
def test_the_rows_say_how_much_popularity_counts(planted, kind):
    rng = np.random.default_rng(0)
    if kind == "hits":  # everyone picks the same items, whatever their tags
        appeal = rng.lognormal(0, 1, 120)
        X = pd.DataFrame({"user": np.arange(200).repeat(10)})
        X["item"] = rng.choice(120, len(X), p=appeal / appeal.sum())
    else:  # the hits are those of a crowd that picks nothing else and has no tags
        crowd = pd.DataFrame({"user": 1000 + np.arange(9000), "item": np.arange(9000) % 12})
        X = pd.concat([planted.truth.sample(frac=0.2, random_state=0), crowd])
    model = ESAMatcher(planted.user_tags, planted.item_tags, planted.wiki)
    power = model.fit(X.assign(domain="music")).models_[0].power
    assert power > 1 if kind == "hits" else power < 1
    fixed = clone(model).set_params(popularity=power).fit(X.assign(domain="music"))
    pd.testing.assert_frame_equal(fixed.recommend(0), model.recommend(0))


def test_similar_items_cross_vocabularies(make, users, items, tags):
    books = tags("item", bio="bebop", menu="recipe", rules="goal").assign(domain="book")
    model = make(users, pd.concat([books, items.assign(domain="shop")])).fit()
    similar = model.similar_items(["bio", "menu", "rules"], 1, "book", "shop")
    assert similar["similar_item"].tolist() == ["bird", "lasagne", "final"]


def test_lexical_likeness_is_a_cosine_of_tags(tags):
    items = tags("item", a="jazz, live", b="Jazz, solo", c="rock, live", d="folk, solo, rock")
    similar = LexicalMatcher(tags("user", ann="jazz"), items).fit().similar_items("a")
    assert similar["similar_item"].tolist() == ["b", "c"]
    assert_allclose(similar["score"], [0.5, 0.5])


@pytest.mark.parametrize(("for_the_cold", "expected"), [(-0.1, None), (0.1, 1), (0.0, 1)])
def test_a_power_that_helps_the_warm_must_not_hurt_the_cold(for_the_cold, expected):
    is_cold = np.arange(100) < 20
    gains = np.array([np.zeros(100), np.where(is_cold, for_the_cold, 0.3)])
    assert best_lower_bound(gains, is_cold) == expected
