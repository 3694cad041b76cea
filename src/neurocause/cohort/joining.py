"""Joining tables of measures to a cohort's rows, each as part of a named block."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from neurocause.cohort import values
from neurocause.cohort.cells import ColumnReader, ReadColumn
from neurocause.cohort.cohort import KEYS, Schema
from neurocause.cohort.columns import NOTES, SCAN_COLUMNS, TRAITS, Column
from neurocause.cohort.descriptions import Description, descriptions_place, merged_entry, parse_descriptions
from neurocause.cohort.formats.freesurfer import WHOLE_BRAIN
from neurocause.cohort.formats.table import ID
from neurocause.cohort.keys import identity_problems
from neurocause.cohort.matching import Matches, later_visits, match_rows
from neurocause.cohort.sheets import Sheet
from neurocause.cohort.vocabulary import kind_of
from neurocause.errors import InputError, raise_problems, some
from neurocause.files import json_hash

_ONE_PER_COHORT = (*TRAITS, "site")
# Relative differences within which two columns are one: that of six digits, and that between FreeSurfer's programs.
_ROUNDING, _WHOLE_BRAIN_SLACK = 1e-5, 0.02


@dataclass
class Join:
    """A cohort's columns, to which `add` joins those of one table after another.

    keys     (rows, 2) the cohort's ids and sessions
    read     its columns so far, with cells by its row numbers
    given    its descriptions, which win over those of a joined table
    like     the schema of a training cohort, whose names the columns then take
    """

    keys: pd.DataFrame
    read: dict[str, ReadColumn]
    given: Mapping[str, Any]
    like: Schema | None
    blocks: dict[str, str] = field(default_factory=dict)  # of the table that each joined column came from
    entries: dict[str, Any] = field(default_factory=dict)  # of the joined columns
    digests: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    unmatched: list[tuple[str, ...]] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def add(self, block: str, sheet: Sheet) -> None:
        """Join one table, or raise an `InputError`."""
        if ID not in sheet.cells:
            raise InputError(f"{sheet.path} of block {block}: no participant_id, as a column or as the index.")
        table = sheet.cells.assign(session_id=values.sessions(sheet.cells))
        raise_problems([*sheet.problems, *identity_problems(sheet.path, table)])
        own = parse_descriptions(sheet.entries, descriptions_place(sheet.path), list(table.columns))
        self.digests[block].append(json_hash([sheet.digest, {name: each.entry() for name, each in own.items()}]))
        if not self._is_wanted(block, sheet):
            return
        self._require_no_hidden_visits(sheet, table)
        matches = match_rows(self.keys, table)
        self._account_for(matches, block, sheet, table)

        names = {name: self._trained_name(name, block) for name in table}
        labels = {names[name]: each for name, each in sheet.labels.items() if name in names}
        reader = ColumnReader(sheet.path, table.loc[matches.pairs.unique()].rename(columns=names), labels, self.like)
        passed_over = [
            self._add_column(names[name], sheet.entries.get(name, {}), block, reader, matches.pairs)
            for name in table
            if name not in KEYS
        ]
        if any(passed_over):
            listed = some(filter(None, passed_over), 8)
            self.remarks.append(f"{_title(block, sheet)}: these columns are not taken from it: {listed}.")

    def _is_wanted(self, block: str, sheet: Sheet) -> bool:
        """Under another name, a table's `tau` may be another fluid's."""
        if self.like is None:
            return True
        trained = sorted({column.block for column in self.like.columns.values()} - {""})
        if block in trained:
            return True
        if any(name in sheet.cells for fields in self.like.blocks.values() for name in fields):
            raise InputError(f"{sheet.path}: there was no block {block} in training. Choose from: {some(trained)}.")
        self.remarks.append(f"{_title(block, sheet)}: it is not used, since there was no such block in training.")
        return False

    def _require_no_hidden_visits(self, sheet: Sheet, table: pd.DataFrame) -> None:
        """By id alone, a measure from a follow-up would be joined to the baseline, and predict it from the future."""
        for name, later in later_visits(table).items():
            entry = merged_entry(sheet.entries.get(name, {}), self.given.get(name, {}))
            if parse_descriptions({name: entry}, descriptions_place(sheet.path), [name])[name].role is None:
                raise InputError(
                    f"{sheet.path}, column {name}: it names later visits ({some(later, 3)}), but rows are matched by "
                    "participant_id and session_id only. Call it session_id, here and in the cohort, or, to join by "
                    f'id alone, write "{name}": {{"Role": "ignore"}} in the JSON file.'
                )

    def _account_for(self, matches: Matches, block: str, sheet: Sheet, table: pd.DataFrame) -> None:
        if matches.pairs.empty:
            ours, theirs = (some((" ".join(key).strip() for key in k.to_numpy()), 3) for k in (self.keys, table[KEYS]))
            raise InputError(
                f"{sheet.path}: none of its rows ({theirs}) is surely of the same person and visit as one of the "
                f"cohort's ({ours}). Write participant_id and session_id alike in both."
            )
        for keys, alone, other in ((self.keys, matches.ours_alone, "table"), (table, matches.theirs_alone, "cohort")):
            for row, participant, session in keys.loc[sorted(alone), KEYS].itertuples():
                self.unmatched.append((block, sheet.path.name, participant, session, f"the {other} has {alone[row]}"))
        remark = f"{_title(block, sheet)}: joined to {len(matches.pairs)} of the cohort's {len(self.keys)} rows."
        if matches.ours_alone or matches.theirs_alone:
            remark += (
                f" {len(matches.ours_alone)} rows of the cohort and {len(matches.theirs_alone)} of the table found no "
                "partner; `neurocause check` lists them."
            )
        if repeated := int((matches.pairs.value_counts() > 1).sum()):
            remark += (
                f" It names no visit, so each of {repeated} participants has the same values at all their visits. "
                "If the measures change with time, give it a session_id."
            )
        self.remarks.append(remark)

    def _trained_name(self, name: str, block: str) -> str:
        prefixed = f"{block}_{name}"
        if self.like and prefixed in self.like.columns and name in self.like.columns:
            is_another = self.like.columns[name].block != block == self.like.columns[prefixed].block
            return prefixed if is_another else name
        return name

    def _add_column(self, name: str, entry: Any, block: str, reader: ColumnReader, pairs: pd.Series) -> str:
        """Returns the column's name with the reason, if it is passed over."""
        if name in SCAN_COLUMNS:
            return f"{name} (scans belong in the cohort's table)"

        def read_as(joined_name: str) -> ReadColumn:
            is_cohorts = joined_name in self.read and joined_name not in self.blocks
            merged = entry if is_cohorts else merged_entry(entry, self.given.get(joined_name, {}))
            described = parse_descriptions({name: merged}, descriptions_place(reader.path), [name])[name]
            found = reader.read(name, described)
            cells = found.cells.reindex(pairs.to_numpy()).set_axis(pairs.index).dropna()
            return replace(found, cells=cells)

        new, joined_name = read_as(name), name
        if name not in self.read and (holder := self._holder(name, new.column.described)):
            return f"{name} (the cohort has {holder})"
        if name in self.read and self._is_another_measure(name, new, block):
            joined_name = f"{block}_{name}"
            new = read_as(joined_name)
            self.remarks.append(f"Block {block}: its {name} differs from another of that name, so it is {joined_name}.")
        if joined_name not in self.read:
            self.read[joined_name], self.blocks[joined_name] = new, block
            self.entries[joined_name] = merged_entry(entry, self.given.get(joined_name, {}))
            if name == "diagnosis":
                self.remarks.append(f"The cohort has no diagnosis, so that of {reader.path.name} is used.")
            return ""
        return self._add_repeat(joined_name, new, block, reader)

    def _add_repeat(self, name: str, new: ReadColumn, block: str, reader: ColumnReader) -> str:
        """Within a block, one file fills another's gaps. The cohort's own columns stay as they are."""
        old = self.read[name]
        differing = _count_differing(name, old, new)
        trained_block = self.like.columns[name].block if self.like and name in self.like.columns else ""
        if block not in (self.blocks.get(name), trained_block):
            if name in WHOLE_BRAIN and not differing:
                return ""
            return f"{name} (there already{f', and different in {differing} rows' if differing else ''})"
        if differing:
            raise InputError(
                f"{reader.path}, column {name}: block {block} has this column already, with other values in "
                f"{differing} rows. Keep one of the two, or give the files different block names."
            )
        if old.cells.empty:
            self.read[name] = new
        elif not new.cells.empty:
            if old.column.numeric != new.column.numeric or old.column.described.units != new.column.described.units:
                raise InputError(
                    f"{reader.path}, column {name}: block {block} has this column already, in other units or not as "
                    "numbers. Write and describe it alike in both files."
                )
            cells = old.cells.combine_first(new.cells)
            self.read[name] = ReadColumn(old.column, cells, old.problems + new.problems, old.remarks + new.remarks)
        return ""

    def _holder(self, name: str, described: Description) -> str | None:
        """The column that gives age, sex or site already, if this one would."""
        kind = _kind(name, described)
        if kind not in _ONE_PER_COHORT:
            return None
        holders = (
            other
            for other, each in self.read.items()
            if _kind(other, each.column.described) == kind and not each.cells.empty
        )
        return next(holders, None)

    def _is_another_measure(self, name: str, new: ReadColumn, block: str) -> bool:
        """As `tau` in plasma is beside `tau` in CSF."""
        old = self.read[name]
        if self.like or self.blocks.get(name) == block or kind_of(name) == "test":
            return False
        if not (_is_measure(name, old.column) or old.column.reason == "empty") or not _is_measure(name, new.column):
            return False
        return old.cells.index.intersection(new.cells.index).empty or _count_differing(name, old, new) > 0

    def block_of(self, name: str) -> str:
        """The block that its table gives a column. Age and sex are clinical fields, wherever they come from."""
        if name not in self.blocks or not _is_measure(name, self.read[name].column):
            return ""
        return self.blocks[name]


