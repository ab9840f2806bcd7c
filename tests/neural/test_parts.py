import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.metrics import ndcg_score
from torch.nn import functional

from skcross.linalg.holdout import hold_out
from skcross.neural import losses
from skcross.neural.dot import dot_scores
from skcross.neural.layers import embedding, infer, mlp
from skcross.neural.validation import validation_ndcg


def test_losses_equal_their_definitions():
    scores = torch.tensor([[2.0, 1.0, 1.0], [0.5, 0.5, 0.5]])
    labels = torch.tensor([[1.0, 0, 0]] * 2)
    entropy = functional.binary_cross_entropy_with_logits(scores, labels, reduction="none")
    assert losses.regression_loss(scores).tolist() == [0, 1]
    assert losses.bpr_loss(scores).tolist() == pytest.approx([np.log1p(np.exp(-1)), np.log(2)])
    torch.testing.assert_close(losses.logistic_loss(scores), entropy.sum(1))
    torch.testing.assert_close(
        losses.softmax_loss(scores), functional.cross_entropy(scores, labels, reduction="none")
    )


def test_infer_does_not_depend_on_the_batch_size():
    network, rows = mlp([3, 4]), np.random.default_rng(0).normal(size=(10, 3))
    whole = network(torch.tensor(rows).float()).detach()
    np.testing.assert_allclose(infer(network, input=rows, batch_size=3), whole, atol=1e-6)


def test_hold_out_leaves_everyone_a_row():
    users = np.repeat(np.arange(400), np.arange(400) % 20 + 1)
    rng = np.random.default_rng(0)
    assert len(set(users[~hold_out(users, 0.9, rng)])) == 400
    assert hold_out(users, 0.2, rng).mean() == pytest.approx(0.2, abs=0.03)
    assert len(set(users[hold_out(users, 0.2, rng, max_users=7)])) == 7


def test_validation_ndcg_equals_scikit_learns_within_each_domain():
    rng = np.random.default_rng(0)
    scores, kind = rng.random((20, 70)), rng.integers(3, size=(20, 70))
    spans = [slice(0, 40), slice(40, 70)]
    masked = np.where(kind == 1, -1, scores)
    expected = np.mean([ndcg_score(kind[:, span] == 0, masked[:, span], k=10) for span in spans])
    truth, seen = sparse.csr_array(kind == 0), sparse.csr_array(kind == 1)
    found = validation_ndcg(lambda users, d: scores[users, spans[d]], truth, seen, [0, 40, 70])
    assert found == pytest.approx(expected)


def test_fused_dot_equals_torchs_in_value_and_gradient():
    tables = embedding(3, 5), embedding(4, 5)
    user, item = torch.tensor([2, 0, 2]), torch.tensor([[1, 1], [3, 0], [1, 2]])
    results = []
    for scores in (
        dot_scores(*tables, user, item),
        (tables[0](user)[:, None] * tables[1](item)).sum(-1),
    ):
        gradients = torch.autograd.grad(scores.exp().sum(), [table.weight for table in tables])
        results.append([scores, *(gradient.to_dense() for gradient in gradients)])
    torch.testing.assert_close(*results)
    with pytest.raises(IndexError):
        dot_scores(*tables, user + 1, item)
