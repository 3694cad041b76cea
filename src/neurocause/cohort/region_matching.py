"""Matching the regions of a column's files to one another, to an atlas, and to those of a training cohort."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from neurocause.cohort.cohort import Schema
from neurocause.cohort.formats.axis_labels import region_key
from neurocause.cohort.region_naming import RegionList
from neurocause.cohort.region_order import reordered_scans
from neurocause.cohort.screening import Screening, commonest
from neurocause.errors import InputError, some


@dataclass(frozen=True)
class FileRegions:
    """A file's regions, with their positions in it. Without names, they are taken as they stand."""

    names: tuple[str, ...]
    positions: tuple[int, ...]

    @classmethod
    def of(cls, labels: tuple[str, ...], width: int, atlas: RegionList | None) -> "FileRegions":
        """From the `labels`, if any, of a file with `width` regions."""
        if len(set(map(region_key, labels))) < len(labels):
            raise InputError("two regions have the same name. Give each its own")
        if atlas is None:
            return cls(labels, tuple(range(width)))
        columns = atlas.columns(labels, width)
        return cls(tuple(columns), tuple(columns.values()))

    def order(self, expected: Sequence[str]) -> tuple[int, ...]:
        """The position in the file of each `expected` name."""
        if not self.names or list(self.names) == expected:
            return self.positions
        by_key = dict(zip(map(region_key, self.names), self.positions, strict=True))
        return tuple(by_key[region_key(name)] for name in expected)


@dataclass(frozen=True)
class CohortRegions:
    """The regions' `names`, whether they are `named` by more than numbers of ours, and the names that are `expected`
    in the files. `whose` says in a message where they come from."""

    names: list[str]
    named: bool
    expected: list[str]
    whose: str

    @classmethod
    def of(
        cls, found: Screening, held: Sequence[FileRegions], like: Schema | None, atlas: RegionList | None
    ) -> "CohortRegions":
        """Those of the training cohort that a column is read `like`, or else those that most of its files hold."""
        known = like.regions_of(found.column) if like else []
        count = len(known) or commonest([len(own.positions) for own in held]) or 0
        header = list(commonest([own.names for own in held if len(own.names) == count]) or [])
        if header and atlas:
            header = sorted(header, key=atlas.names.index)
        if not like or not known:
            return cls(header or [f"region_{n}" for n in range(1, count + 1)], bool(header), header, "most have")
        if like.has_named_regions(found.column):
            return cls(known, True, _as_in_atlas(known, atlas) if atlas else known, "the model has")
        if not atlas and len({own.names for own in held if own.names}) > 1:
            raise InputError(
                f"{found.table}, column {found.column}: the files' headers differ, and the training files had none to "
                "match them to. Put the regions of every file in the training order."
            )
        return cls(known, False, header, "the model has")

    def other_count(self, own: FileRegions) -> str:
        """What is wrong with a file that has more or fewer regions; otherwise empty."""
        if len(own.positions) == len(self.names):
            return ""
        return f"it has {len(own.positions)} regions where {self.whose} {len(self.names)}. Use one atlas for everyone"

    def other_names(self, own: FileRegions) -> str:
        """What is wrong with a file that names other regions; otherwise empty."""
        keys = set(map(region_key, self.expected))
        if strangers := [name for name in own.names if region_key(name) not in keys]:
            return f"its regions {some(strangers, 3)} are not among those that {self.whose}. Use one atlas for everyone"
        return ""


def too_few_regions(missing: np.ndarray, max_missing: float) -> str:
    """Why a scan with these (regions,) `missing` is of no use; empty if it is of use."""
    count = int(missing.sum())
    if count > max_missing * len(missing) or len(missing) - count < 2:
        return f"{count} of {len(missing)} regions are flat or empty (the limit is {max_missing:.0%})"
    return ""


def gap_remarks(gaps: Counter[str]) -> list[str]:
    """From the number of scans that lack each region."""
    listing = some(f"{region} in {number}" for region, number in gaps.most_common())
    return [f"Flat or empty regions count as missing for that scan: {listing}."] if gaps else []


def order_problems(found: Screening, patterns: Mapping[int, np.ndarray]) -> list[str]:
    """About the files whose regions are in another order than the rest, by their `patterns` of correlations."""
    if not (rows := reordered_scans(patterns, lambda row: found.scans[row].correlations())):
        return []
    return [
        f"{found.table}, rows {some(rows)}, column {found.column}: by their correlations, these files have their "
        "regions in another order than the rest. Put them in one order, or give every file a header of region names. "
        f'If the order is right, set allow_shift = ["{found.column}"] in a config file.'
    ]


def _as_in_atlas(regions: list[str], atlas: RegionList) -> list[str]:
    """A model may know its regions by their codes."""
    try:
        columns = atlas.columns(regions, len(regions))
    except InputError:
        return regions
    return sorted(columns, key=columns.__getitem__) if len(columns) == len(regions) else regions
