"""Networks that score a user with an item through hidden layers."""

from collections.abc import Sequence
from itertools import product

import torch
from torch import Tensor, nn

from .layers import embedding, mlp

_PAIRS_PER_BLOCK = 1 << 14

#: One more input: a value for each pair, and its weights in the first layer.
PairInput = tuple[Tensor, Tensor] | None


class PairMLP(nn.Module):
    """ReLU layers and one linear output on ``[user; item]``.

    The first layer is applied to each side on its own and the results are broadcast, so a user
    who meets many items passes through it once.
    """

    def __init__(self, width: int, hidden_layers: Sequence[int]) -> None:
        super().__init__()
        if not len(hidden_layers) or min(hidden_layers) < 1:
            raise ValueError(f"hidden_layers must list widths above 0, not {hidden_layers!r}.")
        self.from_user = nn.Linear(width, hidden_layers[0])
        self.from_item = nn.Linear(width, hidden_layers[0], bias=False)
        self.hidden = mlp(hidden_layers)
        self.output = nn.Linear(hidden_layers[-1], 1)

    def forward(self, users: Tensor, items: Tensor, extra: PairInput = None) -> Tensor:
        """Score vectors whose shapes broadcast."""
        first = self.from_user(users) + self.from_item(items)
        if extra:
            first = first.addmm(extra[0][:, None], extra[1][None])
        return self.output(self.hidden(first.relu_())).squeeze(-1)

    @torch.no_grad()
    def cross(self, users: Tensor, items: Tensor, extra: PairInput = None) -> Tensor:
        """Score every user against every item, in blocks whose hidden layers fit in the cache."""
        # With the pairs on the last axis, every operation runs along long rows.
        left, right = self.from_user(users).T.contiguous(), self.from_item.weight @ items.T
        *later, output = (each for each in (*self.hidden, self.output) if type(each) is nn.Linear)
        scores = users.new_empty(len(users), len(items))
        n_rows = max(1, _PAIRS_PER_BLOCK // max(1, len(items)))
        for row, column in product(
            range(0, len(users), n_rows), range(0, len(items), _PAIRS_PER_BLOCK)
        ):
            rows, columns = slice(row, row + n_rows), slice(column, column + _PAIRS_PER_BLOCK)
            hidden = (left[:, rows, None] + right[:, None, columns]).flatten(1)
            if extra:
                hidden.addmm_(extra[1][:, None], extra[0][rows, columns].reshape(1, -1))
            hidden.relu_()
            for layer in later:
                hidden = torch.addmm(layer.bias[:, None], layer.weight, hidden).relu_()
            scores[rows, columns] = (output.weight @ hidden).view_as(scores[rows, columns])
        return scores.add_(output.bias)


class NeuMFNetwork(nn.Module):
    """He et al.'s fusion of a weighted product and an MLP, each on its own embeddings.

    A table's row holds the product's `n_factors` values and then the MLP's `mlp_width`.
    """

    def __init__(
        self,
        n_users: int,
        n_items: int,
        n_factors: int,
        mlp_width: int,
        hidden_layers: Sequence[int],
        std: float = 0.01,
    ) -> None:
        super().__init__()
        self.users = embedding(n_users, n_factors + mlp_width, std)
        self.items = embedding(n_items, n_factors + mlp_width, std)
        self.product_weights = nn.Parameter(torch.ones(n_factors))
        self.mlp = PairMLP(mlp_width, hidden_layers)

    def forward(self, user: Tensor, item: Tensor) -> Tensor:
        """Score codes whose shapes broadcast."""
        user_factors, user_input = self.branches(self.users(user))
        item_factors, item_input = self.branches(self.items(item))
        weighted = (user_factors * self.product_weights * item_factors).sum(-1)
        return weighted + self.mlp(user_input, item_input)

    def branches(self, rows: Tensor) -> tuple[Tensor, ...]:
        """Split rows of a table into the product's values and the MLP's."""
        return rows.split([len(self.product_weights), self.mlp.from_user.in_features], dim=-1)
