"""Which of a cohort's files hold region by time: by their labels, the setting, their numbers, and their shapes."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from neurocause.cohort.formats.atlas import AAL_REGIONS
from neurocause.cohort.formats.stored_series import REGION_BY_TIME, Layout, Series
from neurocause.cohort.screening import commonest
from neurocause.cohort.series import MIN_TIME_POINTS
from neurocause.cohort.time_axis import DECISIVE, MIN_SIDE, Evidence, support
from neurocause.errors import InputError

_ATLAS_SIZES = {90, AAL_REGIONS, 166, 246, 264, 268, 333, 360}
_ROUND_SIZE = 100  # atlases such as Schaefer's come in hundreds, but so do lengths of scans
_DOUBTFUL = DECISIVE / 2
_OVERRULING = 2 * DECISIVE  # one file's numbers, against what its shape or the setting suggests


@dataclass(frozen=True)
class Stored:
    """What one file shows of its layout."""

    shape: tuple[int, ...]
    stated: Layout | None
    has_header: bool
    evidence: Evidence

    @classmethod
    def of(cls, series: Series) -> "Stored":
        evidence = Evidence() if series.layout else Evidence.of(series.values)
        height, width = series.values.shape
        # A brain's regions are never unrelated. A long simulated series may be white in time, with regions in a chain.
        if evidence.has_unrelated_rows and height > width and height not in _ATLAS_SIZES and height % _ROUND_SIZE:
            evidence = replace(evidence, score=0.0, is_white=True)
        return cls(series.values.shape, series.layout, bool(series.names), evidence)

    @property
    def seems_transposed(self) -> bool:
        """Taken by itself."""
        return self.stated == REGION_BY_TIME or self.evidence.score <= -DECISIVE

    def contradicts(self, transposed: bool) -> bool:
        return self.evidence.score >= _OVERRULING if transposed else self.evidence.score <= -_OVERRULING


def transposed_files(files: Mapping[int, Stored], widths: Collection[int], setting: str) -> set[int]:
    """The rows whose files hold region by time. `widths` are the numbers of regions expected, if any are."""
    stated = {row for row, file in files.items() if file.stated == REGION_BY_TIME}
    open_files = {row: file for row, file in files.items() if not file.stated}
    if setting != "auto" or not open_files:
        return stated | set(open_files) if setting == REGION_BY_TIME else stated
    widths = widths or [_region_count(list(files.values()))]
    undecided = {row: file for row, file in open_files.items() if all(side in widths for side in file.shape)}
    decided = {row: file for row, file in open_files.items() if row not in undecided}
    transposed = stated | {row for row, file in decided.items() if _is_transposed(file, widths)}

    # The shape says nothing of a file with as many frames as regions.
    together = support([(file.evidence, 0) for file in undecided.values()])
    most_are = len(transposed) > (len(files) - len(undecided)) / 2
    usual = together > 0 if abs(together) >= DECISIVE else most_are
    for row, file in undecided.items():
        if file.seems_transposed if abs(file.evidence.score) >= DECISIVE else usual:
            transposed.add(row)
    return transposed


def layout_remarks(files: Mapping[int, Stored], transposed: Collection[int], setting: str) -> list[str]:
    """What to say of the rows that were `transposed`, under the `setting` series_layout."""
    if setting == "auto":
        inferred = sum(not files[row].stated for row in transposed)
        overridable = "; series_layout overrides that" if inferred else ", as their format or labels say"
        return [f"{len(transposed)} series files were read as region by time{overridable}."] if transposed else []
    remarks = []
    if own := sum(file.stated not in (None, setting) for file in files.values()):
        remarks.append(f"series_layout was not applied to {own} series files, whose format or labels say otherwise.")
    if doubted := sum(file.contradicts(row in transposed) for row, file in files.items()):
        remarks.append(f"{doubted} series files were read as {setting}, as set, but by their numbers they are not.")
    return remarks


def _is_transposed(file: Stored, widths: Collection[int]) -> bool:
    """A file of another atlas may have as many frames as the others have regions. It must not be made to fit."""
    if not any(side in widths for side in file.shape):
        return file.seems_transposed
    by_shape = file.shape[0] in widths
    return not by_shape if file.contradicts(by_shape) else by_shape


def _region_count(files: Sequence[Stored]) -> int:
    if count := commonest([file.shape[0 if file.seems_transposed else 1] for file in files if file.stated]):
        return count
    size = commonest([side for file in files for side in dict.fromkeys(file.shape[::-1])]) or 0
    oblong = [file for file in files if size in file.shape and file.shape[0] != file.shape[1]]
    if not oblong:
        return size
    other = commonest([sum(file.shape) - size for file in oblong]) or 0
    favour = support([(file.evidence, file.shape.index(size)) for file in oblong])
    likelier, rival = (size, other) if favour > 0 else (other, size)
    # In a whitened series the regions are the autocorrelated axis, so columns that fit an atlas take more to overturn.
    is_atlas = rival in _ATLAS_SIZES and likelier not in _ATLAS_SIZES
    if abs(favour) >= (_OVERRULING if is_atlas and all(file.shape[1] == rival for file in oblong) else DECISIVE):
        return likelier

    count = _count_by_shapes(files)
    # Chance alone makes noise lean a little to either side, and one file may lean against its atlas.
    is_noise = sum(file.evidence.is_white for file in oblong) > len(oblong) / 2
    if count == rival and abs(favour) > (DECISIVE if is_atlas else _DOUBTFUL if is_noise else 0):
        raise _question(f"the numbers do not show whether the files have {count} regions or {likelier}")
    return count


def _count_by_shapes(files: Sequence[Stored]) -> int:
    """For series with no structure in time, such as whitened ones. A header speaks for time by region."""
    headed = [file.shape[1] for file in files if file.has_header and file.shape[0] >= MIN_SIDE]
    heights, widths = ([file.shape[axis] for file in files] for axis in (0, 1))
    if len(set(heights)) == 1:
        too_short = heights[0] < MIN_TIME_POINTS <= max(widths)
        # Scans of one study differ in length by more than an atlas loses regions.
        lengths_vary = max(Counter(widths).values()) <= len(widths) / 2 and max(widths) > 1.1 * min(widths)
        fits_atlas = heights[0] in _ATLAS_SIZES and not set(widths) & _ATLAS_SIZES and max(widths) > heights[0]
        is_likely = too_short or (fits_atlas and heights[0] == AAL_REGIONS)
        if (lengths_vary and len(widths) > 2) or (is_likely and not headed):
            return heights[0]
        if fits_atlas:
            raise _question(f"the files have {heights[0]} rows, as an atlas has regions, and their numbers cannot tell")
    return commonest(headed or widths) or 0


def _question(doubt: str) -> InputError:
    return InputError(
        f'{doubt}. Name the regions with --atlas or, in a config file, set series_layout to "time-by-region" or '
        '"region-by-time".'
    )
