"""The shared discriminator, and the second line of Eq. 4.

    (1/v) Σᵢ KL(X ‖ X̃ᵢ)  ≥  E[T(X)] − (1/v) Σᵢ E[exp(T(X̃ᵢ) − 1)]

X̃ᵢ is X with region i replaced by its generator's output. The discriminator T raises this bound (f-GAN)
and the generators lower it.
"""

from typing import Any

import torch
from torch import Tensor, nn

from neurocause.connectivity.braingan.batching import uniform

_EXPONENTS = -20.0, 10.0  # neither underflow, which is slow, nor overflow


class Discriminator(nn.Module):
    """Two hidden ReLU layers, for each scan in a batch."""

    def __init__(self, scans: int, regions: int, hidden: int, random: torch.Generator) -> None:
        super().__init__()
        self.first = uniform(scans, (regions, hidden), regions, random)
        self.first_bias = uniform(scans, (1, hidden), regions, random)
        self.second = uniform(scans, (hidden, hidden), hidden, random)
        self.second_bias = uniform(scans, (1, hidden), hidden, random)
        self.output = uniform(scans, (1, hidden), hidden, random)
        self.output_bias = nn.Parameter(torch.ones(scans, 1, 1))

    def forward(self, real: Tensor, generated: Tensor) -> Tensor:
        """The bound for each scan, from (scans, time, regions) series."""
        first = torch.baddbmm(self.first_bias, real, self.first)
        second = torch.baddbmm(self.second_bias, first.relu(), self.second).relu()
        changes = (generated - real).mT.contiguous()
        fakes = _FakeScores.apply(first, changes, self.first, self.second, self.second_bias, self.output)
        penalty = (fakes + self.output_bias - 1).clamp(*_EXPONENTS).exp()
        return (self.output @ second.mT + self.output_bias).mean(dim=(1, 2)) - penalty.mean(dim=(1, 2))


class _FakeScores(torch.autograd.Function):
    """T(X̃ᵢ) for every region i and time point. This is most of an epoch, so its gradient is written out.

    A fake row differs from the real one in one column, so its first layer is a rank-one update.
    """

    @staticmethod
    def forward(ctx: Any, real: Tensor, changes: Tensor, w1: Tensor, w2: Tensor, b2: Tensor, w3: Tensor) -> Tensor:
        first = torch.addcmul(real[:, None], changes[..., None], w1[:, :, None]).relu_().flatten(1, 2)
        second = (first @ w2).add_(b2).relu_()
        scores = w3 @ second.mT
        ctx.save_for_backward(first, second.sign_(), changes, w1, w2, b2, w3)
        return scores

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, ...]:
        first, firing, changes, w1, w2, b2, w3 = ctx.saved_tensors
        # The output weights are the same for every row, so they are applied after the large products.
        total, signal = gradients[0] @ firing, firing.mul_(gradients[0].mT)
        outer, back = first.mT @ signal, signal @ (w2 * w3).mT
        back = torch.ops.aten.threshold_backward(back, first, 0, grad_input=back).unflatten(1, changes.shape[1:])
        return (
            back.sum(dim=1),
            (w1[:, :, None] @ back.mT)[:, :, 0],
            (changes[:, :, None] @ back)[:, :, 0],
            outer * w3,
            total * w3,
            (outer * w2).sum(dim=1, keepdim=True) + total * b2,
        )
