"""Kill `neurocause evaluate` at 20 random moments. No file may be corrupt, and each run must end as an unkilled one.

python benchmarks/kills.py

The kills fall on two runs, each from an empty cache, so that every stage is hit. A moment is drawn from the time
that the run has left, after its start-up.
"""

import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from common import command, contents, timed

from neurocause import simulate_cohort
from neurocause.execution.cache import read_entry

RUNS, KILLS = 2, 10
CONFIG = 'folds = 2\ncognitive_tests = "use"\n[hgnn]\nepochs = 40\npatience = 40\ninner_folds = 2'


if __name__ == "__main__":
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table = simulate_cohort(folder / "cohort", 24)
        (folder / "c.toml").write_text(CONFIG)

        def evaluation(run: object) -> list[str]:
            places = "--out", folder / f"out-{run}", "--cache", folder / f"cache-{run}", "--config", folder / "c.toml"
            return command("evaluate", table, "--model", "hgnn,voxels", *places)

        whole, start_up = timed(evaluation("whole")), timed(evaluation("whole"))
        expected, kills, corrupt, same = contents(folder / "out-whole"), 0, 0, 0
        for run in range(RUNS):
            left = whole - start_up
            for kill in range(KILLS):
                process = subprocess.Popen(evaluation(run), start_new_session=True, stdout=subprocess.DEVNULL)
                time.sleep(start_up + (progress := random.uniform(0, 2 * left / (KILLS - kill + 1))))
                # The whole job, as a cluster kills it, or only its first process.
                (os.killpg if kill % 2 else os.kill)(process.pid, signal.SIGKILL)
                kills, left = kills + (process.wait() != 0), left - progress
                corrupt += sum(expected.get(path) != found for path, found in contents(folder / f"out-{run}").items())
                corrupt += sum(read_entry(path) is None for path in folder.glob(f"cache-{run}/*/[!.]*.npz"))
            timed(evaluation(run))
            same += contents(folder / f"out-{run}") == expected
    print(f"{kills} kills left {corrupt} corrupt files. {same} of {RUNS} runs ended with every file as without kills.")
