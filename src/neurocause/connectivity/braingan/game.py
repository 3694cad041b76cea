"""One batch's generators and discriminator, updated together from one backward pass."""

import torch
from torch import Tensor

from neurocause.connectivity.braingan.discriminator import Discriminator
from neurocause.connectivity.braingan.generators import Generators

EPOCHS_PER_ROUND = 2  # the gates are set anew after each round
_DISCRIMINATOR_ROWS = 64


class Game:
    def __init__(self, generators: Generators, discriminator_hidden: int, adversarial: float, seed: int) -> None:
        scans, _, regions = generators.series.shape
        self.generators, self.adversarial = generators, adversarial
        self.random = torch.Generator().manual_seed(seed)
        self.discriminator = Discriminator(scans, regions, discriminator_hidden, self.random)
        self.discriminator.to(generators.series.device)
        self.optimiser = torch.optim.Adam(self.discriminator.parameters(), lr=0.01, maximize=True, fused=True)

    def play_round(self) -> None:
        series = self.generators.series
        for _ in range(EPOCHS_PER_ROUND):
            generated = self.generators()
            loss = self.generators.loss(generated)
            if self.adversarial:
                loss = loss + self.adversarial * series.shape[2] * self._divergence(series, generated).sum()
            self.optimiser.zero_grad()
            loss.backward()
            self.optimiser.step()
            self.generators.step()

    def _divergence(self, series: Tensor, generated: Tensor) -> Tensor:
        rows = torch.randperm(series.shape[1], generator=self.random)[:_DISCRIMINATOR_ROWS]
        noise = torch.randn(len(rows), series.shape[2], generator=self.random).to(series.device)
        spread = (series - generated.detach()).std(dim=1, keepdim=True)
        return self.discriminator(series[:, rows], generated[:, rows] + spread * noise)
