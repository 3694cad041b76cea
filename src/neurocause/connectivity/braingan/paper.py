"""Brain GAN as printed, on the generators of paper_generators.py.

    loss = ‖X̂ − X‖² + (1/v) Σ |C| + (1/v) Σᵢ KL(X ‖ X̃ᵢ)      Eq. 4

A gate means nothing while the weights behind it can grow, so the network reported is the generators'
mean Jacobian: the effect that passes through each gate.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from neurocause.connectivity.base import Network
from neurocause.connectivity.braingan.batching import BatchedGAN
from neurocause.connectivity.braingan.discriminator import Discriminator
from neurocause.connectivity.braingan.paper_generators import PaperGenerators
from neurocause.connectivity.significance import strongest_links

_BLOCK = 10  # neighbouring time points are alike, so every fifth block of them is held out


@dataclass(eq=False, repr=False)
class PaperBrainGAN(BatchedGAN):
    """Brain GAN as printed. It returns the epoch with the lowest held-out error.

    The paper gives no rule for edges. Here the strongest pairs are kept, each along its larger weight.

    Parameters
    ----------
    hidden, discriminator_hidden : int
        The hidden units of each generator, and of the discriminator.
    learning_rate, weight_decay : float
        Adam's. Only the generators' first layer decays.
    epochs, discriminator_epochs : int
        The most that a fit takes, and in how many of the first the discriminator learns too.
    patience : int
        A fit stops when its held-out error has not fallen for this many epochs.
    batch_size : int
        Scans fitted at once. By default, 1 on a CPU and 64 on a GPU.
    device : str
        Such as "cpu" or "cuda".
    random_state : int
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
