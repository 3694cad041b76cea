"""The `predict` workflow."""

from pathlib import Path

from neurocause.files import file_hash, write_tsv
from neurocause.settings import Settings
from neurocause.study.model import Prediction, load_model
from neurocause.study.opening import CohortSource
from neurocause.study.outputs import OutputFolder
from neurocause.study.store import STRUCTURE


def predict(
    model: str | Path, cohort: CohortSource, out: str | Path, *, settings: Settings | None = None
) -> Prediction:
    """Apply the model saved in a folder to a cohort, and write predictions.tsv."""
    settings = settings or Settings()
    trained = load_model(model)
    folder = OutputFolder(out, "predict", settings)
    prediction = trained.predict(cohort, settings)
    warnings = prediction.warnings + ["The model was trained on simulated data."] * trained.simulated
    details = {
        "pipelines": {trained.name: trained.recipe.description()},
        "warnings": warnings,
        "inputs": {"cohort": prediction.cohort.hashes, "model": file_hash(Path(model) / STRUCTURE)},
    }
    with folder.writing(prediction.cohort.excluded, **details) as draft:
        write_tsv(draft / "predictions.tsv", prediction.table)
    return Prediction(prediction.table, prediction.cohort, warnings)
