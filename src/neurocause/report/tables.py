"""Tables of results as a page shows them."""

import math
import re
from typing import Any

import pandas as pd

from neurocause.report.words import sentence_case

_TITLES = {
    **{name: name.upper() for name in ("auc", "f1", "mae", "rmse", "ppv", "npv")},
    "r2": "R²",
    "c_index": "C-index",
    "brier": "Brier score",
    "coverage": "Within the 90% interval",
    "ci_low": "95% from",
    "ci_high": "to",
    "p_value": "p",
    "q_value": "q",
    "p_corrected": "Corrected p",
    **{axis: f"{axis}, mm" for axis in "xyz"},
}
_SIGNIFICANT = 0.05


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """Short numbers, and words for headers."""
    tests = {name: table[name].map(p_value) for name in ("p_value", "q_value", "p_corrected") if name in table}
    return table.assign(**tests).map(_cell).rename(columns=title)


def with_intervals(table: pd.DataFrame, *names: str, signed: bool = False, decimals: int = 2) -> pd.DataFrame:
    """Each of these columns joined with the ends of its interval: `<name>_low` and `_high`, or else `ci_low`."""
    for name in names:
        ends = [f"{name}_{end}" if f"{name}_{end}" in table else f"ci_{end}" for end in ("low", "high")]
        cells = [estimate(*each, signed=signed, decimals=decimals) for each in table[[name, *ends]].to_numpy(float)]
        table = table.assign(**{name: cells}).drop(columns=ends)
    return table


def estimate(value: float, low: float, high: float, *, signed: bool = False, decimals: int = 2) -> str:
    style = f"{'+' * signed}z.{decimals}f"
    return "" if math.isnan(value) else f"{value:{style}} ({low:{style}} to {high:{style}})"


def p_value(value: float) -> str:
    """Two digits, or as many as keep it from being rounded down to the level of significance."""
    if math.isnan(value):
        return ""
    texts = (f"{value:.{digits}g}" for digits in range(2, 18))
    text = next(text for text in texts if (float(text) <= _SIGNIFICANT) == (value <= _SIGNIFICANT))
    return "<0.0001" if float(text) < 1e-4 else text


def title(column: str) -> str:
    if at_horizon := re.fullmatch(r"(auc|brier)_(\d.*)", column):
        return f"{title(at_horizon[1])} at {at_horizon[2]}"
    return _TITLES.get(column, sentence_case(column.replace("_", " ")))


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return value
    return "" if math.isnan(value) else f"{value:z.{5 if abs(value) < 0.005 else 3}f}".rstrip("0").rstrip(".")
