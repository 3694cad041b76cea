"""How a predictor reads one of its inputs."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from neurocause.cohort.cohort import Cohort
from neurocause.features.dataset import Input
from neurocause.features.labels import Labels
from neurocause.settings import Settings


@dataclass(frozen=True)
class Transformer:
    """By itself, it passes its input on as it is. A subclass overrides the steps that it needs:

    1. `planned` makes the choices from the training rows on which extraction depends. Few need it.
    2. `extract` computes what depends on one visit alone. It sees no label, so it is done once for all folds.
    3. `fitted` learns from the training rows: whatever looks at several participants, or at a label.
    4. `transform` applies that to any rows.

    A transformer is frozen, and its fields are all that a saved model keeps of it.
    """

    is_scan: ClassVar[bool] = False

    @classmethod
    def for_cohort(cls, cohort: Cohort, column: str, settings: Settings) -> Self:
        """The one by which a pipeline reads a `column` of the `cohort` under these `settings`."""
        return cls()

    @property
    def key(self) -> str:
        """Equal for transformers that do the same."""
        return repr(self)

    @property
    def is_required(self) -> bool:
        """Whether a row that lacks this input is beyond the predictor."""
        return True

    @property
    def fields(self) -> tuple[str, ...]:
        """The columns that it is offered, if it reads a table."""
        return ()

    def present(self, data: Any) -> np.ndarray:
        """(rows,): which rows of `data` have something for it."""
        return data.present

    def planned(self, data: Any, labels: Labels, train: np.ndarray) -> Self:
        """`train` masks the training rows of `data` and `labels`."""
        return self

    def extract(self, data: Any, settings: Settings) -> Input:
        """Compute what depends on one visit alone. `data` that is extracted already comes back as it is.

        `settings` give the cache and the workers.
        """
        return data

    def fitted(self, data: Any, labels: Labels) -> Self:
        """A copy that has learnt from `data`, the extracted input of the training rows, and their `labels`."""
        return self

    def transform(self, data: Any) -> Any:
        """`data` is extracted. A row's result must not depend on the other rows."""
        return data

    def on_this_machine(self, settings: Settings) -> Self:
        """A saved one, with the device or server that `settings` ask for now."""
        return self

    def description(self) -> dict[str, Any]:
        """Its resolved settings, for run.json."""
        return {}
