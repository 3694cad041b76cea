"""Do the explanations find what was planted in the simulated cohort, and nothing where there is nothing?

python benchmarks/biomarkers.py
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from common import DATA, remembered, show, simulated_table

from neurocause import Settings, evaluate, load_cohort
from neurocause.evaluation.design import Bench
from neurocause.evaluation.permutation import Shuffler, site_strata
from neurocause.explain.connections import TOP, corrected_p_values
from neurocause.explain.maps import BRAIN_LEVEL, importance_map
from neurocause.models.attributions import scan_attributions
from neurocause.models.confounders import design
from neurocause.participants import participant_weights
from neurocause.simulate import bold, t1
from neurocause.study.planning import choose_pipelines

PEOPLE, SHUFFLES = 120, 100  # as many people as the demo has


def first(people: int) -> Any:
    cohort = load_cohort(simulated_table())
    return replace(cohort, rows=cohort.rows[:people])


def planted_connections() -> dict[str, Any]:
    planted = {(edge.source, edge.target) for edge in bold.true_edges().query("loss_per_stage > 0").itertuples()}
    found = {}
    for pipeline in ("braingan+hgnn", "braingan+svm", "pearson+svm"):
        top = evaluate(first(PEOPLE), models=pipeline).explanations["connections"][:TOP]
        listed = set(zip(top["source"], top["target"], strict=True))
        found[pipeline] = {
            "planted pairs in the top 10": len({*map(frozenset, listed)} & {*map(frozenset, planted)}),
            "with the right arrow": len(
                planted & set(zip(*top[top["arrow"]][["source", "target"]].to_numpy().T, strict=True))
            ),
            "significant": int((top["p_corrected"] <= 0.05).sum()),
        }
    return found


def false_alarms(cohort: Any, method: str, shuffles: int) -> float:
    """The share of shuffles of the labels in which any connection is significant."""
    bench, random = Bench(cohort, None, Settings()), np.random.default_rng(0)
    recipe = bench.recipe(*choose_pipelines(cohort, f"{method}+svm", None, Settings()))
    networks = np.asarray(bench.inputs.visits(recipe).networks)
    covariates = design(cohort.confounders.join(cohort.rows.filter(["age"])))
    shuffle, weights = Shuffler(bench.rows.groups, site_strata(cohort)), participant_weights(bench.rows.groups)
    coding, alarms = np.arange(len(cohort.schema.classes), dtype=float)[:, None], 0
    for _ in range(shuffles):
        labels = random.permutation(cohort.labels)
        p_values = corrected_p_values(
            networks, labels, coding, weights, covariates, lambda own=labels: shuffle(own, random)
        )
        alarms += p_values.min() <= 0.05
    return alarms / shuffles


def attribution() -> dict[str, Any]:
    """MediAD is trained on 80 people, and its map is taken on 40 others."""
    cohort, found = first(PEOPLE), {}
    bench, known = Bench(cohort, None, Settings()), np.arange(PEOPLE) < 80
    recipe = bench.recipe(replace(*choose_pipelines(cohort, "mediad", None, Settings()), method=None))
    visits, random = bench.inputs.visits(recipe), np.random.default_rng(0)
    fitted, _ = recipe.fit(visits[known], bench.rows[known])
    brain = np.asarray(visits.volumes[:10], dtype=np.float32).mean(axis=0)
    planted = recipe.grid.resample(t1.medial_temporal_mask().astype(np.float32), t1.AFFINE) > 0.5
    for name in ("trained", "weights randomised"):
        slope = scan_attributions(fitted, visits[~known], bench.contrasts[0])["volumes"].slope
        importance, inside = (
            importance_map(slope[None, None], brain, recipe.grid)[brain > BRAIN_LEVEL],
            planted[brain > BRAIN_LEVEL],
        )
        found[name] = {
            "planted share of the brain": inside.mean(),
            "of the top 2% of the map": inside[importance >= np.quantile(importance, 0.98)].mean(),
            "mean inside / outside": float(importance[inside].mean() / importance[~inside].mean()),
        }
        model = fitted.classifier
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
        show(measure.__name__, pd.DataFrame(remembered(f"biomarkers/{measure.__name__}", measure)).T)
