"""Clinical fields as numbers, by what the training rows hold."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from neurocause.cohort.values import spelling_key
from neurocause.errors import InputError
from neurocause.models.targets import Targets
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
        numeric, categories = [], {}
        for name in sorted(record.columns):
            cells = record[name].reset_index(drop=True).dropna()
            owners = pd.Series(targets.groups[cells.index], index=cells.index)
            if pd.api.types.is_numeric_dtype(cells):
                numeric += [name] * (owners.nunique() >= MIN_PARTICIPANTS)
            elif common := [
                str(c) for c, count in owners.groupby(cells).nunique().items() if count >= MIN_PARTICIPANTS
            ]:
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
        return [*self.numeric, *self.categories]

    def numbers(self, record: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Standardised values (zero where missing), and which are recorded."""
        values = record.reindex(columns=self.numeric).to_numpy(dtype=float)
        return self.scaling(values), ~np.isnan(values)

    def codes(self, record: pd.DataFrame) -> np.ndarray:
        """(rows, categorical fields): categories numbered from one across all fields; 0 is missing or unseen."""
        codes, start = np.zeros((len(record), len(self.categories)), dtype=np.int64), 1
        record = record.reindex(columns=list(self.categories))
        for position, (name, known) in enumerate(self.categories.items()):
            number = {spelling_key(category): start + offset for offset, category in enumerate(known)}
            codes[:, position] = [number.get(spelling_key(str(cell)), 0) for cell in record[name]]
            start += len(known)
        return codes

    def matrix(self, record: pd.DataFrame) -> np.ndarray:
        """Numbers and one-hot categories side by side, with NaN for what is missing."""
        numbers, recorded = self.numbers(record)
        blocks, start = [np.where(recorded, numbers, np.nan)], 1
        for codes, known in zip(self.codes(record).T, self.categories.values(), strict=True):
            blocks.append(np.where(codes[:, None] > 0, codes[:, None] == start + np.arange(len(known)), np.nan))
            start += len(known)
        return np.hstack(blocks)

    def linear_terms(self, record: pd.DataFrame) -> np.ndarray:
        """`matrix`, and each skewed field again with its skew removed. Near a test's ceiling a point means more."""
        matrix = self.matrix(record)
        bent = [stats.yeojohnson(matrix[:, self.numeric.index(name)], power) for name, power in self.powers.items()]
        return np.column_stack([matrix, *bent])
