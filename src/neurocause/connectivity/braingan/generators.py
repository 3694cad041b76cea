"""The default generators: Eq. 3 with a learned shape on every link.

    x̂ᵢ = Σⱼ Cⱼᵢ · (aⱼᵢ xⱼ + Bⱼᵢ Σₖ bⱼᵢₖ hₖ(xⱼ)) + σᵢ·noise

C is the causal gate, and B a second gate that lets a link bend. The hidden units h are tanh units of one
source each, made orthonormal to each other and to the source, so that a link's size can be read off its
weights. Gates hold probabilities, and the loss is the expected squared error over them.
"""

import torch
from torch import Tensor, nn


class Generators(nn.Module):
    """All generators of all scans in a batch. Weights are (scans, source, unit, target); unit 0 is linear."""

    units: Tensor
    overlap: Tensor

    def __init__(self, series: Tensor, hidden: int) -> None:
        """Start as the ridge regression of each region on all others, with every causal gate open."""
        super().__init__()
        scans, count, regions = series.shape
        # The weight decay does not depend on the scan's length, so that weights compare between people.
        self.series, self.ridge = series, 0.01 + min(3.0, (regions / 65) ** 2)
        self.units = _hidden_units(series, hidden).flatten(2)
        self.overlap = (self.units.mT @ self.units / count).abs()
        self.others = 1 - torch.eye(regions, device=series.device)

        covariance = series.double().mT @ series.double() / count
        precision = torch.linalg.inv(covariance + self.ridge * (1 - self.others.double()))
        weights = series.new_zeros(scans, regions, hidden + 1, regions)
        weights[:, :, 0] = -precision / precision.diagonal(dim1=1, dim2=2)[:, None] * self.others
        self.weights = nn.Parameter(weights)
        self.set_gates(self.others.expand(scans, -1, -1), series.new_zeros(scans, regions, regions))

    def set_gates(self, causal: Tensor, bend: Tensor) -> None:
        self.gates = (causal * self.others)[:, :, None].repeat(1, 1, self.weights.shape[2], 1)
        self.gates[:, :, 1:] *= bend[:, :, None]
        self.gates[self.gates < 1e-6] = 0  # or their products underflow, which is slow
        # Gershgorin's bound on the curvature gives each weight a step that cannot diverge.
        crowding = (self.overlap @ self.gates.flatten(1, 2)).view_as(self.gates) - self.gates
        self.step_size = self.others[:, None] / (1 + self.ridge + crowding)

    @property
    def effects(self) -> Tensor:
        return self.gates * self.weights.detach()

    def residuals(self) -> Tensor:
        return self.series - self.units @ self.effects.flatten(1, 2)

    def unbent(self) -> Tensor:
        """The series less what the bends explain."""
        bends = self.effects
        bends[:, :, 0] = 0
        return self.series - self.units @ bends.flatten(1, 2)

    def forward(self) -> Tensor:
        """The generated series before noise. The gradient skips the gates, so a shut link still learns
        what it would carry if it were opened."""
        weights = self.effects + self.weights - self.weights.detach()
        return self.units @ weights.flatten(1, 2)

    def loss(self, generated: Tensor) -> Tensor:
        """Squared error, the variance that undecided gates add to it, and weight decay."""
        error = (generated - self.series).square().mean(dim=1).sum()
        return (error + ((1 - self.gates + self.ridge) * self.weights.square()).sum()) / 2

    @torch.no_grad()
    def step(self) -> None:
        assert self.weights.grad is not None
        self.weights.sub_(self.step_size * self.weights.grad)
        self.weights.grad = None


def _hidden_units(series: Tensor, hidden: int) -> Tensor:
    """(scans, time, regions, 1 + hidden): each region, then its tanh units, with zero mean and unit variance."""
    centres = torch.linspace(-1, 1, hidden, device=series.device) * max(1, hidden / 4) ** 0.5
    raw = torch.tanh(1.2 * max(1, hidden / 4) * (series[..., None].double() - centres))
    units = [series.double()]
    for unit in (raw - raw.mean(dim=1, keepdim=True)).unbind(dim=-1):
        for earlier in units:
            unit = unit - earlier * (unit * earlier).mean(dim=1, keepdim=True)
        # A region with only a few distinct values has nothing left here; its unit stays near zero.
        units.append(unit / unit.square().mean(dim=1, keepdim=True).sqrt().clamp(min=1e-6))
    return torch.stack(units, dim=-1).float()
