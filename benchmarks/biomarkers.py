"""Do the explanations find what was planted in the simulated cohort, and nothing where there is nothing?

python benchmarks/biomarkers.py
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from common import DATA, cached, show, simulated_table

from neurocause import Settings, evaluate, load_cohort
from neurocause.evaluation.design import StudyDesign
from neurocause.explain.connections import TOP, corrected_p_values
from neurocause.explain.maps import BRAIN_LEVEL, importance_map
from neurocause.features.dataset import RECORD, SERIES
from neurocause.models.attributions import class_contrasts, scan_attributions
from neurocause.models.confounders import design
from neurocause.simulate import bold, t1
from neurocause.statistics.design import Design
from neurocause.study.pipelines import PipelineSpec

PEOPLE, SHUFFLES = 120, 100  # as many people as the demo has
TRAINED = 80


def first(people: int) -> Any:
    cohort = load_cohort(simulated_table())
    return replace(cohort, rows=cohort.rows[:people])


def planted_connections() -> dict[str, Any]:
    planted = {(edge.source, edge.target) for edge in bold.true_edges().query("loss_per_stage > 0").itertuples()}
    found = {}
    for pipeline in ("braingan+hgnn", "braingan+svm", "pearson+svm"):
        top = evaluate(first(PEOPLE), models=pipeline).explanations["connections"][:TOP]
        listed = set(zip(top["source"], top["target"], strict=True))
        arrows = {(edge.source, edge.target) for edge in top[top["arrow"]].itertuples()}
        found[pipeline] = {
            "planted pairs in the top 10": len({*map(frozenset, listed)} & {*map(frozenset, planted)}),
            "with the right arrow": len(planted & arrows),
            "significant": int((top["p_corrected"] <= 0.05).sum()),
        }
    return found


def false_alarms(cohort: Any, method: str, shuffles: int) -> float:
    """The share of shuffles of the labels in which any connection is significant."""
    settings, random = Settings(), np.random.default_rng(0)
    study = StudyDesign.of(cohort, settings)
    predictor = PipelineSpec(f"{method}+svm", "svm", (SERIES,), method).part(cohort, settings)
    networks = np.asarray(predictor.extract(study.X, settings)[SERIES].values, dtype=np.float32)
    covariates = design(cohort.confounders.join(cohort.rows.filter(["age"])))
    links = {"participants": study.labels.participants, "families": study.labels.groups, "sites": cohort.sites}
    alarms = 0
    for seed in range(shuffles):
        shuffled = Design(random.permutation(cohort.labels), covariates, **links)
        alarms += corrected_p_values(networks, shuffled, seed).min() <= 0.05
    return alarms / shuffles


def attribution() -> dict[str, Any]:
    """MediAD is trained on 80 people, and its map is taken on 40 others."""
    cohort, settings, random = first(PEOPLE), Settings(), np.random.default_rng(0)
    study, known = StudyDesign.of(cohort, settings), np.arange(PEOPLE) < TRAINED
    fitted = PipelineSpec("mediad", "mediad", ("t1w", RECORD)).part(cohort, settings)
    fitted.fit(study.X[known], study.labels[known], settings=settings)
    X, grid = fitted.transform(fitted.extract(study.X, settings)), fitted.inputs["t1w"].grid
    brain = np.asarray(X["t1w"].values[:10], dtype=np.float32).mean(axis=0)
    planted = grid.resample((t1.medial_temporal_mask() | t1.ventricle_mask()).astype(np.float32), t1.AFFINE) > 0.5
    inside = planted[brain > BRAIN_LEVEL]
    [contrast] = class_contrasts(len(cohort.schema.classes), cohort.schema.staged)
    found = {}
    for name in ("trained", "weights randomised"):
        slope = scan_attributions(fitted, X[~known], contrast)["volumes"].slope
        importance = importance_map(slope[None, None], brain, grid)[brain > BRAIN_LEVEL]
        found[name] = {
            "planted share of the brain": inside.mean(),
            "of the top 2% of the map": inside[importance >= np.quantile(importance, 0.98)].mean(),
            "mean inside / outside": float(importance[inside].mean() / importance[~inside].mean()),
        }
        model = fitted.estimator
        for weights in [*(each for member in model.members_ for each in member.values()), model.paths_[0].coef_]:
            weights[...] = random.permutation(weights.ravel()).reshape(weights.shape)
    return found


def null_rates() -> dict[str, Any]:
    eyes = load_cohort(DATA / "eyes" / "participants.tsv")
    return {
        name: {"share of shuffles": false_alarms(cohort, "braingan", SHUFFLES)}
        for name, cohort in [("simulated", first(PEOPLE)), ("eyes", eyes)]
    }


if __name__ == "__main__":
    for measure in (planted_connections, attribution, null_rates):
        show(measure.__name__, pd.DataFrame(cached(f"biomarkers/{measure.__name__}", measure)).T)
