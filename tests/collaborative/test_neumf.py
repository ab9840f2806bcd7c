import pytest
import torch

from skcross import NeuMF, Popularity
from skcross.datasets import make_cross_domain
from skcross.model_selection import WarmSplit
from skcross.neural.pairs import NeuMFNetwork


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
    assert model.history_.best.sum() == 1


def test_it_needs_a_hidden_layer():
    with pytest.raises(ValueError, match="hidden_layers"):
        NeuMF(hidden_layers=()).fit([[0, 0], [1, 1]])
