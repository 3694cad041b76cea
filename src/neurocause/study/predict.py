"""The `predict` workflow."""

from pathlib import Path

import pandas as pd

from neurocause.evaluation.shift import is_scarcer
from neurocause.execution.outputs import OutputFolder
from neurocause.features.opening import CohortSource
from neurocause.files import file_hash, write_tsv
from neurocause.persistence.store import STRUCTURE
from neurocause.prediction.model import Model, Prediction, Prevalence
from neurocause.prediction.prevalence import predictive_values
from neurocause.settings import Settings
from neurocause.study.saving import load_model


def predict(
    model: str | Path,
    cohort: CohortSource,
    out: str | Path,
    *,
    explain: bool = False,
    prevalence: Prevalence = None,
    settings: Settings | None = None,
) -> Prediction:
    """Apply the `model` saved in a folder to a `cohort`, under these `settings`, and write predictions.tsv in `out`.

    `explain` adds a page per person. `prevalence` says how common the classes are among these people.
    """
    settings = settings or Settings()
    trained = load_model(model)
    folder = OutputFolder(out, "predict", settings)
    prediction = trained.predict(cohort, settings, prevalence)
    details = {
        "pipelines": {part.name: part.description() for part in trained.predictor.parts},
        "prevalence": dict(zip(trained.classes, prediction.prevalence.tolist(), strict=True)),
        "warnings": prediction.warnings,
        "inputs": {"cohort": prediction.cohort.hashes, "model": file_hash(Path(model) / STRUCTURE)},
    }
    with folder.writing(prediction.cohort.excluded, **details) as draft:
        write_tsv(draft / "predictions.tsv", prediction.table)
        if trained.norms:
            write_tsv(draft / "centiles.tsv", prediction.centiles)
        prediction.cohort.origin.write_unmatched(draft)
        if (values := _predictive_values(trained, prediction, prevalence is not None)) is not None:
            write_tsv(draft / "predictive_values.tsv", values)
        if explain:
            from neurocause.prediction.reasons import write_personal_pages  # loads matplotlib

            write_personal_pages(trained, prediction, draft / "explanations", settings)
    return prediction


def _predictive_values(model: Model, prediction: Prediction, is_restated: bool) -> pd.DataFrame | None:
    """Only the balanced decision keeps its measured sensitivities at another prevalence."""
    recorded = 1 - model.lacking(prediction.cohort).mean()
    if any(is_scarcer(share, model.profile.recorded.get(str(name), 1)) for name, share in recorded.items()):
        return None
    for rule in ["balanced"] if is_restated else [prediction.decision, "balanced"]:
        if (confusion := model.performance.get(f"confusion {rule}")) is not None:
            column = "predicted" if rule == prediction.decision else "predicted_balanced"
            return predictive_values(confusion, prediction.prevalence).assign(column=column)
    return None
