"""Where regions lie: by the atlas that names them, or by participants_regions.tsv beside participants.tsv."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.formats.atlas import Atlas, read_atlas
from neurocause.cohort.formats.axis_labels import region_key
from neurocause.cohort.formats.table import ID, read_table
from neurocause.cohort.values import parse_numbers
from neurocause.errors import InputError, raise_problems, some
from neurocause.files import beside
from neurocause.settings import is_label_image


def centres_path(table: Path) -> Path:
    """Where the regions' centres are listed for a cohort's `table`."""
    return beside(table, lambda path: path.with_name(f"{path.stem}_regions.tsv"))


def stated_centres(cohort: Cohort, column: str = "timeseries") -> np.ndarray | None:
    """(regions, 3) in MNI millimetres, if the user has said where the regions of this column are."""
    regions, atlas = cohort.schema.regions_of(column), cohort.reading.get("atlas")
    if regions and (path := centres_path(cohort.path)).is_file():
        return _listed_centres(path, regions)
    return centres_in(read_atlas(Path(str(atlas))), regions) if regions and is_label_image(atlas) else None


def centres_in(atlas: Atlas, regions: Sequence[str]) -> np.ndarray | None:
    """If all of the regions are names, or all are codes, of the atlas."""
    for keys in (atlas.names, map(str, atlas.codes)):
        positions = {region_key(key).casefold(): position for position, key in enumerate(keys)}
        wanted = [region_key(region).casefold() for region in regions]
        if wanted and all(key in positions for key in wanted):
            return atlas.centres([positions[key] for key in wanted])
    return None


def _listed_centres(path: Path, regions: list[str]) -> np.ndarray:
    try:
        table, problems = read_table(path, {"region": ID})
        cells = table[[ID, "x", "y", "z"]]
    except (InputError, KeyError):
        raise InputError(f"{path}: expected a table with the columns region, x, y and z.") from None
    axes = {axis: parse_numbers(cells[axis].astype(str), f"{path}, column {axis}") for axis in "xyz"}
    raise_problems(problems + [problem for _, found in axes.values() for problem in found])
    centres = pd.DataFrame({axis: numbers for axis, (numbers, _) in axes.items()}).set_axis(cells[ID])
    if unclear := [name for name in regions if (centres.index == name).sum() != 1]:
        raise InputError(f"{path}: list each region once. Missing or repeated: {some(unclear)}.")
    return centres.loc[regions].to_numpy()
