"""A new kind of input: one class, and one line in the registry. The recordings are simulated."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import signal

import neurocause as nc
from neurocause.features.extractor import Extractor
from neurocause.features.inputs import INPUTS


@dataclass(frozen=True)
class BandPower(Extractor):
    """The log power of each EEG channel in the delta, theta, alpha and beta bands."""

    hertz: float = 100

    def extract_visit(self, path: Path) -> np.ndarray:
        frequencies, power = signal.welch(np.load(path), self.hertz, axis=0)
        bands = np.digitize(frequencies, [1, 4, 8, 13, 30])
        return np.log([power[bands == band].mean(axis=0) for band in (1, 2, 3, 4)])


INPUTS["eeg"] = BandPower

# Patients have more theta.
random, folder = np.random.default_rng(0), Path("eeg-cohort")
folder.mkdir(exist_ok=True)
people = pd.DataFrame({"participant_id": [f"p{n:02}" for n in range(60)], "diagnosis": ["CN", "AD"] * 30})
people["age"], people["eeg"] = random.integers(60, 90, 60), people["participant_id"] + ".npy"
theta = np.sin(2 * np.pi * 6 * np.arange(2000) / 100)[:, None]
for diagnosis, file in zip(people["diagnosis"], people["eeg"], strict=True):
    strength = random.normal(0.3 if diagnosis == "AD" else 0.15, 0.08)
    np.save(folder / file, random.normal(size=(2000, 8)) + strength * theta)
people.to_csv(table := folder / "participants.tsv", sep="\t", index=False)

settings = nc.Settings(jobs=1)
result = nc.evaluate(table, settings=settings)  # eeg+logistic joins the default ensemble
print(f"AUC: {result.metric('auc')['value']:.2f}", result.blocks[["block", "alone", "gain"]], sep="\n")
nc.train(table, "eeg-model", model="eeg+logistic", settings=settings)
print(nc.load_model("eeg-model").predict(table, settings).table.head())
