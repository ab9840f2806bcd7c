import torch

from skcross.neural.losses import weighted_squares


def test_weighted_squares_have_the_plain_value_and_gradient():
    generator = torch.Generator().manual_seed(0)
    vectors = torch.randn(7, 3, generator=generator, requires_grad=True)
    weights = torch.rand(7, generator=generator)
    total = weighted_squares(vectors, weights)
    torch.testing.assert_close(total, weights @ vectors.square().sum(1))
    torch.testing.assert_close(
        torch.autograd.grad(total, vectors)[0], 2 * weights[:, None] * vectors
    )
