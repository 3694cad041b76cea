"""Comparing aligned images voxel by voxel."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from nibabel.affines import apply_affine
from scipy import ndimage

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.formats.atlas import Atlas
from neurocause.cohort.head_size import head_size_column, head_size_note
from neurocause.cohort.volume_screening import VolumeScan
from neurocause.comparison.result import ALPHA, Family, VoxelMaps
from neurocause.comparison.sample import Sample
from neurocause.errors import InputError
from neurocause.execution.parallel import run_tasks
from neurocause.imaging.atlas import atlas_of_volumes, fits, labels_on
from neurocause.imaging.grid import Grid, as_background, brain_median
from neurocause.imaging.volume import Volume
from neurocause.settings import Settings
from neurocause.statistics.permutation import PermutationResult, joint_permutation_test

SMOOTHING_MM = 8.0
_FINEST_MM = 2.0
_SCANS_PER_TASK = 32
_LEAST_MEAN = 0.2  # of the brain's median; a voxel with less is not tested
_NEAR_MM = 6.0
_ABRUPT = 0.25  # of the fullest slice
_MOST, _FEW_VOXELS = 0.9, 0.01
# Each map's column of a test's table, and its value where nothing was tested.
_MAPS = {"effect": ("effect", 0), "t": ("statistic", 0), "p_corrected": ("p_corrected", 1)}


def image_columns(cohort: Cohort) -> list[str]:
    """The columns of maps. T1 intensities are tested only where there is no map of grey matter."""
    schema = cohort.schema
    columns = [name for name in ("t1w", *schema.map_columns) if cohort.has(name).any() and schema.view_of(name)]
    has_grey = any(schema.map_of(name) == "grey" for name in columns)
    return [name for name in columns if schema.map_of(name) or not has_grey]


def compare_images(
    sample: Sample, columns: list[str], smoothing: float, permutations: int, settings: Settings
) -> tuple[Family | None, dict[str, VoxelMaps], list[str]]:
    """One family for the voxels of all `columns`: its clusters if any was tested, each column's maps, and notes."""
    cohort, parts, notes = sample.cohort, [], list[str]()
    images = [_Images.of(cohort, column, smoothing, settings) for column in columns]
    for each in images:
        head_size = _head_size(sample, each.column)
        notes += _notes(cohort, each, head_size)
        design = sample.design_with(
            sample.covariates.assign(**{head_size: cohort.rows[head_size]} if head_size else {})
        )
        each.values[~design.complete] = np.nan
        parts.append((each.values, design))
    result = joint_permutation_test(parts, permutations=permutations, seed=settings.seed)

    maps, clusters, peaks, values, start = {}, [], [], [], 0
    for each in images:
        voxels = start + np.arange(each.values.shape[1])
        start += len(voxels)
        tests = _of_columns(result, voxels)
        if tests.table["statistic"].isna().all():
            notes.append(f"{each.column} is not tested: too few in a group have it together with every covariate.")
            continue
        if (people := tests.table["participants"].max()) < sample.participants:
            notes.append(f"The tests of {each.column} are of {people} participants.")
        atlas = _atlas_for(cohort, each)
        maps[each.column] = each.maps(tests, smoothing, _head_size(sample, each.column), atlas)
        found = each.clusters(maps[each.column], atlas)
        own = found.pop("peak").to_numpy()
        clusters.append(found)
        peaks.append(voxels[own])
        values.append(each.values[:, own])
    if not maps:
        return None, maps, notes
    at_peaks = _of_columns(result, np.concatenate(peaks))
    return Family.of(sample, pd.concat(clusters), np.hstack(values), at_peaks), maps, notes


