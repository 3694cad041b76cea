"""The signed effects of a linear model of fields."""

import numpy as np
import pandas as pd
from scipy import stats

from neurocause.models.base import Classifier
from neurocause.models.references import Clinical, FieldSVM

PER_SD = "per SD"


def linear_effects(model: Classifier, contrasts: np.ndarray) -> pd.DataFrame | None:
    """How far each of the (contrasts, classes) log odds move with a field, the others held still.

    For a number that is from half a standard deviation below its mean to half above; for a category, from the field's
    first one. There is a row for each `field`, `change` and `contrast`. None unless the model is linear in fields.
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
        below, above = stats.yeojohnson(np.array([-0.5, 0.5]), power)
        effects[name, PER_SD] = effects[name, PER_SD] + slope * (above - below)
    lines = [(*key, contrast, value) for key, values in effects.items() for contrast, value in enumerate(values)]
    return pd.DataFrame(lines, columns=["field", "change", "contrast", "effect"])
