"""Putting the labels of an SPSS, Stata or SAS file in place of its codes."""

import re

import pandas as pd

from neurocause.cohort import values
from neurocause.cohort.descriptions import Description
from neurocause.cohort.formats.statistical import VariableLabels
from neurocause.errors import some

# In a cell these could be a category, such as DK for Denmark. As a label they are surveys' usual words.
_NO_VALUE = re.compile(
    r"dk|rf|not sure|skip(ped)?|declined|prefer not to (say|answer)|(item not |in)applicable|system missing"
)


def with_labels(
    name: str, cells: pd.Series, labels: VariableLabels, described: Description, is_measure: bool
) -> tuple[pd.Series, Description]:
    """A column of recorded cells, and its description. What the JSON file says wins over the labels.

    Labels on only a few values, as on the ends of a scale or on 99 for "not done", leave it a column of numbers.
    """
    described = described.model_copy(update={"description": described.description or labels.variable})
    if described.levels or not labels.values:
        return cells, described
    unknown = [code for code, text in labels.values.items() if _means_no_value(code, text)]
    cells = cells[~cells.isin(unknown)]
    is_labelled = cells.isin(labels.values)
    is_coded = is_labelled.mean() > 0.5 and is_labelled[~cells.duplicated()].mean() > 0.5
    if name != "diagnosis" and (is_measure or described.units or described.range or not is_coded):
        return cells, described
    texts = cells.map(lambda code: labels.values.get(code) or code)
    if not values.levels_of(name, described):
        in_order = [text for code, text in labels.values.items() if text and code not in unknown]
        described = described.model_copy(update={"levels": {text: text for text in [*in_order, *sorted(set(texts))]}})
    return values.recorded(texts, described), described


def labelled_numbers(name: str, cells: pd.Series, labels: VariableLabels) -> list[str]:
    """A remark on the labelled values of a column of numbers, since a label in other words may mean "not recorded"."""
    present = set(cells)
    used = [f"{code} ({text})" for code, text in labels.values.items() if code in present and text != code]
    if not used:
        return []
    return [f'{name}: the labelled values {some(used)} are used as numbers. List any that are not under "Missing".']


def _means_no_value(code: str, label: str) -> bool:
    """Also as in `9. Not answered` or `Don't know / Refused`."""
    words = re.sub(rf"^{re.escape(code)}\b[\s.:=)-]*(?=\w)", "", label)
    parts = [part.strip() for part in re.split(r"[/,;:()]| or ", words) if part.strip()]
    return values.is_unknown(words) or all(
        values.is_unknown(part) or _NO_VALUE.fullmatch(part.casefold()) for part in parts
    )
