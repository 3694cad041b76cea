"""Brain GAN as printed.

    x̂ᵢ = MLPᵢ(C[:, i] ∘ x, noise)                       Eq. 3; one hidden tanh layer
    loss = ‖X̂ − X‖² + (1/v) Σ |C| + (1/v) Σᵢ KL(X ‖ X̃ᵢ)      Eq. 4

A gate means nothing while the weights behind it can grow, so the network reported is the generators'
mean Jacobian: the effect that passes through each gate.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from neurocause.connectivity.base import Network
from neurocause.connectivity.braingan.batching import BatchedGAN, uniform
from neurocause.connectivity.braingan.discriminator import Discriminator
from neurocause.connectivity.significance import strongest_links

_BLOCK = 10  # neighbouring time points are alike, so every fifth block of them is held out


@dataclass(eq=False, repr=False)
class PaperBrainGAN(BatchedGAN):
    """Stops when the held-out error has not fallen for `patience` epochs, and returns its best epoch.

    The paper gives no rule for edges. Here the strongest pairs are kept, each along its larger weight.
    """

    hidden: PositiveInt = 100
    discriminator_hidden: PositiveInt = 100
    learning_rate: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 1e-4
    epochs: PositiveInt = 3000
    discriminator_epochs: PositiveInt = 1000
    patience: PositiveInt = 50
    batch_size: PositiveInt | None = None
    device: str = "cpu"
    random_state: int = 0

    def _fit_batch(self, series: np.ndarray, device: torch.device) -> list[Network]:
        scans = torch.tensor(series, dtype=torch.float32, device=device)
        held_out = torch.arange(scans.shape[1]) // _BLOCK % 5 == 2
        game, validation = PaperGame(self, scans[:, ~held_out]), scans[:, held_out]
        parameters = list(game.generators.parameters())
        best = [parameter.detach().clone() for parameter in parameters]
        lowest = scans.new_full((len(scans),), torch.inf)
        waited = torch.zeros_like(lowest)
        for epoch in range(self.epochs):
            game.epoch(train_discriminator=epoch < self.discriminator_epochs)
            with torch.no_grad():
                error = (game.generators(validation) - validation).square().mean(dim=(1, 2))
                better = (error < lowest) & (waited < self.patience)
                lowest, waited = torch.where(better, error, lowest), torch.where(better, 0, waited + 1)
                for kept, parameter in zip(best, parameters, strict=True):
                    kept[better] = parameter[better]
            if waited.min() >= self.patience:
                break
        for kept, parameter in zip(best, parameters, strict=True):
            parameter.data = kept

        networks = []
        for weights, scan in zip(game.generators.mean_jacobian(scans).double().cpu().numpy(), series, strict=True):
            edges = strongest_links(weights, scan) & (np.abs(weights) > np.abs(weights.T))
            networks.append(Network.by_weight(weights, edges))
        return networks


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


class PaperGame:
    """Generators and discriminator, updated together from one backward pass."""

    def __init__(self, settings: PaperBrainGAN, series: Tensor) -> None:
        scans, _, regions = series.shape
        self.series = series
        self.random = torch.Generator().manual_seed(settings.random_state)
        self.generators = PaperGenerators(scans, regions, settings.hidden, self.random).to(series.device)
        self.discriminator = Discriminator(scans, regions, settings.discriminator_hidden, self.random)
        self.discriminator.to(series.device)
        rest = [parameter for parameter in self.generators.parameters() if parameter is not self.generators.first]
        decayed: dict[str, Any] = {"params": [self.generators.first], "weight_decay": settings.weight_decay}
        self.generator_optimiser = torch.optim.Adam([decayed, {"params": rest}], lr=settings.learning_rate, fused=True)
        self.discriminator_optimiser = torch.optim.Adam(
            self.discriminator.parameters(), lr=settings.learning_rate, maximize=True, fused=True
        )

    def loss(self, noise: Tensor) -> Tensor:
        """Eq. 4, summed over the scans."""
        generated = self.generators(self.series, noise)
        error = (generated - self.series).square().mean(dim=1).sum()
        gates = (self.generators.gates * self.generators.others).abs().sum() / self.series.shape[2]
        return error + gates + self.discriminator(self.series, generated).sum()

    def epoch(self, train_discriminator: bool = True) -> None:
        self.generators.zero_grad()
        self.discriminator.zero_grad()
        self.loss(torch.randn(self.series.shape[1:], generator=self.random).to(self.series.device)).backward()
        self.generator_optimiser.step()
        if train_discriminator:
            self.discriminator_optimiser.step()
