"""Truthfulness of language-model summaries on 200 simulated records.

The audit here shares no code with the product's fact check: it compares each summary with its table row.
"""

import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from neurocause import Settings, summarize
from neurocause.files import write_json, write_tsv
from neurocause.simulate import records

MENTIONS = {
    "age": r"\bage|years old",
    "sex": r"\bsex\b|male",
    "education": "education",
    "apoe4": "apoe",
    "hypertension": "hypertension",
    "bmi": "body mass",
    "mmse": "mini-mental",
    "faq": "functional activities",
    "animals": "animals",
}


def is_true(sentence: str, field: str, value: object) -> bool:
    numbers = [float(number) for number in re.findall(r"(?<![\w.])-?\d+(?:\.\d+)?", sentence)]
    negated = bool(re.search(r"\b(no|not|absent|without)\b", sentence))
    if field == "sex":
        return ("female" in sentence) == (value == "F") and not negated
    if field == "hypertension":
        return negated != bool(value) and not numbers
    return numbers == [value] and not negated


def audit(summary: str, row: pd.Series) -> tuple[int, int]:
    """The number of false sentences, and of recorded fields that no true sentence states."""
    false, stated = 0, set()
    for sentence in re.split(r"\.\s+", summary.casefold()):
        fields = [field for field, pattern in MENTIONS.items() if re.search(pattern, sentence)]
        diagnoses = re.search("dement|alzheimer|impair|mci|normal|healthy", sentence)
        if len(fields) == 1 and not diagnoses and is_true(sentence, fields[0], row[fields[0]]):
            stated.add(fields[0])
        else:
            false += 1
    return false, len(set(row[list(MENTIONS)].dropna().index) - stated)


if __name__ == "__main__":
    llm = sys.argv[1] if len(sys.argv) > 1 else "HuggingFaceTB/SmolLM2-360M-Instruct"
    random = np.random.default_rng(0)
    rows = pd.DataFrame(records.record(records.draw_person(number, random), random) for number in range(200))
    rows.insert(0, "participant_id", [f"p{number:03d}" for number in range(200)])
    with tempfile.TemporaryDirectory() as scratch:
        write_tsv(table := Path(scratch) / "participants.tsv", rows)
        write_json(table.with_suffix(".json"), records.DESCRIPTIONS)
        started = time.perf_counter()
        written = summarize(table, settings=Settings(llm=llm, cache=Path(scratch) / "cache"))
        seconds = time.perf_counter() - started
    false, lost = np.sum(
        [audit(text, row) for text, (_, row) in zip(written.table["summary"], rows.iterrows(), strict=True)], axis=0
    )
    print(written.account, f"False statements: {false}. Recorded fields lost: {lost}. {seconds:.0f} s.", sep="\n")
    print("For example:", written.table["summary"][0])
