"""What morphometry adds to a cohort: the block of volumes, and the column of grey-matter maps."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from neurocause.cohort.cohort import KEYS, Cohort, Schema
from neurocause.cohort.columns import ANATOMY, GREY, SKULL, Column
from neurocause.cohort.descriptions import Description
from neurocause.cohort.head_size import head_size_remarks
from neurocause.cohort.scans import with_files
from neurocause.errors import InputError
from neurocause.imaging.scan_tasks import PreparedVisit
from neurocause.settings import Settings

_MEASURED = "measured in the T1"
_TOTALS = {
    "icv_ml": "Intracranial volume",
    "grey_ml": "Volume of grey matter",
    "white_ml": "Volume of white matter",
    "csf_ml": "Volume of fluid within the skull",
}
_GREY_MAP = Description(description="Modulated grey matter in MNI space", map="grey")


def require_free_name(cohort: Cohort, like: Schema | None) -> None:
    """Before any scan is processed. A user's own block of that name would be merged with the measured one."""
    if like is None and ANATOMY in cohort.schema.blocks:
        raise InputError(
            f"{cohort.path}: it has a block called {ANATOMY}, the name of the volumes that are measured in raw T1 "
            "scans. Give yours another name, or set warp = false under [preprocessing] to measure none."
        )


def with_anatomy(
    cohort: Cohort, prepared_visits: Mapping[int, PreparedVisit], like: Schema | None, settings: Settings
) -> Cohort:
    measured = {row: each for row, each in prepared_visits.items() if each.volumes}
    if not measured:
        return cohort
    volumes = pd.DataFrame.from_dict({row: each.volumes for row, each in measured.items()}, orient="index")
    columns, have_skull = {}, [bool(each.has_skull) for each in measured.values()]
    for name in volumes:
        text = _TOTALS.get(name, f"Volume of the {name.removesuffix('_ml').replace('_', ' ')}")
        if name == "icv_ml" and not all(have_skull):
            text += ", for which the brain's envelope stands in where a scan had no skull"
        described = Description(description=text, units="mL", block=ANATOMY)
        columns[name] = Column(role="feature", reason=_MEASURED, numeric=True, described=described, block=ANATOMY)
    columns[GREY] = Column(role="input", reason=_MEASURED, described=_GREY_MAP)
    names = {name: _free_name(name, cohort.schema, like) for name in columns}
    added = {names[name]: like.columns.get(names[name], own) if like else own for name, own in columns.items()}

    volumes = volumes.rename(columns=names)
    rows = cohort.rows.drop(columns=list(volumes), errors="ignore").join(volumes)
    schema = replace(cohort.schema, columns=cohort.schema.columns | added)
    maps = pd.Series({row: each.files[GREY].absolute() for row, each in measured.items()}, name=names[GREY])
    cohort = with_files(replace(cohort, rows=rows, schema=schema), maps.reindex(rows.index).dropna(), like, settings)
    cohort = cohort.remarking(*_skull_remarks(have_skull))
    return cohort if like else cohort.remarking(*head_size_remarks(cohort))


def volumes_table(cohort: Cohort, prepared_visits: Mapping[int, PreparedVisit]) -> pd.DataFrame:
    """volumes.tsv: a row for each T1 that passed."""
    volumes = {row: each.volumes for row, each in prepared_visits.items() if each.volumes}
    return cohort.rows.loc[sorted(volumes), KEYS].join(pd.DataFrame.from_dict(volumes, orient="index"))


def _free_name(name: str, schema: Schema, like: Schema | None) -> str:
    """A column of the user's keeps its name, and ours takes the block's before its own."""
    longer = f"{ANATOMY}_{name}"
    is_taken = longer in like.columns if like else name in schema.columns or name in schema.blocks
    return longer if is_taken else name


def _skull_remarks(have_skull: list[bool]) -> list[str]:
    if all(have_skull):
        return []
    remark = (
        f"{have_skull.count(False)} of {len(have_skull)} T1 scans came without the skull. For those, the brain's "
        "envelope, with its sulci closed over and the usual gap around it, stands in for the intracranial volume. "
        "It shrinks somewhat with atrophy."
    )
    return [remark + (f" That is a confounder, in the column {SKULL}." if any(have_skull) else "")]
