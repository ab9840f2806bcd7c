import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from skcross.neural.optimizer import RULES, RowOptimizer

LOOKUPS = st.lists(st.lists(st.integers(0, 5), min_size=1, max_size=8), min_size=1, max_size=4)


def descend(make_optimizer, lookups, sparse, dtype=torch.float32, penalty=0.0):
    generator = torch.Generator().manual_seed(0)
    start = torch.randn(6, 3, generator=generator).to(dtype)
    table = nn.Embedding.from_pretrained(start, freeze=False, sparse=sparse)
    optimizer = make_optimizer(table.parameters())
    for rows in lookups:
        optimizer.zero_grad()
        vectors = table(torch.tensor(rows))
        ((vectors - 3).square().sum() + penalty / 2 * vectors.square().sum()).backward()
        with torch.sparse.check_sparse_tensor_invariants():
            optimizer.step()
    return table.weight.detach()


# Double precision takes the path that accelerators take.
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(
    ("rule", "sparse", "reference"),
    [
        ("sgd", True, torch.optim.SGD),
        ("sgd", False, torch.optim.SGD),
        ("adagrad", True, torch.optim.Adagrad),
        ("adagrad", False, torch.optim.Adagrad),
        ("adam", True, torch.optim.SparseAdam),
        ("adam", False, torch.optim.Adam),
    ],
)
@settings(max_examples=10, deadline=None, derandomize=True)
@given(lookups=LOOKUPS)
def test_equals_torch(rule, sparse, reference, dtype, lookups):
    ours = descend(lambda p: RowOptimizer(p, rule, lr=0.05), lookups, sparse, dtype)
    theirs = descend(lambda p: reference(p, lr=0.05), lookups, sparse, dtype)
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("rule", RULES)
def test_weight_decay_is_a_penalty_on_each_lookup(rule, dtype):
    lookups = [[0, 0, 0, 2], [2, 4]]
    decayed = descend(lambda p: RowOptimizer(p, rule, 0.05, 0.7), lookups, True, dtype)
    penalised = descend(lambda p: RowOptimizer(p, rule, 0.05), lookups, True, dtype, penalty=0.7)
    torch.testing.assert_close(decayed, penalised)


def test_unknown_rule_is_named():
    with pytest.raises(ValueError, match="rmsprop"):
        RowOptimizer(nn.Linear(1, 1).parameters(), "rmsprop")
