"""The torch top-k runs on a GPU if there is one. "cpu:0" sends the CPU down the same path."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

import skcross
from skcross.base import Users
from skcross.ranking import Eligible, FactorScorer, ItemIndex, torch_scorer
from skcross.ranking.torch_scorer import DeviceIndex, TorchScorer

DEVICE = "cuda" if torch.cuda.is_available() else "cpu:0"
MISSING = "cuda:99"


def assert_ranks_as_the_cpu(users, items, k, rng, share_seen=0.2):
    n_users, n_items = len(users), len(items)
    seen = rng.random((n_users, n_items + 3)) < share_seen
    allowed, ties = rng.random(n_items) < 0.9, rng.permutation(n_items).astype(np.int32)
    eligible = Eligible(allowed, ties, sparse.csr_array(seen), rng.permutation(n_users), offset=2)
    asked, k = rng.permutation(n_users), min(k, n_items)
    expected = FactorScorer(users, ItemIndex(items)).top_k(asked, eligible, k)
    actual = DeviceIndex(items, DEVICE).scorer(users, None).top_k(asked, eligible, k)
    assert_array_equal(actual.items, expected.items)
    assert_array_equal(actual.scores, expected.scores)


@settings(max_examples=40)
@given(
    n_items=st.sampled_from([1, 20, 700]),
    k=st.sampled_from([1, 10, 600]),
    share_seen=st.sampled_from([0, 0.2, 0.99]),
    kind=st.sampled_from(["smooth", "tied", "nearly tied"]),
    seed=st.integers(0, 1000),
)
def test_lists_are_exactly_those_of_the_cpu(n_items, k, share_seen, kind, seed):
    rng = np.random.default_rng(seed)
    users, items = rng.normal(size=(100, 4)), rng.normal(size=(n_items, 4))
    if kind == "tied":
        users, items = users.round(), items.round()
    if kind == "nearly tied":
        items = items[0] + 1e-7 * items
    assert_ranks_as_the_cpu(users.astype(np.float32), items, k, rng, share_seen)


def test_half_precision_and_small_blocks_change_nothing(monkeypatch):
    monkeypatch.setattr(torch_scorer, "_SCORES_PER_BLOCK", 50_000)
    rng = np.random.default_rng(0)
    users, items = rng.normal(size=(200, 16)), 1 + 0.01 * rng.normal(size=(2000, 16))
    with torch.autocast(torch.device(DEVICE).type, torch.bfloat16):
        assert_ranks_as_the_cpu(users.astype(np.float32), items, 10, rng)


def test_the_device_settles_ordinary_users_by_itself(monkeypatch):
    rng = np.random.default_rng(0)
    users, items = rng.normal(size=(2, 300, 16)).astype(np.float32)
    monkeypatch.delattr(FactorScorer, "_select")
    monkeypatch.setattr(FactorScorer, "__abstractmethods__", frozenset())
    nothing, ties = sparse.csr_array((300, 300), dtype=bool), np.arange(300, dtype=np.int32)
    eligible = Eligible(np.ones(300, bool), ties, nothing, np.arange(300), 0)
    lists = DeviceIndex(items, DEVICE).scorer(users, None).top_k(np.arange(300), eligible, 5)
    assert_array_equal(lists.items, np.argsort(-users @ items.T)[:, :5])


def fitted(interactions, device):
    return skcross.ALS(8, max_epochs=2, device=device, random_state=0).fit(interactions)


def test_a_model_ranks_on_its_device(interactions):
    model, plain = fitted(interactions, DEVICE), fitted(interactions, "cpu")
    assert isinstance(Users(model, 0).scorer, TorchScorer)
    for call in (
        lambda each: each.recommend(domain="music", exclude=[1, 2]),
        lambda each: each.recommend(
            domain="music", history=interactions.assign(user=lambda X: -X.user)
        ),
        lambda each: each.similar_items(range(100), domain="book", to_domain="music"),
    ):
        pd.testing.assert_frame_equal(call(model), call(plain), check_exact=True)


def test_a_model_serves_on_the_cpu_where_its_device_is_missing(interactions, tmp_path):
    model = fitted(interactions, DEVICE)
    expected = model.recommend(domain="music")
    skcross.save(model.set_params(device=MISSING), tmp_path / "model.skcross")
    for twin in skcross.load(tmp_path / "model.skcross"), pickle.loads(pickle.dumps(model)):
        pd.testing.assert_frame_equal(twin.recommend(domain="music"), expected, check_exact=True)


@pytest.mark.parametrize("device", [MISSING, "abacus"])
def test_fitting_on_a_missing_device_is_an_error(interactions, device):
    with pytest.raises(ValueError, match=f"device='{device}' is not available"):
        fitted(interactions, device)
