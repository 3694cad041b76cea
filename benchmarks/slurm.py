"""Evaluate on SLURM jobs that run out of time, and compare every file with that of one machine.

python benchmarks/slurm.py [INTERFACE]

It submits jobs of one minute to the default partition, and works in benchmarks/results, which the nodes must see.
INTERFACE is the network between them. The default, `lo`, suits a SLURM that runs on this machine alone.
"""

import sys
import tempfile
from pathlib import Path

from common import RESULTS, command, contents, timed
from dask_jobqueue import SLURMCluster

from neurocause import simulate_cohort

if __name__ == "__main__":
    RESULTS.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=RESULTS) as name:
        folder, interface = Path(name), sys.argv[1] if sys.argv[1:] else "lo"
        table = simulate_cohort(folder / "cohort", 48)

        def evaluation(run: str, *options: str) -> float:
            return timed(
                command("evaluate", table, "--out", folder / run, "--cache", folder / f"{run}.cache", *options)
            )

        job = {"cores": 1, "memory": "4GB", "walltime": "00:01:00", "log_directory": str(folder / "logs")}
        with SLURMCluster(
            **job, interface=interface, scheduler_options={"dashboard_address": "127.0.0.1:0"}
        ) as cluster:
            cluster.adapt(minimum_jobs=2, maximum_jobs=2)
            seconds = evaluation("slurm", "--scheduler", cluster.scheduler_address)
        logs = [path.read_text() for path in folder.glob("logs/*.err")]
        print(
            f"{seconds:.0f} s on {len(logs)} jobs, of which {sum('TIME LIMIT' in log for log in logs)} ran out of time."
        )
        print(f"{evaluation('local'):.0f} s on this machine.")
        expected, found = contents(folder / "local"), contents(folder / "slurm")
    different = [str(path) for path in expected | found if expected.get(path) != found.get(path)]
    print(f"Of {len(expected)} files, these differ: {different}")
