"""Which columns are predicted, where that is not the diagnosis."""

from dataclasses import dataclass

import pandas as pd

from neurocause.tasks.regression import Regression
from neurocause.tasks.survival import Survival


@dataclass(frozen=True)
class Outcome:
    """A number in `column`, within its possible `limits`; or a time in `column`, with an `event` and `horizons`."""

    column: str
    event: str | None = None
    horizons: tuple[float, ...] = ()
    limits: tuple[float, float] | None = None

    def __str__(self) -> str:
        return self.column if self.event is None else f"the time to the event in column {self.event}"

    @property
    def columns(self) -> list[str]:
        return [self.column] if self.event is None else [self.column, self.event]

    @property
    def score_unit(self) -> str:
        """What the effects and shares of an explanation are in."""
        return self.column if self.event is None else "log hazard ratio"

    def task(self, rows: pd.DataFrame) -> Regression | Survival:
        """That of these `rows`, which all have a value in the `columns`."""
        if self.event is None:
            return Regression(rows[self.column].to_numpy(), self.limits)
        return Survival(rows[self.column].to_numpy(), rows[self.event].to_numpy(), self.horizons)
