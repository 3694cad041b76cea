"""Simulated raw scans as files."""

import nibabel
import pandas as pd

from neurocause.files import write_json, write_tsv
from neurocause.simulate import scanner
from neurocause.simulate.bold import REGIONS


def write_atlas(folder):
    """`area_labels` with its names, for the setting `atlas`."""
    write_tsv(folder / "areas.tsv", pd.DataFrame({"index": range(1, len(REGIONS) + 1), "name": REGIONS}))
    nibabel.save(
        nibabel.Nifti1Image(scanner.area_labels().voxels, scanner.area_labels().affine), folder / "areas.nii.gz"
    )
    return folder / "areas.nii.gz"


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
