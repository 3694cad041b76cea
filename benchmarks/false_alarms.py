"""How often `check` asks about a clean table or leaves out one of its fields. The tables are simulated.

python benchmarks/false_alarms.py

Each has a clinic's usual fields with real effects, biomarkers with an AUC of up to 0.96, and noise of several shapes.
The markers are tried under their usual names, and under names that say nothing.
"""

import tempfile
from collections import Counter
from itertools import product
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from common import show

import neurocause as nc
from neurocause.features.leaks import leaks_among

SIZES, RUNS = (60, 200, 1000), 100
MARKERS = ["ptau217", "abeta42", "hippocampus", "mta", "wmh"]


def clean_table(people: int, classes: int, random: np.random.Generator) -> pd.DataFrame:
    stage = np.arange(people) % classes
    ill = stage / (classes - 1)

    def sign(size: float) -> np.ndarray:
        return random.normal(size * ill)

    fields = {
        "age": (70 + 7 * sign(0.5)).round(),
        "sex": random.choice(["F", "M"], people),
        "education": (15 - 3 * sign(0.3)).clip(4, 22).round(),
        "apoe4": random.binomial(2, 0.15 + 0.25 * ill),
        "hypertension": random.choice(["yes", "no"], people),
        "mmse": (28.8 - (1.2 + 2 * ill) * sign(1.8)).clip(0, 30).round(),
        "faq": (4 * sign(3) - 3).clip(0, 30).round(),
        "ptau217": np.exp(0.5 * sign(random.uniform(1, 2.5)) - 1).round(3),
        "abeta42": (1250 - 350 * sign(random.uniform(1, 2))).clip(200, 1700).round(),
        "hippocampus": (7300 - 850 * sign(random.uniform(0.5, 2))).round(),
        "mta": (1 + 0.9 * sign(1.2)).clip(0, 4).round(),
        "wmh": np.exp(1 + sign(0.4)).round(1),
        "x1": random.normal(size=people).round(2),
        "x2": random.poisson(2, people),
        "x3": random.choice([*"abcd"], people, p=[0.5, 0.3, 0.15, 0.05]),
        "x4": (random.random(people) < 0.15).astype(int),
        "x5": pd.Series(random.gamma(2, 10, people)).where(random.random(people) < 0.4, 0).round(),
    }
    table = pd.DataFrame(fields).mask(random.random((people, len(fields))) < 0.05)
    diagnoses = np.array(["CN", "AD"] if classes == 2 else ["CN", "MCI", "AD"])[stage]
    return table.assign(participant_id=[f"p{n}" for n in range(people)], diagnosis=diagnoses)


def alarms(people: int, classes: int, named: bool, seed: int) -> list[str]:
    rows = clean_table(people, classes, np.random.default_rng([seed, people, classes, named]))
    rows = rows if named else rows.rename(columns={name: f"q{n}" for n, name in enumerate(MARKERS)})
    with tempfile.TemporaryDirectory() as folder:
        rows.to_csv(table := Path(folder) / "t.csv", index=False)
        checked = nc.check(table)
    unused = set(rows) - {*checked.schema.features, "participant_id", "diagnosis"}
    return [f"asked: {q.column}" for q in checked.questions] + [f"lost: {n}" for n in (*unused, *leaks_among(checked))]


if __name__ == "__main__":
    shares, causes = {}, Counter()
    for people, classes, named in product(SIZES, (2, 3), (True, False)):
        found = joblib.Parallel(-1)(joblib.delayed(alarms)(people, classes, named, seed) for seed in range(RUNS))
        shares[f"{classes} classes, {'usual' if named else 'unknown'} names", people] = np.mean([*map(bool, found)])
        causes.update(cause for each in found for cause in each)
    show(f"Share of {RUNS} tables with an alarm, by people", pd.Series(shares).unstack(), 2)
    print(f"\nIn all: {np.mean([*shares.values()]):.1%}. Causes: {dict(causes)}")
