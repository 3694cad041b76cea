"""Clinical fields as numbers, by what the training rows hold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from neurocause.cohort.values import spelling_key
from neurocause.errors import InputError, some
from neurocause.models.targets import Targets
from neurocause.statistics.gaps import cells_to_hide
from neurocause.statistics.scaling import Scaling

# What fewer participants share would describe individuals, in a model that may be passed on.
MIN_PARTICIPANTS = 5
_SKEWED = 1.0


@dataclass(frozen=True)
class Fields:
    """The numeric fields with their scaling, and the categorical ones with their known categories.

    `powers` has Yeo and Johnson's exponent for each numeric field that is skewed.
    """

    numeric: list[str]
    scaling: Scaling
    categories: dict[str, list[str]]
    powers: dict[str, float]

    @classmethod
    def fit(cls, record: pd.DataFrame, targets: Targets) -> "Fields":
        """From the (rows, fields) of the training rows. A field or category that too few have is passed over."""
        numeric, categories = list[Any](), dict[Any, list[str]]()
        participants = record.notna().groupby(targets.groups).any().sum()
        for name, dtype in sorted(record.dtypes.items(), key=lambda pair: pair[0]):
            if pd.api.types.is_numeric_dtype(dtype):
                if participants[name] >= MIN_PARTICIPANTS:
                    numeric.append(name)
                continue
            cells = record[name].reset_index(drop=True).dropna()
            owners = pd.Series(targets.groups[cells.index], index=cells.index).groupby(cells).nunique()
            if common := [str(category) for category, count in owners.items() if count >= MIN_PARTICIPANTS]:
                categories[name] = common
        scaling = Scaling.fit(values := record[numeric].to_numpy(dtype=float), targets.weights)
        standard = pd.DataFrame(np.where(np.isnan(values), np.nan, scaling(values)), columns=numeric)
        people = standard.groupby(targets.groups).mean()
        skewed = [name for name in numeric if abs(people[name].skew()) > _SKEWED and people[name].nunique() > 2]
        powers = {name: float(np.clip(stats.yeojohnson_normmax(people[name].dropna()), -1, 3)) for name in skewed}
        return cls(numeric, scaling, categories, powers)

    def required(self) -> "Fields":
        """For a model that has nothing else to go on."""
        if not self.names:
            raise InputError(
                f"No usable clinical field has a value for {MIN_PARTICIPANTS} or more training participants. "
                "Add participants, or choose other pipelines with --model."
            )
        return self

    @property
    def names(self) -> list[str]:
        """The numeric fields, then the categorical ones."""
        return [*self.numeric, *self.categories]

    @property
    def term_fields(self) -> list[str]:
        """The field behind each column of `linear_terms`."""
        indicators = [name for name, known in self.categories.items() for _ in known]
        return [*self.numeric, *indicators, *self.powers]

    def values(self, record: pd.DataFrame) -> np.ndarray:
        """(rows, numeric fields) in their own units, with NaN for what is missing."""
        table = record.reindex(columns=self.numeric)
        if texts := text_columns(table):
            raise InputError(
                f"The columns {some(texts)} held numbers in training, and now hold something else. "
                "Give numbers, and NaN for what is missing."
            )
        return table.to_numpy(dtype=float, na_value=np.nan)

    def numbers(self, record: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """(rows, numeric fields): standardised values (zero where missing), and which are recorded."""
        values = self.values(record)
        return self.scaling(values), ~np.isnan(values)

    def codes(self, record: pd.DataFrame) -> np.ndarray:
        """(rows, categorical fields): categories numbered from one across all fields; 0 is missing or unseen."""
        codes, start = np.zeros((len(record), len(self.categories)), dtype=np.int64), 1
        record = record.reindex(columns=list(self.categories))
        for position, (name, known) in enumerate(self.categories.items()):
            number = {spelling_key(category): start + offset for offset, category in enumerate(known)}
            cells = [str(cell) for cell in record[name].tolist()]
            of_cell = {cell: number.get(spelling_key(cell), 0) for cell in set(cells)}
            codes[:, position] = [of_cell[cell] for cell in cells]
            start += len(known)
        return codes

    def known_categories(self, record: pd.DataFrame) -> pd.DataFrame:
        """(rows, categorical fields) as they were spelt in training; missing where the category is unseen."""
        spellings = np.array([None, *(category for known in self.categories.values() for category in known)], object)
        return pd.DataFrame(spellings[self.codes(record)], columns=list(self.categories), dtype=object)

    def knows_any(self, record: pd.DataFrame) -> np.ndarray:
        """(rows,): whether each has a number or a known category."""
        return ~np.isnan(self.matrix(record)).all(axis=1)

    def matrix(self, record: pd.DataFrame) -> np.ndarray:
        """(rows, features): numbers and one-hot categories side by side, with NaN for what is missing."""
        numbers, recorded = self.numbers(record)
        blocks, start = [np.where(recorded, numbers, np.nan)], 1
        for codes, known in zip(self.codes(record).T, self.categories.values(), strict=True):
            blocks.append(np.where(codes[:, None] > 0, codes[:, None] == start + np.arange(len(known)), np.nan))
            start += len(known)
        return np.hstack(blocks)

    def linear_terms(self, record: pd.DataFrame) -> np.ndarray:
        """`matrix`, and each skewed field again with its skew removed. Near a test's ceiling a point means more."""
        matrix = self.matrix(record)
        if not self.powers:
            return matrix
        place = {name: position for position, name in enumerate(self.numeric)}
        bent = [stats.yeojohnson(matrix[:, place[name]], power) for name, power in self.powers.items()]
        return np.column_stack([matrix, *bent])


def text_columns(table: pd.DataFrame) -> list[str]:
    """The columns with a cell that cannot be read as a number."""
    found = []
    for name, cells in table.select_dtypes(exclude=["number", "bool"]).items():
        try:
            cells.dropna().astype(float)
        except (TypeError, ValueError):
            found.append(str(name))
    return found


def without_telling_gaps(record: pd.DataFrame, targets: Targets, seed: int) -> pd.DataFrame:
    """The training (rows, fields), with values hidden until whether a field is recorded no longer tells the class.

    A gap that is filled with the mean says nothing to a linear model, but a flexible one finds the rows at the mean.
    """
    return record.mask(cells_to_hide(record.notna().to_numpy(), targets.labels, targets.weights, seed))
