"""From a cohort with scans that await preprocessing to one whose scans are all ready."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from neurocause.cohort.cohort import Cohort, Scan, Schema
from neurocause.cohort.columns import SKULL, SLICE_CORRECTION, Column
from neurocause.cohort.descriptions import Description
from neurocause.cohort.formats.anatomy_atlas import NO_ATLAS, fetch_cerebra
from neurocause.cohort.importers.vocabulary import FIELDS
from neurocause.cohort.preparation import SUPPLIED
from neurocause.cohort.raw import RawScan
from neurocause.cohort.scans import MEAN_FD, WAITING, plan, scans_in, with_files
from neurocause.errors import raise_problems
from neurocause.execution.cache import Cache
from neurocause.execution.parallel import run_tasks
from neurocause.imaging.anatomy_columns import require_free_name, with_anatomy
from neurocause.imaging.atlas import fetch_aal
from neurocause.imaging.quality import ScanQuality
from neurocause.imaging.regions import require_in_place
from neurocause.imaging.scan_entries import Visit, run_entry, t1_entry
from neurocause.imaging.scan_tasks import PreparedVisit, prepare_visit
from neurocause.settings import Settings

MEAN_FD_DESCRIPTION = Description.of(FIELDS[MEAN_FD].entry())
SOURCE_DESCRIPTION = Description(description="How the scan was prepared", role="confounder")


@dataclass(frozen=True)
class Prepared:
    """The `cohort` with its scans ready, and what became of each of its `visits`, by row."""

    cohort: Cohort
    visits: dict[int, PreparedVisit]

    @property
    def qualities(self) -> list[ScanQuality]:
        return [quality for visit in self.visits.values() for quality in visit.qualities]


def prepare(cohort: Cohort, columns: Sequence[str], settings: Settings, like: Schema | None = None) -> Prepared:
    """Preprocess what waits in `columns`, and leave out the scans that fail."""
    cohort = replace(cohort, preprocessing=cohort.preprocessing.overridden_by(settings.preprocessing))
    settings = settings.model_copy(update=cohort.reading)
    waiting = {name: scans for name in columns if (scans := scans_in(cohort, name, RawScan))}
    plans = {name: made for name in waiting if (made := plan(cohort, name, like))}
    if not plans:
        return Prepared(cohort, {})
    if "timeseries" in plans and plans["timeseries"].atlas is None:
        plans["timeseries"] = replace(plans["timeseries"], atlas=fetch_aal())
    if "t1w" in plans and plans["t1w"].settings.warp:
        require_free_name(cohort, like)
        if plans["t1w"].atlas is None and like is None:  # a model that has none measured no regions
            plans["t1w"] = replace(plans["t1w"], atlas=fetch_cerebra())
            cohort = cohort if plans["t1w"].atlas else cohort.remarking(NO_ATLAS)
        if plans["t1w"].atlas:
            require_in_place(plans["t1w"].atlas)

    visits = []
    for row in sorted({row for scans in waiting.values() for row in scans}):
        own = {name: waiting[name][row] for name in ("timeseries", "bold", "t1w") if row in waiting.get(name, {})}
        bold, made = own.get("timeseries") or own.get("bold"), plans[next(iter(own))]
        t1 = own.get("t1w") or (bold and bold.anatomy)
        atlas, regions = (plans[name].atlas if name in own else None for name in ("timeseries", "t1w"))
        limit, warp = settings.max_missing_regions, made.settings.warp
        visits.append(Visit(row, tuple(own), t1, bold, atlas, made.settings, limit, warp, regions, settings.device))
    cache = Cache(settings, "imaging", [t1_entry, run_entry])
    done = run_tasks(
        prepare_visit, ((visit, cache) for visit in visits), len(visits), "Preprocessing", settings, are_slow=True
    )
    prepared_visits = {visit.row: prepared for visit, prepared in zip(visits, done, strict=True)}
    raise_problems(
        f"{cohort.path}, row {row}, {text}" for row, each in prepared_visits.items() for text in each.problems
    )

    cohort = _without_failures(cohort, Prepared(cohort, prepared_visits).qualities)
    for name in waiting:
        if len(plans[name].routes) > 1:
            cohort = _with_sources(cohort, name, waiting[name])
        files = {row: scan.path for row, scan in scans_in(cohort, name, Scan).items()}
        files |= {
            row: prepared.files[name].absolute() for row, prepared in prepared_visits.items() if name in prepared.files
        }
        cells = pd.Series(files, name=name, dtype=object).reindex(cohort.rows.index).dropna()
        cohort = with_files(cohort, cells, like, settings)
    schema = replace(cohort.schema, prepared=cohort.schema.prepared | plans)
    remarks = tuple(remark for remark in cohort.remarks if not remark.startswith(WAITING))
    cohort = _with_tr(replace(cohort, schema=schema, remarks=remarks), prepared_visits)
    cohort = _with_mean_fd(_with_slice_correction(cohort, prepared_visits), prepared_visits)
    skulls = {row: each.has_skull for row, each in prepared_visits.items() if each.has_skull is not None}
    if not all(skulls.values()):  # also if none has one, so that a model can tell
        cohort = _with_confounder(cohort, SKULL, {row: "yes" if has else "no" for row, has in skulls.items()})
    return Prepared(with_anatomy(cohort, prepared_visits, like, settings), prepared_visits)


def _without_failures(cohort: Cohort, qualities: list[ScanQuality]) -> Cohort:
    """A visit loses its BOLD only if every run fails."""
    passed = {(quality.row, quality.column) for quality in qualities if not quality.verdict.reason}
    failed = [quality for quality in qualities if quality.verdict.reason]
    for column in ("t1w", "bold"):
        lost = [each for each in failed if each.column == column and (each.row, column) not in passed]
        cohort = cohort.noting({each.row: f"{column}: {each.verdict.reason}" for each in lost})
    if dropped := sum((quality.row, quality.column) in passed for quality in failed):
        remark = f"Runs that failed quality control, in visits whose other runs are used: {dropped}."
        cohort = cohort.remarking(remark)
    return cohort


def _with_sources(cohort: Cohort, column: str, waiting: dict[int, RawScan]) -> Cohort:
    earlier = cohort.schema.prepared.get(column)
    ready = dict.fromkeys(scans_in(cohort, column, Scan), "+".join(earlier.routes) if earlier else SUPPLIED)
    return _with_confounder(cohort, f"{column}_source", ready | {row: scan.route for row, scan in waiting.items()})


def _with_slice_correction(cohort: Cohort, prepared_visits: dict[int, PreparedVisit]) -> Cohort:
    """Only some vendors' files give their slice times."""
    known = {row: each.slices_corrected for row, each in prepared_visits.items() if each.slices_corrected is not None}
    if len(set(known.values())) < 2 and SLICE_CORRECTION not in cohort.rows:
        return cohort
    return _with_confounder(cohort, SLICE_CORRECTION, {row: "yes" if done else "no" for row, done in known.items()})


