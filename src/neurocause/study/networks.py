"""The `connectivity` workflow."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from neurocause.cohort.cohort import KEYS, Cohort, visit_name
from neurocause.cohort.columns import MATRICES
from neurocause.cohort.sampling import Sampling
from neurocause.connectivity.base import Connectivity, Network
from neurocause.connectivity.group import GroupNetwork, group_network
from neurocause.connectivity.tangent import Tangent
from neurocause.connectivity.writing import write_networks
from neurocause.errors import InputError, some
from neurocause.execution.outputs import OutputFolder
from neurocause.features.dataset import SERIES
from neurocause.features.inputs import GIVEN, dataset_of
from neurocause.features.networks import extract_networks
from neurocause.features.opening import CohortSource, open_cohort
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
    if GIVEN in (names := choose_methods(methods, settings)):
        raise InputError(f"`connectivity` estimates and tests links from series. {_READY_MADE}")
    estimators = {method: build(method, settings) for method in names}
    cohort = open_cohort(cohort, settings, ["timeseries"])
    cohort = cohort.without(~cohort.has("timeseries"), "no timeseries")
    if cohort.rows.empty:
        reasons = some(cohort.excluded["reason"].unique(), 3)
        advice = f" {_READY_MADE}" if MATRICES in cohort.schema.further_scans else ""
        raise InputError(f"{cohort.path}, column timeseries: no row has a usable series ({reasons}).{advice}")

    results = {method: _estimate(cohort, estimator, settings) for method, estimator in estimators.items()}
    if folder:
        details = {
            "methods": {method: estimator.get_params() for method, estimator in estimators.items()},
            "direction_agreement": {m: r.group.agreement for m, r in results.items() if estimators[m].directed},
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
    extraction = extract_networks(dataset_of(cohort)[SERIES], estimator, settings, Sampling())
    networks = [Network(**extraction[row]) for row in extraction.scans]
    if isinstance(estimator, Tangent):
        covariances = np.stack([network.weights for network in networks])
        estimator.fit_covariances(covariances, cohort.weights)
        tangents = estimator.estimate([scan.series() for scan in cohort.rows["timeseries"]])
        networks = [
            replace(t, weights=np.where(np.isnan(c), np.nan, t.weights))
            for t, c in zip(tangents, covariances, strict=True)
        ]
    regions = cohort.schema.regions
    names = [visit_name(*key) for key in cohort.rows[KEYS].itertuples(index=False)]
    individual = {name: replace(n, weights=np.nan_to_num(n.weights)) for name, n in zip(names, networks, strict=True)}
    return CohortNetworks(
        cohort, individual, group_network(networks, list(cohort.participants), regions, settings.seed)
    )
