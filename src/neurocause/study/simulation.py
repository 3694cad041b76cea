"""The `simulate` and `demo` workflows."""

from pathlib import Path

import pandas as pd

from neurocause.cohort.cohort import KEYS
from neurocause.errors import InputError
from neurocause.evaluation.result import Evaluation
from neurocause.execution.outputs import OutputFolder
from neurocause.settings import Settings
from neurocause.simulate.cohort import write_cohort
from neurocause.study.evaluate import evaluate
from neurocause.study.networks import estimate_networks

PARTICIPANTS, MAX_PARTICIPANTS = 120, 100_000


def simulate_cohort(out: str | Path, participants: int = PARTICIPANTS, *, settings: Settings | None = None) -> Path:
    """Simulate `participants` by the seed of `settings`, with their truth/, in `out`. Returns their table's path."""
    settings = settings or Settings()
    if not 1 <= participants <= MAX_PARTICIPANTS:
        raise InputError(f"--participants is {participants}. Choose a number from 1 to {MAX_PARTICIPANTS}.")
    folder = OutputFolder(out, "simulate", settings)
    with folder.writing(pd.DataFrame(columns=[*KEYS, "reason"]), participants=participants, simulated=True) as draft:
        write_cohort(draft, participants, settings)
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
