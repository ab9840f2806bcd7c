import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skcross.text.tags import tag_keys


@pytest.mark.parametrize(
    "tags",
    [
        ["price<5", "price>5", "price=5", "price<=5", "price≤5", "price!=5", "price 5"],
        ["lat=-36", "lat=36", "lat=3.6", "lat=.36", "lat=3-6", "lat=3/6", "lat:-36", "lat:36"],
        ["kids=3+", "kids=3", "kids=+3", "kids=3%"],
        ["A+", "A-", "A", "A++", "A*"],
        ["C", "C++", "C#"],
        ["$5", "€5", "5", "5'", '5"', "-5"],
        ["age (0, 5]", "age [0, 5)", "x -1 2", "x 1 -2"],
        ["food 👍", "food 👎", "food", "!food", ">:(", ">:)"],
    ],
)
def test_symbols_and_signs_tell_tags_apart(tags):
    assert len(set(tag_keys(tags))) == len(tags)


@pytest.mark.parametrize(
    "tags",
    [
        ["Hip-Hop", "hip hop", "hip_hop", "ＨＩＰ ＨＯＰ", "hip - hop", "#hip/hop!", "hip–hop"],
        ["price<5", "Price < 5", "price＜5"],
        ["lat=-36", "lat = −36"],
        ["type-2", "Type 2", "type (2)"],
        ["80's", "80s"],
        ["1-5", "1 - 5", "1–5"],
    ],
)
def test_spelling_does_not(tags):
    assert len(set(tag_keys(tags))) == 1


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.sets(st.tuples(st.sampled_from(["<", ">", "=", ">="]), st.integers(-999, 999))))
def test_different_conditions_never_share_a_key(conditions):
    assert len(set(tag_keys([f"x{sign}{n / 10}" for sign, n in conditions]))) == len(conditions)
