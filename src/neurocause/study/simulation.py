"""The `simulate` and `demo` workflows."""

from pathlib import Path

import nibabel
import numpy as np
import pandas as pd

from neurocause.cohort.cohort import KEYS
from neurocause.cohort.places import centres_path
from neurocause.errors import InputError
from neurocause.evaluation.result import Evaluation
from neurocause.execution.outputs import OutputFolder
from neurocause.execution.parallel import run_tasks
from neurocause.files import write_json, write_tsv
from neurocause.settings import Settings
from neurocause.simulate import bold, records, t1
from neurocause.study.evaluate import evaluate
from neurocause.study.networks import estimate_networks

PARTICIPANTS = 120
MAX_PARTICIPANTS = 100_000


def simulate_cohort(out: str | Path, participants: int = PARTICIPANTS, *, settings: Settings | None = None) -> Path:
    """Simulate `participants` by the seed of `settings`, with their truth/, in `out`. Returns their table's path."""
    settings = settings or Settings()
    if not 1 <= participants <= MAX_PARTICIPANTS:
        raise InputError(f"--participants is {participants}. Choose a number from 1 to {MAX_PARTICIPANTS}.")
    folder = OutputFolder(out, "simulate", settings)
    with folder.writing(pd.DataFrame(columns=[*KEYS, "reason"]), participants=participants, simulated=True) as draft:
        for name in ("t1w", "series"):
            (draft / name).mkdir()
        tasks = ((draft, number, settings.seed) for number in range(participants))
        rows = run_tasks(_simulate_person, tasks, participants, "Simulating", settings)
        write_tsv(draft / "participants.tsv", pd.DataFrame(rows))
        write_json(draft / "participants.json", records.DESCRIPTIONS)
        write_tsv(centres_path(draft / "participants.tsv"), bold.region_centres())
        write_tsv(draft / "truth" / "edges.tsv", bold.true_edges())
    return folder.path / "participants.tsv"


def demo(out: str | Path = "neurocause-demo", *, settings: Settings | None = None) -> Evaluation:
    """Simulate a cohort in `out`. Under `settings`, evaluate both papers' pipelines and estimate its networks."""
    settings = settings or Settings()
    if "folds" not in settings.model_fields_set:
        settings = settings.model_copy(update={"folds": 3})  # to finish in a few minutes
    folder = OutputFolder(out, "demo", settings)
    with folder.writing(None, simulated=True) as draft:
        table = simulate_cohort(draft / "cohort", PARTICIPANTS, settings=settings)
        result = evaluate(table, draft / "evaluation", settings=settings)
        estimate_networks(table, draft / "connectivity", settings=settings)
        for file in (draft / "evaluation").iterdir():
            file.rename(draft / ("evaluation.json" if file.name == "run.json" else file.name))
        (draft / "evaluation").rmdir()
    return result


def _simulate_person(folder: Path, number: int, seed: int) -> dict[str, object]:
    random = np.random.default_rng([seed, number])
    person = records.draw_person(number, random)
    # The seed is part of the id, so that a cohort from another seed can be the external one.
    name = f"sim{seed}-{number + 1:04d}"
    volume = t1.simulate_t1(person.atrophy, person.age, random)
    nibabel.save(nibabel.Nifti1Image(volume, t1.AFFINE), folder / "t1w" / f"{name}.nii.gz")
    series = bold.simulate_bold(bold.links(person.disconnection, random), random)
    write_tsv(folder / "series" / f"{name}.tsv", pd.DataFrame(series.round(4), columns=bold.REGIONS))
    files = {"t1w": f"t1w/{name}.nii.gz", "timeseries": f"series/{name}.tsv"}
    return {"participant_id": name, **records.record(person, random), **files}
