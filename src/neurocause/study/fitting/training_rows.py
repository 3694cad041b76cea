"""What is known of the rows that a pipeline is fitted to, beside its inputs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.columns import SCAN_COLUMNS
from neurocause.evaluation.likeness import inferred_sites, near_copies
from neurocause.evaluation.overlap import fold_groups, people
from neurocause.files import array_hash
from neurocause.models.base import Classifier
from neurocause.models.confounders import passed_over
from neurocause.models.targets import Targets
from neurocause.participants import inner_splits, participant_weights
from neurocause.settings import Settings


@dataclass(frozen=True)
class TrainingRows:
    """`people` holds a participant, or the ids that share a scan, who count once. `groups` also joins relatives, who
    are never on both sides of a split. `validation` marks rows that only tune and stop.

    Sites are inferred from each of the `fingerprints`, and adjusted for like the `confounders`.
    """

    labels: np.ndarray
    people: np.ndarray
    groups: np.ndarray
    confounders: pd.DataFrame
    fingerprints: tuple[np.ndarray, ...] = ()
    validation: np.ndarray | None = None

    @classmethod
    def of(cls, cohort: Cohort, fingerprints: dict[str, np.ndarray], settings: Settings) -> "TrainingRows":
        twins = np.vstack([np.zeros((0, 2), dtype=int), *map(near_copies, fingerprints.values())])
        table = cohort.confounders
        return cls(
            cohort.labels,
            people(cohort, twins),
            fold_groups(cohort, twins),
            table if settings.adjust else table[[]],
            tuple(fingerprints[name] for name in SCAN_COLUMNS if name in fingerprints and settings.infer_sites),
        )

    def __getitem__(self, rows: np.ndarray) -> "TrainingRows":
        return TrainingRows(
            self.labels[rows],
            self.people[rows],
            self.groups[rows],
            self.confounders[rows],
            tuple(each[rows] for each in self.fingerprints),
            None if self.validation is None else self.validation[rows],
        )

    @property
    def key(self) -> str:
        held = [] if self.validation is None else [self.validation]
        table = pd.util.hash_pandas_object(self.confounders.reset_index(drop=True)).to_numpy()
        return array_hash(self.labels, self.people, self.groups, table, *self.fingerprints, *held)

    @property
    def passed_over(self) -> list[str]:
        """The confounders that cannot be separated from the label among these rows, and so are not adjusted for."""
        return passed_over(self.confounders, self.labels, participant_weights(self.people))

    def targets(self, classifier: Classifier) -> Targets:
        seed, held = classifier.random_state, self.validation
        table = self.confounders.reset_index(drop=True)
        for fingerprints in self.fingerprints:
            if not np.isnan(fingerprints).all():
                table[len(table.columns)] = inferred_sites(fingerprints, seed).astype(str)
        if held is None:
            splits = inner_splits(self.labels, self.groups, classifier.inner_folds, seed)
        else:
            splits = [(np.flatnonzero(~held), np.flatnonzero(held))]
        return Targets.of(self.labels, self.people, splits, table, classifier.inner_folds, seed)
