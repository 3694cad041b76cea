"""BOLD from a linear neural model with known directed links.

    τ · dz/dt = −z + Wᵀz + u

Each region's input u switches between rest and short bursts. Its activity z is convolved with a
double-gamma haemodynamic response whose delay differs by region, sampled every TR, and given noise.
"""

import numpy as np
import pandas as pd
from scipy import linalg, signal, stats

TR = 2.0
TIME_POINTS = 240
# Roughly where the right hemisphere's lie, in MNI millimetres.
_AREAS = {
    "Entorhinal": (24, -4, -32),
    "Hippocampus": (28, -22, -14),
    "PostCingulate": (7, -44, 26),
    "Precuneus": (9, -60, 46),
    "Angular": (46, -62, 36),
    "MedialFrontal": (8, 52, 16),
    "Visual": (14, -88, 2),
    "Motor": (40, -18, 56),
}
REGIONS = [f"{area}_{side}" for side in "LR" for area in _AREAS]
# Source, target, strength, and the share of it that is lost per stage of disease.
_WITHIN_HEMISPHERE = [
    ("Entorhinal", "Hippocampus", 0.6, 0.35),
    ("Hippocampus", "PostCingulate", 0.6, 0.35),
    ("PostCingulate", "Precuneus", 0.5, 0.25),
    ("PostCingulate", "MedialFrontal", 0.5, 0.25),
    ("Precuneus", "Angular", 0.5, 0.3),
    ("Visual", "Angular", 0.45, 0.0),
    ("MedialFrontal", "Motor", -0.4, 0.0),
]
_LINKS = [(f"{a}_{side}", f"{b}_{side}", *rest) for side in "LR" for a, b, *rest in _WITHIN_HEMISPHERE]
_LINKS += [("Visual_L", "Visual_R", 0.5, 0.0), ("Motor_R", "Motor_L", 0.5, 0.0)]

_STEP, _NEURAL_TIME, _BURST, _REST, _RUN_IN = 0.1, 0.1, 2.5, 12.0, 40.0  # seconds


def true_edges() -> pd.DataFrame:
    """A row per planted link: `source`, `target`, `weight`, and the share of it that is its `loss_per_stage`."""
    return pd.DataFrame(_LINKS, columns=["source", "target", "weight", "loss_per_stage"])


def region_centres() -> pd.DataFrame:
    lines = [
        (f"{area}_{side}", sign * x, y, z) for side, sign in (("L", -1), ("R", 1)) for area, (x, y, z) in _AREAS.items()
    ]
    return pd.DataFrame(lines, columns=["region", "x", "y", "z"])


def links(disconnection: float, random: np.random.Generator) -> np.ndarray:
    """One person's (source, target) weights, weakened by `disconnection` stages of disease and varied by `random`."""
    weights = np.zeros((len(REGIONS), len(REGIONS)))
    for source, target, strength, loss in true_edges().itertuples(index=False):
        kept = np.clip(1 - loss * disconnection, 0.1, 1.2)
        weights[REGIONS.index(source), REGIONS.index(target)] = strength * kept * random.normal(1, 0.1)
    return weights


def simulate_bold(
    weights: np.ndarray, random: np.random.Generator, time_points: int = TIME_POINTS, noise: float = 0.2
) -> np.ndarray:
    """A (time_points, regions) series around a baseline of 100, sampled every `TR` seconds.

    Parameters
    ----------
    weights : (regions, regions) with row = source
    random : numpy Generator
    time_points : int
    noise : float
        Relative to the signal's standard deviation.
    """
    regions, steps = len(weights), round((time_points * TR + _RUN_IN) / _STEP)
    decay = linalg.expm((weights - np.eye(regions)) * _STEP / _NEURAL_TIME)
    gain = np.linalg.solve(np.eye(regions) - weights, np.eye(regions) - decay)
    activity, state, bursting = np.empty((steps, regions)), np.zeros(regions), np.zeros(regions, dtype=bool)
    for step, draw in enumerate(random.random((steps, regions))):
        bursting = bursting ^ (draw < np.where(bursting, _STEP / _BURST, _STEP / _REST))
        activity[step] = state = state @ decay + bursting @ gain

    seconds = np.arange(0, 32, _STEP)[:, None]
    peak = random.normal(6, 0.4, regions)
    response = stats.gamma.pdf(seconds, peak) - stats.gamma.pdf(seconds, peak + 10) / 6
    bold = signal.fftconvolve(activity, response * _STEP, axes=0)[round(_RUN_IN / _STEP) : steps : round(TR / _STEP)]
    return 100 + bold + random.normal(0, noise * bold.std(axis=0).mean(), bold.shape)
