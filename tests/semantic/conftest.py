import pandas as pd
import pytest

from skcross import Encyclopedia
from skcross.datasets import make_cross_domain

ARTICLES = {
    "Jazz": "bebop swing saxophone trumpet 1950s",
    "Football": "goal striker referee stadium",
    "Cooking": "oven recipe baking pasta",
    "爵士乐": "爵士樂使用薩克斯和鋼琴即興演奏",
    "科幻": "科幻小说常写外星人和宇宙飞船",
}


@pytest.fixture(scope="session")
def wiki():
    return Encyclopedia.from_frame(pd.DataFrame(ARTICLES.items(), columns=["title", "text"]))


@pytest.fixture(scope="session")
def planted():
    data = make_cross_domain(200, 120, domains=["music"], n_topics=6, random_state=0)
    data.wiki = Encyclopedia.from_frame(data.articles, data.links)
    data.truth = data.user_topics.merge(data.item_topics, on="topic")[["user", "item"]]
    return data


@pytest.fixture
def tags():
    """Build a table from ``owner="tag, tag"`` keywords."""

    def table(column, **tags_of):
        rows = [(owner, tag) for owner, listed in tags_of.items() for tag in listed.split(", ")]
        return pd.DataFrame(rows, columns=[column, "tag"])

    return table
