"""Does `compare` find planted links, and nothing where there is nothing? How long does it take?

python benchmarks/comparing.py [--method M] [contrast] [nulls] [eyes] [speed]

All but eyes are simulated, by wholebrain.py beside the data folder.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import DATA, cached, command, show, timed
from scipy import stats

from neurocause import Settings, compare, load_cohort
from neurocause.comparison.analysis import DEFAULT_METHOD
from neurocause.comparison.networks import MIN_STRENGTH
from neurocause.study.catalogue import build

sys.path.append(str(DATA.parent))
import wholebrain

SEEDS, PLANTED, LEFT = 3, 10, 0.3
NULLS, NULL_PEOPLE, NULL_PATIENTS, NULL_REGIONS = 40, 80, 25, 16  # cohorts of each kind, and their size
CONFOUNDS = ("none", "site", "age", "motion", "length")


def written(folder: Path, series: list[np.ndarray], ill: np.ndarray, **columns: Any) -> Path:
    names = [f"sub-{number:03d}" for number in range(len(series))]
    for name, own in zip(names, series, strict=True):
        np.save(folder / f"{name}.npy", own.astype(np.float32))
    rows = {"participant_id": names, "diagnosis": np.where(ill, "AD", "CN"), "timeseries": [f"{n}.npy" for n in names]}
    pd.DataFrame(rows | columns).to_csv(folder / "participants.tsv", sep="\t", index=False)
    return folder / "participants.tsv"


def settings_in(folder: Path, **more: Any) -> Settings:
    return Settings(cache=folder / "cache", jobs=1, device="cpu", progress=False, **more)


def contrast(method: str) -> dict[str, Any]:
    """Ten links at 30% of their strength, with 100 people per group."""
    found = {}
    for seed in range(SEEDS):
        random = np.random.default_rng(seed)
        truth, ill = wholebrain.connectome(random), np.arange(200) >= 100
        first, second = random.permutation(np.argwhere(np.triu(truth + truth.T)))[:PLANTED].T
        weakened = truth.copy()
        weakened[first, second] *= LEFT
        weakened[second, first] *= LEFT
        series = wholebrain.cohort(random, np.where(ill[:, None, None], weakened, truth), 200, **wholebrain.CLINIC)
        with tempfile.TemporaryDirectory() as name:
            table = compare(
                written(Path(name), series, ill), method=method, settings=settings_in(Path(name))
            ).connections
        planted = {frozenset((f"region_{a + 1}", f"region_{b + 1}")) for a, b in zip(first, second, strict=True)}
        flagged = {frozenset((row.source, row.target)) for row in table[table["p_corrected"] <= 0.05].itertuples()}
        found[f"seed {seed}"] = {
            "tested": len(table),
            "found": len(flagged & planted),
            "others": len(flagged - planted),
        }
    return found


def null_cohort(folder: Path, confound: str, seed: int) -> Path:
    """The diagnosis changes nothing. The `confound` goes with it, and changes the series."""
    random = np.random.default_rng([CONFOUNDS.index(confound), seed])
    truth, ill = wholebrain.connectome(random, NULL_REGIONS), np.arange(NULL_PEOPLE) < NULL_PATIENTS
    tied = {name: ill if name == confound else random.permutation(ill) for name in CONFOUNDS}
    site = random.random(NULL_PEOPLE) < np.where(tied["site"], 0.8, 0.2)
    age = random.normal(np.where(tied["age"], 76, 69), 6).round()
    motion = random.gamma(4, np.where(tied["motion"], 0.06, 0.03)).round(3)
    lengths = np.where(random.random(NULL_PEOPLE) < np.where(tied["length"], 0.85, 0.15), 80, 160)
    links = truth * (1 - 0.015 * (age[:, None, None] - 60))
    series = wholebrain.cohort(random, links, NULL_PEOPLE, points=160, **wholebrain.CLINIC)
    scanner, jolt = random.normal(0.5, 0.5, NULL_REGIONS), random.normal(0.5, 1, NULL_REGIONS)
    for row, own in enumerate(series):
        if site[row]:
            own += random.normal(size=(len(own), 1)) * scanner + 0.4 * random.normal(size=own.shape)
        own += 2 * motion[row] * random.normal(size=(len(own), 1)) * jolt
    columns = {"site": np.where(site, "A", "B"), "age": age, "sex": random.choice(["F", "M"], NULL_PEOPLE)}
    return written(folder, [own[:n] for own, n in zip(series, lengths, strict=True)], ill, mean_fd=motion, **columns)


def nulls(method: str) -> dict[str, Any]:
    """How many cohorts have any family-wise finding, in each table."""
    found = {}
    for confound in CONFOUNDS:
        alarms = []
        for seed in range(NULLS):
            with tempfile.TemporaryDirectory() as name:
                settings = settings_in(Path(name), permutations=999, seed=seed)
                cohort = load_cohort(null_cohort(Path(name), confound, seed), settings)
                result = compare(cohort, method=method, settings=settings)
                unadjusted = compare(cohort, method=method, covariates="none", settings=settings)
            line = {table: len(family.findings) > 0 for table, family in result.families.items()}
            line["component"] = (result.connections["p_component"] <= 0.05).any()
            line["connections, q"] = (result.connections["q_value"] <= 0.05).any()
            line["connections, no covariates"] = len(unadjusted.families["connections"].findings) > 0
            alarms.append(line)
        found[confound] = {"cohorts": NULLS, **{name: int(n) for name, n in pd.DataFrame(alarms).sum().items()}}
    return found | {"all": {name: int(n) for name, n in pd.DataFrame(found).sum(axis=1).items()}}


def eyes(method: str) -> dict[str, Any]:
    """Beside SciPy's permutation test of the largest paired t, on networks from the estimator itself."""
    cohort = load_cohort(DATA / "eyes" / "participants.tsv")
    table = compare(cohort, method=method, settings=Settings(jobs=1, device="cpu", progress=False)).connections
    table = table.dropna(subset="statistic")
    estimator = build(method, Settings(device="cpu", estimators={"braingan-cohort": {"min_strength": MIN_STRENGTH}}))
    series = [scan.series() for scan in cohort.rows["timeseries"]]
    people = {"groups": cohort.participants} if estimator.reads_series else {}
    networks = estimator.fit(series, **people).transform(series)
    if estimator.cohort_links is not None:
        networks = networks + networks.mT
    values = networks[:, *(pd.Index(cohort.schema.regions).get_indexer(table[end]) for end in ("source", "target"))]
    differences = values[cohort.labels == 1] - values[cohort.labels == 0]
    t = stats.ttest_1samp(differences, 0).statistic

    def largest(signs: np.ndarray) -> float:
        flipped = signs[:, None] * differences
        return np.abs(flipped.mean(axis=0) / flipped.std(axis=0, ddof=1)).max() * len(signs) ** 0.5

    null = stats.permutation_test(
        [np.ones(len(differences))], largest, permutation_type="samples", n_resamples=5000, random_state=0
    ).null_distribution
    theirs, ours = (1 + (null >= np.abs(t)[:, None]).sum(axis=1)) / (1 + len(null)), table["p_corrected"].to_numpy()
    line = {
        "tested": len(table),
        "largest gap in t": f"{np.abs(t - table['statistic']).max():.1e}",
        "in corrected p": f"{np.abs(theirs - ours).max():.3f}",
        "found by compare": int((ours <= 0.05).sum()),
        "by SciPy": int((theirs <= 0.05).sum()),
        "by both": int((np.maximum(ours, theirs) <= 0.05).sum()),
    }
    return {"eyes": line}


