"""A simulated person's disease, and the clinical record that follows from it."""

from dataclasses import dataclass

import numpy as np

from neurocause.cohort.load import SIMULATED
from neurocause.simulate.t1 import SCANNERS

CLASSES = ("CN", "MCI", "AD")
SITES = tuple(SCANNERS)
_GAP_RATE = 0.08
_YES_NO = {"0": "absent", "1": "present"}
DESCRIPTIONS = {
    "participant_id": {"Description": SIMULATED},
    "diagnosis": {"Levels": {"CN": "cognitively normal", "MCI": "mild cognitive impairment", "AD": "dementia"}},
    "age": {"Units": "years"},
    "sex": {"Levels": {"F": "female", "M": "male"}},
    "education": {"Units": "years"},
    "apoe4": {"Description": "Number of APOE e4 alleles"},
    "hypertension": {"Levels": _YES_NO},
    "bmi": {"Description": "Body mass index"},
    "mmse": {"Description": "Mini-Mental State Examination, 0 to 30"},
    "faq": {"Description": "Functional Activities Questionnaire, 0 to 30"},
    "animals": {"Description": "Animals named in one minute"},
    "cdr": {"Description": "Clinical Dementia Rating"},
    "t1w": {"Preprocessed": True},
}


@dataclass(frozen=True)
class Person:
    """Each sign of disease is the stage (0, 1 or 2) plus noise of its own, so each adds to the others."""

    stage: int
    age: float
    site: str
    atrophy: float
    disconnection: float
    impairment: float


def draw_person(number: int, random: np.random.Generator) -> Person:
    stage = number % len(CLASSES)
    atrophy, disconnection, impairment = stage + random.normal(0, [0.7, 0.45, 0.5])
    age = float(np.clip(random.normal(71 + 1.5 * stage, 7), 55, 92))
    return Person(stage, age, str(random.choice(SITES)), atrophy, disconnection, impairment)


def record(person: Person, random: np.random.Generator) -> dict[str, object]:
    education = int(np.clip(random.normal(15, 3), 6, 22))

    def score(healthy: float, per_stage: float, noise: float) -> int:
        return round(np.clip(random.normal(healthy + per_stage * person.impairment, noise), 0, 30))

    fields = {
        "education": education,
        "apoe4": int(random.binomial(2, 0.15 + 0.1 * person.stage)),
        "hypertension": int(random.random() < 0.4),
        "bmi": round(random.normal(26.5, 3.5), 1),
        "mmse": score(28 + 0.1 * (education - 15), -2.5, 1.3),
        "faq": score(2, 4, 3),
        "animals": score(20, -3, 4),
    }
    return {
        "diagnosis": CLASSES[person.stage],
        "site": person.site,
        "age": round(person.age),
        "sex": random.choice(["F", "M"]),
        **{name: None if random.random() < _GAP_RATE else value for name, value in fields.items()},
        "cdr": person.stage / 2,
    }
