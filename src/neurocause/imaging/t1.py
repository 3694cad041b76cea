"""From a raw T1 to a brain in MNI space."""

from dataclasses import dataclass, replace
from pathlib import Path

import nibabel
import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage
from scipy.spatial.transform import Rotation

from neurocause.cohort.formats.atlas import Atlas
from neurocause.cohort.formats.headers import FailedScan, affine_of, open_volume, reading_scan
from neurocause.cohort.formats.volumes import finite_voxels, is_unoriented
from neurocause.devices import own_device
from neurocause.imaging.brain import NO_HEAD, brain_mask, without_bias
from neurocause.imaging.morphometry import Morphometry, measure_anatomy
from neurocause.imaging.overlay import as_jpeg, close_ups, overlay
from neurocause.imaging.regions import is_ventricle
from neurocause.imaging.registration import AFFINE, SCALED, Stage, register, stretch
from neurocause.imaging.template import T1_GRID, template
from neurocause.imaging.volume import Volume, shift

_STAGES = (Stage(SCALED, 12, 8), Stage(AFFINE, 8, 6), Stage(AFFINE, 4, 4))
_NODS = [Rotation.from_euler("x", angle, degrees=True).as_matrix() for angle in (0, -25, 25)]
_SMALLEST_ML = 100
_FIT_FWHM = 6.0
_EDGE_MM, _FLAT_CM2 = 4.5, 30
_VENTRICLE_ROOM = 9  # steps of 2 mm
_NEGLIGIBLE = 0.02
NO_SKULL = "it has no skull, so the brain's envelope stands in for the intracranial volume"
ASSUMED_SIDES = "Analyze does not record left and right; its standard, radiological order was assumed"


@dataclass(frozen=True)
class AlignedT1:
    """A T1's brain in MNI space.

    Parameters
    ----------
    brain : (x, y, z) on `T1_GRID`
        Its median is one, and it is zero around the brain.
    to_scan : (4, 4) affine from MNI space to the scan's
    measures : those of quality control, by name
    notes : what was assumed or corrected
    picture : bytes of an image that shows the alignment, and each hippocampus
    anatomy : Morphometry, with its labels on the scan's own grid; None without a warp
    """

    brain: np.ndarray
    to_scan: np.ndarray
    measures: dict[str, float]
    notes: list[str]
    picture: bytes
    anatomy: Morphometry | None


def preprocess_t1(path: Path, warp: bool = True, atlas: Atlas | None = None, device: str = "auto") -> AlignedT1:
    """Extract the brain of the raw T1 at `path`, correct its bias field, and align it to the template.

    With a `warp`, which runs on the `device`, its anatomy is measured too: regions only if there is an `atlas`.
    Raises `FailedScan` if there is nothing to align. Whether the result is good enough is for quality.py to say.
    """
    image = open_volume(path)
    with reading_scan():
        voxels = finite_voxels(image).reshape(image.shape[:3])
    unoriented, stored = is_unoriented(image), affine_of(image)
    head = _canonical(Volume(voxels, stored))
    del voxels
    if np.ptp(head.voxels) == 0:
        raise FailedScan("the volume is blank")
    notes = [ASSUMED_SIDES] if unoriented else []
    if lifted := _lifted(head):
        head = lifted
        notes.append("its intensities were partly negative, and were raised to start at zero")
    brain = _brain(head)
    if unoriented and (turn := _quarter_turn(head, brain)) is not None:
        head, stored = _canonical(Volume(head.voxels, turn @ head.affine)), turn @ stored
        brain = _brain(head)
    mask = brain.holding(brain.voxels > 0)
    brain = without_bias(brain)
    to_scan = _register(head, brain, _NODS, _STAGES)

    onto = T1_GRID.shape, to_scan @ T1_GRID.affine
    inside = mask.onto(*onto) > 0.5
    if not inside.any():
        raise FailedScan(NO_HEAD)
    # Voxels finer than the grid's would alias.
    finer = np.sqrt(max(0, 1.4**2 - brain.sizes.min() ** 2))
    aligned = brain.smoothed(finer).onto(*onto) * inside
    aligned /= np.median(aligned[inside])
    measures = {
        "slice_mm": float(head.sizes.max()),
        "brain_ml": float(mask.voxels.sum() * mask.voxel_ml),
        "cut_cm2": _area_at_edge(head, mask),
        "stretch": stretch(to_scan),
        **_agreement(Volume(aligned, T1_GRID.affine)),
    }
    anatomy = None
    if warp:
        try:
            anatomy = measure_anatomy(head, brain, to_scan, atlas, own_device(device))
            measures |= anatomy.measures
            notes += [] if anatomy.has_skull else [NO_SKULL]
        except FailedScan as failure:  # the picture and the other measures may show why
            measures["warp_fit"] = 0.0
            notes.append(str(failure))
    picture = _picture(head, Volume(inside, T1_GRID.affine), np.linalg.inv(to_scan), anatomy, atlas)
    if anatomy and anatomy.labels:
        labels = anatomy.labels.onto(image.shape[:3], stored, order=0)
        anatomy = replace(anatomy, labels=Volume(labels, image.affine))
    return AlignedT1(aligned, to_scan, measures, notes, picture, anatomy)


