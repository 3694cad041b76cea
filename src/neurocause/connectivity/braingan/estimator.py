"""The default Brain GAN. docs/methods.md gives the reason for each departure from the paper."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from neurocause.connectivity.base import Network
from neurocause.connectivity.braingan.batching import BatchedGAN
from neurocause.connectivity.braingan.game import EPOCHS_PER_ROUND, Game
from neurocause.connectivity.braingan.generators import Generators
from neurocause.connectivity.braingan.stages import Stages

LINKED = 0.43  # F1 is best when links a little less likely than not are listed


@dataclass(eq=False, repr=False)
class BrainGAN(BatchedGAN):
    """Directed, signed and possibly nonlinear effects between regions. stages.py describes the fit.

    A pair's strength is shared between its two weights by their confidence, so W + Wᵀ is reliable even where
    directions are not.

    Parameters
    ----------
    hidden : int
        The tanh units per source. With 0 the generators are linear.
    discriminator_hidden : int
        The discriminator's hidden units.
    adversarial : float
        The weight of the discriminator's term in the loss.
    skew, fit_gain : float
        The weights of the two kinds of evidence for a direction: skewness, and a better fit.
    epochs : int
        The most that a fit takes.
    batch_size : int
        Scans fitted at once. By default, 1 on a CPU and 64 on a GPU.
    device : str
        Such as "cpu" or "cuda".
    random_state : int
    """

    hidden: Annotated[int, Field(ge=0, le=16)] = 3
    discriminator_hidden: PositiveInt = 16
    adversarial: NonNegativeFloat = 0.1
    skew: NonNegativeFloat = 1.0
    fit_gain: NonNegativeFloat = 1.0
    epochs: NonNegativeInt = 72
    batch_size: PositiveInt | None = None
    device: str = "cpu"
    random_state: int = 0

    def _fit_batch(self, series: np.ndarray, device: torch.device) -> list[Network]:
        generators = Generators(torch.tensor(series, dtype=torch.float32, device=device), self.hidden)
        stages = Stages(Game(generators, self.discriminator_hidden, self.adversarial, self.random_state))
        rounds = self.epochs // EPOCHS_PER_ROUND
        for_strengths, for_links = rounds // 9, rounds // 3
        linear, bend = stages.fit_strengths(for_strengths)
        links = stages.fit_links(for_links)
        forward, two_way = stages.fit_directions(rounds - for_strengths - for_links, links, self.skew, self.fit_gain)

        # A link that leans neither way is listed once, from the earlier region.
        leads = (forward > forward.mT) | (forward == forward.mT).triu(1)
        edges = (links.linked > LINKED) & (leads | (two_way > 0.5))
        # An arrow on a doubtful link is doubtful too, but keeps the side to which it leans.
        forward = 0.5 + (forward - 0.5) * (0.5 + links.linked.square() / 2)
        two_way = two_way.masked_fill(two_way <= 0.5, 0)
        strength = torch.hypot(linear, links.bent * bend).copysign(linear)
        weights = strength * (forward * (1 - two_way) + two_way / 2)
        confidence = forward * (1 - two_way) + two_way
        matrices = [each.cpu().numpy() for each in (weights.double(), edges, confidence.double())]
        return [Network(*of_scan) for of_scan in zip(*matrices, strict=True)]
