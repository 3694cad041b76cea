"""Which network should HGNN and MediAD read by default? All are tested on the same folds.

python benchmarks/default_network.py [eyes] [demo] [abide]
"""

import sys
from functools import partial

import pandas as pd
from common import DATA, RESULTS, cached, show

from neurocause import Settings, evaluate, simulate_cohort
from neurocause.study.simulation import PARTICIPANTS

METHODS = ("tangent", "pearson", "partial", "braingan", "braingan-cohort")
SETTINGS = Settings(explain=False, cognitive_tests="use", jobs=1, progress=False)


def auc(cohort: str, model: str, method: str) -> float:
    table = DATA / cohort / "participants.tsv"
    if cohort == "demo" and not (table := RESULTS / "cohorts" / "demo" / "participants.tsv").exists():
        simulate_cohort(table.parent, PARTICIPANTS)
    metrics = evaluate(table, models=model, methods=method, settings=SETTINGS).metrics
    return float(metrics.query("metric == 'auc'")["value"].iloc[0])


if __name__ == "__main__":
    for name in sys.argv[1:] or ["eyes", "demo", "abide"]:
        models = ["hgnn", "svm", "mediad"] if name == "demo" else ["hgnn", "svm"]
        aucs = {
            model: {m: cached(f"default_network/{name}-{m}-{model}", partial(auc, name, model, m)) for m in METHODS}
            for model in models
        }
        show(name, pd.DataFrame(aucs))