def _picture(
    head: Volume, found: Volume, to_mni: np.ndarray, anatomy: Morphometry | None, atlas: Atlas | None
) -> bytes:
    def in_mni(volume: Volume) -> Volume:
        return Volume(volume.voxels, to_mni @ volume.affine)

    rows = [overlay(in_mni(head), found, in_mni(anatomy.cranium) if anatomy else None)]
    if anatomy and anatomy.labels and atlas:
        labels, names = in_mni(anatomy.labels), np.array(["", *atlas.names])
        hippocampi = [labels.holding((names == f"hippocampus_{side}")[labels.voxels]) for side in ("left", "right")]
        if all(each.voxels.any() for each in hippocampi):
            rows.append(close_ups(in_mni(head), hippocampi, labels.holding(is_ventricle(atlas)[labels.voxels])))
    return as_jpeg(*rows)


def _canonical(volume: Volume) -> Volume:
    """The same voxels in the same places, stored towards right, anterior and superior."""
    order = nibabel.io_orientation(volume.affine)
    voxels = np.array(nibabel.apply_orientation(volume.voxels, order), order="C")
    return Volume(voxels, volume.affine @ nibabel.orientations.inv_ornt_aff(order, volume.voxels.shape))


def _lifted(head: Volume) -> Volume | None:
    """A signed image, such as MP2RAGE's from −0.5 to 0.5, moved up to start at zero. None for any other.

    Interpolation also leaves negative values, but few, and not within the brain.
    """
    if (head.voxels < 0).mean() < _NEGLIGIBLE / 10:
        return None
    measured = ndimage.binary_fill_holes(head.voxels != 0)  # zero all around is a mask, not an intensity
    low, high = np.percentile(head.voxels[measured], [0.1, 99.9])
    if low > -_NEGLIGIBLE * high:
        return None
    lifted = head.holding(np.where(measured, np.maximum(head.voxels - low, 1e-3 * (high - low)), 0).astype(np.float32))
    brain = brain_mask(lifted) & measured
    return lifted if (head.voxels[brain] < 0).sum() > _NEGLIGIBLE / 4 * brain.sum() else None


def _brain(head: Volume) -> Volume:
    """Zero outside the brain, and cut down to it."""
    mask = brain_mask(head) & (head.voxels > 0)
    if mask.sum() * head.voxel_ml < _SMALLEST_ML:
        raise FailedScan(NO_HEAD)
    [box] = ndimage.find_objects(mask.view(np.uint8))
    margins = np.ceil(4 / head.sizes).astype(int)
    box = tuple(slice(max(0, part.start - m), part.stop + m) for part, m in zip(box, margins, strict=True))
    return head.cropped(box).holding(head.voxels[box] * mask[box])


