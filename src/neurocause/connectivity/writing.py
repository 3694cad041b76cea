"""Each visit's network as two tables: every weight, and the edges that were found."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import KEYS, Cohort, file_stem
from neurocause.connectivity.base import Network
from neurocause.execution.parallel import run_tasks
from neurocause.files import write_tsv
from neurocause.settings import Settings


def write_networks(networks: Sequence[Network], cohort: Cohort, folder: Path, settings: Settings) -> None:
    """`networks` are those of the cohort's rows, in order."""
    regions, keys = np.array(cohort.schema.regions), cohort.rows[KEYS].to_numpy()
    tasks = ((network, regions, folder, file_stem(*key)) for key, network in zip(keys, networks, strict=True))
    run_tasks(_write_network, tasks, len(keys), "Writing", settings)


def _write_network(network: Network, regions: np.ndarray, folder: Path, stem: str) -> None:
    weights = pd.DataFrame(network.weights, columns=regions)
    weights.insert(0, "source", regions, allow_duplicates=True)
    write_tsv(folder / f"{stem}_weights.tsv", weights)
    sources, targets = np.nonzero(network.edges)
    edges = {
        "source": regions[sources],
        "target": regions[targets],
        "weight": network.weights[network.edges],
        "direction_confidence": network.confidence[network.edges],
    }
    write_tsv(folder / f"{stem}_edges.tsv", pd.DataFrame(edges).sort_values("weight", key=abs, ascending=False))
