"""The generators as printed.

x̂ᵢ = MLPᵢ(C[:, i] ∘ x, noise)        Eq. 3; one hidden tanh layer
"""

from typing import Any

import torch
from torch import Tensor, nn

from neurocause.connectivity.braingan.batching import uniform


class PaperGenerators(nn.Module):
    """All generators of all scans in a batch, as one matrix product with the gates folded into it."""

    others: Tensor

    def __init__(self, scans: int, regions: int, hidden: int, random: torch.Generator) -> None:
        super().__init__()
        self.gates = nn.Parameter(torch.rand(regions, regions, generator=random).repeat(scans, 1, 1))
        self.first = uniform(scans, (regions, regions, hidden), regions + 1, random)  # source, target, unit
        self.noise = uniform(scans, (1, regions, hidden), regions + 1, random)
        self.first_bias = uniform(scans, (1, regions, hidden), regions + 1, random)
        self.output = uniform(scans, (1, regions, hidden), hidden, random)
        self.output_bias = uniform(scans, (1, regions), hidden, random)
        self.register_buffer("others", 1 - torch.eye(regions))

    def forward(self, series: Tensor, noise: Tensor | None = None) -> Tensor:
        return _Generate.apply(series, noise, self.gates * self.others, *self._layers()) + self.output_bias

    @torch.no_grad()
    def mean_jacobian(self, series: Tensor) -> Tensor:
        gates = self.gates * self.others
        half = _hidden_units(series, None, gates, *self._layers()[:3])
        slope = (4 * half * (1 - half)).mean(dim=1, keepdim=True) * self.output
        return (self.first * slope).sum(dim=-1) * gates

    def _layers(self) -> tuple[Tensor, ...]:
        return self.first, self.first_bias, self.noise, self.output


def _hidden_units(series: Tensor, noise: Tensor | None, gates: Tensor, w1: Tensor, b1: Tensor, wn: Tensor) -> Tensor:
    """(tanh(u) + 1) / 2 for (scans, time, target, unit). That is sigmoid(2u), which a CPU computes faster."""
    doubled = (series @ (w1 * (2 * gates[..., None])).flatten(2)).unflatten(2, w1.shape[2:]).add_(b1, alpha=2)
    if noise is not None:
        doubled.addcmul_(noise[..., None], wn, value=2)
    return doubled.sigmoid_()


class _Generate(torch.autograd.Function):
    """The generators' outputs, with their gradient written out to save passes over the hidden units."""

    @staticmethod
    def forward(ctx: Any, series: Tensor, noise: Tensor, gates: Tensor, *layers: Tensor) -> Tensor:
        w1, b1, wn, w2 = layers
        half = _hidden_units(series, noise, gates, w1, b1, wn)
        ctx.save_for_backward(series, noise, gates, w1, w2, half)
        return 2 * (w2.transpose(1, 2) @ half.permute(0, 2, 3, 1))[:, :, 0].mT - w2.sum(dim=-1)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        series, noise, gates, w1, w2, half = ctx.saved_tensors
        [gradient] = gradients

        def over_time(factor: Tensor, units: Tensor) -> Tensor:
            return (factor.mT.contiguous()[..., None, :] @ units.transpose(1, 2)).transpose(1, 2)

        signal = torch.ops.aten.sigmoid_backward(4 * gradient[..., None], half)
        outer = (series.mT @ signal.flatten(2)).view_as(w1).mul_(w2)
        gate_gradient = (outer * w1).sum(dim=-1)
        return (
            None,
            None,
            gate_gradient,
            outer.mul_(gates[..., None]),
            signal.sum(dim=1, keepdim=True) * w2,
            over_time(noise, signal) * w2,
            2 * over_time(gradient, half) - gradient.sum(dim=1, keepdim=True)[..., None],
        )
