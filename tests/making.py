"""Small simulated inputs that several test modules use."""

import json

import numpy as np
import pandas as pd

USE_NOTES = {"notes": {"Role": "feature"}}


def write_cohort(folder, rows, descriptions=None, name="participants.tsv"):
    folder.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(rows).to_csv(folder / name, sep="\t", index=False)
    if descriptions:
        (folder / name).with_suffix(".json").write_text(json.dumps(descriptions))
    return folder / name


def read(path):
    return pd.read_csv(path, sep="\t", dtype={"participant_id": str, "session_id": str})


def edited(table, folder, change, descriptions=None):
    """A copy of a cohort's table, changed, that names the same files."""
    rows = read(table)
    for column in {"t1w", "timeseries"} & set(rows):
        rows[column] = [str(table.parent / name) for name in rows[column]]
    copy = write_cohort(folder, change(rows))
    described = json.loads(table.with_suffix(".json").read_text()) if table.with_suffix(".json").exists() else {}
    if described := described | (descriptions or {}):
        copy.with_suffix(".json").write_text(json.dumps(described))
    return copy


def series_cohort(folder, arrays, **columns):
    folder.mkdir(parents=True, exist_ok=True)
    for number, array in enumerate(arrays):
        np.save(folder / f"s{number}.npy", array)
    names = [f"s{number}" for number in range(len(arrays))]
    return write_cohort(folder, {"participant_id": names, "timeseries": [f"{n}.npy" for n in names], **columns})


def records(count=60, seed=0, effect=2.0, prefix="p"):
    random = np.random.default_rng(seed)
    ill = np.arange(count) % 2
    return pd.DataFrame(
        {
            "participant_id": [f"{prefix}{number:03d}" for number in range(count)],
            "diagnosis": np.array(["CN", "AD"])[ill],
            "age": random.integers(60, 90, count),
            "sex": random.choice(["F", "M"], count),
            "score": (random.normal(size=count) + effect * ill).round(3),
        }
    )


def linear_series(weights, count=600, seed=0, skewed=True):
    """x = xW + e, with row = source."""
    random = np.random.default_rng(seed)
    shape = count, len(weights)
    inputs = random.gamma(2, size=shape) if skewed else random.normal(size=shape)
    return inputs @ np.linalg.inv(np.eye(len(weights)) - weights)


def chain(regions=5, strength=0.6):
    return np.eye(regions, k=1) * strength


def changed(settings, **changes):
    return settings.model_copy(update=changes)


def shortcut(count, matching, seed, sites=2, width=150, effect=0.22):
    """Features with a weak sign of the label and a strong one of the site, which matches it at a given rate."""
    patterns, random = np.random.default_rng(0).normal(size=(sites + 1, width)), np.random.default_rng(seed)
    labels = np.arange(count) % 2
    site = np.where(np.arange(count) < matching * count, labels, 1 - labels) + 2 * random.integers(
        sites // 2, size=count
    )
    features = random.normal(size=(count, width)) + effect * labels[:, None] * patterns[-1] + patterns[site]
    return features, labels, pd.DataFrame({"site": site.astype(str)})


def follow_up(count=200, seed=0, effect=1.0, prefix="p"):
    """The score raises the hazard of the event, and age that of death. `true_risk` is the event's by time 5."""
    rows, random = records(count, seed, 0, prefix).drop(columns="diagnosis"), np.random.default_rng([seed, 1])
    hazards = 0.1 * np.exp([effect * rows["score"], (rows["age"] - 80) / 12])
    ends = np.stack([random.uniform(1, 14, count), *random.exponential(1 / hazards)])
    risk = hazards[0] / hazards.sum(axis=0) * -np.expm1(-5 * hazards.sum(axis=0))
    return rows.assign(time=ends.min(axis=0).round(3) + 0.001, event=ends.argmin(axis=0)), risk
