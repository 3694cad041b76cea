"""The JSON file beside a table, which describes its columns with BIDS's keys and ours."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from neurocause.cohort.formats.rows import column_key
from neurocause.errors import InputError, raise_problems
from neurocause.files import read_text
from neurocause.settings import reworded


class Description(BaseModel):
    """One column's entry in the JSON file."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    description: str = ""
    units: str = ""
    levels: dict[str, str] = {}
    missing: list[str] = []
    role: Literal["feature", "confounder", "label_source", "ignore"] | None = None
    preprocessed: bool = False
    cognitivetest: bool | None = None  # "CognitiveTest" in the file; without it, the name decides

    @classmethod
    def of(cls, entry: Any) -> "Description":
        keys = {k.casefold(): v for k, v in entry.items()} if isinstance(entry, dict) else {"description": entry}
        return cls(**keys)

    def entry(self) -> dict[str, Any]:
        """As the JSON file has it."""
        given = self.model_dump(exclude_defaults=True)
        return {key.title().replace("Cognitivetest", "CognitiveTest"): value for key, value in given.items()}

    @field_validator("levels", mode="before")
    @classmethod
    def _level_texts(cls, levels: Any) -> Any:
        """BIDS allows an object in place of a level's text; a plain list of names is accepted too."""
        if isinstance(levels, list):
            return {str(name): "" for name in levels}
        if isinstance(levels, dict):
            return {k: v.get("Description", "") if isinstance(v, dict) else v for k, v in levels.items()}
        return levels

    @field_validator("missing", mode="before")
    @classmethod
    def _codes(cls, codes: Any) -> Any:
        return list(codes) if isinstance(codes, list | dict) else [codes]

    @field_validator("role", mode="before")
    @classmethod
    def _any_spelling(cls, role: Any) -> Any:
        return column_key(role) if isinstance(role, str) else role


def column_renames(columns: Mapping[str, str]) -> dict[str, str]:
    """From the setting `columns` to our name for each of the user's column keys."""
    return {column_key(theirs): column_key(ours) for ours, theirs in columns.items()}


def read_entries(path: Path, renames: Mapping[str, str]) -> dict[str, Any]:
    """The entries as they are written, under our column names."""
    if not path.is_file():
        return {}
    try:
        entries = json.loads(read_text(path))
    except ValueError as error:
        raise InputError(f"{path}: this is not valid JSON ({error}). Correct or remove it.") from None
    if not isinstance(entries, dict):
        raise InputError(f'{path}: expected one entry per column, like {{"age": {{"Units": "years"}}}}.')
    return {renames.get(column_key(name), column_key(name)): entry for name, entry in entries.items()}


def read_descriptions(path: Path, renames: Mapping[str, str], present: Collection[str]) -> dict[str, Description]:
    descriptions, problems = {}, list[str]()
    for name, entry in read_entries(path, renames).items():
        if name in present:
            try:
                descriptions[name] = Description.of(entry)
            except ValidationError as error:
                problems += reworded(error, f"{path}: {name}.", Description).problems
    raise_problems(problems)
    return descriptions
