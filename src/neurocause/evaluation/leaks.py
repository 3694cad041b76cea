"""Finding the label among the features, under another name or coding."""

import numpy as np
import pandas as pd

_MIN_ROWS = 10
_MAX_CODES_PER_CLASS = 3
_PURITY = 0.97


def label_copies(record: pd.DataFrame, labels: np.ndarray, weights: np.ndarray) -> list[str]:
    """The columns that hold a few codes, each of which all but settles the class.

    A test score has many values, so even a good one is not taken for a copy.
    """
    classes = len(np.unique(labels))
    balanced = weights / np.bincount(labels, weights)[labels]
    copies = []
    for name in record.columns:
        codes = pd.factorize(record[name])[0]
        recorded = codes >= 0
        if recorded.sum() < _MIN_ROWS or not 2 <= codes.max() + 1 <= min(
            _MAX_CODES_PER_CLASS * classes, recorded.sum() / 4
        ):
            continue
        table = np.zeros((codes.max() + 1, labels.max() + 1))
        np.add.at(table, (codes[recorded], labels[recorded]), balanced[recorded])
        table = table[:, table.sum(axis=0) > 0]
        if table.shape[1] > 1 and (table / table.sum(axis=0)).max(axis=1).sum() >= _PURITY * table.shape[1]:
            copies.append(name)
    return copies
