"""Finding the label among the features: under another name or coding, or in which of them are recorded."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.vocabulary import is_known_measure
from neurocause.features.amount_leaks import COPY, NEAR_COPY, number_copies, summands
from neurocause.features.joint_leaks import joint_copies
from neurocause.features.separation import Separation, is_commonest
from neurocause.statistics.gaps import presence_rates
from neurocause.tasks.classification import Classification
from neurocause.tasks.regression import Regression
from neurocause.tasks.survival import Survival
from neurocause.tasks.task import Task

_MIN_ROWS, _FEW_ROWS = 10, 40
_MAX_CODES_PER_CLASS = 3
_PURITY, SUSPECT = 0.97, 0.85
_PURITY_OF_CLASSES = 0.93  # for a column with no more codes than classes, such as an earlier diagnosis
_ALPHA = 0.05


def leaking_fields(
    record: pd.DataFrame, y: np.ndarray | Task, weights: np.ndarray, declared: Collection[str] = ()
) -> list[str]:
    """The fields that give the outcome away, alone or with a few others. Those that are `declared` features stay.

    `record` is (rows, fields); `y` is a task or (rows,) class indices, and `weights` are (rows,).
    """
    task = y if isinstance(y, Task) else Classification.of(y)
    copies = outcome_copies(record.drop(columns=list(declared), errors="ignore"), task, weights)
    return copies + _joint_copies(record.drop(columns=copies), task, weights, declared)


def outcome_copies(record: pd.DataFrame, task: Task, weights: np.ndarray, near: bool = False) -> list[str]:
    """The columns that each give the outcome away or, if `near`, come close. Of follow-up, either half is enough."""
    labels, amounts = _sides(task)
    found = [] if labels is None else label_copies(record, labels, weights, SUSPECT if near else _PURITY)
    if amounts is not None:
        found += number_copies(record.drop(columns=found), amounts, NEAR_COPY if near else COPY)
    return found


def _joint_copies(record: pd.DataFrame, task: Task, weights: np.ndarray, declared: Collection[str]) -> list[str]:
    labels, amounts = _sides(task)
    found = [] if labels is None else joint_copies(record, labels, weights, declared)
    return found if amounts is None else found + summands(record.drop(columns=found), amounts, declared)


def _sides(task: Task) -> tuple[np.ndarray | None, np.ndarray | None]:
    """What of an outcome is classes, and what is a number."""
    if isinstance(task, Survival):
        return np.unique(task.events, return_inverse=True)[1], task.times
    return (None, task.values) if isinstance(task, Regression) else (task.strata, None)


def label_copies(record: pd.DataFrame, labels: np.ndarray, weights: np.ndarray, purity: float = _PURITY) -> list[str]:
    """The columns that all but tell some class from all others, by their values or by their gaps.

    So a coarser copy, such as "patient" for MCI and AD, counts too.
    """
    return [str(name) for name, cells in record.items() if _is_copy(cells, labels, weights, purity)]


def telling_gaps(present: pd.DataFrame, labels: np.ndarray, weights: np.ndarray) -> pd.DataFrame:
    """For the columns whose presence goes with the class (χ², Bonferroni's correction): the share recorded by class."""
    gappy = present.loc[:, ~present.all() & present.any()]
    rates, p_values = presence_rates(gappy.to_numpy(dtype=float), labels, weights)
    return pd.DataFrame(rates.T, index=gappy.columns)[p_values * gappy.shape[1] < _ALPHA]


def _is_copy(cells: pd.Series, labels: np.ndarray, weights: np.ndarray, purity: float) -> bool:
    recorded = cells.notna().to_numpy()
    if not recorded.all() and _tells_a_class(recorded.astype(int), labels, weights, purity):
        return True
    values, labels, weights = cells.to_numpy()[recorded], labels[recorded], weights[recorded]
    codes, classes = pd.factorize(values)[0], np.unique(labels)
    if len(classes) < 2:
        return False
    count, is_measure = codes.max() + 1, is_known_measure(str(cells.name))
    if is_measure and count > len(classes) and len(codes) < _FEW_ROWS:  # among which a good test is often flawless
        return False
    if count <= min(_MAX_CODES_PER_CLASS * len(classes), len(codes) / 4):
        is_like_label = count <= len(classes) and not is_measure
        return _tells_a_class(codes, labels, weights, min(purity, _PURITY_OF_CLASSES) if is_like_label else purity)
    if not pd.api.types.is_numeric_dtype(cells):
        # Many wordings of a few diagnoses. Those that are used once would fit any label.
        common = np.bincount(codes, weights)[codes] >= 3
        return common.mean() > 0.5 and _tells_a_class(codes[common], labels[common], weights[common], purity)
    if len(codes) >= 4 * _MIN_ROWS and _tells_a_class(is_commonest(codes).astype(int), labels, weights, _PURITY):
        return True
    return any(_stands_apart(values.astype(float), labels, weights, label, is_measure) for label in classes)


def _stands_apart(values: np.ndarray, labels: np.ndarray, weights: np.ndarray, label: int, is_measure: bool) -> bool:
    """From each other class. A test's ceiling or a marker's skew can sharpen its edge, so those need a flawless one."""
    for other in np.setdiff1d(labels, [label]):
        rows = (labels == label) | (labels == other)
        found = Separation.of(values[rows], labels[rows] == label, weights[rows])
        is_sharp = found.has_sharp_edge() and (not is_measure or (found.error < 0.003 and found.people >= 150))
        if not (found.has_wide_gap or is_sharp):
            return False
    return True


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


def leaks_among(cohort: Cohort, rows: np.ndarray | slice = slice(None)) -> list[str]:
    """The features of a labelled cohort that training on these rows would leave out."""
    declared = cohort.schema.declared_features
    return [name for table in tables_as_fitted(cohort, rows) for name in leaking_fields(*table, declared)]


def leaks_across_blocks(cohort: Cohort, left_out: Collection[str]) -> list[str]:
    """The features that give the label away with those of another block, once some are `left_out`.

    No fit leaves them out, since each screens only its own block. An ensemble would put them together again.
    """
    schema = cohort.schema
    record = cohort.rows[[name for name in schema.features if name not in left_out]]
    if len({schema.columns[name].block for name in record}) < 2:
        return []
    # A block that one class lacks marks that class, but is never set against those who lack it.
    record = record.drop(columns=outcome_copies(record, cohort.task, cohort.weights))
    return _joint_copies(record, cohort.task, cohort.weights, schema.declared_features)


def tables_as_fitted(
    cohort: Cohort, rows: np.ndarray | slice = slice(None)
) -> Iterator[tuple[pd.DataFrame, Task, np.ndarray]]:
    """The fields, outcome and weights of these `rows`: the clinical fields, then each block among those who have it."""
    schema, positions = cohort.schema, np.arange(len(cohort.rows))[rows]
    clinical = [name for name in schema.features if not schema.columns[name].block]
    tables = [(clinical, positions)]
    tables += [(fields, positions[cohort.has_any(fields)[positions]]) for fields in schema.blocks.values()]
    for fields, own in tables:
        if len(own):
            yield cohort.rows[fields].iloc[own], cohort.task[own], cohort.weights[own]
