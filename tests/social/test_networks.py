from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from skcross.data import SideTables, encode
from skcross.datasets import make_cross_domain
from skcross.neural.loop import as_tensors
from skcross.social.batches import RankingBatches
from skcross.social.factorization_machine import FMNetwork
from skcross.social.inputs import build_inputs
from skcross.social.network import FeatureNetwork
from skcross.social.nscr import NSCRNetwork, Tower
from skcross.social.ranker import pool_rows

SHARED = {"n_factors": 4, "objective": "softmax", "regularization": 0.0, "std": 0.1}


def randomized(network):
    generator = torch.Generator().manual_seed(0)
    for parameter in network.parameters():
        parameter.data.normal_(generator=generator)
    return network


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 5), min_size=1, unique=True))
def test_pairwise_pooling_equals_the_double_loop(features):
    network = randomized(
        NSCRNetwork(1, "pairwise", Tower(4), n_features=6, item_bias=None, **SHARED)
    )
    vectors = network.table.weight.detach().numpy()[features]
    row = sparse.csr_array((np.ones(len(features)), features, [0, len(features)]), (1, 6))
    expected = sum(a * b for a, b in combinations(vectors, 2)) if len(features) > 1 else vectors[0]
    np.testing.assert_allclose(pool_rows(network, row)[0][0], expected, atol=1e-5)


def test_machine_ranks_as_the_sum_over_all_pairs_does():
    network = randomized(FMNetwork(n_features=6, item_bias=None, **SHARED))
    v, w = network.table.weight.detach().numpy(), network.bias.weight.numpy()[:, 0]
    rows = np.array([[1, 0.5, 0, 0, 0, 0], [0, 0, 1, 0, 0.3, 2], [0, 0, 0, 1, 0.7, 0]])

    def machine(x):
        return w @ x + sum(v[a] @ v[b] * x[a] * x[b] for a, b in combinations(range(6), 2))

    (user, *items), (_, *biases) = pool_rows(network, sparse.csr_array(rows))
    expected = machine(rows[0] + rows[1]) - machine(rows[0] + rows[2])
    assert user @ (items[0] - items[1]) + biases[0] - biases[1] == pytest.approx(expected, rel=1e-4)


def test_tower_follows_the_papers_equations():
    tower = randomized(Tower(4, n_layers=2, dropout=0.5)).eval()
    users, items = np.random.default_rng(0).normal(size=(2, 100, 4)).astype(np.float32)
    first, first_bias, second, second_bias, output = (
        p.detach().numpy() for p in tower.parameters()
    )
    hidden = ((users[:, None] * items) @ first.T + first_bias).clip(0)
    expected = (hidden @ second.T + second_bias).clip(0) @ output[0]
    np.testing.assert_allclose(tower.score_all(users, items), expected, atol=1e-4)
    np.testing.assert_allclose(Tower(4).score_all(users, items), users @ items.T, atol=1e-5)


def test_a_tag_of_both_users_and_items_is_one_feature():
    X = pd.DataFrame({"user": [1], "item": [1]})
    user_tags = pd.DataFrame({"user": [1, 1], "tag": ["old", "jazz"]})
    item_tags = pd.DataFrame({"item": [1, 1], "tag": ["jazz", "live"]})
    data = encode(X, SideTables(None, user_tags, item_tags))
    features = build_inputs(data, tags="binary")
    assert features.users.shape == (1, 5)
    assert (features.users @ features.items.T).toarray() == 1


def test_only_the_commonest_tags_are_kept():
    X = pd.DataFrame({"user": 1, "item": [1, 2, 3]})
    tags = pd.DataFrame({"item": [1, 1, 2, 3], "tag": list("abbc"), "weight": [99, 1, 1, 1]})
    data = encode(X, SideTables(item_tags=tags))
    features = build_inputs(data, tags="binary", max_tags=1)
    assert features.items.toarray()[:, 4:].tolist() == [[1], [1], [0]]


@pytest.fixture(scope="module")
def small():
    data = encode(make_cross_domain(40, 30, random_state=0).interactions)
    return data, build_inputs(data, tags=None)


@pytest.mark.parametrize("by_user", [True, False])
def test_an_epochs_losses_add_up_to_the_objective(small, by_user):
    data, features = small
    settings = SHARED | {"regularization": 0.3, "item_bias": torch.zeros(0)}
    network = randomized(FeatureNetwork(n_features=features.items.shape[1], **settings))
    weight = np.random.default_rng(0).random(len(data))
    batches = RankingBatches(
        data, features, weight, 50, 1000, True, by_user, np.random.default_rng(0)
    )
    total = sum(network.loss(**as_tensors(b, "cpu")).item() * len(b["weight"]) for b in batches)

    users, (items, biases) = (
        pool_rows(network, features.users)[0],
        pool_rows(network, features.items),
    )
    odds = np.exp(users @ items.T + biases)
    sums = np.add.reduceat(odds, data.catalogue.offsets[:-1], axis=1)[data.user, data.domain]
    ranking = weight @ np.log1p(sums / odds[data.user, data.item])
    assert total == pytest.approx(ranking + 0.3 * ((users**2).sum() + (items**2).sum()), rel=1e-4)


def test_shared_negatives_are_drawn_with_their_stated_chance(small):
    data, features = small
    batches = RankingBatches(
        data, features, data.weight, 50, 20, True, True, np.random.default_rng(0)
    )
    drawn = np.concatenate([batches._shared_negatives() for _ in range(3000)])
    np.testing.assert_allclose(np.bincount(drawn) / 3000, batches.chance, atol=0.04)


@pytest.mark.parametrize("n_layers", [1, 3])
def test_hidden_layers_start_as_the_dot_product(n_layers):
    users, items = np.random.default_rng(0).normal(size=(2, 5, 6)).astype(np.float32)
    scores = Tower(6, n_layers).score_all(users, items)
    np.testing.assert_allclose(scores, users @ items.T, atol=1e-5)
