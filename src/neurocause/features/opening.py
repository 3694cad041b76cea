"""From a path, or a cohort that is already loaded, to a cohort whose scans are ready to use."""

from collections.abc import Collection
from pathlib import Path

from neurocause.cohort.cohort import Cohort, Schema
from neurocause.cohort.columns import SCAN_COLUMNS, SLICE_CORRECTION
from neurocause.cohort.load import load_cohort
from neurocause.cohort.raw import RawScan
from neurocause.cohort.scans import MEAN_FD, scans_in
from neurocause.errors import InputError
from neurocause.features.inputs import with_own_files
from neurocause.settings import Settings

CohortSource = str | Path | Cohort


def open_cohort(
    source: CohortSource, settings: Settings, scans: Collection[str] | None, like: Schema | None = None
) -> Cohort:
    """Scans that need it are preprocessed, through the cache; with `like`, in the way that its scans were."""
    return with_ready_scans(loaded(source, settings, scans, like), settings, scans, like)


def with_ready_scans(
    cohort: Cohort, settings: Settings, scans: Collection[str] | None, like: Schema | None = None
) -> Cohort:
    cohort = with_own_files(cohort, scans)
    waiting = [name for name in SCAN_COLUMNS if (scans is None or name in scans) and scans_in(cohort, name, RawScan)]
    if not waiting:
        return cohort
    from neurocause.imaging.preparing import prepare  # the imaging libraries take seconds to import

    return prepare(cohort, waiting, settings, like)[0]


def loaded(
    source: CohortSource, settings: Settings, scans: Collection[str] | None, like: Schema | None = None
) -> Cohort:
    """A cohort that is to be read by another's schema is read again from its table."""
    if not isinstance(source, Cohort):
        return load_cohort(source, settings, scans=scans, like=like)
    if like is None:
        return source
    asked = source.preprocessing.overridden_by(settings.preprocessing)
    settings = settings.model_copy(update={**source.reading, "preprocessing": asked})
    made = [*SCAN_COLUMNS, MEAN_FD, "tr", SLICE_CORRECTION, *(f"{name}_source" for name in SCAN_COLUMNS)]
    made += source.schema.further_scans
    cells, stored = (
        rows.drop(columns=made, errors="ignore")
        for rows in (source.rows, load_cohort(source.path, settings, scans=[]).rows)
    )
    if not cells.equals(stored.reindex(cells.index)):
        raise InputError(
            f"This cohort's rows differ from {source.path}. Save the changes as a table and pass its path."
        )
    cohort = load_cohort(source.path, settings, scans=scans, like=like)
    return cohort.without(~cohort.rows.index.isin(source.rows.index), "not in the cohort that was passed")
