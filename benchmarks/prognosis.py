"""Numbers and times to an event, beside scikit-survival and scikit-learn on the same folds.

python benchmarks/prognosis.py [metrics|paquid|visits|true_risks|scans|numbers|shuffled] ...
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
import pandas as pd
from common import DATA, cached, show, simulated_table
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv import metrics as theirs
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

from neurocause import Settings, evaluate, import_cohort, load_cohort
from neurocause.evaluation.survival_metrics import survival_metrics

QUIET = Settings(progress=False, explain=False, cognitive_tests="use")
FOLLOW_UP = {"time": "time", "event": "event", "settings": QUIET}
SHUFFLES = 200


def table(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t", dtype={"participant_id": str})


def paquid_rows() -> pd.DataFrame:
    rows = table(DATA / "paquid" / "follow_up.tsv").rename(columns={"status": "event"})
    return rows.assign(participant_id=[f"p{row}" for row in rows.index])


def follow_up(dementia: np.ndarray, death: np.ndarray, random: np.random.Generator) -> dict[str, np.ndarray]:
    """Simulated from constant yearly hazards, with dropout within twelve years; and the true 5-year risk."""
    ends = np.stack(
        [random.uniform(0.5, 12, len(death)), *(random.exponential(1 / each) for each in (dementia, death))]
    )
    risk = dementia / (dementia + death) * -np.expm1(-5 * (dementia + death))
    return {"time": ends.min(axis=0), "event": ends.argmin(axis=0), "true_risk": risk}


def by_pipeline(result: Any, names: list[str]) -> dict[str, Any]:
    return result.metrics.pivot_table("value", "metric", "pipeline", sort=False).loc[names].to_dict()


def metrics() -> dict[str, Any]:
    """The largest difference from scikit-survival over 20 simulated tables, with no tied times or competing event."""
    gaps = []
    for random in map(np.random.default_rng, range(20)):
        risks = random.uniform(0.05, 0.9, 300).round(2)
        rows = pd.DataFrame(follow_up(risks / 4, np.full(300, 1e-9), random)).assign(risk_5=risks)
        y, ours = Surv.from_arrays(rows["event"] == 1, rows["time"]), survival_metrics(rows, np.full(300, 1 / 300), [5])
        expected = {
            "c_index": theirs.concordance_index_ipcw(y, y, risks, tau=5)[0],
            "auc_5": theirs.cumulative_dynamic_auc(y, y[kept := y["time"] > 0], risks[kept], [5])[0][0],
            "brier_5": theirs.brier_score(y, y, 1 - risks, [5])[1][0],
        }
        gaps.append({name: abs(ours[name][0] - value) for name, value in expected.items()})
    return {"largest difference": pd.DataFrame(gaps).max().map("{:.0e}".format).to_dict()}


def peers(rows: pd.DataFrame, fields: list[str], folds: pd.Series) -> dict[str, Any]:
    """A model of each cause, from whose hazards the 10-year risk is summed."""
    forest = RandomSurvivalForest(300, min_samples_leaf=15, random_state=0)
    steps, found = np.linspace(0, 10, 501), {}
    for name, model in {"scikit-survival's Cox": CoxPHSurvivalAnalysis(), "its survival forest": forest}.items():
        risks = np.zeros(len(rows))
        for test in (folds.to_numpy() == fold for fold in folds.unique()):
            X, hazards = rows[fields].fillna(rows[fields][~test].mean()).to_numpy(), []
            for cause in sorted(set(rows["event"]) - {0}):
                model.fit(X[~test], Surv.from_arrays(rows["event"][~test] == cause, rows["time"][~test]))
                curves = np.pad(model.predict_cumulative_hazard_function(X[test], return_array=True), [(0, 0), (1, 0)])
                hazards.append(curves[:, np.searchsorted(model.unique_times_, steps, side="right")])
            risks[test] = (np.exp(-sum(hazards))[:, :-1] * np.diff(hazards[0])).sum(axis=1)
        measured = survival_metrics(rows.assign(risk_10=risks), np.full(len(rows), 1 / len(rows)), [10])
        found[name] = {metric: value for metric, (value, _) in measured.items()}
    return found


def beside_peers(rows: pd.DataFrame, cohort: Any, models: str) -> dict[str, Any]:
    result = evaluate(cohort, models=models, horizon=10, **FOLLOW_UP)
    folds = rows.merge(result.predictions.drop_duplicates("participant_id"), on="participant_id")["fold"]
    fields = [name for name in rows if name.casefold() in result.cohort.schema.features]
    return by_pipeline(result, list(result.metrics["metric"].unique())) | peers(rows, fields, folds)


def paquid() -> dict[str, Any]:
    return beside_peers(rows := paquid_rows(), rows, "clinical,rf,boosting,svm")


def visits() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        path = import_cohort("visits", DATA / "paquid" / "visits.tsv", folder).table
        return beside_peers(table(path), path, "clinical,demographics,rf")


def true_risks() -> dict[str, Any]:
    """2,000 simulated people with six fields, of which two bear on dementia, one on death, and one on both."""
    errors = []
    for random in map(np.random.default_rng, range(5)):
        X = random.normal(size=(2000, 6))
        hazards = 0.04 * np.exp(X @ [0.8, -0.5, 0.4, 0, 0, 0]), 0.05 * np.exp(X @ [0, 0, 0.7, 0.5, 0, 0])
        rows = pd.DataFrame(X).add_prefix("marker_").assign(**follow_up(*hazards, random))
        rows = rows.assign(participant_id=[f"p{row}" for row in rows.index])
        result = evaluate(rows.drop(columns="true_risk"), models="clinical,svm,boosting,rf", horizon=5, **FOLLOW_UP)
        tested = result.predictions.merge(rows[["participant_id", "true_risk"]])
        errors.append((tested["risk_5"] - tested["true_risk"]).abs().groupby(tested["pipeline"], sort=False).mean())
    return pd.DataFrame(errors).agg(["mean", "max"]).rename(lambda name: f"{name} error").to_dict()


def scans() -> dict[str, Any]:
    """Simulated brains, whose hippocampi set the hazard beside age. The record has age, sex and education."""
    path, random = simulated_table(), np.random.default_rng(0)
    rows = table(path).merge(table(path.parent / "truth" / "volumes.tsv"))
    loss, age = (-StandardScaler().fit_transform(rows[["hippocampi_ml", "age"]]) * [1, -1]).T
    outcome = follow_up(0.08 * np.exp(0.9 * loss + 0.3 * age), 0.04 * np.exp(0.7 * age), random)
    truth = pd.DataFrame(outcome).rename(columns={"true_risk": "risk_5"})
    rows = rows[["participant_id", "age", "sex", "education"]].assign(t1w=[path.parent / name for name in rows["t1w"]])
    cohort = load_cohort(rows.join(truth[["time", "event"]]), descriptions={"t1w": {"Preprocessed": True}})
    result = evaluate(cohort, models="mediad,clinical,voxels", horizon=5, **FOLLOW_UP)
    found = by_pipeline(result, ["c_index", "auc_5", "brier_5", "predicted_5", "observed_5"])
    for row in result.comparisons.itertuples():
        found[row.against]["mediad's gain"] = f"{row.difference:.3f} ({row.ci_low:.3f} to {row.ci_high:.3f})"
    ceiling = survival_metrics(truth, np.full(len(rows), 1 / len(rows)), [5])
    return found | {"the true risks": {name: ceiling[name][0] for name in found["mediad"]}}


def beside_ridge(result: Any, ids: pd.Series, X: np.ndarray, steps: list[Any]) -> dict[str, Any]:
    tested = ids.to_frame().merge(result.predictions.drop_duplicates("participant_id"), how="left")
    y, predicted = tested["observed"].to_numpy(), np.zeros(len(ids))
    for test in (tested["fold"].to_numpy() == fold for fold in tested["fold"].unique()):
        ridge = make_pipeline(*steps, RidgeCV(np.logspace(-2, 7, 37))).fit(X[~test], y[~test])
        predicted[test] = ridge.predict(X[test])
    ridge = {"r2": r2_score(y, predicted), "mae": np.abs(y - predicted).mean()}
    return by_pipeline(result, ["r2", "mae", "coverage"]) | {"scikit-learn's RidgeCV": ridge}


def numbers() -> dict[str, Any]:
    ixi = table(DATA / "measures" / "ixi_thickness.tsv").drop(columns="sex")
    result = evaluate(ixi, models="clinical,svm,rf,boosting", outcome="age", settings=QUIET)
    age = beside_ridge(result, ixi["participant_id"], ixi.iloc[:, 2:].to_numpy(), [StandardScaler()])
    oasis = table(DATA / "oasis1" / "participants.tsv")[["participant_id", "mmse", "t1w"]].dropna()
    oasis["t1w"] = [DATA / "oasis1" / name for name in oasis["t1w"]]
    result = evaluate(load_cohort(oasis, descriptions={"t1w": {"Preprocessed": True}}), outcome="mmse", settings=QUIET)
    voxels = np.stack([nibabel.load(path).get_fdata(dtype=np.float32)[::2, ::2, ::2].ravel() for path in oasis["t1w"]])
    voxels /= np.nanmedian(np.where(voxels > 0, voxels, np.nan), axis=1, keepdims=True)
    mmse = beside_ridge(result, oasis["participant_id"], voxels, [StandardScaler()])
    return {f"{title}: {name}": own for title, each in {"age": age, "MMSE": mmse}.items() for name, own in each.items()}


def shuffled() -> dict[str, Any]:
    """300 people drawn from real tables, with their outcomes shuffled."""
    ixi = table(DATA / "measures" / "ixi_thickness.tsv").drop(columns="sex").iloc[:, :22]
    cases = {
        "c_index": (paquid_rows(), ["time", "event"], 0.5, {"horizon": 10, **FOLLOW_UP}),
        "r2": (ixi, ["age"], 0, {"outcome": "age", "settings": QUIET}),
    }
    found = {}
    for metric, (everyone, columns, chance, options) in cases.items():
        estimates = []
        for seed in range(SHUFFLES):
            rows = everyone.sample(300, random_state=seed).reset_index(drop=True)
            rows[columns] = rows[columns].sample(frac=1, random_state=SHUFFLES + seed).to_numpy()
            estimates.append(evaluate(rows, models="clinical", **options).metric(metric))
        values = pd.DataFrame(estimates)
        covers = (values["ci_low"] <= chance) & (values["ci_high"] >= chance)
        found[metric] = {"mean": values["value"].mean(), "covers chance": covers.mean()}
        found[metric]["above chance"] = (values["ci_low"] > chance).mean()
    return found


if __name__ == "__main__":
    parts = {each.__name__: each for each in (metrics, paquid, visits, true_risks, scans, numbers, shuffled)}
    for name in sys.argv[1:] or parts:
        show(name, pd.DataFrame(cached(f"prognosis/{name}", parts[name])).T.astype(object).fillna(""))
