import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from skcross.neural.batches import Batches, BatchesByUser, EachEpoch, NegativeSampler, PooledSampler


def test_each_pass_holds_every_row_once_in_a_new_order():
    rows = np.arange(50)
    batches = Batches({"row": rows, "twice": 2 * rows}, 16, np.random.default_rng(0))
    first, second = list(batches), list(batches)
    assert [len(batch["row"]) for batch in first] == [16, 16, 16, 2]
    assert len(batches) == 4
    assert all((batch["twice"] == 2 * batch["row"]).all() for batch in first)
    orders = [np.concatenate([batch["row"] for batch in each]).tolist() for each in (first, second)]
    assert sorted(orders[0]) == sorted(orders[1]) == rows.tolist()
    assert rows.tolist() != orders[0] != orders[1]


def test_batches_by_user_hold_every_row_and_each_user_in_one_run():
    columns = {"user": np.arange(50) % 7, "row": np.arange(50)}
    batches = list(BatchesByUser(columns, 16, np.random.default_rng(0)))
    users, rows = (np.concatenate([batch[key] for batch in batches]) for key in columns)
    assert sorted(rows) == list(range(50))
    assert np.count_nonzero(np.diff(users)) == 6


def test_pooled_negatives_are_few_in_any_catalogue():
    rows = np.arange(1000)
    sampler = PooledSampler(sparse.eye_array(1000, 100_000))
    assert 50 < len(np.unique(sampler.draw(rows, rows, 4, np.random.default_rng(0)))) < 70


@pytest.mark.parametrize("kind", [NegativeSampler, PooledSampler])
@settings(max_examples=40, deadline=None, derandomize=True)
@given(seen=arrays(bool, (3, 7)), cut=st.integers(0, 7))
def test_negatives_are_exactly_the_unseen_items_of_the_domain(kind, seen, cut):
    users, items = seen.nonzero()
    sampler = kind(sparse.csr_array(seen), [0, cut, 7])
    drawn = sampler.draw(users, items, 200, np.random.default_rng(0))
    for user, item, negatives in zip(users, items, drawn, strict=True):
        domain = range(cut) if item < cut else range(cut, 7)
        assert set(negatives) == ({j for j in domain if not seen[user, j]} or {item})


@pytest.mark.parametrize("kind", [NegativeSampler, PooledSampler])
def test_negatives_are_uniform(kind):
    sampler = kind(sparse.csr_array([[1, 0, 1, 1, 0, 0, 1, 0]]))
    drawn = sampler.draw(np.array([0]), np.array([0]), 40_000, np.random.default_rng(0))
    np.testing.assert_allclose(np.bincount(drawn[0])[[1, 4, 5, 7]], 10_000, rtol=0.04)


def test_positive_comes_first_and_negatives_are_fresh():
    sampler = NegativeSampler(sparse.eye_array(1, 1000, k=5))
    columns = {"user": np.array([0]), "item": np.array([5])}
    batches = Batches(columns, 8, np.random.default_rng(0), sampler, n_negatives=3)
    (first,), (second,) = batches, batches
    assert first["item"].shape == (1, 4)
    assert first["item"][0, 0] == second["item"][0, 0] == 5
    assert first["item"].tolist() != second["item"].tolist()


def test_each_epoch_counts_from_zero():
    batches = EachEpoch(lambda number: iter([number]))
    assert [*batches, *batches, *batches] == [0, 1, 2]