def _title(block: str, sheet: Sheet) -> str:
    return f"Block {block}, {sheet.path.name}"


def _kind(name: str, described: Description) -> str:
    return str(described.role) if described.role in TRAITS else kind_of(name)


def _is_measure(name: str, column: Column) -> bool:
    return column.role == "feature" and name != NOTES and _kind(name, column.described) not in TRAITS


def _count_differing(name: str, one: ReadColumn, other: ReadColumn) -> int:
    """Among the rows that have a value in both."""
    ours, theirs = one.cells.align(other.cells, join="inner")
    if one.column.numeric and other.column.numeric:
        slack = _WHOLE_BRAIN_SLACK if name in WHOLE_BRAIN else _ROUNDING
        return int((~np.isclose(ours, theirs, rtol=slack, atol=0)).sum())
    pairs = zip(ours, theirs, strict=True)
    return sum(values.spelling_key(str(first)) != values.spelling_key(str(second)) for first, second in pairs)


def joined_names(sheets: Mapping[str, list[Sheet]]) -> list[str]:
    """Every name that a column of these tables, listed by block, may take."""
    names = [(block, name) for block, each in sheets.items() for sheet in each for name in sheet.cells]
    return [*(name for _, name in names), *(f"{block}_{name}" for block, name in names)]
