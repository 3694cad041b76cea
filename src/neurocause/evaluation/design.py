"""Who a study trains and tests: its cohorts as data sets, with their labels, groups and folds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import KEYS, Cohort
from neurocause.connectivity.arrows import site_numbers
from neurocause.errors import InputError
from neurocause.evaluation.overlap import fold_groups, people, require_disjoint
from neurocause.evaluation.scoring import Scoring
from neurocause.evaluation.splits import EXTERNAL, Fold, make_folds
from neurocause.features.dataset import RECORD, SERIES, Dataset, Files
from neurocause.features.fingerprints import fingerprints_of, near_copies
from neurocause.features.inputs import dataset_of
from neurocause.features.labels import Labels
from neurocause.features.networks import sampling_for
from neurocause.features.tables import FieldTransformer
from neurocause.features.volumes import VolumeTransformer
from neurocause.files import array_hash, json_hash
from neurocause.gpus import without_gpu_number
from neurocause.models.predictor import BasePredictor
from neurocause.participants import class_prior
from neurocause.settings import Settings
from neurocause.summaries.summarizer import Summaries
from neurocause.tasks.task import Task

_MOST = 0.9


@dataclass(frozen=True)
class StudyDesign:
    """A cohort made ready for cross-validation. `StudyDesign.of` builds one.

    Parameters
    ----------
    cohort : Cohort
    X : Dataset
        The cohort's inputs.
    labels : Labels
        Its outcome, groups and confounders. Ids that share a scan are one participant.
    fingerprints : dict of column to (rows, values)
        A sample of each scan, by which copies are found.
    settings : Settings
        They decide the folds, and what is adjusted for.
    external, external_X : Cohort, Dataset
        A cohort that is only tested, and its inputs as read by the training cohort's schema.
    """

    cohort: Cohort
    X: Dataset
    labels: Labels
    fingerprints: dict[str, np.ndarray]
    settings: Settings
    external: Cohort | None = None
    external_X: Dataset | None = None

    @classmethod
    def of(cls, cohort: Cohort, settings: Settings, external: Cohort | None = None) -> "StudyDesign":
        """For a labelled `cohort`, split and adjusted as `settings` say.

        An `external` cohort that shares a participant or a scan with it is refused.
        """
        X = dataset_of(cohort)
        volumes = {name: VolumeTransformer.for_cohort(cohort, name, settings) for name in cohort.schema.volume_columns}
        fingerprints = fingerprints_of(X, volumes, settings)
        twins = _pairs(list(fingerprints.values()))
        scans = [name for name in cohort.schema.scan_columns if name in fingerprints]
        labels = Labels(
            cohort.task,
            people(cohort, twins),
            fold_groups(cohort, twins),
            cohort.confounders if settings.adjust else cohort.rows[[]],
            tuple(fingerprints[name] for name in scans if settings.infer_sites),
            sites=site_numbers(cohort.sites, len(X)),
        )
        if _seeks_scanners(cohort, settings):
            labels = replace(labels, textures=volumes["t1w"].textures(X["t1w"], settings))
        design = cls(cohort, X, labels, fingerprints, settings)
        if external is None:
            return design
        external_X = _with_own_cut(dataset_of(external, cohort.schema), external)
        theirs, count = fingerprints_of(external_X, volumes, settings), len(X)
        pairs = np.sort(
            _pairs([np.vstack([own, theirs[name]]) for name, own in fingerprints.items() if name in theirs])
        )
        require_disjoint(cohort, external, pairs[(pairs[:, 0] < count) & (pairs[:, 1] >= count), 1] - count)
        return replace(design, external=external, external_X=external_X)

    @property
    def scoring(self) -> Scoring:
        return Scoring.of(self.cohort.schema)

    @cached_property
    def folds(self) -> list[Fold]:
        """Those of the internal test."""
        return make_folds(self.cohort, self.labels.groups, self.settings)

    @property
    def external_folds(self) -> list[Fold]:
        """One, trained on everyone, if there is an external cohort."""
        if self.external is None:
            return []
        train, test = (np.ones(len(cohort.rows), dtype=bool) for cohort in (self.cohort, self.external))
        return [Fold(1, 1, train, test, split=EXTERNAL)]

    @property
    def twins(self) -> list[list[str]]:
        """The ids that share a scan, group by group."""
        ids = self.cohort.rows[KEYS[0]].groupby(self.labels.participants).unique()
        return [list(group) for group in ids if len(group) > 1]

    def folds_of(self, predictors: Mapping[str, BasePredictor]) -> dict[str, list[Fold]]:
        """For each of the `predictors`, the internal folds in which it tests someone, and then the external one."""
        found = {}
        for name, predictor in predictors.items():
            usable = predictor.usable(self.X)
            classes = [set(self.labels.y[fold.test & usable]) for fold in self.folds]
            if self.settings.holdout and min(map(len, classes)) < len(self.labels.task.classes):
                raise InputError(
                    f"{self.cohort.path}: a class is too small for this split. Leave it out with --classes."
                )
            found[name] = [*compress(self.folds, classes), *self.external_folds]
        return found

    def summaries(self, predictors: Sequence[BasePredictor], X: Dataset | None = None) -> Summaries | None:
        """The cohort's, or those of `X`, as the first of the `predictors` that reads any has them written."""
        readers = (part.inputs.get(RECORD) for each in predictors for part in each.parts)
        for reader in readers:
            if isinstance(reader, FieldTransformer) and reader.summarizer:
                return reader.summaries((X or self.X)[RECORD], self.settings)
        return None

    def key(self, predictors: Sequence[BasePredictor]) -> str:
        """A hash of all that decides an evaluation of these `predictors`, or shows in its report."""
        parts: list[object] = [[part.key for part in each.parts] for each in predictors]
        for cohort, X in ((self.cohort, self.X), (self.external, self.external_X)):
            if cohort and X:
                files = {name: array_hash(each.digests()) for name, each in X.of_kind(Files)}
                cells = cohort.rows.drop(columns=list(files), errors="ignore").to_csv()
                columns = {name: column.model_dump() for name, column in cohort.schema.columns.items()}
                schema = replace(cohort.schema, columns={})
                parts += [files, cells, columns, schema, cohort.excluded.to_csv(), cohort.remarks, cohort.simulated]
                parts.append(self.summaries(predictors, X))
        return json_hash([parts, without_gpu_number(self.settings.deciding_results())])

    def tested(self, split: str) -> Cohort:
        """The cohort that a `split` tests: the external one for "external", and otherwise the training one."""
        return self.external if self.external and split == EXTERNAL else self.cohort

    def tested_rows(self, fold: Fold) -> pd.DataFrame:
        """Who a `fold` tests, with their outcome and `group`."""
        task, groups = (
            self._external_rows if fold.split == EXTERNAL else (fold.labels(self.labels).task, self.labels.groups)
        )
        place = {"split": fold.split, "repeat": fold.repeat, "fold": fold.number}
        columns = {**place, **task[fold.test].columns, "group": groups[fold.test]}
        if (weights := self.tested(fold.split).dropout_weights) is not None:
            columns["weight"] = (weights if fold.shuffle is None else weights[fold.shuffle])[fold.test]
        return self.tested(fold.split).rows.loc[fold.test, KEYS].assign(**columns).reset_index(drop=True)

    def prevalence(self, rows: np.ndarray) -> np.ndarray | None:
        """The (classes,) shares that the masked `rows` stand for, if there are weights for those who dropped out."""
        weights = self.cohort.dropout_weights
        return None if weights is None else class_prior(self.labels.y[rows], (weights * self.labels.weights)[rows])

    def stated_prior(self, fold: Fold) -> np.ndarray | None:
        """The (classes,) prior at which a `fold`'s probabilities are given; None for that of its training rows.

        Leaving a site out moves the class prior against that site's, and pooled folds would be ranked by that.
        So there it is the whole cohort's.
        """
        if fold.split == EXTERNAL or not self.settings.leave_site_out:
            return self.prevalence(fold.train)
        everyone = self.prevalence(np.ones_like(fold.train))
        return class_prior(self.labels.y, self.labels.weights) if everyone is None else everyone

    @cached_property
    def _external_rows(self) -> tuple[Task, np.ndarray]:
        assert self.external is not None
        return self.external.task, fold_groups(self.external)


def _seeks_scanners(cohort: Cohort, settings: Settings) -> bool:
    is_wanted = settings.adjust and settings.find_scanners and settings.preset != "paper"
    has_t1 = cohort.has("t1w").any() and not cohort.schema.map_of("t1w") and settings.visual_input == "t1w"
    sites = cohort.sites[cohort.has("t1w")]
    return bool(is_wanted and has_t1 and (sites.nunique() < 2 or sites.notna().mean() < _MOST))


def _pairs(fingerprints: list[np.ndarray]) -> np.ndarray:
    """(pairs, 2) rows that are near copies by any kind of fingerprint."""
    return np.vstack([np.zeros((0, 2), dtype=int), *map(near_copies, fingerprints)])


def _with_own_cut(X: Dataset, external: Cohort) -> Dataset:
    """A model responds to length even where it has not learnt to, so a difference there would move its test too."""
    series = X[SERIES]
    if not (rows := series.present).any():
        return X
    labels = Labels.of(external.labels[rows], external.participants[rows])
    return X.replacing({SERIES: replace(series, cut=sampling_for(series[rows], labels))})
