"""The default Brain GAN. docs/methods.md gives the reason for each departure from the paper."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import Tensor

from neurocause.connectivity.base import Network
from neurocause.connectivity.braingan.batching import BatchedGAN
from neurocause.connectivity.braingan.directions import skew_evidence
from neurocause.connectivity.braingan.discriminator import Discriminator
from neurocause.connectivity.braingan.generators import Generators
from neurocause.connectivity.braingan.links import (
    Gains,
    conditional_association,
    link_probabilities,
    measure_gains,
)
from neurocause.connectivity.significance import effective_length, length_left, shrinkage_for

BEND_PRIOR = -2.0  # log odds that a link bends
# Shared inputs mimic colliders in BOLD, so a better fit counts for only part of its face value.
LINEAR_TRUST, BENT_LINEAR_TRUST, BEND_TRUST = 0.04, 0.4, 0.7
MAX_TRUSTED_LENGTH = 300
SKEW_ON_BENT = 0.5
OPEN_EPOCHS = 12
EPOCHS_PER_GATE_UPDATE = 2
SETTLED = 2e-3
DISCRIMINATOR_ROWS = 64


@dataclass(eq=False, repr=False)
class BrainGAN(BatchedGAN):
    """Directed, signed and possibly nonlinear effects between regions.

    The generators first train with every gate open, which shows how strongly each pair is coupled. Then
    the gates narrow to the probable links, and shift towards the direction that explains the scan better,
    until they settle or `epochs` is reached. A pair's strength is shared between its two weights by their
    confidence, so W + Wᵀ is reliable even where directions are not.

    `hidden` is the number of tanh units per source (0 makes the generators linear). `adversarial`, `skew`
    and `fit_gain` weigh the discriminator's term and the two kinds of evidence for direction.
    """

    hidden: Annotated[int, Field(ge=0, le=16)] = 3
    discriminator_hidden: PositiveInt = 16
    adversarial: NonNegativeFloat = 0.1
    skew: NonNegativeFloat = 1.0
    fit_gain: NonNegativeFloat = 1.0
    epochs: NonNegativeInt = 60
    batch_size: PositiveInt | None = None
    device: str = "cpu"
    random_state: int = 0

    def _fit_batch(self, series: np.ndarray, device: torch.device) -> list[Network]:
        game = _Game(self, torch.tensor(series, dtype=torch.float32, device=device))
        length = _lengths(game.generators.series)
        pairs = self._train_open(game, length)
        confidence, two_way = self._train_directed(game, pairs, length)

        two_way = two_way * (1 - pairs.bent)
        both = two_way > 0.5
        # A link that leans neither way is listed once, from the earlier region.
        leads = (confidence > confidence.mT) | (confidence == confidence.mT).triu(1)
        edges = (pairs.linked > 0.5) & (leads | both)
        share = confidence * (1 - two_way * both) + two_way * both / 2
        confidence = torch.where(both, confidence * (1 - two_way) + two_way, confidence)
        matrices = (pairs.strength * share).double(), edges, confidence.double()
        return [Network(*parts) for parts in zip(*(m.cpu().numpy() for m in matrices), strict=True)]

    def _train_open(self, game: "_Game", length: Tensor) -> "_Pairs":
        generators = game.generators
        series, others = generators.series, generators.others
        alone = measure_gains(generators, length, alone=True)

        def bend_evidence(gains: Gains) -> Tensor:
            # Two causes of one effect look linked once it is held fixed; a true link shows alone too.
            return torch.minimum(gains.bend_evidence, alone.bend_evidence) if self.hidden else others - 50

        for _ in range(min(OPEN_EPOCHS, self.epochs) // EPOCHS_PER_GATE_UPDATE):
            evidence = bend_evidence(measure_gains(generators, length))
            # Of a bent pair only the likelier direction bends, and the prior is stricter among many pairs.
            bend = (evidence + BEND_PRIOR - np.log(len(others))).sigmoid() * (evidence - evidence.mT).sigmoid()
            generators.set_gates(others.expand_as(bend), bend)
            game.train(torch.ones(len(series), device=series.device))

        gains = measure_gains(generators, length)
        evidence = bend_evidence(gains)
        conditional = conditional_association(generators)
        left = _lengths(series - generators().detach()) * length_left(*series.shape[1:])
        marginal = series.mT @ series / series.shape[1] * (length / left).sqrt().clamp(max=MARGINAL)
        association = conditional.sign() * torch.minimum(conditional.abs(), marginal * conditional.sign()).relu()
        linked, bent = link_probabilities(association, left, torch.maximum(evidence, evidence.mT))

        linear = (generators.effects[:, :, 0] + generators.effects[:, :, 0].mT) / 2
        bend_size = bent * torch.maximum(gains.bend_size, gains.bend_size.mT) / (1 + generators.ridge)
        strength = torch.hypot(linear, bend_size).copysign(linear)
        return _Pairs(strength, conditional, association, linked, bent, evidence)

    def _train_directed(self, game: "_Game", pairs: "_Pairs", length: Tensor) -> tuple[Tensor, Tensor]:
        """The probability of each direction against its reverse, and of a two-way link."""
        generators = game.generators
        with torch.no_grad():
            bends = generators.effects.clone()
            bends[:, :, 0] = 0
            unbent = generators.series - generators.units @ bends.flatten(1, 2)
            generators.weights[:, :, 0] = pairs.association
        straight = 1 - SKEW_ON_BENT * pairs.bent
        skew_odds, two_way = skew_evidence(unbent, pairs.conditional, length, pairs.linked * straight)
        skew_odds, two_way = self.skew * skew_odds * straight, two_way * (self.skew > 0)

        generators.ridge = 0
        trust = (LINEAR_TRUST + BENT_LINEAR_TRUST * pairs.bent) * length.clamp(max=MAX_TRUSTED_LENGTH) / 2
        evidence, confidence = pairs.bend_evidence, skew_odds.sigmoid()
        direction = (0.3 * skew_odds + 0.1 * (evidence - evidence.mT).clamp(-20, 20) * pairs.bent).sigmoid()
        active = torch.ones(len(length), dtype=torch.bool, device=length.device)
        for _ in range((self.epochs - OPEN_EPOCHS) // EPOCHS_PER_GATE_UPDATE):
            generators.set_gates(pairs.linked * direction, (evidence + BEND_PRIOR).sigmoid())
            game.train(active)
            gains = measure_gains(generators, length)
            evidence = gains.bend_evidence
            gain = BEND_TRUST * torch.nn.functional.softplus(evidence + BEND_PRIOR)
            gain = self.fit_gain * (gain - trust * torch.log1p(-gains.linear_share))
            confidence = torch.where(active[:, None, None], (skew_odds + gain - gain.mT).sigmoid(), confidence)
            active &= (pairs.linked * (confidence - direction)).abs().amax(dim=(1, 2)) > SETTLED
            if not active.any():
                break
            direction = direction.lerp(confidence, 0.4)
        return confidence, two_way


MARGINAL = 1.0


@dataclass(frozen=True)
class _Pairs:
    """What the open generators show of each pair; all but `bend_evidence` are symmetric."""

    strength: Tensor
    conditional: Tensor  # partial correlation
    association: Tensor  # the part of it that the plain correlation bears out
    linked: Tensor
    bent: Tensor
    bend_evidence: Tensor


class _Game:
    """Generators and discriminator, updated together from one backward pass."""

    def __init__(self, settings: BrainGAN, series: Tensor) -> None:
        scans, _, regions = series.shape
        self.adversarial = settings.adversarial
        self.random = torch.Generator().manual_seed(settings.random_state)
        self.generators = Generators(series, settings.hidden, shrinkage_for(regions))
        self.discriminator = Discriminator(scans, regions, settings.discriminator_hidden, self.random)
        self.discriminator.to(series.device)
        self.optimiser = torch.optim.Adam(self.discriminator.parameters(), lr=0.01, maximize=True, fused=True)

    def train(self, active: Tensor) -> None:
        series = self.generators.series
        for _ in range(EPOCHS_PER_GATE_UPDATE):
            generated = self.generators()
            loss = self.generators.loss(generated)
            if self.adversarial:
                rows = torch.randperm(series.shape[1], generator=self.random)[:DISCRIMINATOR_ROWS]
                noise = torch.randn(len(rows), series.shape[2], generator=self.random).to(series.device)
                spread = (series - generated.detach()).std(dim=1, keepdim=True)
                bound = self.discriminator(series[:, rows], generated[:, rows] + spread * noise)
                loss = loss + self.adversarial * series.shape[2] * bound.sum()
            self.optimiser.zero_grad()
            loss.backward()
            self.optimiser.step()
            self.generators.step(active)


def _lengths(series: Tensor) -> Tensor:
    return series.new_tensor(np.stack([effective_length(scan) for scan in series.double().cpu().numpy()]))
