"""From a loaded cohort to a `Comparison`. All that can be refused is refused before the long work."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd
from threadpoolctl import threadpool_limits

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.columns import ANATOMY, EVERY_MAP, MATRICES
from neurocause.cohort.head_size import is_head_size_remark
from neurocause.cohort.questions import require_answers
from neurocause.comparison.by import By, by_column, with_fields
from neurocause.comparison.covariates import default_covariates, named_covariates
from neurocause.comparison.images import compare_images, image_columns
from neurocause.comparison.measures import compare_measures, fields_to_test
from neurocause.comparison.networks import NO_LINKS, Networks
from neurocause.comparison.result import Comparison, Family, Layout, VoxelMaps
from neurocause.comparison.sample import Sample, TooFew
from neurocause.connectivity.base import Connectivity
from neurocause.errors import InputError, some
from neurocause.evaluation.questions import table_questions
from neurocause.features.dataset import SERIES
from neurocause.features.inputs import GIVEN
from neurocause.features.opening import CohortSource, loaded, with_ready_scans
from neurocause.settings import Settings
from neurocause.statistics.permutation import PERMUTATIONS

DEFAULT_METHOD = "braingan-cohort"
_MAX_SMOOTHING_MM = 20
_MIN_PERMUTATIONS = 19  # for a p-value of 0.05


@dataclass(frozen=True)
class Inquiry:
    """What a user asks `compare`, as its arguments of these names. `covariates` and `method` are None by default."""

    by: str
    classes: Sequence[str]
    covariates: Sequence[str] | None
    method: str | None
    within: bool | None
    images: bool
    smoothing: float

    def answer(self, source: CohortSource, estimator: Connectivity | None, settings: Settings) -> Comparison:
        """For a cohort, with the `estimator` of networks from its series. Without one, its matrices are taken."""
        permutations = settings.permutations or PERMUTATIONS
        if permutations < _MIN_PERMUTATIONS:
            raise InputError(f"{permutations} permutations cannot show p ≤ 0.05. Ask for {_MIN_PERMUTATIONS} or more.")
        if not 0 <= self.smoothing <= _MAX_SMOOTHING_MM:
            raise InputError(f"The smoothing must be from 0 to {_MAX_SMOOTHING_MM} mm, not {self.smoothing:g}.")
        cohort, by, covariates, column = self._opened(source, settings)
        taken = default_covariates(cohort, by.column, of_networks=False) if covariates is None else covariates
        blocks = fields_to_test(cohort, [by.column, *taken], has_networks=column is not None)
        images = image_columns(cohort) if self.images else []
        samples, warnings = self._samples(cohort, by, covariates, column, blocks, images)
        maps: dict[str, VoxelMaps] = {}
        families: dict[str, Family] = {}
        notes, networks = [note for sample in samples.values() for note in sample.notes], None
        with threadpool_limits(settings.threads):
            if "networks" in samples:
                networks = Networks.of(samples["networks"], estimator if column == SERIES else None, settings)
                samples["networks"] = networks.sample
                families, said = networks.compared(permutations, settings.seed)
                notes += said
                warnings += networks.warnings
            if "measures" in samples:
                families["measures"], said = compare_measures(samples["measures"], blocks, permutations, settings.seed)
                notes += said
            if "images" in samples:
                clusters, maps, said = compare_images(samples["images"], images, self.smoothing, permutations, settings)
                families |= {"clusters": clusters} if clusters else {}
                notes += said
        if not families:
            if NO_LINKS in notes:
                raise InputError(f"{cohort.path}: there is nothing to compare. {NO_LINKS}")
            raise InputError(" ".join([_nothing_to_compare(cohort), *notes]))
        for name, family in families.items():
            if len(untested := family.table.index[family.table["statistic"].isna()]):
                notes.append(f"Constant or too seldom recorded, and so not tested in {name}: {some(untested, 3)}.")
        warnings += [warning for sample in samples.values() for warning in sample.warnings]
        method = (self.method or DEFAULT_METHOD) if column == SERIES else GIVEN
        return Comparison(
            _with_exclusions(cohort, samples),
            by,
            families,
            maps,
            method if networks else None,
            networks.description if networks else {},
            networks.layout if networks else Layout(),
            permutations,
            list(dict.fromkeys(notes)),
            list(dict.fromkeys(warnings)),
        )

    def _opened(self, source: CohortSource, settings: Settings) -> tuple[Cohort, By, list[str] | None, str | None]:
        """The rows with a value to compare by, the covariates if any were named, and the column of networks if any."""
        wanted = [MATRICES] if self.method == GIVEN else [SERIES] if self.method else [SERIES, MATRICES]
        scans = [*wanted, ANATOMY, *(["t1w", EVERY_MAP] if self.images else [])]
        cohort = loaded(source, settings, scans)
        name = by_column(cohort, self.by)
        covariates = None if self.covariates is None else named_covariates(cohort, self.covariates, name)
        cohort = with_fields(cohort, [name, *(covariates or ())])
        by = By.of(cohort, name, self.classes)
        cohort = by.known_rows(cohort)
        require_answers(cohort.path, table_questions(cohort))
        cohort = with_ready_scans(cohort, settings, scans)
        # Those say how a model corrects volumes, which is not how they are corrected here.
        cohort = replace(cohort, remarks=tuple(text for text in cohort.remarks if not is_head_size_remark(text)))
        column = next((each for each in wanted if cohort.schema.regions_of(each) and cohort.has(each).any()), None)
        if column is None and self.method:
            raise InputError(f"{cohort.path}: the method {self.method} needs {wanted[0]}, and no row has any usable.")
        return cohort, by, covariates, column

    def _samples(
        self,
        cohort: Cohort,
        by: By,
        covariates: list[str] | None,
        column: str | None,
        blocks: dict[str, list[str]],
        images: list[str],
    ) -> tuple[dict[str, Sample], list[str]]:
        """Who has networks, measures and images. If only some kinds have too few, a warning says so."""
        cohorts = {}
        if column:
            cohorts["networks"] = cohort.without(~cohort.has(column), f"no {column}")
        if blocks:
            fields = [name for names in blocks.values() for name in names]
            cohorts["measures"] = cohort.without(~cohort.has_any(fields), f"no value in {some(blocks, 3)}")
        if images:
            cohorts["images"] = cohort.without(~cohort.has_any(images), f"no {' or '.join(images)}")
        if not cohorts:
            raise InputError(_nothing_to_compare(cohort))
        samples, refusals = {}, {}
        for kind, own in cohorts.items():
            try:
                samples[kind] = Sample.of(own, by, covariates, self.within, of_networks=kind == "networks")
            except TooFew as error:
                refusals[kind] = error.problems
        if not samples:
            raise InputError(*dict.fromkeys(problem for problems in refusals.values() for problem in problems))
        place = f"{cohort.path}, "
        return samples, [f"No {kind} are compared: {own[0].removeprefix(place)}" for kind, own in refusals.items()]


def _nothing_to_compare(cohort: Cohort) -> str:
    reasons = "".join(f" Left out: {reason}." for reason in cohort.excluded["reason"].unique()[:3])
    return (
        f"{cohort.path}: there is nothing to compare. Add scans, matrices, or fields other than the covariates, "
        f"as with --table.{reasons}"
    )


def _with_exclusions(cohort: Cohort, samples: dict[str, Sample]) -> Cohort:
    """The rows that are in any sample. The reason of one that is in some says which it is not in."""
    used = cohort.rows.index.isin([row for sample in samples.values() for row in sample.cohort.rows.index])
    reasons = [cohort.excluded]
    for kind, sample in samples.items():
        own = sample.cohort.excluded.iloc[len(cohort.excluded) :]
        is_partial = own.index.isin(cohort.rows.index[used])
        reasons.append(own.assign(reason=own["reason"].where(~is_partial, own["reason"] + f": not in the {kind}")))
    return replace(cohort, rows=cohort.rows[used], excluded=pd.concat(reasons).drop_duplicates())
