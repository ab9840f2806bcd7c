import numpy as np
import pytest
import torch
from scipy import sparse

from skcross import BiTGCF
from skcross.datasets import make_cross_domain
from skcross.transfer.accounts import Accounts
from skcross.transfer.products import SparseMatrix, score_items


@pytest.mark.parametrize("domains", [("a", "b"), ("a", "b", "c")])
def test_layers_follow_the_paper_node_by_node(domains):
    X = make_cross_domain(12, 8, domains=domains, n_interactions=3, random_state=0).interactions
    model = BiTGCF(3, n_layers=2, retention=0.7, max_epochs=5, random_state=0).fit(X)
    accounts = Accounts.of(model.data_)
    links = accounts.matrix.toarray() > 0
    users, items = np.hsplit(model.account_factors_, 3), np.hsplit(model.item_factors_, 3)

    def propagated(node, own, others, links):
        messages = (
            (others[other] + others[other] * own[node])
            / np.sqrt(links[node].sum() * links[:, other].sum())
            for other in np.flatnonzero(links[node])
        )
        return own[node] + sum(messages)

    for layer in (0, 1):
        for item in range(links.shape[1]):
            expected = propagated(item, items[layer], users[layer], links.T)
            assert items[layer + 1][item] == pytest.approx(expected, abs=1e-5)
        for account, user in enumerate(accounts.user):
            siblings = np.flatnonzero(accounts.user == user)
            features = np.array(
                [propagated(s, users[layer], items[layer], links) for s in siblings]
            )
            own, others = features[siblings == account][0], features[siblings != account]
            common = np.average(features, axis=0, weights=links[siblings].sum(axis=1))
            specific = 0.7 * own + 0.3 * others.mean(axis=0) if len(others) else own
            assert users[layer + 1][account] == pytest.approx((common + specific) / 2, abs=1e-5)


@pytest.mark.parametrize("n_layers", [1, 3])
def test_the_baseline_of_an_explanation_is_what_the_embeddings_carry_by_themselves(n_layers):
    X = make_cross_domain(12, 8, overlap=1.0, n_interactions=3, random_state=0).interactions
    model = BiTGCF(3, n_layers=n_layers, max_epochs=5, random_state=0).fit(X)
    accounts = Accounts.of(model.data_)
    own = accounts.user == 0
    mix = (
        accounts.n_rows[own] / accounts.n_rows[own].sum() + np.array([[0.8, 0.2], [0.2, 0.8]])
    ) / 2
    carried, expected = model.account_factors_[own, :3], 0
    for layer in np.split(model.item_factors_[0], n_layers + 1):
        expected, carried = expected + carried[0] @ layer, mix @ carried
    first = X.loc[X["domain"] == "book", "item"].min()
    parts = model.explain(0, first, "book", k=None).groupby("kind")["contribution"].sum()
    assert parts["baseline"] == pytest.approx(expected, abs=1e-6)


def test_products_and_their_gradients_equal_the_dense_ones():
    generator = torch.Generator().manual_seed(0)
    matrix = sparse.random_array((300, 9), density=0.2, format="csr", dtype="f4", rng=0)
    table = torch.randn(9, 4, generator=generator, requires_grad=True)
    items = torch.randint(7, (300, 3), generator=generator)
    users = torch.randint(300, (300,), generator=generator)
    fast = score_items(SparseMatrix(matrix) @ table, table, users, items)
    dense = ((torch.tensor(matrix.toarray()) @ table)[users, None] * table[items]).sum(2)
    torch.testing.assert_close(fast, dense)
    gradients = (torch.autograd.grad(scores.tanh().sum(), table) for scores in (fast, dense))
    torch.testing.assert_close(*gradients)
