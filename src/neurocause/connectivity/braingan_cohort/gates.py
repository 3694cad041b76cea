"""Which gates are open: a first guess from partial correlations, then rounds of shutting and opening."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, stats

from neurocause.connectivity.arrows import MIN_PARTICIPANTS
from neurocause.connectivity.braingan_cohort.fitting import STRENGTH_SPREAD, Belief, Quadratic, fit
from neurocause.connectivity.braingan_cohort.generators import FACTORS, LOG_GAIN, LOG_NOISE, Generators
from neurocause.connectivity.braingan_cohort.global_signal import precisions_without_sum
from neurocause.connectivity.braingan_cohort.spectra import BANDS, Spectra

_FALSE_LINKS = 0.05  # expected by chance, in the whole graph
_MAX_LINKS_PER_REGION = 6  # on average; each link is counted at one of its ends
_STAND_IN_Z = 4.0
_MUST_BE_SEEN = 0.14  # a strength
_ROOM_FOR_A_FACTOR, _FACTORS_IN_USE = 17, 0.1  # regions; and a share of the variance
ANY_LEAN = 0.6  # the variance of a lean of which nothing is known
_ROUNDS, _LAST_ROUNDS, _STEPS = 4, 3, 3
# Until the last rounds a link needs only this much of the least strength and z. One that is shut too early is not
# opened again, since its neighbours' tilts come to stand in for it.
_LENIENT_FLOOR, _LENIENT_Z = 0.6, 0.7


@dataclass(frozen=True)
class Gates:
    """A link must be significant, and at least as strong as the `floor`. The generators have so many `factors`."""

    floor: float
    factors: int

    def search(self, spectra: Spectra) -> Quadratic:
        """The links, among the regions that at least half of the people have."""
        allowed = spectra.people.round() >= max(spectra.people.max() / 2, MIN_PARTICIPANTS)
        size, pairs = len(allowed), np.triu(np.outer(allowed, allowed), 1)
        local = fit_undirected(_first_guess(spectra, pairs, self.factors, self.floor), spectra, 2 * _STEPS)
        for _ in range(_ROUNDS):
            kept = local.model.keeping(self.are_sound(local, _LENIENT_FLOOR, _LENIENT_Z))
            first, second, strength = _missed(local.model, spectra, pairs & ~local.model.linked)
            room = slice(min(_MAX_LINKS_PER_REGION * size - kept.links, size // 2))
            model = kept.adding(first[room], second[room], strength[room])
            if model.links == kept.links == local.model.links:
                break
            pairs[first[room], second[room]] = False  # each gets one trial
            local = fit_undirected(model, spectra, _STEPS)
        for _ in range(_LAST_ROUNDS):
            if (sound := self.are_sound(local)).all():
                break
            local = fit_undirected(local.model.keeping(sound), spectra, _STEPS)
        return local

    def are_sound(self, local: Quadratic, of_floor: float = 1, of_z: float = 1) -> np.ndarray:
        """(links,): which have these shares of the least strength and of the least z."""
        # A spare factor could stand in for any one link, so the errors hold the regional parameters still.
        variances = np.diag(np.linalg.inv(local.alone + np.eye(len(local.alone)) / STRENGTH_SPREAD**2))
        least = np.maximum(of_floor * self.floor, of_z * _least_z(local.model.regions) * np.sqrt(variances))
        return np.abs(local.model.strength) >= least


def fit_undirected(model: Generators, spectra: Spectra, steps: int) -> Quadratic:
    """A fit that holds the tilts near zero, as free ones would imitate the links that are still missing."""
    model = model.stable()
    return fit(model, spectra, Belief.independent(10 / (model.strength**2 + 0.015)), steps)


def blindness(local: Quadratic) -> float:
    """A factor on the variances of all evidence, for the links that may have been missed.

    Those turn their neighbours' arrows, and are too faint one by one to show as a misfit. They are missed with few
    people, and with few regions, where a factor can stand in for several.
    """
    model, links = local.model, local.model.links
    variances = np.diag(np.linalg.inv(local.information[:links, :links] + np.eye(links) / STRENGTH_SPREAD**2))
    weakest_seen = _least_z(model.regions) * float(np.median(variances)) ** 0.5
    loadings = model.regional[:, FACTORS:]
    in_use = min(np.sum(loadings**2) / BANDS / model.regions / _FACTORS_IN_USE, 1.0) * loadings.shape[1]
    crowding = _ROOM_FOR_A_FACTOR * in_use / model.regions
    return max(1.0, weakest_seen / _MUST_BE_SEEN) ** 4 * (1 + crowding**4)


def could_be_tilts(local: Quadratic, others: Belief, trust: float) -> np.ndarray:
    """(links,): those that may only stand in for two arrows to a common target.

    Such a link is the weakest of a triangle, against the sign of the other two, and not needed once the tilts are free.
    `others` is what else is known of the tilts, and `trust` a factor on the likelihood.
    """
    model, links = local.model, local.model.links
    strengths = model.as_matrix(model.strength, model.strength)
    one, other, own = strengths[model.first], strengths[model.second], model.strength[:, None]
    is_suspect = ((one * other * own < 0) & (np.minimum(np.abs(one), np.abs(other)) > np.abs(own))).any(axis=1)
    tilts = others + Belief.independent(1 / (ANY_LEAN * model.strength**2))
    prior = linalg.block_diag(np.eye(links) / STRENGTH_SPREAD**2, tilts.precision)
    covariance = np.linalg.inv(trust * local.information + prior)
    seen = trust * (local.score + local.information @ np.r_[model.strength, model.tilt])
    means = covariance @ (seen + np.pad(tilts.shift, (links, 0)))
    return is_suspect & (np.abs(means) < _STAND_IN_Z * np.sqrt(np.diag(covariance)))[:links]


def _least_z(regions: int) -> float:
    return stats.norm.isf(_FALSE_LINKS / regions / (regions - 1))


def _first_guess(spectra: Spectra, pairs: np.ndarray, factors: int, floor: float) -> Generators:
    covariance, size = spectra.covariance, len(pairs)
    draws = 2 * spectra.counts.sum()
    precision = precisions_without_sum((covariance + (0.01 + size / draws) * np.eye(size))[None], spectra.regressed)[0]
    partial = -precision / np.sqrt(np.outer(np.diag(precision), np.diag(precision)))
    first, second = _strongest(partial, pairs & (np.abs(partial) > max(floor / 4, _least_z(size) / 1.5 / draws**0.5)))
    first, second = first[: 3 * size], second[: 3 * size]
    regional = np.zeros((BANDS, FACTORS + factors, size))
    model = Generators(
        first, second, partial[first, second], np.zeros(len(first)), regional, spectra.regressed
    ).stable()

    own = np.einsum("bii->bi", spectra.matrices).real.clip(min=0.01)
    regional[:, LOG_GAIN] = np.log(0.7 * own / np.sum(model.total_effects**2, axis=0)) / 2
    regional[:, LOG_NOISE] = np.log(0.2 * own)
    values, vectors = np.linalg.eigh(covariance)
    regional[:, FACTORS:] = (vectors * np.sqrt(np.abs(values)) / 2).T[::-1][:factors]
    return model


def _missed(model: Generators, spectra: Spectra, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The `pairs` that are worth a trial by a score test, the best first, and their strengths."""
    score, information = np.zeros((2, model.regions, model.regions))
    for count, observed, precision, u in zip(
        spectra.counts, spectra.matrices, model.precisions, model.mixing, strict=True
    ):
        v = u @ model.total_effects
        slopes = (v.conj().T @ (precision @ observed @ precision - precision) @ u).real
        score += count * (slopes + slopes.T)
        u_sizes, v_sizes = (np.sum(each.conj() * (precision @ each), axis=0).real for each in (u, v))
        information += count * (np.outer(u_sizes, v_sizes) + np.outer(v_sizes, u_sizes))
    # With every other parameter held, this understates both the strength and its significance.
    strength, z = score / information, np.abs(score) / np.sqrt(information)
    # Neighbours' links hide most of the signs of a link between two regions that share one.
    least = np.where(model.share_a_neighbour, 1, _least_z(model.regions) / 1.3)
    first, second = _strongest(z, pairs & (z > least))
    return first, second, strength[first, second]


def _strongest(values: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    first, second = np.nonzero(mask)
    order = np.argsort(-np.abs(values[first, second]), kind="stable")
    return first[order], second[order]
