"""The `connectivity` workflow."""

from pathlib import Path

from neurocause.cohort.columns import MATRICES
from neurocause.connectivity.braingan_cohort.estimator import CohortBrainGAN
from neurocause.connectivity.methods import METHODS
from neurocause.connectivity.writing import write_networks
from neurocause.errors import InputError, some
from neurocause.execution.outputs import OutputFolder
from neurocause.features.cohort_networks import CohortNetworks, networks_of, record_of
from neurocause.features.inputs import GIVEN
from neurocause.features.opening import CohortSource, open_cohort
from neurocause.files import write_text, write_tsv
from neurocause.report.connectivity import connectivity_report
from neurocause.settings import Settings
from neurocause.study.catalogue import build, check_estimator_settings
from neurocause.study.pipelines import Names, choose_methods

_READY_MADE = "Ready-made matrices lack the time points for that; `evaluate --method given` takes them as they are."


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
    pooled = build("braingan-cohort", settings) if can_pool else None
    if names == list(METHODS) and not can_pool:
        del estimators["braingan-cohort"]
    results = {
        method: networks_of(cohort, each, pooled if method == "braingan" else None, settings)
        for method, each in estimators.items()
    }
    if folder:
        details = {**record_of(estimators, results), "simulated": cohort.simulated, "inputs": {"cohort": cohort.hashes}}
        with folder.writing(cohort.excluded, **details) as draft:
            for method, result in results.items():
                own = draft / method if len(results) > 1 else draft
                write_networks(list(result.individual.values()), cohort, own / "networks", settings)
                write_tsv(own / "group_edges.tsv", result.group.edges)
            write_text(draft / "report.html", connectivity_report(cohort, {m: r.group for m, r in results.items()}))
    return results
