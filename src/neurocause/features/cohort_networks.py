"""Every scan's network and the cohort's, by one method."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from neurocause.cohort.cohort import KEYS, Cohort, visit_name
from neurocause.cohort.sampling import Sampling
from neurocause.connectivity.base import Connectivity, Network
from neurocause.connectivity.braingan_cohort.estimator import CohortBrainGAN
from neurocause.connectivity.braingan_cohort.network import cohort_network
from neurocause.connectivity.edge_table import GroupNetwork
from neurocause.connectivity.group import group_network
from neurocause.connectivity.tangent import Tangent
from neurocause.features.dataset import SERIES
from neurocause.features.inputs import dataset_of
from neurocause.features.networks import extract_networks, extract_series
from neurocause.features.whole_cohort import WholeCohort
from neurocause.settings import Settings


@dataclass(frozen=True, repr=False)
class CohortNetworks:
    """One method's networks: `individual` by visit name, and the cohort's."""

    cohort: Cohort
    individual: dict[str, Network]
    group: GroupNetwork


def networks_of(
    cohort: Cohort, estimator: Connectivity, pooled: CohortBrainGAN | None, settings: Settings
) -> CohortNetworks:
    """The group's network is that of the `pooled` Brain GAN, if one is given. Otherwise the scans vote."""
    regions, participants = cohort.schema.regions, list(cohort.participants)
    if isinstance(estimator, CohortBrainGAN):
        group, networks = _pooled(cohort, estimator, settings)
    else:
        networks = _one_by_one(cohort, estimator, settings)
        if pooled:
            group = _pooled(cohort, pooled, settings, networks)[0]
        else:
            group = group_network(networks, participants, regions, settings.seed, cohort.sites)
    names = [visit_name(*key) for key in cohort.rows[KEYS].itertuples(index=False)]
    individual = {name: replace(n, weights=np.nan_to_num(n.weights)) for name, n in zip(names, networks, strict=True)}
    return CohortNetworks(cohort, individual, group)


def record_of(estimators: Mapping[str, Connectivity], results: Mapping[str, CohortNetworks]) -> dict[str, Any]:
    """For run.json, by method."""
    groups = {method: result.group for method, result in results.items()}
    return {
        "methods": {method: estimator.get_params() for method, estimator in estimators.items()},
        "direction_agreement": {m: group.agreement for m, group in groups.items() if estimators[m].directed},
        "discriminator": {m: asdict(group.discrimination) for m, group in groups.items() if group.discrimination},
        "misfit": {m: group.misfit for m, group in groups.items() if group.misfit},
    }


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