def _with_confounder(cohort: Cohort, name: str, ways: dict[int, str]) -> Cohort:
    """A model could learn how a scan was prepared in place of the disease."""
    found = pd.Series(ways, dtype=object)
    cells = cohort.rows[name].astype(object).fillna(found) if name in cohort.rows else found
    added = Column(role="confounder", reason="how the scan was prepared", described=SOURCE_DESCRIPTION)
    schema = replace(cohort.schema, columns=cohort.schema.columns | {name: cohort.schema.columns.get(name, added)})
    return replace(cohort, rows=cohort.rows.assign(**{name: cells}), schema=schema)


def _with_tr(cohort: Cohort, prepared_visits: dict[int, PreparedVisit]) -> Cohort:
    """A series no longer says its repetition time, which can go with the diagnosis."""
    found = pd.Series(
        {row: f"{prepared.tr:g}" for row, prepared in prepared_visits.items() if prepared.tr}, dtype=object
    )
    if found.empty:
        return cohort
    cells = cohort.rows["tr"].astype(object).fillna(found) if "tr" in cohort.rows else found
    columns = cohort.schema.columns | {"tr": Column(role="ignore", reason="acquisition setting")}
    return replace(cohort, rows=cohort.rows.assign(tr=cells), schema=replace(cohort.schema, columns=columns))


def _with_mean_fd(cohort: Cohort, prepared_visits: dict[int, PreparedVisit]) -> Cohort:
    """Values that the table already has are kept."""
    measured = pd.Series({row: prepared.mean_fd for row, prepared in prepared_visits.items()}, dtype=float).dropna()
    column = Column(role="confounder", reason="head motion", numeric=True, described=MEAN_FD_DESCRIPTION)
    if cohort.has(MEAN_FD).any():
        given = cohort.schema.columns[MEAN_FD]
        if not given.numeric:
            return cohort
        measured = cohort.rows[MEAN_FD].fillna(measured)
        column = given if given.described.role else column
    if measured.empty:
        return cohort
    schema = replace(cohort.schema, columns=cohort.schema.columns | {MEAN_FD: column})
    return replace(cohort, rows=cohort.rows.assign(**{MEAN_FD: measured}), schema=schema)
