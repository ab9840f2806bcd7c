import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skcross import FriendVote
from skcross.exceptions import UnknownUserWarning

X = pd.DataFrame({"user": [0, 0, 1, 2, 2, 3, 4], "item": [0, 1, 1, 1, 2, 3, 3], "weight": 5.0})
TIES = st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6), st.integers(1, 3)), max_size=12)


def votes(friends, user, **parameters):
    table = FriendVote(pd.DataFrame(friends), **parameters).fit(X).recommend(user)
    return list(zip(table["item"], table["score"], strict=True))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(TIES, st.integers(1, 3))
def test_equals_the_dense_definition(rows, n_hops):
    friends = pd.DataFrame([(0, 1, 1), *rows], columns=["user", "friend", "weight"])
    weights, has = np.zeros((7, 7)), np.zeros((7, 4))
    np.add.at(weights, (friends["user"], friends["friend"]), friends["weight"])
    has[X["user"], X["item"]] = 1
    ties = np.maximum(weights, weights.T) * (1 - np.eye(7))
    step = 0.5 * ties / ties.sum(axis=1, keepdims=True).clip(1e-9)
    voters = sum(ties[0] @ np.linalg.matrix_power(step, hop) for hop in range(n_hops))
    model = FriendVote(friends, n_hops=n_hops, decay=0.5).fit(X)
    scores = model.predict(pd.DataFrame({"user": 0, "item": range(4)}))
    np.testing.assert_allclose(scores, voters[1:] @ has[1:], rtol=1e-5)


def test_direction_repeats_and_loops_change_nothing():
    plain = votes({"user": [9, 9], "friend": [0, 2]}, 9)
    assert plain == [(1, 2), (0, 1), (2, 1), (3, 0)]
    assert votes({"user": [0, 9, 9, 2, 9], "friend": [9, 0, 0, 9, 9]}, 9) == plain


def test_equal_votes_go_by_popularity():
    assert votes({"user": [9], "friend": [1]}, 9) == [(1, 1), (3, 0), (0, 0), (2, 0)]


def test_a_user_beyond_the_hops_gets_the_popular_items():
    chain = {"user": [9, 8], "friend": [8, 3]}
    with pytest.warns(UnknownUserWarning):
        assert votes(chain, 9)[0][0] == 1
    assert votes(chain, 9, n_hops=2)[0] == (3, 0.5)


def test_explain_names_the_voters():
    friends = pd.DataFrame({"user": 9, "friend": [0, 2, 3], "weight": [1, 4, 2]})
    parts = FriendVote(friends).fit(X).explain(9, 1)
    assert parts[["name", "contribution"]].to_numpy().tolist() == [[2, 4], [0, 1]]
