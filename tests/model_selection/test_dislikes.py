import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skcross.data.dislikes import find_dislikes, rating_thresholds


def dislikes(frame, min_rating="auto"):
    return find_dislikes(frame, rating_thresholds(frame, min_rating))


def rated(counts, domain="film"):
    return pd.DataFrame(
        {"rating": np.repeat(list(counts), list(counts.values())), "domain": domain}
    )


def evenly(levels):
    return dict.fromkeys(levels, 10)


@pytest.mark.parametrize(
    ("counts", "disliked"),
    [
        ({0: 22, 1: 78}, [0]),
        ({0: 95, 1: 5}, [0]),
        ({False: 2, True: 7}, [False]),
        ({-1: 70, 1: 30}, [-1]),
        (evenly([-2, -1, 0, 1, 2]), [-2, -1]),
        ({1: 2, 2: 5, 3: 20, 4: 38, 5: 35}, [1, 2]),
        ({1: 10, 2: 20, 3: 40, 4: 20, 5: 10}, [1, 2]),
        ({1: 55, 2: 8, 3: 5, 4: 7, 5: 25}, [1, 2]),
        (evenly(range(1, 6)), [1, 2]),
        (evenly(range(6)), [0, 1, 2]),
        (evenly(np.arange(1, 11) / 2), [0.5, 1, 1.5, 2, 2.5]),
        (evenly(range(1, 11)), [1, 2, 3, 4, 5]),
        (evenly(range(11)), [0, 1, 2, 3, 4]),
        (evenly([20, 40, 60, 80, 100]), [20, 40]),
        (evenly(np.float32([0.2, 0.4, 0.6, 0.8, 1])), np.float32([0.2, 0.4]).tolist()),
        ({1: 5, 2: 20, 3: 30}, [1]),
        ({1: 70, 5: 30}, [1]),
        ({2: 10, 4: 30}, [2]),
        ({3: 50, 4: 30, 5: 20}, []),
        ({4: 50, 5: 50}, []),
        (evenly([7, 8, 9, 10]), []),
        ({"1": 3, "5": 9}, ["1"]),
        ({"bad": 3, "good": 9}, []),
        ({1: 100}, []),
        ({0: 100}, []),
        ({1: 40, 2: 60}, []),
        ({1: 40, 2: 33, 3: 27}, []),
        ({1: 50, 2: 25, 3: 12, 4: 6, 5: 7}, []),
        ({1: 20, 2: 5, 5: 2}, []),
        (evenly([1, 2, 3, 40, 500]), []),
        (evenly([0.13, 0.5, 0.77, 1]), []),
        ({0: 54, 1: 1, 2: 3, 3: 10, 4: 11, 5: 21}, []),
        ({-1: 20} | evenly(range(1, 11)), []),
    ],
)
def test_a_rating_below_the_middle_of_a_scale_is_a_dislike(counts, disliked):
    frame = rated(counts)
    assert frame["rating"][dislikes(frame)].unique().tolist() == disliked


@given(st.integers(0, 10**6), st.floats(0.35, 0.95), st.integers(300, 3000))
def test_counts_lose_nothing(seed, chance, size):
    rng = np.random.default_rng(seed)
    for counts in (rng.geometric(chance, size), 1 + rng.poisson(2 * chance, size)):
        assert not dislikes(pd.DataFrame({"rating": counts})).any()


def test_each_domain_has_its_own_scale_which_holds_for_later_rows():
    parts = rated({1: 2, 5: 8}), rated({0: 2, 1: 8}, "game"), rated({1: 8, 2: 3, 3: 1}, "song")
    thresholds = rating_thresholds(pd.concat(parts))
    assert thresholds == {"film": 3, "game": 1}
    later = pd.DataFrame({"domain": ["film", "game", "song", "film"], "rating": [1, 1, 1, None]})
    assert find_dislikes(later, thresholds).tolist() == [True, False, False, False]
    assert not find_dislikes(later.drop(columns="rating"), thresholds).any()


def test_a_number_or_none_overrides_the_scale():
    frame = rated({1: 1, 3: 1, 4: 1, 5: 1})
    assert dislikes(frame, 4).tolist() == [True, True, False, False]
    assert not dislikes(frame, None).any()
    with pytest.raises(ValueError, match="min_rating must be"):
        dislikes(frame, "high")
    with pytest.raises(ValueError, match="needs a 'rating' column"):
        dislikes(frame[["domain"]], 4)
