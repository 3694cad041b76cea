"""How well each method recovers known directed links.

python benchmarks/recovery.py [methods|ablation|hidden]
"""

import sys
from collections.abc import Callable
from functools import partial

import graphs
import joblib
import numpy as np
import pandas as pd
import rivals
from common import cached, show

from neurocause.connectivity import CohortBrainGAN, cohort_network
from neurocause.connectivity.base import Network
from neurocause.connectivity.braingan.estimator import BrainGAN
from neurocause.connectivity.braingan.paper import PaperBrainGAN
from neurocause.connectivity.granger import Granger, MultivariateGranger
from neurocause.connectivity.group import group_network
from neurocause.connectivity.skew import Skew

Method = Callable[[list[np.ndarray]], list[Network]] | None
SUITES = {
    "netsim": partial(graphs.published, "netsim"),
    "feedback": partial(graphs.published, "feedback"),
    "nonlinear": graphs.nonlinear,
    "noise": graphs.independent_noise,
}
PAPER_SIMS = ["sim01", "sim08", "sim10", "sim22"]


def braingan(**settings: float) -> Method:
    return BrainGAN(batch_size=25, **settings).estimate


def one_by_one(estimate: Callable[[np.ndarray], Network]) -> Method:
    return lambda scans: [estimate(series) for series in scans]


METHODS = {
    "braingan": braingan(),
    "skew": Skew().estimate,
    "granger": Granger().estimate,
    "mgranger": MultivariateGranger().estimate,
    "true links, both directions": None,
    "DirectLiNGAM": one_by_one(rivals.direct_lingam),
    "PCMCI+": one_by_one(rivals.pcmci_plus),
    "braingan-paper": PaperBrainGAN(batch_size=5).estimate,
}
# These take hours on the longest and the widest simulations, so they run on the paper's four.
SLOW = {"DirectLiNGAM", "PCMCI+", "braingan-paper"}
ABLATION = {
    "braingan": braingan(),
    "no discriminator": braingan(adversarial=0),
    "no training of the generators": braingan(epochs=0),
    "linear generators": braingan(hidden=0),
    "no skew evidence": braingan(skew=0),
    "no fit evidence": braingan(fit_gain=0),
    "2 units per source": braingan(hidden=2),
    "6 units per source": braingan(hidden=6),
}
HIDDEN = {
    "braingan-paper" + (f", {units} units" if units != 100 else ""): PaperBrainGAN(hidden=units, batch_size=5).estimate
    for units in (32, 64, 100, 128)
}


def overlap(found: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """Means over subjects. A reversed edge is one error in the structural Hamming distance."""
    hits, listed, true = (matrix.sum(axis=(1, 2)) for matrix in (found & truth, found, truth))
    wrong = found != truth
    return {
        "precision": np.mean(hits / np.maximum(listed, 1)),
        "recall": np.mean(hits / np.maximum(true, 1)),
        "F1": np.mean(2 * hits / np.maximum(listed + true, 1)),
        "SHD": (wrong | wrong.mT).sum(axis=(1, 2)).mean() / 2,
    }


def score(method: Method, series: np.ndarray, truth: np.ndarray, pooled: bool) -> dict[str, float]:
    skeleton, one_way = truth | truth.mT, truth & ~truth.mT
    networks = method(list(series)) if method else [Network.by_weight(s.astype(float), s) for s in skeleton]
    weights, edges, confidence = (np.array([vars(n)[part] for n in networks]) for part in vars(networks[0]))
    regions = list(range(truth.shape[1]))
    group, people = np.zeros_like(truth[:1]), list(range(len(networks)))
    if pooled:
        table = cohort_network(CohortBrainGAN().fit(series), series, people, regions, single_scans=networks).edges
    else:
        table = group_network(networks, people, regions).edges
    group[0, table["source"].to_numpy(int), table["target"].to_numpy(int)] = True
    # A tie is a coin toss, so it counts half.
    direction = (np.sign(np.abs(weights) - np.abs(weights.mT))[one_way] + 1) / 2
    bins = np.digitize(confidence[edges], [0.6, 0.7, 0.8, 0.9])
    scores = overlap(edges, truth) | {
        "skeleton F1": overlap(edges | edges.mT, skeleton)["F1"],
        "direction": direction.mean() if one_way.any() else np.nan,
        "group F1": overlap(group, truth.mean(axis=0, keepdims=True) > 0.5)["F1"],
        "pairs linked": (edges | edges.mT).sum(axis=(1, 2)).mean() / (len(regions) * (len(regions) - 1)),
        "two-way listed": (edges & edges.mT).sum() / 2,
        "two-way true": (truth & truth.mT).sum() / 2,
        "two-way found": (edges & edges.mT & truth & truth.mT).sum() / 2,
        **{f"arrows {k}": (bins == k).sum() for k in range(5)},
        **{f"right {k}": truth[edges][bins == k].sum() for k in range(5)},
    }
    return {name: float(value) for name, value in scores.items()}


def measure(name: str, method: Method, suite: str, only: list[str] | None = None) -> pd.DataFrame:
    cases = [case for case in SUITES[suite]() if only is None or case[0] in only]
    pooled = name == "braingan" and suite in ("netsim", "feedback")  # their subjects share a graph
    tasks = (
        joblib.delayed(cached)(f"recovery/{name}/{suite}-{case}", partial(score, method, series, truth, pooled))
        for case, series, truth in cases
    )
    return pd.DataFrame(joblib.Parallel(-1)(tasks), index=[case[0] for case in cases])


def overview(name: str, method: Method) -> dict[str, float]:
    netsim, feedback, nonlinear, noise = (measure(name, method, suite) for suite in SUITES)
    return {
        **{f"NetSim {key}": netsim[key].mean() for key in ("F1", "skeleton F1", "direction", "group F1")},
        "Feedback F1": feedback["F1"].mean(),
        "Nonlinear skeleton F1": nonlinear["skeleton F1"].mean(),
        "Nonlinear F1": nonlinear["F1"].mean(),
        "Noise, pairs linked (worst)": noise["pairs linked"].max(),
    }


def on_paper_sims(methods: dict[str, Method]) -> None:
    results = {name: measure(name, method, "netsim", PAPER_SIMS) for name, method in methods.items()}
    for metric in ("F1", "SHD", "precision", "recall", "skeleton F1", "direction"):
        show(f"{metric} on NetSim", pd.DataFrame({name: table[metric] for name, table in results.items()}).T, 2)


def calibration() -> None:
    for suite in ("netsim", "feedback", "nonlinear"):
        total = measure("braingan", METHODS["braingan"], suite).sum()
        shares = [f"{total[f'right {k}'] / total[f'arrows {k}']:.2f} of {total[f'arrows {k}']:.0f}" for k in range(5)]
        print(f"\n{suite}: listed arrows that are right, by tenths of confidence from 0.5: {', '.join(shares)}")
        print("  " + ", ".join(f"{key} {total[key]:.0f}" for key in total.index if key.startswith("two-way")))


if __name__ == "__main__":
    part = sys.argv[1] if len(sys.argv) > 1 else "methods"
    if part == "hidden":
        on_paper_sims(HIDDEN)
    else:
        chosen = {name: m for name, m in (ABLATION if part == "ablation" else METHODS).items() if name not in SLOW}
        show("All suites", pd.DataFrame({name: overview(name, method) for name, method in chosen.items()}).T)
    if part == "methods":
        calibration()
        on_paper_sims(METHODS)
