"""How the time of `evaluate` grows with the rows and the columns of a simulated table."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import show

import neurocause
from neurocause.cohort.cohort import Cohort
from neurocause.cohort.load import load_cohort

ROWS, COLUMNS = 300, 30


def simulated(folder: Path, rows: int, columns: int, block: str) -> Cohort:
    """Three classes and four sites. Five measures go with the class, and a twentieth of the cells are empty."""
    random = np.random.default_rng(0)
    stage = np.arange(rows) % 3
    values = random.normal(size=(rows, columns))
    values[:, :5] += 0.5 * stage[:, None]
    values[random.random(values.shape) < 0.05] = np.nan
    measures = pd.DataFrame(values.round(3)).add_prefix("measure_")
    people = {
        "participant_id": [f"p{number}" for number in range(rows)],
        "diagnosis": np.array(["CN", "MCI", "AD"])[stage],
        "site": random.choice(list("ABCD"), rows),
        "age": random.integers(60, 90, rows),
    }
    pd.DataFrame(people).join(measures).to_csv(folder / "participants.tsv", sep="\t", index=False)
    return load_cohort(folder / "participants.tsv", neurocause.Settings(blocks={block: ["measure_*"]} if block else {}))


def seconds(rows: int, columns: int, block: str = "") -> float:
    """Of processor time, on one core and with an empty cache."""
    with tempfile.TemporaryDirectory() as folder:
        cohort = simulated(Path(folder), rows, columns, block)
        settings = neurocause.Settings(jobs=1, threads=1, progress=False, cache=Path(folder) / "cache")
        started = time.process_time()
        neurocause.evaluate(cohort, models=f"{block}+logistic" if block else "clinical", settings=settings)
        return time.process_time() - started


def main() -> None:
    seconds(60, 6)  # loads the libraries
    found = {}
    for name, block in {"clinical": "", "block": "panel"}.items():
        base = seconds(ROWS, COLUMNS, block)
        found[name] = {
            f"seconds for {ROWS} × {COLUMNS}": base,
            "10 × rows": seconds(10 * ROWS, COLUMNS, block) / base,
            "10 × columns": seconds(ROWS, 10 * COLUMNS, block) / base,
            "100 × columns": seconds(ROWS, 100 * COLUMNS, block) / base,
        }
    show("Growth of the time that evaluate takes", pd.DataFrame(found).T, digits=1)


if __name__ == "__main__":
    main()
