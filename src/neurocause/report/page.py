"""Figures and tables into one HTML file that needs no network and runs no script."""

import base64
import functools
import io
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jinja2
import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

import neurocause
from neurocause.report.tables import title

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
COLOURS = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, "black")
STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # a class or region name may hold a dollar sign
    "figure.dpi": 150,  # of the images within a figure
    "svg.hashsalt": "neurocause",
}


@dataclass(frozen=True)
class Answer:
    """`caveat` is what a reader must know to use the `sentence`. `figure` is a name, and `section` has the detail."""

    question: str
    sentence: str
    caveat: str
    figure: str
    section: str


def panel(width: float = 3.3, height: float = 3.0) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.subplots()


def render_page(template: str, cohorts: Mapping[str, Any] | None = None, **values: Any) -> str:
    """The tables of each of the `cohorts` close the page, under its title."""
    return _templates().get_template(template).render(version=neurocause.__version__, cohorts=cohorts or {}, **values)


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("neurocause.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["embedded"] = lambda figure: data_uri(svg(figure))
    environment.tests["starts"] = str.startswith
    environment.globals["title_of"] = title
    return environment


def svg(figure: Figure) -> bytes:
    file = io.BytesIO()
    with mpl.rc_context(STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):
        FigureCanvasSVG(figure).print_svg(file, metadata={"Date": None, "Creator": None})  # savefig would draw it twice
    return file.getvalue()


def data_uri(drawing: bytes) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(drawing).decode()


def shown_figures(figures: Mapping[str, Figure], drawings: Mapping[str, bytes]) -> dict[str, dict[str, Any]]:
    """What the template `images` takes, from the `figures` and their SVG `drawings`."""
    return {name: {"uri": data_uri(drawings[name]), "width": int(98 * f.get_figwidth())} for name, f in figures.items()}
