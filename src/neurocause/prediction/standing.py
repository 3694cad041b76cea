"""What a person's page shows of the norms."""

import re

import numpy as np
import pandas as pd

from neurocause.cohort.head_size import hippocampal
from neurocause.prediction.norms import Norms
from neurocause.report.centile_figures import CENTILES, Chart, Standing

_VENTRICLES = re.compile(r"lat(eral)?[\W_]?vent|temporal[\W_]horn|^ventricles")
_MAX_CHARTS, _FURTHEST, _POINTS = 8, 4, 40


def standing_of(norms: Norms, row: pd.DataFrame) -> Standing:
    """The hippocampi and ventricles of the one person in `row`. Without those, their least usual measures."""
    names = [name for name in norms.measures if row[name].notna().item()]
    ventricles = sorted((name for name in names if _VENTRICLES.search(name)), key=lambda name: ("inf" in name, name))
    chosen = [*sorted(hippocampal(names))[: _MAX_CHARTS // 2], *ventricles][:_MAX_CHARTS]
    centiles = pd.Series({name: norms.measures[name].centiles(*norms.terms(name, row))[0] for name in chosen or names})
    reasons = [norms.obstacles(name, row).item() for name in centiles.index[centiles.isna()]]
    centiles = centiles.dropna().astype(float)
    picked_from = 0 if chosen or len(centiles) <= _FURTHEST else len(centiles)
    shown = (centiles - 50).abs().nlargest(_FURTHEST).index if picked_from else centiles.index
    charts = [_chart(norms, name, row, centiles[name]) for name in shown]
    matched = [*(["sex"] if norms.sex else []), *(["head size"] if norms.head_sizes.keys() & set(shown) else [])]
    return Standing(charts, norms.controls, matched, picked_from, list(dict.fromkeys(reasons)))


def _chart(norms: Norms, name: str, row: pd.DataFrame, centile: float) -> Chart:
    norm, ([value], [age], covariates) = norms.measures[name], norms.terms(name, row)
    ages = np.linspace(*norm.ages, _POINTS)
    curves = np.array([norm.curve(each, ages, covariates.repeat(_POINTS, axis=0)) for each in CENTILES])
    return Chart(name, ages, curves, age, value, centile)
