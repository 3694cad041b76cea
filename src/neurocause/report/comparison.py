"""The files of a comparison: its tables, figures and report."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import matplotlib as mpl
import nibabel
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from neurocause.cohort.cohort import file_stem
from neurocause.cohort.overview import cohort_tables
from neurocause.comparison.result import ALPHA, Comparison, Family, VoxelMaps
from neurocause.files import write_text, write_tsv
from neurocause.report import findings
from neurocause.report.brain_figures import BrainMap, glass_brain, overlay_plot
from neurocause.report.brain_pages import brain_pages
from neurocause.report.comparison_figures import values_plot
from neurocause.report.explanation_figures import bar_plot
from neurocause.report.network_figures import chord_plot
from neurocause.report.page import STYLE, Answer, render_page, shown_figures, svg
from neurocause.report.tables import readable
from neurocause.report.words import input_name, number

_MAX_DRAWN, _MAX_LISTED, _LEAST_LISTED = 60, 20, 5
_DRAWN_ANYWAY = 10
_LEADING = 6
_QUESTIONS = {
    "clusters": "Which places in the brain {}?",
    "connections": "Which connections {}?",
    "measures": "Which measures {}?",
}
_TITLES = {
    "connections": "Connections",
    "regions": "Regions",
    "systems": "Lobes or networks",
    "graph": "The whole graph",
    "measures": "Fields",
    "clusters": "Voxels",
}


def write_comparison(result: Comparison, folder: Path) -> None:
    names = ["connections", "regions", "systems", "graph"] if "networks" in result.samples else []
    names += ["measures"] if "measures" in result.samples else []
    names += ["clusters"] if "images" in result.samples else []
    names += ["contrasts"] if len(result.by.groups) > 2 else []
    for name in names:
        write_tsv(folder / f"{name}.tsv", getattr(result, name))
    for column, maps in result.maps.items():
        _write_maps(column, maps, folder / "maps")
    result.cohort.origin.write_unmatched(folder)
    with mpl.rc_context(STYLE):
        figures = comparison_figures(result)
        answers = [_answer(result, name, figures) for name in _QUESTIONS if name in result.families]
    drawings = {name: svg(figure) for name, figure in figures.items()}
    for name, drawing in drawings.items():
        (folder / "figures").mkdir(exist_ok=True)
        (folder / "figures" / f"{name}.svg").write_bytes(drawing)
    sections = {name: _section(name, family) for name, family in result.families.items() if len(family.table)}
    page = render_page(
        "comparison.html",
        simulated=result.cohort.simulated,
        result=result,
        answers=answers,
        findings=dict(zip(result.families, findings.findings(result), strict=True)),
        compared=findings.what_was_compared(result),
        methods=findings.methods_paragraph(result),
        figures=shown_figures(figures, drawings),
        brain_maps={name: brain_pages(each) for name, each in _brain_maps(result).items()},
        drawn=_drawn(result.connections)[1] if "chord" in figures else "",
        sections=sections,
        links=[*((name, _TITLES[name]) for name in sections), ("methods", "Methods"), ("cohort", "The cohort")],
        cohorts={"The cohort": _cohort_tables(result)},
    )
    write_text(folder / "report.html", page)


def _write_maps(column: str, maps: VoxelMaps, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    pairs = {f"{column}_{pair.replace(' - ', '-')}": own for pair, own in maps.pairs.items()}
    for stem, own in ({column: maps.overall} | pairs).items():
        for name, values in own.items():
            image = nibabel.Nifti1Image(values, maps.grid.affine)
            image.header.set_xyzt_units("mm")
            nibabel.save(image, folder / f"{file_stem(stem, name)}.nii.gz")


def comparison_figures(result: Comparison) -> dict[str, Figure]:
    figures, layout = {}, result.layout
    if "connections" in result.families and len(edges := _drawn(result.connections)[0]):
        edges = edges.assign(weight=edges["statistic"])[::-1]  # the clearest lie on top
        figures["chord"] = chord_plot(edges, layout.regions, layout.systems)
        if layout.centres:
            figures["glass-brain"] = glass_brain(edges, layout.centres)
    figures |= {name: overlay_plot(each) for name, each in _brain_maps(result).items()}
    for name, family in result.families.items():
        if len(family.values.columns):
            cells, design = result.by.cells(family.sample.cohort), family.sample.design
            figures[name] = values_plot(
                family.values, cells.rename(result.by.column), design.participants, design.within
            )
    return figures


def _answer(result: Comparison, name: str, figures: dict[str, Figure]) -> Answer:
    """A figure that only it shows is added to the `figures`."""
    first, *others = findings.sentences_on(result, name)
    figure, statistics = next(iter(_brain_maps(result)), ""), result.families[name].table["statistic"].dropna()
    if name != "clusters" and len(statistics):
        figures[figure := f"leading-{name}"] = bar_plot(statistics[:_LEADING], "t statistic of the clearest", 5.4)
    elif name != "clusters":
        figure = ""
    question = _QUESTIONS[name].format("differ" if result.by.groups else f"go with {result.by.column}")
    return Answer(question, first, " ".join(others), figure, name)


def _brain_maps(result: Comparison) -> dict[str, BrainMap]:
    """Those with a significant voxel, by their figures' names."""
    return {
        f"voxels-{file_stem(column, '')}": BrainMap(
            found, maps.mean, maps.grid, f"t, {input_name(column, result.cohort.schema)}", maps.regions, faint=0
        )
        for column, maps in result.maps.items()
        if (found := maps.overall["t_corrected"]).any()
    }


