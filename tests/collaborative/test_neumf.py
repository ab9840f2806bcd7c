import pytest
import torch

from skcross import NeuMF, Popularity
from skcross.datasets import make_cross_domain
from skcross.model_selection import WarmSplit
from skcross.neural import pairs
from skcross.neural.pairs import NeuMFNetwork, PairMLP


def test_the_split_first_layer_equals_the_papers_concatenation():
    network = NeuMFNetwork(3, 4, n_factors=2, mlp_width=5, hidden_layers=(6, 3), std=1)
    user, item, mlp = network.users.weight[1], network.items.weight[2], network.mlp
    first = torch.cat([mlp.from_user.weight, mlp.from_item.weight], dim=1)
    hidden = mlp.hidden((first @ torch.cat([user[2:], item[2:]]) + mlp.from_user.bias).relu())
    h = torch.cat([network.product_weights, mlp.output.weight[0]])
    expected = h @ torch.cat([user[:2] * item[:2], hidden]) + mlp.output.bias[0]
    torch.testing.assert_close(network(torch.arange(3)[:, None], torch.arange(4))[1, 2], expected)


def test_it_learns_planted_tastes():
    X = make_cross_domain(300, 100, random_state=0).interactions
    train, test = (X.iloc[rows] for rows in next(WarmSplit(random_state=0).split(X)))
    model = NeuMF(random_state=0).fit(train)
    assert model.score(test) > 1.3 * Popularity().fit(train).score(test)


def test_validation_keeps_one_epoch(interactions):
    model = NeuMF(8, max_epochs=3, validation_fraction=0.1, random_state=0).fit(interactions)
    assert model.history_.best.sum() == 1


@pytest.mark.parametrize("hidden_layers", [(4,), (4, 3, 2)])
@pytest.mark.parametrize("n_items", [0, 2, 20])
def test_crossing_equals_scoring_each_pair(monkeypatch, hidden_layers, n_items):
    monkeypatch.setattr(pairs, "_PAIRS_PER_BLOCK", 7)
    mlp, users, items = PairMLP(3, hidden_layers), torch.randn(5, 3), torch.randn(n_items, 3)
    torch.testing.assert_close(mlp.cross(users, items), mlp(users[:, None], items))


def test_it_needs_a_hidden_layer():
    with pytest.raises(ValueError, match="hidden_layers"):
        NeuMF(hidden_layers=()).fit([[0, 0], [1, 1]])
