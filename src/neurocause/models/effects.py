"""The signed effects of a linear model of fields."""

import numpy as np
import pandas as pd
from scipy import stats

from neurocause.models.base import Classifier
from neurocause.models.references import Clinical, FieldSVM

PER_SD = "per SD"
ABOVE_MEAN, BELOW_MEAN = "mean to 1 SD above", "1 SD below to mean"


def linear_effects(model: Classifier, contrasts: np.ndarray) -> pd.DataFrame | None:
    """How far each of the (contrasts, classes) log odds move with a field, the others held still.

    A number moves by a standard deviation, and a category from the field's first one. A skewed number has a curve and
    no single slope, so its step is named. That lies between the mean and the long tail: on the other side it could
    leave the possible values. There is a row for each `field`, `change` and `contrast`. None unless the model is linear
    in its terms.
    """
    if not isinstance(model, Clinical | FieldSVM) or not (fields := model.fields_).names:
        return None
    # The slope of each column of `Fields.linear_terms`, in that column's own units.
    spread = np.where(model.scaling_.spread > 0, model.scaling_.spread, np.inf)
    slopes = model.coef_ @ contrasts.T * model.calibrations_.overall.inverse_temperature / spread[:, None]
    effects = {(name, PER_SD): slope for name, slope in zip(fields.numeric, slopes, strict=False)}
    start = len(fields.numeric)
    for name, categories in fields.categories.items():
        for offset, category in enumerate(categories[1:], 1):
            effects[name, f"{category} against {categories[0]}"] = slopes[start + offset] - slopes[start]
        start += len(categories)
    for (name, power), slope in zip(fields.powers.items(), slopes[start:], strict=True):
        change, ends = (ABOVE_MEAN, [0.0, 1.0]) if power < 1 else (BELOW_MEAN, [-1.0, 0.0])
        low, high = stats.yeojohnson(np.array(ends), power)
        effects[name, change] = effects.pop((name, PER_SD)) + slope * (high - low)
    lines = [(*key, contrast, value) for key, values in effects.items() for contrast, value in enumerate(values)]
    return pd.DataFrame(lines, columns=["field", "change", "contrast", "effect"])
