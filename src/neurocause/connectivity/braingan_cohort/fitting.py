"""Fitting the generators to a cohort's cross-spectra, by Fisher scoring of Whittle's likelihood.

A band's regional parameters meet only each other and the links, so they are eliminated band by band. What is left is a
normal approximation for the links alone, which allows for all that the regional parameters could explain instead.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from neurocause.connectivity.braingan_cohort.derivatives import Derivatives
from neurocause.connectivity.braingan_cohort.generators import FACTORS, LOG_NOISE, Generators
from neurocause.connectivity.braingan_cohort.spectra import Spectra

# Normal priors of the regional parameters: a mean and a standard deviation for log gain, phase, log noise and loading.
_REGIONAL_MEANS = np.array([-0.4, 0, np.log(0.1), 0])
_REGIONAL_SPREADS = np.array([2.0, 1.0, 1.0, 0.25])
STRENGTH_SPREAD = 0.5
_SMALL_GAIN = 0.02  # in log likelihood per region
_LEAST_DAMPING = 3.0


@dataclass(frozen=True)
class Belief:
    """Normal knowledge of some parameters x:  log density = shift · x − x · precision · x / 2."""

    precision: np.ndarray
    shift: np.ndarray

    @classmethod
    def independent(cls, precisions: np.ndarray, means: np.ndarray | float = 0) -> "Belief":
        return cls(np.diag(precisions), precisions * means)

    def __add__(self, other: "Belief") -> "Belief":
        return Belief(self.precision + other.precision, self.shift + other.shift)

    def scaled(self, factor: float) -> "Belief":
        return Belief(factor * self.precision, factor * self.shift)

    def blurred(self, spread: float) -> "Belief":
        """As if each parameter were seen through an error of this standard deviation."""
        kept = np.linalg.inv(np.eye(len(self.shift)) + spread**2 * self.precision)
        return Belief(kept @ self.precision, kept @ self.shift)

    def of(self, kept: np.ndarray) -> "Belief":
        """Of the masked parameters, given that the others are zero."""
        return Belief(self.precision[np.ix_(kept, kept)], self.shift[kept])

    def in_units(self, units: np.ndarray) -> "Belief":
        """The same knowledge, of x / `units`."""
        return Belief(self.precision * np.outer(units, units), self.shift * units)


@dataclass(frozen=True)
class Quadratic:
    """The log likelihood near a `model`, as a function of its links' strengths and then tilts.

    `information` and `score` allow for the regional parameters. `alone` is the strengths' information if all else were
    known. When the links take a step, a band's regional parameters take  drift − follow · step.
    """

    model: Generators
    information: np.ndarray
    score: np.ndarray
    alone: np.ndarray
    drift: list[np.ndarray]
    follow: list[np.ndarray]

    @classmethod
    def at(cls, model: Generators, spectra: Spectra, damping: float = _LEAST_DAMPING) -> "Quadratic":
        size = 2 * model.links
        information, score, alone = np.zeros((size, size)), np.zeros(size), np.zeros((model.links, model.links))
        means, precisions = _regional_prior(model)
        drift, follow = [], []
        for band, count in enumerate(spectra.counts):
            derivatives, precision = Derivatives.of(model, band), model.precisions[band]
            curvature = count * derivatives.information(precision)
            slopes = count * derivatives.slopes(precision @ spectra.matrices[band] @ precision - precision)
            own, across = curvature[size:, size:] + np.diag(precisions.ravel() + damping), curvature[size:, :size]
            pull = slopes[size:] - (precisions * (model.regional[band] - means)).ravel()
            solved = linalg.cho_solve(linalg.cho_factor(own), np.column_stack([pull, across]), check_finite=False)
            drift.append(solved[:, 0])
            follow.append(solved[:, 1:])
            information += curvature[:size, :size] - across.T @ follow[-1]
            score += slopes[:size] - across.T @ drift[-1]
            alone += curvature[: model.links, : model.links]
        return cls(model, information, score, alone, drift, follow)

    def stepped(self, step: np.ndarray, share: float) -> Generators:
        """The model after a `share` of this `step` of its links."""
        model, (strength, tilt) = self.model, np.split(share * step, 2)
        regional = np.array([drift - follow @ step for drift, follow in zip(self.drift, self.follow, strict=True)])
        regional = model.regional + share * regional.reshape(model.regional.shape)
        return replace(model, strength=model.strength + strength, tilt=model.tilt + tilt, regional=regional)


def fit(model: Generators, spectra: Spectra, tilts: Belief, steps: int) -> Quadratic:
    """At most so many `steps` towards the most probable model, given a belief in its `tilts`."""
    prior = Belief(
        linalg.block_diag(np.eye(model.links) / STRENGTH_SPREAD**2, tilts.precision),
        np.pad(tilts.shift, (model.links, 0)),
    )
    loss, damping = _loss(model, spectra, prior), 10 * _LEAST_DAMPING
    for _ in range(steps):
        local = Quadratic.at(model, spectra, damping)
        pull = local.score + prior.shift - prior.precision @ np.r_[model.strength, model.tilt]
        step = np.linalg.solve(local.information + prior.precision + damping * np.eye(len(pull)), pull)
        for share in (1, 1 / 2, 1 / 4, 1 / 16):
            trial = local.stepped(step, share)
            if (gain := loss - _loss(trial, spectra, prior)) > 0:
                model, loss = trial, loss - gain
                break
        if share == 1 and gain < _SMALL_GAIN * model.regions:
            break
        damping = max(damping / 3, _LEAST_DAMPING) if share == 1 else damping * 2 / share
    return Quadratic.at(model, spectra)


def _regional_prior(model: Generators) -> tuple[np.ndarray, np.ndarray]:
    """Means and precisions, in the shape of one band's parameters."""
    rows = np.minimum(np.arange(model.regional.shape[1]), FACTORS)[:, None].repeat(model.regions, axis=1)
    return _REGIONAL_MEANS[rows], _REGIONAL_SPREADS[rows] ** -2


def _loss(model: Generators, spectra: Spectra, prior: Belief) -> float:
    if model.loop_gain >= model.max_loop_gain or np.abs(model.regional[:, : LOG_NOISE + 1]).max() > 20:
        return np.inf
    links, (means, precisions) = np.r_[model.strength, model.tilt], _regional_prior(model)
    penalty = (
        links @ (prior.precision @ links / 2 - prior.shift) + np.sum(precisions * (model.regional - means) ** 2) / 2
    )
    return spectra.deviance(model.spectra) + float(penalty)
