"""A simulated score that only reflects the site looks diagnostic, until the site is taken into account."""

import numpy as np
import pandas as pd

import neurocause as nc

if __name__ == "__main__":
    random, ill = np.random.default_rng(0), np.arange(200) % 2
    clinic = np.where(random.random(200) < 0.85, ill, 1 - ill)
    cohort = {
        "participant_id": [f"sim-{number}" for number in range(200)],
        "diagnosis": np.where(ill, "AD", "CN"),
        "site": np.where(clinic, "clinic", "community"),
        "score": random.normal(3 * clinic).round(2),
    }
    pd.DataFrame(cohort).to_csv("shortcut.tsv", sep="\t", index=False)

    result = nc.evaluate("shortcut.tsv", settings=nc.Settings(adjust=False, jobs=1))
    print(f"AUC without adjustment: {result.metric('auc')['value']:.2f}")
    for finding in result.audit.query("level == 'warning'").itertuples():
        print(f"{finding.subject}: {finding.finding}")
