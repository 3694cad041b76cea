"""Which fields of a block are volumes of the brain, and which column gives the size of the head."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.quantities import unit_key
from neurocause.cohort.vocabulary import is_freesurfer_measure
from neurocause.errors import some

_UNITS = re.compile(r"[mc]m(\^|\*\*)?3|ml|cc|[μu]l|(milli|micro)lit(er|re)s?|cubic [a-z]+|voxels?")
_HEAD_SIZE = re.compile(
    r"((mri|fs|freesurfer|aseg|spm|cat12|samseg|anatomy)_)?"
    r"((estimated_?)?(total_?)?intra_?cranial(_?vol(ume)?)?|(e|sb)?tiv|(e|t|nacc)?icv|head_?size)"
    r"(_(vol|volume|ml|cc|[mc]m3|bl))*"
)
_VOLUME = re.compile(r"vol(ume)?s?(_|$)|_(ml|cc|[mc]m3)$|(brainseg|supratentorial)vol")
_STRUCTURE = re.compile(r"hippocamp|amygdala|ventric|thalam|caudate|putamen|entorhinal|fusiform|mid_?temp|whole_?brain")
_OTHER_MEASURE = re.compile(
    r"thick|(?<!accumbens_)area|curv|ind$|holes|suvr?|ratio|norm|adj|correct|resid|percent|pct|frac|tiv(_|$)|icv"
    r"|(^|_)(z|mean|std|snr|fa|md|cbf|corpuscular|sample)(_|$)|(^|_)([fpnμum]?(g|mol|i?u)|per)_(ml|cc|[mc]m3)$"
)
_LEAST_MM3 = 1000  # a thickness, an uptake ratio or an intensity stays far below it


def head_size_column(cohort: Cohort, block: str) -> str | None:
    """The intracranial volume that most rows of a block, or of a column of maps, have; of equals, the block's own."""
    columns, in_block = cohort.schema.columns, cohort.has_any(cohort.schema.blocks.get(block, [block]))
    counts = {
        name: int((cohort.has(name) & in_block).sum())
        for name, column in columns.items()
        if column.numeric and column.role in ("feature", "confounder") and is_head_size(name, column.block)
    }
    best = max(counts, key=lambda name: (counts[name], columns[name].block == block), default=None)
    return best if best and counts[best] else None


def volume_fields(cohort: Cohort, block: str) -> list[str]:
    """By their units or, failing those, by their names. A structure's name is enough if the numbers are in mm³."""
    columns = cohort.schema.columns
    fields = [name for name in cohort.schema.blocks[block] if columns[name].numeric and not is_head_size(name, block)]
    volumes, structures = set(), []
    for name in fields:
        key = _key(name)
        if units := columns[name].described.units:
            if _UNITS.fullmatch(unit_key(units)):
                volumes.add(name)
        elif _OTHER_MEASURE.search(key):
            continue
        elif _VOLUME.search(key):
            volumes.add(name)
        elif _STRUCTURE.search(key) or is_freesurfer_measure(name):
            structures.append(name)
    if structures and cohort.rows[structures].median().max() > _LEAST_MM3:
        volumes.update(structures)
    return [name for name in fields if name in volumes]


def hippocampal(names: Iterable[str]) -> list[str]:
    """Those that name the hippocampus, and not the gyrus beside it."""
    return [name for name in names if re.search(r"(?<![a-z])hippocampus|(?<![a-z])hippocampal_?vol", name)]


def head_size_remarks(cohort: Cohort) -> Iterator[str]:
    """For each block that has volumes, or may have: that they are corrected, or why not."""
    for block, fields in cohort.schema.blocks.items():
        volumes, head_size = volume_fields(cohort, block), head_size_column(cohort, block)
        if volumes and head_size:
            remark = (
                f"Block {block}: volumes ({len(volumes)} of its {len(fields)} fields) are corrected for head size "
                f"({head_size}), by slopes from the training rows."
            )
            if lacking := int((cohort.has_any(volumes) & ~cohort.has(head_size)).sum()):
                remark += f" {lacking} rows lack the head size, and count as average."
            yield remark
        elif volumes:
            yield (
                f"Block {block}: its volumes are not corrected for head size, since no column in use "
                "gives the intracranial volume. Add one called icv or etiv."
            )
        elif head_size and (unclear := [name for name in fields if _may_be_volume(cohort, name)]):
            yield (
                f"Block {block}: nothing is corrected for head size, since nothing shows that {some(unclear, 3)} are "
                'volumes. If they are, give them "Units": "mL" or "mm3".'
            )


def head_size_note(cohort: Cohort, subject: str, has_input: np.ndarray, head_size: str | None) -> str:
    """For `compare`: whether the `subject`, which the masked rows have, is tested allowing for the head's size."""
    if not head_size:
        return f"{subject} are not corrected for head size. Add a column icv or etiv."
    lacking = (has_input & ~cohort.has(head_size)).sum()
    left_out = f" {lacking} rows lack it, and are not in those tests." if lacking else ""
    return f"{subject} are tested allowing for {head_size}.{left_out}"


def is_head_size_remark(remark: str) -> bool:
    return remark.startswith("Block ") and "corrected for head size" in remark


def _may_be_volume(cohort: Cohort, name: str) -> bool:
    has_units = bool(cohort.schema.columns[name].described.units)
    return bool(_STRUCTURE.search(name)) and not has_units and not _OTHER_MEASURE.search(_key(name))


def is_head_size(name: str, block: str = "") -> bool:
    """Whether a name is that of the intracranial volume. A joined column may have its block's name before its own."""
    return bool(_HEAD_SIZE.fullmatch(_key(name.removeprefix(f"{block}_"))))


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name).strip("_")
