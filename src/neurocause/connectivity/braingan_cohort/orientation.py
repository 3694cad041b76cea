"""Each link's direction, from all the evidence at once.

A link runs forward, backward, both ways, or somewhere between. The links' leans depend on each other, since knowing one
makes its neighbours' clearer, so their posterior is found by expectation propagation (Minka 2001). How common each
state is, is learned from the cohort.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from neurocause.connectivity.arrows import MIN_LEAN
from neurocause.connectivity.braingan_cohort.bends import bend_evidence
from neurocause.connectivity.braingan_cohort.fitting import STRENGTH_SPREAD, Belief, Quadratic, fit
from neurocause.connectivity.braingan_cohort.gates import ANY_LEAN, Gates, blindness, could_be_tilts
from neurocause.connectivity.braingan_cohort.misfit import distrust, misfit
from neurocause.connectivity.braingan_cohort.moments import Moments
from neurocause.connectivity.braingan_cohort.sample import Sample
from neurocause.connectivity.braingan_cohort.skews import skew_evidence
from neurocause.connectivity.braingan_cohort.spectra import Spectra

COVARIANCE, SKEW, NONLINEARITY = "covariance", "skew", "nonlinearity"
_MAX_LEAN = 2.0  # far beyond 1 the two directions have opposite signs, which is more likely an error of the model

# The states: forward, backward, two-way, between, and none of these. They are not points, since no model is exact.
_MEANS = np.array([1.0, -1.0, 0.0, 0.0, 0.0])
_SPREADS = np.array([0.15, 0.15, 0.15, 0.6, 2.5])
_USUAL_SHARES = np.array([0.23, 0.23, 0.35, 0.15, 0.04])
_LEAST_USUAL = 0.25  # the weight of those shares against the cohort's own, however many links it has
_USUAL_LINKS = 20
_BLUR = 0.2  # of a lean: the likelihood is curved, so its normal approximation is too sure far from the model
_ROUNDS, _STEPS, _SWEEPS = 6, 2, 15


@dataclass(frozen=True)
class Orientation:
    """The `evidence` of each kind on the leans of the `local` model's links, and the states' `shares`.

    `states` is a normal stand-in for the prior. For its `misfit`, a kind's evidence was multiplied by `trust`.
    """

    local: Quadratic
    moments: Moments
    evidence: dict[str, Belief]
    states: Belief
    shares: np.ndarray
    misfit: float
    trust: dict[str, float]

    def probabilities(self) -> np.ndarray:
        """(3, links): that each link runs forward, backward, and both ways."""
        weights, means, variances = _posterior(*_from_others(_total(self.evidence), self.states), self.shares)
        edges = np.array([-_MAX_LEAN, -MIN_LEAN, MIN_LEAN, _MAX_LEAN])[:, None, None]
        below = np.sum(weights * stats.norm.cdf(edges, means, np.sqrt(variances)), axis=2)
        backward, both, forward = np.diff(below, axis=0)
        return np.array([forward, backward, both])

    def support(self, leans: np.ndarray, rivals: np.ndarray) -> dict[str, np.ndarray]:
        """By kind of evidence: each link's log likelihood ratio for one of the `leans` over one of the `rivals`."""
        ratios = {}
        for kind, belief in self.evidence.items():
            precision, shift = _from_others(belief, self.states)
            ratios[kind] = (leans - rivals) * (shift - precision * (leans + rivals) / 2)
        return ratios

    def leans_by_part(self, pulls: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """(parts, links): each part's share in what the data say of each lean, before its own prior.

        `pulls` are how far each part pulls the shift of the belief in the tilts; `shares` are theirs of the people.
        """
        total = _total(self.evidence)
        covariance = np.linalg.inv(total.precision + self.states.precision)
        moved = (pulls * self.local.model.strength) @ covariance / np.diag(covariance)
        return moved + shares[:, None] * _from_others(total, self.states)[1]


def orient(local: Quadratic, sample: Sample, spectra: Spectra, gates: Gates) -> Orientation | None:
    """None if no link is left.

    Each kind of evidence is normal only near a model, so the model is fitted again as the directions become clear.
    """
    states, shares = Belief.independent(np.full(local.model.links, 1 / ANY_LEAN)), _USUAL_SHARES
    blind = blindness(local) if local.model.links else 1.0
    for remaining in reversed(range(_ROUNDS)):
        if not (model := local.model).links:
            return None
        moments, worse = Moments.of(sample, model, spectra.counts), misfit(model, spectra)
        doubt = distrust(worse) * blind
        trust = {COVARIANCE: 1 / (worse * doubt), SKEW: 1 / doubt}
        others = {
            SKEW: skew_evidence(moments, model)[0].scaled(trust[SKEW]),
            NONLINEARITY: bend_evidence(moments, model)[0],
        }
        of_tilts = {COVARIANCE: _of_tilts(local).scaled(trust[COVARIANCE]), **others}
        evidence = {kind: belief.in_units(model.strength) for kind, belief in of_tilts.items()}
        evidence[COVARIANCE] = evidence[COVARIANCE].blurred(_BLUR)
        states, shares = _propagate(_total(evidence), states, shares)
        if remaining:
            kept = gates.are_sound(local) & ~could_be_tilts(local, _total(others), trust[COVARIANCE])
            known = (_total(others) + states.in_units(1 / model.strength)).of(kept)
            local = fit(model.keeping(kept).stable(), spectra, known.scaled(1 / trust[COVARIANCE]), _STEPS)
            states = states.of(kept)
    return Orientation(local, moments, evidence, states, shares, worse, trust)


def without_strengths(local: Quadratic) -> np.ndarray:
    """(tilts, strengths and tilts): turns a score into that of the tilts, whatever the strengths."""
    links = local.model.links
    own = local.information[:links, :links] + np.eye(links) / STRENGTH_SPREAD**2
    return np.hstack([-np.linalg.solve(own, local.information[:links, links:]).T, np.eye(links)])


def _of_tilts(local: Quadratic) -> Belief:
    model, reduce = local.model, without_strengths(local)
    precision = reduce @ local.information[:, model.links :]
    score = local.score - np.pad(model.strength / STRENGTH_SPREAD**2, (0, model.links))
    return Belief(precision, reduce @ score + precision @ model.tilt)


def _total(evidence: dict[str, Belief]) -> Belief:
    first, *others = evidence.values()
    return sum(others, first)


def _propagate(evidence: Belief, states: Belief, shares: np.ndarray) -> tuple[Belief, np.ndarray]:
    links = len(evidence.shift)
    usual = max(_LEAST_USUAL, _USUAL_LINKS / (_USUAL_LINKS + links))
    for _ in range(_SWEEPS):
        precision, shift = _from_others(evidence, states)
        weights, means, variances = _posterior(precision, shift, shares)
        mean = np.sum(weights * means, axis=1)
        variance = np.sum(weights * (variances + (means - mean[:, None]) ** 2), axis=1)
        # A link torn between two states would get a negative precision, and then only its mean is matched.
        own = np.maximum(1 / variance - precision, 0.5)
        states = (states + Belief(np.diag(own), mean * (own + precision) - shift)).scaled(1 / 2)
        found = weights.mean(axis=0)
        found[:2] = found[:2].mean()  # which region comes first is arbitrary
        shares = usual * _USUAL_SHARES + (1 - usual) * found
    return states, shares


def _from_others(evidence: Belief, states: Belief) -> tuple[np.ndarray, np.ndarray]:
    """Each lean's precision and shift, from the evidence and the other links' states."""
    covariance = np.linalg.inv(evidence.precision + states.precision)
    variances, means = np.diag(covariance), covariance @ (evidence.shift + states.shift)
    return np.maximum(1 / variances - np.diag(states.precision), 0), means / variances - states.shift


def _posterior(precision: np.ndarray, shift: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, ...]:
    """(links, states) weights, means and variances."""
    variances = 1 / (precision[:, None] + _SPREADS**-2)
    means = variances * (shift[:, None] + _MEANS / _SPREADS**2)
    log_weights = np.log(shares * np.sqrt(variances) / _SPREADS) + (means**2 / variances - (_MEANS / _SPREADS) ** 2) / 2
    return special.softmax(log_weights, axis=1), means, variances