@dataclass(frozen=True)
class _Images:
    """A `column`'s smoothed images: (rows, voxels) `values` within the `mask` of a `grid`, and their `mean`.

    `uncovered` is the share of the brain that is left out because some image lacks it.
    """

    column: str
    grid: Grid
    mask: np.ndarray
    mean: np.ndarray
    values: np.ndarray
    uncovered: float

    @classmethod
    def of(cls, cohort: Cohort, column: str, smoothing: float, settings: Settings) -> "_Images":
        view, has, kind = cohort.schema.view_of(column), cohort.has(column), cohort.schema.map_of(column)
        assert view is not None
        # Voxels finer than half the smoothing would only repeat their neighbours' tests.
        grid = Grid.of_cubes(view, max(_FINEST_MM, smoothing / 2))
        scans = cohort.rows[column][has].tolist()
        starts = range(0, len(scans), _SCANS_PER_TASK)
        tasks = ((scans[start : start + _SCANS_PER_TASK], grid, smoothing, kind) for start in starts)
        stack = np.concatenate(run_tasks(_smoothed, tasks, len(starts), "Smoothing", settings))
        mean = as_background(np.nan_to_num(np.abs(stack)).mean(axis=0))
        in_brain, in_all = mean > _LEAST_MEAN, np.isfinite(stack).all(axis=0)
        if not (mask := in_brain & in_all).any():
            raise InputError(
                f"{cohort.path}, column {column}: no voxel of the brain is measured in every image. Leave out those "
                "that are cut off, or give --no-images."
            )
        values = np.full((len(has), mask.sum()), np.nan, np.float32)
        values[has] = stack[:, mask]
        return cls(column, grid, mask, mean, values, float(1 - mask.sum() / in_brain.sum()))

    def maps(
        self, result: PermutationResult, smoothing: float, head_size: str | None, atlas: Atlas | None
    ) -> VoxelMaps:
        def placed(table: pd.DataFrame) -> dict[str, np.ndarray]:
            maps = {}
            for name, (column, elsewhere) in _MAPS.items():
                maps[name] = np.full(self.grid.shape, elsewhere, np.float32)
                maps[name][self.mask] = table[column].fillna(elsewhere)
            return maps | {"t_corrected": np.where(maps["p_corrected"] <= np.float32(ALPHA), maps["t"], np.float32(0))}

        pairs = {str(name): placed(own) for name, own in result.contrasts.groupby("contrast", sort=False)}
        tested = int(result.table["statistic"].notna().sum())
        pairs = pairs if len(pairs) > 1 else {}
        regions = labels_on(self.grid, atlas) if atlas else None
        return VoxelMaps(self.grid, self.mean, placed(result.table), pairs, tested, smoothing, head_size, regions)

    def clusters(self, maps: VoxelMaps, atlas: Atlas | None) -> pd.DataFrame:
        """Of touching voxels that differ the same way. `peak` is a position among the tested voxels."""
        found, lines = maps.overall["t_corrected"], []
        positions = np.cumsum(self.mask).reshape(self.mask.shape) - 1
        voxel_ml = Volume(found, self.grid.affine).voxel_ml
        for sign in (1, -1):
            labels, count = ndimage.label(sign * found > 0, np.ones((3, 3, 3)))
            peaks = ndimage.maximum_position(sign * found, labels, np.arange(1, count + 1)) if count else []
            for peak, size in zip(peaks, np.bincount(labels.ravel())[1:], strict=True):
                point = apply_affine(self.grid.affine, peak)
                region = _region_at(point, atlas) if atlas else ""
                lines.append((self.column, region, *point.round(1), size, size * voxel_ml, positions[peak]))
        table = pd.DataFrame(lines, columns=["image", "region", "x", "y", "z", "voxels", "volume_ml", "peak"])
        names = [f"{row.region or row.image} at {row.x:.0f}, {row.y:.0f}, {row.z:.0f}" for row in table.itertuples()]
        return table.set_axis(names).astype({"peak": int})


