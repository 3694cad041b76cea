"""The `connectivity` workflow."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from neurocause.cohort.cohort import KEYS, Cohort, visit_name
from neurocause.cohort.columns import MATRICES
from neurocause.cohort.sampling import Sampling
from neurocause.connectivity.base import Connectivity, Network
from neurocause.connectivity.braingan.estimator import BrainGAN
from neurocause.connectivity.braingan_cohort.estimator import CohortBrainGAN
from neurocause.connectivity.braingan_cohort.network import cohort_network
from neurocause.connectivity.edge_table import GroupNetwork
from neurocause.connectivity.group import group_network
from neurocause.connectivity.methods import METHODS
from neurocause.connectivity.tangent import Tangent
from neurocause.connectivity.writing import write_networks
from neurocause.errors import InputError, some
from neurocause.execution.outputs import OutputFolder
from neurocause.features.dataset import SERIES
from neurocause.features.inputs import GIVEN, dataset_of
from neurocause.features.networks import extract_networks, extract_series
from neurocause.features.opening import CohortSource, open_cohort
from neurocause.features.whole_cohort import WholeCohort
from neurocause.files import write_text, write_tsv
from neurocause.report.connectivity import connectivity_report
from neurocause.settings import Settings
from neurocause.study.catalogue import build, check_estimator_settings
from neurocause.study.pipelines import Names, choose_methods

_READY_MADE = "Ready-made matrices lack the time points for that; `evaluate --method given` takes them as they are."


@dataclass(frozen=True, repr=False)
class CohortNetworks:
    """One method's networks: `individual` by visit name, and the cohort's."""

    cohort: Cohort
    individual: dict[str, Network]
    group: GroupNetwork


def estimate_networks(
    cohort: CohortSource, out: str | Path | None = None, *, methods: Names = None, settings: Settings | None = None
) -> dict[str, CohortNetworks]:
    """Each visit's network and the cohort's, by method.

    Parameters
    ----------
    cohort : path, DataFrame or Cohort
        Rows without a series are left out.
    out : path
        A folder for the networks and the report. With several methods, each gets a subfolder.
    methods : str or sequence of str
        Names of connectivity methods, or "all"; by default, Brain GAN.
    settings : Settings
        Its `estimators` hold each method's arguments.
    """
    settings = settings or Settings()
    folder = OutputFolder(out, "connectivity", settings) if out is not None else None
    check_estimator_settings(settings)
    if GIVEN in (names := choose_methods(methods, settings, "braingan")):
        raise InputError(f"`connectivity` estimates and tests links from series. {_READY_MADE}")
    estimators = {method: build(method, settings) for method in names}
    cohort = open_cohort(cohort, settings, ["timeseries"])
    cohort = cohort.without(~cohort.has("timeseries"), "no timeseries")
    if cohort.rows.empty:
        reasons = some(cohort.excluded["reason"].unique(), 3)
        advice = f" {_READY_MADE}" if MATRICES in cohort.schema.further_scans else ""
        raise InputError(f"{cohort.path}, column timeseries: no row has a usable series ({reasons}).{advice}")

    can_pool = CohortBrainGAN.can_fit(len(set(cohort.participants)), len(cohort.schema.regions))
    if names == list(METHODS) and not can_pool:
        del estimators["braingan-cohort"]
    results = {method: _estimate(cohort, estimator, settings) for method, estimator in estimators.items()}
    if folder:
        details = {
            "methods": {method: estimator.get_params() for method, estimator in estimators.items()},
            "direction_agreement": {m: r.group.agreement for m, r in results.items() if estimators[m].directed},
            "discriminator": {m: asdict(found) for m, r in results.items() if (found := r.group.discrimination)},
            "misfit": {m: r.group.misfit for m, r in results.items() if r.group.misfit},
            "simulated": cohort.simulated,
            "inputs": {"cohort": cohort.hashes},
        }
        with folder.writing(cohort.excluded, **details) as draft:
            for method, result in results.items():
                own = draft / method if len(results) > 1 else draft
                write_networks(list(result.individual.values()), cohort, own / "networks", settings)
                write_tsv(own / "group_edges.tsv", result.group.edges)
            write_text(draft / "report.html", connectivity_report(cohort, {m: r.group for m, r in results.items()}))
    return results


def _estimate(cohort: Cohort, estimator: Connectivity, settings: Settings) -> CohortNetworks:
    """Brain GAN's group network is the cohort Brain GAN's, wherever that can be fitted. Other methods' scans vote."""
    regions, participants = cohort.schema.regions, list(cohort.participants)
    if isinstance(estimator, CohortBrainGAN):
        group, networks = _pooled(cohort, estimator, settings)
    else:
        networks = _one_by_one(cohort, estimator, settings)
        if isinstance(estimator, BrainGAN) and CohortBrainGAN.can_fit(len(set(participants)), len(regions)):
            group = _pooled(cohort, build("braingan-cohort", settings), settings, networks)[0]
        else:
            group = group_network(networks, participants, regions, settings.seed, cohort.sites)
    names = [visit_name(*key) for key in cohort.rows[KEYS].itertuples(index=False)]
    individual = {name: replace(n, weights=np.nan_to_num(n.weights)) for name, n in zip(names, networks, strict=True)}
    return CohortNetworks(cohort, individual, group)


def _pooled(
    cohort: Cohort, estimator: CohortBrainGAN, settings: Settings, single_scans: Sequence[Network] = ()
) -> tuple[GroupNetwork, list[Network]]:
    """The cohort's network, and each scan's: the `single_scans`, if there are any."""
    regions, participants, times = cohort.schema.regions, cohort.participants, cohort.repetition_times.unique()
    series = extract_series(dataset_of(cohort)[SERIES], len(regions), settings, Sampling())
    whole = WholeCohort(estimator, series, participants, cohort.sites, settings)
    fitted, seconds = whole.fitted(), times[0] if len(times) == 1 else np.nan
    group = cohort_network(fitted, series.flat(), participants, regions, seconds, single_scans)
    return replace(group, discrimination=whole.discrimination()), list(single_scans) or fitted.estimate(series.flat())


def _one_by_one(cohort: Cohort, estimator: Connectivity, settings: Settings) -> list[Network]:
    extraction = extract_networks(dataset_of(cohort)[SERIES], estimator, settings, Sampling())
    networks = [Network(**extraction[row]) for row in extraction.scans]
    if not isinstance(estimator, Tangent):
        return networks
    covariances = np.stack([network.weights for network in networks])
    estimator.fit_covariances(covariances, cohort.weights)
    tangents = estimator.estimate([scan.series() for scan in cohort.rows["timeseries"]])
    return [
        replace(t, weights=np.where(np.isnan(c), np.nan, t.weights)) for t, c in zip(tangents, covariances, strict=True)
    ]