def speed(method: str) -> dict[str, Any]:
    """The whole command on one core, with 214 people, 116 regions, four covariates and 5,000 permutations."""
    random, people, found = np.random.default_rng(0), 214, {}
    series = wholebrain.cohort(random, wholebrain.connectome(random), people, **wholebrain.CLINIC)
    columns = {
        "age": random.integers(60, 90, people),
        "sex": random.choice(["F", "M"], people),
        "site": random.choice(["A", "B", "C"], people),
        "mean_fd": random.gamma(4, 0.04, people).round(3),
        "group": random.choice(["CN", "MCI", "AD"], people),
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table = written(folder, series, np.arange(people) % 2 == 1, **columns)
        options = ["--method", method, "--jobs", 1, "--device", "cpu", "--cache", folder / "cache"]
        for label, by in (("first run", "diagnosis"), ("networks cached", "diagnosis"), ("and three groups", "group")):
            seconds = timed(command("compare", table, "--out", folder / label, "--by", by, *options))
            found[label] = {
                "seconds": f"{seconds:.1f}",
                "tested": len(pd.read_table(folder / label / "connections.tsv")),
            }
    return found


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (contrast, nulls, eyes, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", default=DEFAULT_METHOD)
    parser.add_argument("parts", nargs="*", metavar="|".join(measures))
    asked = parser.parse_args()
    for part in asked.parts or measures:
        result = cached(f"comparing/{asked.method}/{part}", lambda part=part: measures[part](asked.method))
        show(f"{part}, {asked.method}", pd.DataFrame(result).T)
