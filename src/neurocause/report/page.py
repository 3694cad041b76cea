"""Figures and tables into one HTML file that needs no network and runs no script."""

import base64
import io
import math
import warnings
from collections.abc import Mapping
from typing import Any

import jinja2
import matplotlib as mpl
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import neurocause

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
    "#777777",
)
STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # a class or region name may hold a dollar sign
    "svg.hashsalt": "neurocause",
}


def panel(width: float = 3.3, height: float = 3.0) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.subplots()


def render_page(template: str, cohorts: Mapping[str, Any] | None = None, **values: Any) -> str:
    """The tables of each of the `cohorts` close the page, under its title."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("neurocause.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["embedded"] = lambda figure: data_uri(svg(figure))
    return environment.get_template(template).render(version=neurocause.__version__, cohorts=cohorts or {}, **values)


def svg(figure: Figure) -> bytes:
    file = io.BytesIO()
    with mpl.rc_context(STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):
        figure.savefig(file, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return file.getvalue()


def data_uri(drawing: bytes) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(drawing).decode()


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """A table of results for a page: short numbers, and words for headers."""

    def cell(value: Any) -> Any:
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, float):
            return "" if math.isnan(value) else f"{value:.0e}" if 0 < abs(value) < 5e-4 else f"{round(value, 3):g}"
        return value

    words = {
        "auc": "AUC",
        "r2": "R²",
        "c_index": "C-index",
        "ppv": "PPV",
        "npv": "NPV",
        "ci_low": "95% from",
        "ci_high": "to",
    }
    return table.map(cell).rename(columns=lambda name: words.get(name, name.replace("_", " ")))
