"""Naming a series' regions by the setting `atlas`: by their position, or by the codes in a header."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from neurocause.cohort.formats.atlas import read_atlas
from neurocause.cohort.formats.axis_labels import numbering, region_key
from neurocause.cohort.formats.region_names import listed_regions
from neurocause.cohort.series import MAX_REGIONS
from neurocause.errors import InputError, some
from neurocause.settings import is_label_image


@dataclass(frozen=True)
class RegionList:
    """An atlas's regions in the order of their labels, with those labels if they are known."""

    names: list[str]
    codes: list[int] | None = None

    @classmethod
    def of(cls, atlas: str | Sequence[str] | Mapping[str, int]) -> "RegionList":
        if isinstance(atlas, str):
            return cls._read(atlas)
        names = sorted(atlas, key=atlas.__getitem__) if isinstance(atlas, Mapping) else list(atlas)
        codes = sorted(atlas.values()) if isinstance(atlas, Mapping) else None
        is_distinct = len(set(names)) == len(names) == len(set(codes or names))
        if not (is_distinct and all(names) and 2 <= len(names) <= MAX_REGIONS):
            raise InputError(f"The setting atlas must list 2 to {MAX_REGIONS} regions, each once and by its own name.")
        return cls(names, codes)

    @classmethod
    def _read(cls, atlas: str) -> "RegionList":
        path = Path(atlas)
        if is_label_image(atlas):
            image = read_atlas(path)
            return cls(image.names, image.codes)
        if not path.is_file():
            raise InputError(f"{path}: no such file. --atlas takes `aal`, an image of labels, or a file of names.")
        try:
            return cls(*listed_regions(path))
        except InputError as error:
            raise InputError(f"{path}: this atlas cannot be used: {str(error).rstrip('.')}.") from None

    @property
    def widths(self) -> list[int]:
        """`fslmeants --label` writes a column for every number up to the highest label, whether it is used or not."""
        return [len(self.names), *(self.codes or [])[-1:]]

    def columns(self, labels: Sequence[str], width: int) -> dict[str, int]:
        """Each region's position among a file's `width` columns, which may have `labels`."""
        if labels and (names := self._recognised(labels)):
            return {name: position for position, name in enumerate(names)}
        word_and_numbers = numbering(labels) if labels else ("", np.arange(width))
        if word_and_numbers is None:
            known = {name.casefold() for name in self.names}
            strangers = some([label for label in labels if region_key(label).casefold() not in known], 3)
            raise InputError(f"its regions {strangers} are not in the atlas. Give its own atlas, or leave --atlas out")
        numbers = word_and_numbers[1]
        order, is_count = np.argsort(numbers).tolist(), _is_count(numbers)
        if self.codes and not is_count:
            strangers = some([label for label, n in zip(labels, numbers, strict=True) if n not in self.codes], 3)
            raise InputError(f"its regions {strangers} are not among the atlas's labels. Give its own atlas")
        if width == len(self.names):
            return dict(zip(self.names, order, strict=True))
        if self.codes and width == self.codes[-1]:
            return {name: order[code - 1] for name, code in zip(self.names, self.codes, strict=True)}
        raise InputError(
            f"it has {width} regions where the atlas has {len(self.names)}. Give --atlas the atlas that made the series"
        )

    def _recognised(self, labels: Sequence[str]) -> list[str] | None:
        """The regions that the labels stand for, if all are names, or all are codes. A count may be only positions."""
        numbers = found[1] if (found := numbering(labels)) else None
        if numbers is not None and _is_count(numbers) and len(labels) != len(self.names):
            return None
        by_name = {region_key(name).casefold(): name for name in self.names}
        keys = [region_key(label).casefold() for label in labels]
        if len(by_name) == len(self.names) and all(key in by_name for key in keys):
            return [by_name[key] for key in keys]
        if set(labels) <= set(self.names):
            return list(labels)
        by_code = dict(zip(self.codes or [], self.names, strict=False))
        if numbers is not None and all(number in by_code for number in numbers):
            return [by_code[number] for number in numbers]
        return None


def portable_atlas(atlas: Any, regions: Sequence[str]) -> dict[str, int] | list[str] | None:
    """The setting `atlas` for these regions, in a form that needs no file: for a model to keep."""
    if atlas is None or not regions:
        return None
    listed = RegionList.of(atlas)
    if listed.codes is None:
        return list(regions)
    return {name: code for name, code in zip(listed.names, listed.codes, strict=True) if name in regions}


def _is_count(numbers: np.ndarray) -> bool:
    """From 0 or 1, in any order."""
    return bool(numbers.min() in (0, 1) and np.all(np.diff(np.sort(numbers)) == 1))
