"""The three stages of a fit: how strongly pairs are coupled, which are linked, and which way links point.

Weights are trained by gradient descent. Between rounds, each gate moves towards the probability that its
link is real, given the other generators as they stand. Matrices are (scans, source, target).
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from neurocause.connectivity.braingan.directions import likelihood_gain, skew_evidence
from neurocause.connectivity.braingan.game import Game
from neurocause.connectivity.braingan.links import conditional_association, link_probabilities, measure_gains
from neurocause.connectivity.significance import effective_length

BEND_PRIOR = -2.0  # log odds that a link bends
# Shared inputs mimic colliders in BOLD, so a better fit counts for only part of its face value.
LINEAR_TRUST, BENT_TRUST = 0.02, 0.2
MAX_TRUSTED_LENGTH = 300
SETTLED = 2e-3


@dataclass(frozen=True)
class Links:
    """Symmetric matrices."""

    conditional: Tensor  # partial correlation
    association: Tensor  # the part of it that the plain correlation bears out
    linked: Tensor  # probability
    bent: Tensor  # probability of being linked by a bend


class Stages:
    def __init__(self, game: Game) -> None:
        self.game, self.generators = game, game.generators
        series = self.generators.series
        self.length = series.new_tensor(np.stack([effective_length(scan) for scan in series.double().cpu().numpy()]))
        self.correlation = series.mT @ series / series.shape[1]
        self.bend_evidence = self.bend_alone = measure_gains(self.generators, self.length, alone=True).bend_evidence

    def fit_strengths(self, rounds: int) -> tuple[Tensor, Tensor]:
        """With every causal gate open: each pair's signed linear strength, and the size of its bend."""
        generators = self.generators
        for _ in range(rounds):
            self._undirected_round(generators.others.expand_as(self.correlation))
        linear = generators.effects[:, :, 0]
        bend = measure_gains(generators, self.length).bend_size / (1 + generators.ridge)
        return (linear + linear.mT) / 2, torch.maximum(bend, bend.mT)

    def fit_links(self, rounds: int) -> Links:
        """Narrow the gates to the probable links, so that each pair is judged given its true neighbours."""
        links = self._judge_links()
        gates = links.linked
        self.generators.ridge = min(0.6, len(self.generators.others) / 100)
        for _ in range(rounds):
            self._undirected_round(gates)
            links = self._judge_links()
            gates = gates.lerp(links.linked, 0.5)
        return Links(links.conditional, links.association, gates, links.bent)

    def fit_directions(self, rounds: int, links: Links, skew: float, fit_gain: float) -> tuple[Tensor, Tensor]:
        """The probability of each direction against its reverse, and that of a two-way link.

        Each scan stops as soon as its own gates have settled.
        """
        generators = self.generators
        straight = 1 - links.bent / 2
        skew_odds, two_way = skew_evidence(generators.unbent(), links.conditional, self.length, links.linked * straight)
        skew_odds = skew * skew_odds * straight
        length = self.length.clamp(max=MAX_TRUSTED_LENGTH)

        generators.ridge = 0
        generators.weights.data[:, :, 0] = links.association
        bends, confidence = self.bend_evidence, skew_odds.sigmoid()
        direction = (0.3 * skew_odds + 0.1 * (bends - bends.mT).clamp(-20, 20) * links.bent).sigmoid()
        active = torch.ones_like(direction[:, :1, :1], dtype=torch.bool)
        for _ in range(rounds):
            generators.set_gates(links.linked * direction, (bends + BEND_PRIOR).sigmoid())
            self.game.play_round()
            gains = measure_gains(generators, self.length)
            bends = gains.bend_evidence
            gain = -LINEAR_TRUST * length * (-gains.linear_share).log1p() / 2
            bent = links.linked * (torch.maximum(bends, bends.mT) + BEND_PRIOR).sigmoid()
            gain += BENT_TRUST * (bent - 0.1) / 0.9 * length * likelihood_gain(generators, bent > 0.1)
            confidence = torch.where(active, (skew_odds + fit_gain * (gain - gain.mT)).sigmoid(), confidence)
            active &= (links.linked * (confidence - direction)).abs().amax(dim=(1, 2), keepdim=True) > SETTLED
            if not active.any():
                break
            direction = direction.lerp(confidence, 0.4)
        if skew == 0:  # only skewness shows a two-way link
            return confidence, torch.zeros_like(two_way)
        return confidence, two_way * (1 - links.bent)

    def _undirected_round(self, causal_gates: Tensor) -> None:
        # Two causes of one effect look linked once it is held fixed; a true link shows by itself too.
        bends = torch.minimum(measure_gains(self.generators, self.length).bend_evidence, self.bend_alone)
        # Of a bent pair only the likelier direction bends, and the prior is stricter among many regions.
        bend_gates = (bends + BEND_PRIOR - math.log(bends.shape[1])).sigmoid() * (bends - bends.mT).sigmoid()
        self.generators.set_gates(causal_gates, bend_gates)
        self.game.play_round()
        self.bend_evidence = bends

    def _judge_links(self) -> Links:
        conditional = conditional_association(self.generators)
        borne_out = (1.1 * self.correlation * conditional.sign()).relu()
        association = conditional.sign() * torch.minimum(conditional.abs(), borne_out)
        # The smaller of two estimates varies less than one; a short scan's length is itself uncertain.
        length = (1.25 * self.length - 20).clamp(min=2)
        bends = torch.maximum(self.bend_evidence, self.bend_evidence.mT)
        return Links(conditional, association, *link_probabilities(association, length, bends))