def _register(head: Volume, brain: Volume, rotations: list[np.ndarray], stages: tuple[Stage, ...]) -> np.ndarray:
    mni = template()
    small = brain.smoothed(2).thinned(2)
    # Darkness is added only as far as the scan reaches, or a brain that is cut off would be squashed to fit.
    corners = small.indices(apply_affine(head.affine, [[0, 0, 0], np.subtract(head.voxels.shape, 1)]))
    room = np.column_stack([-corners[:, 0], corners[:, 1] + 1 - small.voxels.shape])
    margins = room.clip(0, 16 / small.sizes[:, None]).round().astype(int)
    # A vessel or a fleck of fat must not outweigh the brain.
    voxels = small.voxels.clip(max=np.percentile(brain.voxels[brain.voxels > 0], 99))
    moving = Volume(np.pad(voxels, margins), small.affine @ shift(-margins[:, 0]))
    found = brain.holding(brain.voxels > 0).thinned(4)
    here, there = mni.brain.points(), found.points()
    scale = (len(there) * found.voxel_ml / (len(here) * mni.brain.voxel_ml)) ** (1 / 3)
    starts = [from_matvec(scale * turn, there.mean(axis=0)) @ shift(-here.mean(axis=0)) for turn in rotations]
    region = mni.brain.holding(ndimage.binary_dilation(mni.brain.voxels, iterations=5))
    return register([mni.t1], region, moving, starts, stages).matrix


def _quarter_turn(head: Volume, brain: Volume) -> np.ndarray | None:
    """What sets a head upright whose header is silent about its axes, if it is not. A turn never mirrors."""
    turns = Rotation.create_group("O").as_matrix().round()
    found = _register(head, brain, list(turns), (Stage(SCALED, 8, 8, steps=10),))[:3, :3]
    nearest = max(turns, key=lambda turn: np.sum(turn * found))
    return None if np.trace(nearest) == 3 else from_matvec(nearest.T)


def _area_at_edge(head: Volume, mask: Volume) -> float:
    """The brain's largest cross-section near an edge of the scan, in cm². deepbet stops a little short of a cut."""
    start, areas = head.indices(mask.affine[None, :3, 3])[:, 0].round(), [0.0]
    for axis, size in enumerate(head.sizes):
        voxel_cm2 = head.sizes.prod() / size / 100
        filled = np.count_nonzero(np.moveaxis(head.voxels, axis, 0), axis=(1, 2)) * voxel_cm2
        # Reslicing pads a short field of view with zeros. A head that ends so flatly ends at the scan's real edge.
        first, last = np.flatnonzero(filled)[[0, -1]]
        first, last = first if filled[first] > _FLAT_CM2 else 0, last if filled[last] > _FLAT_CM2 else len(filled) - 1
        layers = start[axis] + np.arange(mask.voxels.shape[axis])
        is_near = np.minimum(layers - first, last - layers) * size < _EDGE_MM
        areas += list(np.moveaxis(mask.voxels, axis, 0)[is_near].sum(axis=(1, 2)) * voxel_cm2)
    return float(max(areas))


def _agreement(aligned: Volume) -> dict[str, float]:
    """With the template: the Dice overlap of the outlines, and the correlation of what lies well within them.

    Any brain-sized shape can be made to overlap; only the correlation tells that the anatomy corresponds.
    It leaves out the ventricles and their surroundings, or it would fail the patients with most atrophy.
    """
    mni = template()
    voxels = aligned.onto(mni.t1.voxels.shape, mni.t1.affine)
    ours = aligned.holding(aligned.voxels > 0).onto(mni.t1.voxels.shape, mni.t1.affine) > 0.5
    theirs = mni.brain.voxels
    core = ndimage.binary_erosion(theirs, iterations=4)
    core &= ndimage.distance_transform_edt(~mni.ventricles.voxels) > _VENTRICLE_ROOM
    smooth = [mni.t1.holding(each).smoothed(_FIT_FWHM).voxels[core] for each in (voxels, mni.t1.voxels)]
    return {
        "overlap": float(2 * (ours & theirs).sum() / (ours.sum() + theirs.sum())),
        "fit": float(np.nan_to_num(np.corrcoef(smooth)[0, 1])),
    }
