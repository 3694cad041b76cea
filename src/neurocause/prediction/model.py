"""A trained model, ready for new people."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from neurocause.cohort.blocks import absence, absent_blocks
from neurocause.cohort.cohort import KEYS, Cohort, Schema
from neurocause.cohort.columns import ANATOMY, SKULL
from neurocause.cohort.values import is_among
from neurocause.errors import InputError, some
from neurocause.evaluation.shift import Profile
from neurocause.features.blocks import BlockTransformer
from neurocause.features.dataset import RECORD, Dataset
from neurocause.features.fingerprints import fingerprints_of
from neurocause.features.inputs import dataset_of
from neurocause.features.opening import CohortSource, open_cohort
from neurocause.features.volumes import VolumeTransformer
from neurocause.models.mismatches import field_mismatches
from neurocause.models.predictor import BasePredictor
from neurocause.prediction.norms import Norms
from neurocause.prediction.outliers import OutlierDetector
from neurocause.prediction.prevalence import parse_prevalence
from neurocause.settings import Settings

Prevalence = float | str | Sequence[float] | Mapping[str, float] | None


@dataclass(frozen=True, repr=False)
class Prediction:
    """What `Model.predict` returns.

    Parameters
    ----------
    table : DataFrame
        A row per predicted visit, in the order of the cohort's table.
    cohort : Cohort
        Those visits. Its `excluded` says why others got no prediction.
    warnings : list of str
        For the person who asked.
    prevalence : (classes,)
        The class prior at which the probabilities hold. Empty for another outcome.
    decision : str
        The rule behind `predicted`.
    predictor, X : BasePredictor, Dataset
        What made the table, and the inputs of its rows.
    centiles : DataFrame
        The same rows, with each measure's centile among healthy people. Empty if the model has no norms.
    risks : DataFrame
        For the time to an event, the same rows' risk by each of many times, which head the columns. Otherwise empty.
    """

    table: pd.DataFrame
    cohort: Cohort
    warnings: list[str]
    prevalence: np.ndarray
    decision: str
    predictor: BasePredictor
    X: Dataset
    centiles: pd.DataFrame
    risks: pd.DataFrame


@dataclass(frozen=True, repr=False)
class Model:
    """A fitted pipeline with its preprocessing, as `train` returns it.

    Parameters
    ----------
    predictor : Predictor or StackedPredictor
    outliers : OutlierDetector
        Marks the new rows that are unlike the training ones.
    schema, reading : Schema, dict
        The training cohort's schema and reading settings, by which new cohorts are read.
    decision : str
        The default rule for `predicted`: "most-probable" or "balanced".
    simulated : bool
        Whether it was trained on simulated data.
    performance : dict of name to DataFrame
        The tables `metrics` and `confusion` of the evaluation that it was trained from, if any.
    warnings : sequence of str
        About its training.
    profile : Profile
        The training values, against which a new cohort is checked for other units or codes.
    membership_auc : float or None
        How well its answers tell its training participants from other people.
    norms : Norms or None
        The centile curves of its blocks, from the healthy training participants.
    prevalence : (classes,) or None
        Their shares once those who dropped out are allowed for, if the cohort had weights for that.
    """

    predictor: BasePredictor
    outliers: OutlierDetector
    schema: Schema
    reading: dict[str, Any]
    decision: str
    simulated: bool
    performance: dict[str, pd.DataFrame]
    warnings: Sequence[str]
    profile: Profile
    membership_auc: float | None
    norms: Norms | None
    prevalence: np.ndarray | None

    def __repr__(self) -> str:
        return f"<Model {self.name}: {self.target}>"

    @property
    def target(self) -> str:
        """What it predicts."""
        return str(self.schema.outcome or ", ".join(self.classes))

    @property
    def name(self) -> str:
        return self.predictor.name

    @property
    def classes(self) -> list[str]:
        """Empty if it predicts a number or a risk."""
        return [] if self.schema.outcome else self.schema.classes

    @property
    def fields(self) -> list[str]:
        return self.predictor.used_fields

    @property
    def volumes(self) -> dict[str, VolumeTransformer]:
        """How it reads each column of volumes."""
        inputs = [pair for part in self.predictor.parts for pair in part.inputs.items()]
        return {name: each for name, each in inputs if isinstance(each, VolumeTransformer)}

    def lacking(self, cohort: Cohort) -> pd.DataFrame:
        """(rows, scans and fields): which of its inputs each row of `cohort` lacks. An unseen category is lacking."""
        columns = dict.fromkeys([*self.predictor.scans, *self.fields, *corrected_volumes(self.predictor)])
        gaps = cohort.rows.reindex(columns=list(columns)).isna()
        for name, known in self.profile.categories.items():
            if name in cohort.rows:
                gaps[name] = ~is_among(cohort.rows[name], known)
        return gaps

    def predict(
        self, cohort: CohortSource, settings: Settings | None = None, prevalence: Prevalence = None
    ) -> Prediction:
        """Predict each visit. A person's result does not depend on who else is in the cohort.

        Parameters
        ----------
        cohort : path, DataFrame or Cohort
            It needs no diagnoses.
        settings : Settings
            Unless they are set here, the decision rule and how the table is read are as in training.
        prevalence : float, str, sequence or mapping
            How common the classes are among the new people: by name, one for each in order, or one number for all
            but the healthy. By default, as in training.
        """
        settings = settings or Settings()
        settings = settings.model_copy(
            update={k: v for k, v in self.reading.items() if k not in settings.model_fields_set}
        )
        expected, outcome = self._prevalence(prevalence), self.schema.outcome
        decision = settings.decision if "decision" in settings.model_fields_set else self.decision
        predictor = self.predictor.with_parts([part.on_this_machine(settings) for part in self.predictor.parts])
        cohort = open_cohort(
            cohort, settings, [name for part in predictor.parts for name in part.inputs], like=self.schema
        )
        cohort = self.profile.screened(cohort, self.schema.columns, settings.allow_shift)
        if cohort.rows.empty:
            raise InputError(f"{cohort.path}: no row can be predicted: {some(cohort.excluded['reason'].unique(), 3)}.")

        X = dataset_of(cohort, self.schema)
        # A block of which no field was usable in training is not in the schema.
        X = X.replacing({name: X[RECORD] for part in predictor.parts for name in part.inputs if name not in X.inputs})
        predictions = predictor.predictions(X, settings)
        usable = predictions.informed
        predicted = cohort.without(~usable, "none of the inputs that the model needs")
        if not usable.any():
            raise InputError(
                f"{cohort.path}: no row has the input that {self.name} needs: "
                f"{some(predicted.excluded['reason'].unique(), 3)}. "
                f"The model reads the columns {some([*predictor.scans, *self.fields], 12)}."
            )
        made, risks = predictions[usable], pd.DataFrame()
        table = made.table(outcome.horizons) if outcome else made.table(self.classes, decision, expected)
        table = predicted.rows[KEYS].join(table.set_axis(predicted.rows.index))
        if outcome and outcome.event:
            risks = pd.DataFrame(made.values, table.index, made.steps).sort_index().reset_index(drop=True)
        fingerprints = fingerprints_of(X, self.volumes, settings)
        table["unusual"] = self.outliers.unusual(cohort, fingerprints, usable, table["inputs"].tolist())
        if not outcome:
            table["predicted_balanced"] = table.pop("predicted_balanced")  # after the columns of release 0.1.0

        mismatches = (each for part in predictor.parts for each in field_mismatches(part, part.extract(X, settings)))
        absent = absent_blocks(cohort, self.schema)
        warnings = [absence(block, self.schema, "--table") for block in absent]
        in_absent = {name for block in absent for name in self.schema.blocks[block]}
        warnings += dict.fromkeys(str(each) for each in mismatches if each.field not in in_absent)
        warnings += [*_uncorrected(predictor, predicted), *_other_head_sizes(self.schema, predicted)]
        if strangers := int((table["unusual"] != "").sum()):
            warnings.append(f"{strangers} rows are unlike the training data; the column `unusual` says in what.")
        warnings += [f"From training: {warning}" for warning in self.warnings]
        if self.simulated:
            warnings.append("The model was trained on simulated data.")
        table = table.sort_index()
        X = X[cohort.rows.index.get_indexer(table.index)]
        centiles, rows = pd.DataFrame(), predicted.rows.sort_index()
        if self.norms:
            centiles = rows[KEYS].join(self.norms.centiles(rows).round(2)).reset_index(drop=True)
            warnings += self.norms.warnings(rows)
        table = table.reset_index(drop=True)
        return Prediction(table, predicted, warnings, expected, decision, predictor, X, centiles, risks)

    def _prevalence(self, stated: Prevalence) -> np.ndarray:
        if self.schema.outcome and stated is not None:
            raise InputError(f"--prevalence is for classes, and this model predicts {self.target}. Leave it out.")
        if self.schema.outcome:
            return np.zeros(0)
        usual = self.predictor.class_prior if self.prevalence is None else self.prevalence
        return usual if stated is None else parse_prevalence(stated, self.schema, usual)


def corrected_volumes(predictor: BasePredictor) -> dict[str, list[str]]:
    """The fields that a `predictor` corrects for head size, by the column that gives that."""
    volumes: dict[str, list[str]] = {}
    for part in predictor.parts:
        for each in part.inputs.values():
            if isinstance(each, BlockTransformer) and each.head_size:
                volumes.setdefault(each.head_size, []).extend(each.volumes)
    return volumes


def _other_head_sizes(trained: Schema, cohort: Cohort) -> Iterator[str]:
    """Without a skull, the brain's envelope stands in for the intracranial volume."""
    if not trained.has_anatomy:
        return
    has_skull = cohort.rows.reindex(columns=[SKULL])[SKULL] != "no"
    is_unlike = cohort.has_any(trained.blocks.get(ANATOMY, [])) & ~has_skull.isin(trained.knows_skulls).to_numpy()
    if is_unlike.any():
        theirs = "had their skull, and training scans did not" if SKULL in trained.columns else "had no skull"
        yield (
            f"The T1 scans of rows {some(cohort.rows.index[is_unlike])} {theirs}. Head sizes then differ by up to a "
            "tenth, which moves corrected volumes and their centiles. Prepare all scans alike."
        )


def _uncorrected(predictor: BasePredictor, cohort: Cohort) -> Iterator[str]:
    for head_size, volumes in corrected_volumes(predictor).items():
        if len(rows := cohort.rows.index[cohort.has_any(volumes) & ~cohort.has(head_size)]):
            yield (
                f"{head_size}: it is missing in rows {some(rows)}, so their volumes are read as those of an average "
                "head. A large head can then hide atrophy, and a small one can look like it."
            )