def _drawn(connections: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """The connections that the figures show, and what to say of them."""
    has_both = len(_one_per_pair(connections)) < len(connections)
    which = " Of a pair's two directions, only the clearer is drawn." if has_both else ""
    for column, level in (("p_corrected", f"a family-wise p ≤ {ALPHA}"), ("q_value", f"q ≤ {ALPHA}")):
        if len(found := _one_per_pair(connections[connections[column] <= ALPHA])):
            first = f"the {_MAX_DRAWN} clearest of " if len(found) > _MAX_DRAWN else ""
            return found.head(_MAX_DRAWN), f"Drawn: {first}the connections with {level}.{which}"
    largest = _one_per_pair(connections.dropna(subset="statistic")).head(_DRAWN_ANYWAY)
    said = f"No single connection is significant. Drawn: the {len(largest)} with the largest statistic.{which}"
    return largest, said


def _one_per_pair(connections: pd.DataFrame) -> pd.DataFrame:
    """A pair's two directions would lie on one line, in a colour that is neither's. The first is kept."""
    pairs = pd.DataFrame(np.sort(connections[["source", "target"]].to_numpy()))
    return connections[~pairs.duplicated().to_numpy()]


def _section(name: str, family: Family) -> dict[str, Any]:
    count = min(max(len(family.findings), _LEAST_LISTED), _MAX_LISTED)
    table = family.table.dropna(subset="statistic").head(count)
    columns = ["effect", "ci_low", "ci_high", "statistic", "q_value", "p_corrected", "participants"]
    columns = ["contrast", *columns] if len(family.sample.by.groups) > 2 else columns
    columns = ["volume_ml", *columns] if name == "clusters" else columns
    digits = {column: table[column].map(number).astype(str) for column in ("effect", "ci_low", "ci_high")}
    digits["effect"] += " (" + digits.pop("ci_low") + " to " + digits.pop("ci_high") + ")"
    listed = table[columns].assign(**digits).drop(columns=["ci_low", "ci_high"]).rename_axis("tested").reset_index()
    return {"title": _TITLES[name], "table": readable(listed), "rows": len(family.table)}


def _cohort_tables(result: Comparison) -> dict[str, Any]:
    """As for an evaluation, with the compared groups in place of the diagnoses, and no word of models."""
    cohort, groups = result.cohort, result.by.groups
    cells = result.by.cells(cohort).astype(object) if groups else "all"
    schema = replace(cohort.schema, classes=groups or ["all"])
    by_group = cohort_tables(replace(cohort, rows=cohort.rows.assign(diagnosis=cells), schema=schema))
    return by_group | {"columns": pd.DataFrame()}
