"""A guess that could change a result is put to the user, with the JSON that settles it."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from neurocause.cohort.descriptions import descriptions_path
from neurocause.cohort.formats.frame import FRAME
from neurocause.errors import InputError

FRAME_DESCRIPTIONS = "load_cohort(frame, descriptions={...})"


@dataclass(frozen=True)
class Question:
    """`answers` maps each case, as in "If it is a code", to the column's entry in the JSON file. The first is the
    cautious one, which a draft of that file takes."""

    column: str
    finding: str
    answers: dict[str, dict[str, Any]]

    def __str__(self) -> str:
        cases = [
            f"{case}: {json.dumps({self.column: entry}, ensure_ascii=False)[1:-1]}"
            for case, entry in self.answers.items()
        ]
        return "\n      ".join([f"{self.column}: {self.finding}", *cases])


def require_answers(table: Path, questions: Iterable[Question]) -> None:
    """Raise an `InputError` that asks the `questions` about a `table`, if there are any."""
    if asked := [f"{table}, column {question}" for question in questions]:
        remedy = (
            f"Put the answers into {descriptions_path(table)}. "
            "`neurocause check --write-descriptions` drafts that file."
        )
        if table == FRAME:
            remedy = f"Put the answers into {FRAME_DESCRIPTIONS}, and pass the cohort that it returns."
        raise InputError(*asked[:-1], f"{asked[-1]}\n{remedy}")
