"""The shared discriminator, and the second line of Eq. 4.

    (1/v) Σᵢ KL(X ‖ X̃ᵢ)  ≥  E[T(X)] − (1/v) Σᵢ E[exp(T(X̃ᵢ) − 1)]

X̃ᵢ is X with region i replaced by its generator's output. The discriminator T raises this bound (f-GAN)
and the generators lower it.
"""

import torch
from torch import Tensor, nn

from neurocause.connectivity.braingan.batching import uniform

_MAX_EXPONENT = 10.0


class Discriminator(nn.Module):
    """Two hidden ReLU layers, for each scan in a batch."""

    def __init__(self, scans: int, regions: int, hidden: int, random: torch.Generator) -> None:
        super().__init__()
        self.first = uniform(scans, (regions, hidden), regions, random)
        self.first_bias = uniform(scans, (1, hidden), regions, random)
        self.second = uniform(scans, (hidden, hidden), hidden, random)
        self.second_bias = uniform(scans, (1, hidden), hidden, random)
        self.output = uniform(scans, (hidden, 1), hidden, random)
        self.output_bias = nn.Parameter(torch.ones(scans, 1, 1))

    def forward(self, real: Tensor, generated: Tensor) -> Tensor:
        """The bound for each scan, from (scans, time, regions) series."""
        first = torch.baddbmm(self.first_bias, real, self.first)
        # A fake row differs from the real one in one column, so its first layer is a rank-one update.
        fakes = torch.addcmul(first[:, None], (generated - real).mT[..., None], self.first[:, :, None])
        penalty = (self._score(fakes.flatten(1, 2)) - 1).clamp(max=_MAX_EXPONENT).exp()
        return self._score(first).mean(dim=1) - penalty.mean(dim=1)

    def _score(self, first: Tensor) -> Tensor:
        second = torch.baddbmm(self.second_bias, first.relu(), self.second).relu()
        return torch.baddbmm(self.output_bias, second, self.output)[..., 0]
