"""What each confounder, age, sex, scan length and the notes predict by themselves, on an evaluation's folds."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse, special
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import LogisticRegression

from neurocause.cohort.columns import NOTES
from neurocause.evaluation.splits import Fold
from neurocause.evaluation.stability import instability
from neurocause.models.calibration import at_prevalence
from neurocause.models.confounders import best_penalty, design, propensity
from neurocause.participants import Split, class_shares, inner_splits, participant_weights
from neurocause.study.fitting.bench import Bench

LENGTH = "scan length"
_INNER_FOLDS = 3
_WORD = r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+"  # Chinese and Japanese have no spaces

# From rows to fit and rows to test, to the test rows' probabilities.
_Model = Callable[[np.ndarray, np.ndarray], np.ndarray]
# The same, tuned on some training rows and their inner splits.
_Tuner = Callable[[np.ndarray, list[Split]], _Model]


def shortcut_predictions(bench: Bench, folds: Sequence[Fold], split: str) -> Iterator[tuple[str, pd.DataFrame]]:
    """Those of a logistic regression on each."""
    cohort = bench.cohort
    traits = cohort.confounders
    for name in [name for name in cohort.schema.demographics if name in cohort.schema.features]:
        cells = cohort.rows[name]  # its gaps would otherwise predict in its name
        traits[name] = cells.fillna(cells.mean() if cohort.schema.columns[name].numeric else cells.mode().min())
    if cohort.has("timeseries").any():
        traits[LENGTH] = cohort.rows["timeseries"].map(lambda scan: scan.usable.sum(), na_action="ignore").astype(float)
    for name, cells in traits.items():
        if cells.nunique() > 1 and not (name == cohort.schema.site and bench.settings.leave_site_out):
            yield (
                f"{name} alone",
                _predictions(bench, folds, split, partial(_on_trait, bench, design(cells.to_frame()))),
            )
    for summaries in bench.inputs.summaries[:1]:
        notes = [
            " ".join(sentence.text for sentence in told if sentence.column == NOTES) for told in summaries.sentences
        ]
        if any(notes):
            words = HashingVectorizer(token_pattern=_WORD, n_features=2**14, binary=True, norm=None).transform(notes)
            yield f"{NOTES} alone", _predictions(bench, folds, split, partial(_on_words, bench, words))


def _on_trait(bench: Bench, covariates: np.ndarray, train: np.ndarray, splits: list[Split]) -> _Model:
    labels, weights = bench.rows.labels, participant_weights(bench.rows.people)
    penalty = best_penalty(covariates[train], labels[train], weights[train], splits)
    return lambda fit, test: special.softmax(
        covariates[test] @ propensity(covariates[fit], labels[fit], weights[fit], penalty), axis=1
    )


def _on_words(bench: Bench, words: sparse.csr_matrix, train: np.ndarray, splits: list[Split]) -> _Model:
    labels, weights = bench.rows.labels, participant_weights(bench.rows.people)
    return lambda fit, test: LogisticRegression().fit(words[fit], labels[fit], weights[fit]).predict_proba(words[test])


def _predictions(bench: Bench, folds: Sequence[Fold], split: str, tune: _Tuner) -> pd.DataFrame:
    labels, classes, tables, held_out = bench.rows.labels, bench.cohort.schema.classes, [], []
    for fold in folds:
        train = np.flatnonzero(fold.train)
        splits = inner_splits(labels[train], bench.rows.groups[train], _INNER_FOLDS, bench.settings.seed)
        model = tune(train, splits)
        probabilities = model(train, np.flatnonzero(fold.test))
        if (common := bench.common_shares(split)) is not None:
            shares = class_shares(labels[train], participant_weights(bench.rows.people[train]))
            probabilities = at_prevalence(probabilities, shares, common)
        columns = {f"p_{name}": column for name, column in zip(classes, probabilities.T, strict=True)}
        tables.append(bench.tested_rows(split, fold, labels).assign(**columns))
        held_out.append(np.full((len(labels), len(classes)), np.nan))
        for fit, held in splits:
            held_out[-1][train[held]] = model(train[fit], train[held])
    found = instability(held_out, labels, 1 - 1 / _INNER_FOLDS) if len(folds) > 1 else 0.0
    return bench.poolable(pd.concat(tables, ignore_index=True)).assign(instability=found)
