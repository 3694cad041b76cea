"""Putting the labels of an SPSS, Stata or SAS file in place of its codes."""

import pandas as pd

from neurocause.cohort import values
from neurocause.cohort.descriptions import Description
from neurocause.cohort.formats.statistical import Labels


def with_labels(
    name: str, cells: pd.Series, labels: Labels, described: Description, is_measure: bool
) -> tuple[pd.Series, Description]:
    """A column of recorded cells, and its description. What the JSON file says wins over the labels.

    Labels on only a few values, as on the ends of a scale or on 99 for "not done", leave it a column of numbers.
    """
    described = described.model_copy(update={"description": described.description or labels.variable})
    if described.levels or not labels.values:
        return cells, described
    unknown = [code for code, text in labels.values.items() if values.is_unknown(text)]
    cells = cells[~cells.isin(unknown)]
    is_labelled = cells.isin(labels.values)
    is_coded = is_labelled.mean() > 0.5 and is_labelled[~cells.duplicated()].mean() > 0.5
    if name != "diagnosis" and (is_measure or described.units or described.range or not is_coded):
        return cells, described
    texts = cells.map(lambda code: labels.values.get(code) or code)
    if not values.levels_of(name, described):
        in_order = [text for text in labels.values.values() if text and not values.is_unknown(text)]
        described = described.model_copy(update={"levels": {text: text for text in [*in_order, *sorted(set(texts))]}})
    return values.recorded(texts, described), described