def _notes(cohort: Cohort, images: _Images, head_size: str | None) -> Iterator[str]:
    column, kind = images.column, cohort.schema.map_of(images.column)
    if head_size or (kind == "grey" and not head_size_column(cohort, column)):
        yield head_size_note(cohort, f"The maps in {column}", cohort.has(column), head_size)
    elif not kind:
        yield (
            "The T1 scans are tested as intensities over the brain's median, so lower can mean more fluid. "
            "Scanners change intensities more than they change maps of grey matter."
        )
    if images.uncovered > _FEW_VOXELS:
        yield f"{images.uncovered:.0%} of the brain is not tested in {column}, as some images lack it."


def _head_size(sample: Sample, column: str) -> str | None:
    """A larger head holds more grey matter."""
    name = head_size_column(sample.cohort, column) if sample.cohort.schema.map_of(column) == "grey" else None
    return None if name == sample.by.column else name


def _smoothed(scans: list[VolumeScan], grid: Grid, smoothing: float, kind: str | None) -> np.ndarray:
    """(scans, x, y, z) on the `grid`, of this `kind` of map. NaN where most of what is averaged was not measured."""
    images = []
    for scan in scans:
        volume = Volume(*scan.volume())
        image = volume.smoothed(smoothing).onto(grid.shape, grid.affine)
        if not kind:
            image /= brain_median(volume.voxels)
        elif not (known := _measured(scan, volume.voxels, kind)).all():
            share = volume.holding(known).smoothed(smoothing).onto(grid.shape, grid.affine)
            image = np.divide(image, share, out=np.full_like(image, np.nan), where=share > 0.5)
        images.append(image)
    return np.array(images, dtype=np.float32)


def _measured(scan: VolumeScan, voxels: np.ndarray, kind: str) -> np.ndarray:
    if kind == "pet":  # no tissue takes up no tracer at all: a zero lies outside the scan or its mask
        return voxels != 0
    known = scan.measured()
    # A brain tapers off. Empty slices next to a full one are padding where the scan ended, and no loss of tissue.
    for axis in range(3) if kind == "grey" else ():
        amounts, by_slice = np.moveaxis(np.abs(voxels), axis, 0).sum(axis=(1, 2)), np.moveaxis(known, axis, 0)
        filled = np.flatnonzero(amounts)
        for edge, beyond in ((filled[0], np.s_[: filled[0]]), (filled[-1], np.s_[filled[-1] + 1 :])):
            if amounts[edge] > _ABRUPT * amounts.max():
                by_slice[beyond] = False
    return known


def _of_columns(result: PermutationResult, columns: np.ndarray) -> PermutationResult:
    """As if only these had been tested, but with the p-values that they have."""
    places = pd.Index(columns).get_indexer(result.contrasts["column"])
    contrasts = result.contrasts.assign(column=places)[places >= 0].sort_values("column", kind="stable")
    return replace(result, table=result.table.iloc[columns].reset_index(drop=True), contrasts=contrasts)


def _atlas_for(cohort: Cohort, images: _Images) -> Atlas | None:
    """The one at hand, if the images are in its space."""
    atlas = atlas_of_volumes(cohort.schema)
    if atlas and images.grid.view.share_of(atlas.view) > _MOST and fits(images.mean, labels_on(images.grid, atlas)[0]):
        return atlas
    return None


def _region_at(point: np.ndarray, atlas: Atlas) -> str:
    """The nearest, if one is near."""
    labels = Volume(atlas.labels, atlas.affine)
    centre, reach = labels.indices(point[None])[:, 0].round().astype(int), np.ceil(_NEAR_MM / labels.sizes).astype(int)
    around = labels.cropped(tuple(map(slice, (centre - reach).clip(min=0), (centre + reach + 1).clip(min=0))))
    distances = np.linalg.norm(around.points() - point, axis=1)
    if not len(distances) or distances.min() > _NEAR_MM:
        return ""
    return atlas.names[around.voxels[around.voxels > 0][distances.argmin()] - 1]
