"""How well the generators describe people whom they have not seen.

Generators are fitted to four fifths of the participants. The discriminator is the best linear rule for telling those
people's cross-spectra S from the generators' C: it scores a scan by  trace(P (S − C) P · its own cross-spectrum).
It is then given the other fifth, beside generated scans of the same lengths.
"""

from dataclasses import dataclass

import numpy as np
import sklearn

from neurocause.connectivity.braingan_cohort.gates import Gates, fit_undirected
from neurocause.connectivity.braingan_cohort.generators import Generators
from neurocause.connectivity.braingan_cohort.global_signal import without_sum
from neurocause.connectivity.braingan_cohort.sample import Sample
from neurocause.connectivity.braingan_cohort.spectra import BandedScan, Spectra

MIN_PARTICIPANTS = 20
_FOLDS = 5
_TWINS = 5  # generated scans for each real one
_UNLINKED_STEPS = 10


@dataclass(frozen=True)
class Discrimination:
    """The discriminator's result on so many held-out `participants`.

    Parameters
    ----------
    participants : int
    auc : float
        For telling their scans from generated ones: 0.5 if it cannot, and 1 if it always can.
    auc_unlinked : float
        The same against generators that were fitted with every gate shut.
    explained : float
        How far the links go, in log likelihood, from those generators to the training scans' own covariance.
    """

    participants: int
    auc: float
    auc_unlinked: float
    explained: float


def discriminate(sample: Sample, gates: Gates, seed: int) -> Discrimination | None:
    """None if the `sample` is too small to spare anyone."""
    if round(sample.people.sum()) < MIN_PARTICIPANTS:
        return None
    random = np.random.default_rng(seed)
    is_held_out = random.permutation(len(sample.sites)) % _FOLDS == 0
    spectra = sample.spectra(~is_held_out).as_regressed()
    linked = gates.search(spectra).model
    models = [linked, fit_undirected(linked.shut(), spectra, _UNLINKED_STEPS).model]
    rivals = [_Rival.of(model, spectra, linked.precisions) for model in models]
    by_scan = [
        ([rival.scores(scan, random) for rival in rivals], weight) for scan, weight, _ in sample.scans(is_held_out)
    ]
    scores, weights = (np.array(each) for each in zip(*by_scan, strict=True))  # (scans, rivals, 1 + twins), (scans,)
    is_real, counted = np.tile(np.arange(1 + _TWINS) == 0, len(weights)), weights.repeat(1 + _TWINS)
    auc, auc_unlinked = (
        sklearn.metrics.roc_auc_score(is_real, scores[:, each].ravel(), sample_weight=counted) for each in (0, 1)
    )
    held_out = sample.spectra(is_held_out).without(spectra.regressed)
    explained = _explained(linked.spectra, models[1].spectra, spectra.matrices, held_out)
    return Discrimination(round(weights.sum()), float(auc), float(auc_unlinked), explained if linked.links else 0.0)


def _explained(linked: np.ndarray, unlinked: np.ndarray, seen: np.ndarray, held_out: Spectra) -> float:
    """The best description is the cross-spectra that were `seen`, drawn towards the `linked` generators' as needed."""
    shares = (0, 0.1, 0.25, 0.5, 0.75, 0.95)
    of_links, *others = (held_out.deviance(share * seen + (1 - share) * linked) for share in shares)
    worst, best = held_out.deviance(unlinked), min(of_links, *others)
    return (worst - of_links) / (worst - best) if worst > of_links else 0.0


@dataclass(frozen=True)
class _Rival:
    """Some generators' cross-`spectra` and their Cholesky `roots`, and the discriminator's `rule` against them.

    Each is (bands, regions, regions).
    """

    spectra: np.ndarray
    roots: np.ndarray
    rule: np.ndarray

    @classmethod
    def of(cls, model: Generators, real: Spectra, precisions: np.ndarray) -> "_Rival":
        spectra = without_sum(model.spectra, model.regressed)
        rule = real.counts[:, None, None] * precisions @ (real.matrices - spectra) @ precisions
        return cls(spectra, np.linalg.cholesky(spectra + 1e-9 * np.eye(model.regions)), rule)

    def scores(self, scan: BandedScan, random: np.random.Generator) -> np.ndarray:
        """Of the `scan`, and then of its generated twins. The mean of a generated scan's is zero."""
        total = np.zeros(1 + _TWINS)
        for band, real in enumerate(scan.coefficients):
            rule = self.rule[band] * np.outer(scan.present, scan.present)
            sizes = np.sqrt(np.mean(np.abs(real[:, scan.present]) ** 2, axis=1, keepdims=True) / 2)
            inputs = random.normal(size=(_TWINS, *real.shape, 2)) @ [1, 1j]
            draws = np.concatenate([real[None], sizes * inputs @ self.roots[band].T])
            seen = np.sum(draws.conj() * (draws @ rule.T), axis=(1, 2)).real / scan.counts[band]
            total += seen - np.sum(rule * self.spectra[band].T).real
        return total
