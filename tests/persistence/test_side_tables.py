"""A file holds only the columns of side tables that its model reads."""

import pandas as pd
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import skcross
from skcross.datasets import make_cross_domain
from skcross.model_selection import BridgeUserSplit, WarmSplit

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

DATA = make_cross_domain(40, 15, n_topics=3, n_interactions=5, random_state=0)


def with_email(table):
    return table.assign(email=[f"person{n}@example.org" for n in range(len(table))])


def assert_private_and_whole(model, path):
    skcross.save(model.fit(DATA.interactions), path)
    assert b"@example.org" not in path.read_bytes()
    loaded, expected = skcross.load(path), skcross.recommend(model, domain="music")
    for twin in (loaded, clone(loaded).fit(DATA.interactions)):
        pd.testing.assert_frame_equal(skcross.recommend(twin, domain="music"), expected)


@pytest.mark.parametrize(
    "form",
    [
        lambda table: table,
        lambda table: table.set_index("email"),
        pa.table,
        lambda table: pytest.importorskip("polars").from_pandas(table),
        lambda table: pytest.importorskip("polars").from_pandas(table).lazy(),
    ],
    ids=["pandas", "index", "arrow", "polars", "lazy"],
)
def test_friends_in_a_search_and_its_splitter(tmp_path, form):
    friends = form(with_email(DATA.friends))
    cv = BridgeUserSplit(friends, n_splits=1, random_state=0)
    search = GridSearchCV(skcross.FriendVote(friends=friends), {}, cv=cv)
    assert_private_and_whole(search, tmp_path / "model")


def test_features_in_a_search(tmp_path):
    products = with_email(DATA.item_topics).astype({"topic": str})
    cv = WarmSplit("music", n_splits=1, random_state=0)
    search = GridSearchCV(skcross.ContentFilter(item_features=products), {}, cv=cv)
    assert_private_and_whole(search, tmp_path / "model")


def test_rules_keep_their_columns(tmp_path):
    products = with_email(DATA.item_topics)
    model = skcross.Rerank(skcross.Popularity(), item_features=products, max_per={"topic": 2})
    assert_private_and_whole(model, tmp_path / "model")


def test_tags(tmp_path):
    tags = {name: with_email(DATA[name]) for name in ("user_tags", "item_tags")}
    model = skcross.LexicalMatcher(**tags)
    assert_private_and_whole(model, tmp_path / "model")
    assert "email" in model.user_tags
