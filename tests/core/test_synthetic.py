import pandas as pd
import pytest

from skcross import ALS
from skcross.datasets import make_cross_domain
from skcross.model_selection import ColdUserSplit, compare


@pytest.mark.parametrize("overlap", [0, 0.3, 1])
def test_overlap_is_the_share_of_users_in_every_domain(overlap):
    X = make_cross_domain(overlap=overlap, domains=list("abc"), random_state=0).interactions
    assert (X.groupby("user")["domain"].nunique() == 3).mean() == overlap


@pytest.mark.parametrize(("relatedness", "helps"), [(0, False), (1, True)])
def test_the_source_helps_only_when_related(relatedness, helps):
    X = make_cross_domain(relatedness=relatedness, random_state=0).interactions
    table = compare([ALS(random_state=0)], X, cv=ColdUserSplit("music", random_state=0)).table
    assert (table.loc["als", "ndcg@10_low"] > table.loc["popularity", "ndcg@10_high"]) == helps


def test_side_data_follow_the_topics_and_share_no_word():
    data = make_cross_domain(random_state=0)
    topic = data.user_topics.query("domain == 'book'").set_index("user")["topic"]
    ends = data.friends.apply(lambda users: users.map(topic)).dropna()
    assert (ends["user"] == ends["friend"]).mean() > 0.7
    assert set(data.user_tags["tag"]).isdisjoint(data.item_tags["tag"])
    words = set(" ".join(data.articles["text"]).split())
    assert data.user_tags["tag"].isin(words).mean() > 0.9
    assert set(data.links["target"]) <= set(data.articles["title"])


def test_a_seed_fixes_every_table():
    first, second = (make_cross_domain(50, 20, random_state=1) for _ in range(2))
    for name, table in first.items():
        pd.testing.assert_frame_equal(table, second[name])
