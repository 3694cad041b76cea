"""The `compare` workflow."""

from pathlib import Path

from neurocause.comparison.analysis import DEFAULT_METHOD, Inquiry
from neurocause.comparison.images import SMOOTHING_MM
from neurocause.comparison.result import Comparison
from neurocause.errors import InputError
from neurocause.execution.outputs import OutputFolder
from neurocause.features.inputs import GIVEN
from neurocause.features.opening import CohortSource
from neurocause.settings import Settings
from neurocause.study.catalogue import build, check_estimator_settings
from neurocause.study.pipelines import Names, choose_methods, split_names


def compare(
    cohort: CohortSource,
    out: str | Path | None = None,
    *,
    by: str = "diagnosis",
    classes: Names = None,
    covariates: Names = None,
    method: str | None = None,
    within: bool | None = None,
    images: bool = True,
    smoothing: float = SMOOTHING_MM,
    settings: Settings | None = None,
) -> Comparison:
    """Test a `cohort`'s networks, blocks and `images` against the column `by`: groups (only `classes`) or a score.

    `covariates` replace age, sex, the confounders and scan length; "none" is none. `method` estimates the networks.
    `within` compares participants with themselves, as is done by default if `by` changes in most. `smoothing` is that
    of images, in mm. `settings` give the `permutations`, `tables` and `atlas`. Files go into the folder `out`, if any.
    """
    settings = settings or Settings()
    folder = OutputFolder(out, "compare", settings) if out is not None else None
    check_estimator_settings(settings)
    name, *others = choose_methods(method or DEFAULT_METHOD, settings)
    if others:
        raise InputError("compare takes one --method. Run it once for each.")
    asked = None if covariates is None else split_names(covariates)
    inquiry = Inquiry(by, split_names(classes), asked, name if method else None, within, images, smoothing)
    result = inquiry.answer(cohort, None if name == GIVEN else build(name, settings), settings)
    if folder:
        from neurocause.report.comparison import write_comparison  # loads matplotlib

        with folder.writing(result.cohort.excluded, **result.record) as draft:
            write_comparison(result, draft)
    return result
