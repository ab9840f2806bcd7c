import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from skcross.neural.loop import as_tensors
from skcross.sequential.packing import Windows
from skcross.sequential.sasrec import SASRec, SASRecNetwork


@settings(max_examples=25)
@given(st.lists(st.integers(0, 12), min_size=1), st.integers(1, 6), st.integers(1, 20))
def test_batches_hold_every_step_that_has_a_next_one(sizes, max_length, n_steps):
    starts = np.cumsum([0, 2, *sizes])
    batches = Windows.covering(starts, max_length).batches(n_steps)
    places = np.concatenate([batch.pack()[0] for batch in batches])
    assert sorted(places) == sorted(set(range(starts[-1])) - set(starts - 1))


def outputs(network, items, stops, lengths):
    places, layout = Windows(np.array(stops), np.array(lengths)).pack()
    with torch.no_grad():
        return network(network.items(items[places]), **as_tensors(layout, "cpu"))


def test_a_step_sees_only_the_earlier_steps_of_its_own_window():
    network = SASRecNetwork(SASRec(8, n_blocks=2, n_heads=2), 20).eval()
    items, stops, lengths = torch.arange(14), [2, 5, 11, 12, 14], [2, 3, 6, 1, 2]
    packed = outputs(network, items, stops, lengths)
    alone = [outputs(network, items, [a], [b]) for a, b in zip(stops, lengths, strict=True)]
    torch.testing.assert_close(packed, torch.cat(alone), atol=1e-4, rtol=0)
    items[8] = 19
    changed = (outputs(network, items, stops, lengths) - packed).abs().sum(1) > 1e-4
    assert changed.nonzero().ravel().tolist() == [8, 9, 10]


def test_the_loss_is_a_softmax_within_the_targets_domain():
    X = pd.DataFrame({"user": 0, "item": [0, 3, 1, 4, 2, 5], "domain": [0, 1] * 3})
    model = SASRec(8, max_epochs=1, batch_size=99).fit(X)
    items, windows = model.data_.events.item, Windows(np.array([5]), np.array([5]))
    (batch,) = model._batches(items, windows, model.data_.catalogue, np.random.default_rng(0))
    queries = outputs(model.module_, torch.tensor(items).long(), [5], [5])
    shares = (queries @ torch.tensor(model.item_factors_).T).view(5, 2, 3).log_softmax(2)
    expected = -shares.view(5, 6)[range(5), items[1:].tolist()].mean().item()
    assert model.module_.loss(**as_tensors(batch, "cpu")).item() == pytest.approx(expected, 1e-4)


def test_it_learns_what_only_the_order_tells():
    """The film is decided by the first of two books."""
    books = np.random.default_rng(0).permuted(np.tile(np.arange(5), (200, 1)), axis=1)[:, :2]
    X = pd.DataFrame({"user": np.arange(600) // 3, "item": np.c_[books, books[:, 0]].ravel()})
    X["domain"] = ["book", "book", "film"] * 200
    model = SASRec(16, max_epochs=6, validation_fraction=0.1, random_state=0).fit(X)
    history = X[X["domain"] == "book"].assign(user=lambda rows: rows["user"] + 1000)
    lists = model.recommend(range(1000, 1200), 1, domain="film", history=history)
    assert (lists["item"] == books[:, 0]).mean() > 0.95
    assert model.history_["valid_score"].max() > 0.95


def test_bad_settings_and_tables_are_refused():
    X = pd.DataFrame({"user": [1, 2], "item": [1, 2]})
    with pytest.raises(ValueError, match="must divide"):
        SASRec(10, n_heads=3).fit(X)
    with pytest.raises(ValueError, match="two items"):
        SASRec().fit(X)
