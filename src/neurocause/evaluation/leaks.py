"""Finding the label among the features: under another name or coding, or in which of them are recorded."""

import re

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.tree import DecisionTreeClassifier

from neurocause.cohort.cohort import Cohort
from neurocause.models.gaps import presence_rates

_MIN_ROWS = 10
_MAX_CODES_PER_CLASS = 3
_PURITY, SUSPECT = 0.97, 0.85
_PURITY_OF_CLASSES = 0.93  # for a column with no more codes than classes, such as an earlier diagnosis
# A good test score comes close to the diagnosis too, so a column of many numbers has to be all but flawless.
_PURITY_OF_NUMBERS = 0.995
_ALPHA = 0.05


def label_copies(record: pd.DataFrame, labels: np.ndarray, weights: np.ndarray, purity: float = _PURITY) -> list[str]:
    """The columns that all but tell some class from all others, by their values or by their gaps.

    So a coarser copy, such as "patient" for MCI and AD, counts too.
    """
    return [str(name) for name, cells in record.items() if _is_copy(cells, labels, weights, purity)]


def telling_words(texts: pd.Series, labels: np.ndarray, weights: np.ndarray) -> list[str]:
    """The words that all but tell some class from all others: a diagnosis in any language or code."""
    users = (
        texts.reset_index(drop=True).map(lambda text: [*set(re.findall(r"\w+", text.casefold()))]).explode().dropna()
    )
    return [
        str(word)
        for word, rows in users.groupby(users).groups.items()
        if len(rows) >= _MIN_ROWS / 2
        and _tells_a_class(np.isin(np.arange(len(labels)), rows) * 1, labels, weights, _PURITY)
    ]


def telling_gaps(present: pd.DataFrame, labels: np.ndarray, weights: np.ndarray) -> pd.DataFrame:
    """For the columns whose presence goes with the class (χ², Bonferroni's correction): the share recorded by class."""
    gappy = present.loc[:, ~present.all() & present.any()]
    rates, p_values = presence_rates(gappy.to_numpy(dtype=float), labels, weights)
    return pd.DataFrame(rates.T, index=gappy.columns)[p_values * gappy.shape[1] < _ALPHA]


def _is_copy(cells: pd.Series, labels: np.ndarray, weights: np.ndarray, purity: float) -> bool:
    recorded = cells.notna().to_numpy()
    if _tells_a_class(recorded.astype(int), labels, weights, purity):
        return True
    codes, labels, weights = pd.factorize(cells[recorded])[0], labels[recorded], weights[recorded]
    classes, count = len(set(labels)), codes.max(initial=0) + 1
    if classes < 2:
        return False
    if count <= min(_MAX_CODES_PER_CLASS * classes, len(codes) / 4):
        return _tells_a_class(codes, labels, weights, min(purity, _PURITY_OF_CLASSES) if count <= classes else purity)
    if not pd.api.types.is_numeric_dtype(cells):
        # Many wordings of a few diagnoses. Those that are used once would fit any label.
        common = pd.Series(weights).groupby(codes).transform("sum").to_numpy() >= 3
        return common.mean() > 0.5 and _tells_a_class(codes[common], labels[common], weights[common], purity)
    ranks = stats.rankdata(cells[recorded])[:, None]
    ranges = DecisionTreeClassifier(max_leaf_nodes=classes, class_weight="balanced", random_state=0).fit(ranks, labels)
    return len(codes) >= 4 * _MIN_ROWS and _tells_a_class(ranges.apply(ranks), labels, weights, _PURITY_OF_NUMBERS)


def _tells_a_class(codes: np.ndarray, labels: np.ndarray, weights: np.ndarray, purity: float) -> bool:
    """Whether the codes give some class this balanced accuracy against each other one. A handful can pass by chance."""
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if len(codes) < _MIN_ROWS or len(sizes) < 2:
        return False
    table = np.zeros((codes.max() + 1, len(sizes)))
    np.add.at(table, (codes, labels), weights)
    shares = table / table.sum(axis=0)
    return any(
        np.maximum(shares[:, [label]], np.delete(shares, label, axis=1)).sum(axis=0).min() / 2 >= purity
        for label in np.flatnonzero(sizes >= _MIN_ROWS / 2)
    )


def safe_to_tell(cohort: Cohort, fields: list[str]) -> list[str]:
    """The fields less those that, over the whole cohort, are the label under another name."""
    if not cohort.has("diagnosis").any():
        return fields
    known = cohort.labelled()
    suspects = known.rows[[name for name in fields if name not in cohort.schema.declared_features]]
    copies = label_copies(suspects, known.labels, known.weights)
    return [name for name in fields if name not in copies]
