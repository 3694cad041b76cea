"""Simulated raw scans as files."""

import nibabel
import numpy as np
import pandas as pd

from neurocause.cohort.formats.atlas import Atlas
from neurocause.files import write_json, write_tsv
from neurocause.imaging.template import template
from neurocause.simulate import scanner
from neurocause.simulate.bold import REGIONS


def write_atlas(folder):
    """`area_labels` with its names, for the setting `atlas`."""
    write_tsv(folder / "areas.tsv", pd.DataFrame({"index": range(1, len(REGIONS) + 1), "name": REGIONS}))
    nibabel.save(
        nibabel.Nifti1Image(scanner.area_labels().voxels, scanner.area_labels().affine), folder / "areas.nii.gz"
    )
    return folder / "areas.nii.gz"


def made_atlas():
    """The template's ventricles, and a rod along each hippocampus."""
    mni = template()
    x, y, z = nibabel.affines.apply_affine(mni.t1.affine, np.indices(mni.t1.voxels.shape).T).T
    rods = (np.hypot(abs(x) - 27, z + 15 + 0.6 * (y + 20)) < 6) & (abs(y + 20) < 12)
    labels = ((rods + 3 * mni.ventricles.voxels) + (x > 0) * (rods | mni.ventricles.voxels)).astype(np.uint8)
    names = [f"{region}_{side}" for region in ("hippocampus", "lateral_ventricle") for side in ("left", "right")]
    return Atlas(labels, mni.t1.affine, names, [17, 53, 104, 143], "made")


def write_anatomy_atlas(folder):
    """`made_atlas` with FreeSurfer's spelling, for the setting `anatomy_atlas`."""
    names = ["Left-Hippocampus", "Right-Hippocampus", "Left-Lateral-Ventricle", "Right-Lateral-Ventricle"]
    write_tsv(folder / "parts.tsv", pd.DataFrame({"index": made_atlas().codes, "name": names}))
    nibabel.save(made_atlas().image(), folder / "parts.nii.gz")
    return folder / "parts.nii.gz"


def write_participant(root, name, random, series=None, t1=True):
    """One person's folder of a BIDS data set, with a run if `series` is given (55 or more volumes of `REGIONS`).

    Returns the person's row of a cohort table in `root`.
    """
    pose, row = scanner.head_pose(random), {"participant_id": name}
    if t1:
        row["t1w"] = f"{name}/anat/{name}_T1w.nii"
        (root / name / "anat").mkdir(parents=True)
        nibabel.save(scanner.simulate_head(pose, random), root / row["t1w"])
    if series is not None:
        row["bold"] = f"{name}/func/{name}_task-rest_bold.nii"
        run, sidecar = scanner.simulate_run(
            pose, series, scanner.head_motion(len(series), random, 0.3), scanner.area_labels(), random
        )
        write_json((root / row["bold"]).with_suffix(".json"), sidecar)
        nibabel.save(run, root / row["bold"])
    return row
