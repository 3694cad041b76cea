"""A simulated cohort's files, with its truth."""

from pathlib import Path

import nibabel
import numpy as np
import pandas as pd

from neurocause.cohort.places import centres_path
from neurocause.execution.parallel import run_tasks
from neurocause.files import write_json, write_tsv
from neurocause.settings import Settings
from neurocause.simulate import bold, records, t1
from neurocause.simulate.brain import Atrophy


def write_cohort(folder: Path, participants: int, settings: Settings) -> None:
    """Simulate `participants` by the seed of `settings`, and write their table, their scans and truth/ in `folder`."""
    for name in ("t1w", "series"):
        (folder / name).mkdir()
    tasks = ((folder, number, settings.seed) for number in range(participants))
    rows, truths = zip(*run_tasks(_simulate_person, tasks, participants, "Simulating", settings), strict=True)
    write_tsv(folder / "participants.tsv", pd.DataFrame(rows))
    write_json(folder / "participants.json", records.DESCRIPTIONS)
    write_tsv(centres_path(folder / "participants.tsv"), bold.region_centres())
    write_tsv(folder / "truth" / "edges.tsv", bold.true_edges())
    write_tsv(folder / "truth" / "volumes.tsv", pd.DataFrame(truths).round(3))


def _simulate_person(folder: Path, number: int, seed: int) -> tuple[dict[str, object], dict[str, object]]:
    """Writes their scans. Returns their row of the table, and their true volumes."""
    random = np.random.default_rng([seed, number])
    person = records.draw_person(number, random)
    # The seed is part of the id, so that a cohort from another seed can be the external one.
    name = f"sim{seed}-{number + 1:04d}"
    [for_t1] = random.spawn(1)  # so that a change to the brains moves no record or series
    atrophy = Atrophy.drawn(person.atrophy, person.age, for_t1)
    volume = t1.simulate_t1(atrophy, for_t1, t1.SCANNERS[person.site])
    nibabel.save(nibabel.Nifti1Image(volume, t1.AFFINE), folder / "t1w" / f"{name}.nii.gz")
    series = bold.simulate_bold(bold.links(person.disconnection, random), random)
    write_tsv(folder / "series" / f"{name}.tsv", pd.DataFrame(series.round(4), columns=bold.REGIONS))
    files = {"t1w": f"t1w/{name}.nii.gz", "timeseries": f"series/{name}.tsv"}
    key = {"participant_id": name}
    return {**key, **records.record(person, random), **files}, {**key, **atrophy.volumes()}
