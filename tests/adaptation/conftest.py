import numpy as np
import pytest

from skcross.datasets import make_cross_domain
from skcross.model_selection import WarmSplit
from skcross.text.tokens import tokenize
from skcross.text.vectors import WordVectors


@pytest.fixture(scope="session")
def world():
    """Two domains with planted topics and no user in common."""
    return make_cross_domain(400, 80, overlap=0, n_interactions=6, random_state=0)


@pytest.fixture(scope="session")
def X(world):
    return world.interactions


@pytest.fixture(scope="session")
def split(X):
    train, test = next(WarmSplit("music", test_size=0.4, random_state=0).split(X))
    return X.iloc[train], X.iloc[test]


@pytest.fixture(scope="session")
def vectors(X):
    """Vectors that owe nothing to the rows, so that word2vec need not run."""
    words = tokenize(X.review).words
    return WordVectors(words, np.random.default_rng(0).normal(size=(len(words), 24)))


@pytest.fixture(scope="session")
def pairs(split):
    """Rows of the target whose user and item every model knows."""
    train, test = split
    return test[test.item.isin(train.item[train.domain == "music"])].drop(columns="review")
