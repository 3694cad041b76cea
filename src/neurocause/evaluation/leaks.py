"""Finding the label among the features, under another name or coding."""

import numpy as np
import pandas as pd

_MIN_ROWS = 10
_MAX_CODES_PER_CLASS = 3
_PURITY = 0.97


def label_copies(record: pd.DataFrame, labels: np.ndarray, weights: np.ndarray) -> list[str]:
    """The columns that hold a few codes, and by them all but tell some class from all others.

    So a coarser copy, such as "patient" for MCI and AD, counts too. A test score has many values,
    so even a good one is not taken for a copy.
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
        shares = table / table.sum(axis=0)
        for label in range(shares.shape[1] * (shares.shape[1] > 1)):
            # The worst balanced accuracy of this class against each other one; a handful can pass by chance.
            apart = np.maximum(shares[:, [label]], np.delete(shares, label, axis=1)).sum(axis=0).min() / 2
            if apart >= _PURITY and np.bincount(labels[recorded])[np.unique(labels[recorded])[label]] >= _MIN_ROWS / 2:
                copies.append(name)
                break
    return copies
