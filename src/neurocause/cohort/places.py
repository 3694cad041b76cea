"""Where regions lie, and in which lobe or network: by their atlas, or by participants_regions.tsv beside the table."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.formats.atlas import Atlas, read_atlas
from neurocause.cohort.formats.axis_labels import region_key
from neurocause.cohort.formats.table import ID, read_table
from neurocause.cohort.systems import OTHER
from neurocause.cohort.values import parse_numbers
from neurocause.errors import InputError, raise_problems, some
from neurocause.files import beside
from neurocause.settings import is_label_image

_SYSTEM_COLUMNS = ("system", "network", "lobe")


def centres_path(table: Path) -> Path:
    """Where the regions' centres are listed for a cohort's `table`."""
    return beside(table, lambda path: path.with_name(f"{path.stem}_regions.tsv"))


def stated_centres(cohort: Cohort, column: str = "timeseries") -> np.ndarray | None:
    """(regions, 3) in MNI millimetres, if the user has said where the regions of this column are."""
    regions, atlas = cohort.schema.regions_of(column), cohort.reading.get("atlas")
    if regions and (path := centres_path(cohort.path)).is_file():
        table = _listed(path, regions)
        if all(axis in table for axis in "xyz"):
            return _centres(path, table, regions)
    return centres_in(read_atlas(Path(str(atlas))), regions) if regions and is_label_image(atlas) else None


def stated_systems(cohort: Cohort, column: str = "timeseries") -> dict[str, str]:
    """Each region's lobe or network, if the user has listed them. An empty cell is `OTHER`."""
    regions = cohort.schema.regions_of(column)
    if not regions or not (path := centres_path(cohort.path)).is_file():
        return {}
    table = _listed(path, regions).set_index(ID)
    if not (names := [name for name in _SYSTEM_COLUMNS if name in table]):
        return {}
    return table.loc[regions, names[0]].fillna("").astype(str).replace("", OTHER).to_dict()


def centres_in(atlas: Atlas, regions: Sequence[str]) -> np.ndarray | None:
    """If all of the regions are names, or all are codes, of the atlas."""
    for keys in (atlas.names, map(str, atlas.codes)):
        positions = {region_key(key).casefold(): position for position, key in enumerate(keys)}
        wanted = [region_key(region).casefold() for region in regions]
        if wanted and all(key in positions for key in wanted):
            return atlas.centres([positions[key] for key in wanted])
    return None


def _listed(path: Path, regions: list[str]) -> pd.DataFrame:
    """The table as text, once it is known to list each of the regions."""
    expected = InputError(
        f"{path}: expected a table with the columns region, x, y and z, or region and one of {some(_SYSTEM_COLUMNS)}."
    )
    try:
        table, problems = read_table(path, {"region": ID})
    except InputError:
        raise expected from None
    axes = sum(axis in table for axis in "xyz")
    if axes != 3 and (axes or not any(name in table for name in _SYSTEM_COLUMNS)):
        raise expected
    raise_problems(problems)
    if unclear := [name for name in regions if (table[ID] == name).sum() != 1]:
        raise InputError(f"{path}: list each region once. Missing or repeated: {some(unclear)}.")
    return table


def _centres(path: Path, table: pd.DataFrame, regions: list[str]) -> np.ndarray:
    axes = {axis: parse_numbers(table[axis].astype(str), f"{path}, column {axis}") for axis in "xyz"}
    raise_problems(problem for _, found in axes.values() for problem in found)
    centres = pd.DataFrame({axis: numbers for axis, (numbers, _) in axes.items()}).set_axis(table[ID])
    return centres.loc[regions].to_numpy()
