"""What each confounder, age, sex, scan length and the notes predict by themselves."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import sklearn

from neurocause.cohort.columns import NOTES
from neurocause.evaluation.design import StudyDesign
from neurocause.features.dataset import Arrays, Input, Table
from neurocause.features.transformer import Transformer
from neurocause.lazy_array import LazyArray
from neurocause.models.base import Classifier, Folds
from neurocause.models.confounders import best_penalty, design, propensity
from neurocause.models.linear import Logistic
from neurocause.models.predictor import Predictor
from neurocause.models.targets import Targets
from neurocause.summaries.summarizer import Summaries

LENGTH = "scan length"
_WORD_PENALTY = 4.0  # as that of a logistic regression, whose loss bends a quarter as much
_WORD = r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+"  # Chinese and Japanese have no spaces


@dataclass(eq=False, repr=False)
class TraitRegression(Classifier):
    """Logistic regression on one trait's (rows, columns) design, shrunk as far as the validation rows ask."""

    inner_folds: Folds = 3
    random_state: int = 0

    def _fit(self, X: LazyArray, targets: Targets) -> Iterator[np.ndarray]:
        columns, labels, weights = np.asarray(X), targets.labels, targets.weights
        penalty = best_penalty(columns, labels, weights, targets.splits)
        self.coef_ = propensity(columns, labels, weights, penalty)
        held_out = [
            columns[held] @ propensity(columns[fit], labels[fit], weights[fit], penalty) for fit, held in targets.splits
        ]
        yield targets.by_row(held_out)[:, None]

    def _scores(self, X: LazyArray, batched: bool = False) -> np.ndarray:
        return (np.asarray(X) @ self.coef_)[:, None]


@dataclass(eq=False, repr=False)
class WordRegression(Classifier):
    """A linear model of which words a table's one column holds."""

    inner_folds: Folds = 3
    random_state: int = 0

    def knows_a_field(self, fields: pd.DataFrame) -> np.ndarray:
        return np.ones(len(fields), dtype=bool)

    def _fit(self, X: pd.DataFrame, targets: Targets) -> Iterator[np.ndarray]:
        words = self._words(X)

        def fitted(rows: np.ndarray) -> Any:
            if targets.has_classes:
                return sklearn.linear_model.LogisticRegression().fit(
                    words[rows], targets.labels[rows], targets.weights[rows]
                )
            return sklearn.linear_model.Ridge(_WORD_PENALTY).fit(
                words[rows], targets.task[rows].residuals, targets.weights[rows]
            )

        self.regression_ = fitted(targets.fit_rows)
        yield targets.by_row([_word_scores(fitted(fit), words[held]) for fit, held in targets.splits])

    def _scores(self, X: pd.DataFrame, batched: bool = False) -> np.ndarray:
        return _word_scores(self.regression_, self._words(X))

    @staticmethod
    def _words(X: pd.DataFrame) -> np.ndarray:
        words = sklearn.feature_extraction.text.HashingVectorizer
        return words(token_pattern=_WORD, n_features=2**14, binary=True, norm=None).transform(X.iloc[:, 0])


def _word_scores(fitted: Any, words: np.ndarray) -> np.ndarray:
    scores = (
        fitted.predict(words) if isinstance(fitted, sklearn.linear_model.Ridge) else fitted.predict_log_proba(words)
    )
    return scores.reshape(words.shape[0], 1, -1)


def baselines(study: StudyDesign, summaries: Summaries | None) -> tuple[dict[str, Predictor], dict[str, Input]]:
    """A predictor for each, called such as `age alone`, and the input that it reads, under the same name.

    `summaries` are the rows', if any pipeline reads those.
    """
    inputs: dict[str, Input] = {}
    estimators: dict[str, Classifier] = {}
    for trait, cells in _traits(study).items():
        name = f"{trait} alone"
        inputs[name] = Arrays(LazyArray.of(design(cells.to_frame())))
        kind = Logistic if study.cohort.schema.outcome else TraitRegression
        estimators[name] = kind(inner_folds=3, random_state=study.settings.seed)
    sentences = summaries.sentences if summaries else []
    if any(notes := [" ".join(each.text for each in row if each.column == NOTES) for row in sentences]):
        name = f"{NOTES} alone"
        inputs[name] = Table(pd.DataFrame({"words": notes}))
        estimators[name] = WordRegression(random_state=study.settings.seed)
    return {
        name: Predictor(each, {name: Transformer()}, name, adjusted=False) for name, each in estimators.items()
    }, inputs


def _traits(study: StudyDesign) -> pd.DataFrame:
    """Those that vary, and that a fold can learn."""
    cohort, schema = study.cohort, study.cohort.schema
    traits = cohort.confounders
    for name in [name for name in schema.demographics if name in schema.features]:
        cells = cohort.rows[name]  # its gaps would otherwise predict in its name
        traits[name] = cells.fillna(cells.mean() if schema.columns[name].numeric else cells.mode().min())
    if cohort.has("timeseries").any():
        traits[LENGTH] = cohort.rows["timeseries"].map(lambda scan: scan.usable.sum(), na_action="ignore").astype(float)
    if study.settings.leave_site_out:
        traits = traits.drop(columns=[schema.site])
    return traits.loc[:, traits.nunique() > 1]
