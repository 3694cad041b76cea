"""The part of an evaluation's report that says what carries the result."""

import gzip
from collections.abc import Sequence
from typing import Any

import nibabel
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from neurocause.cohort.cohort import Schema
from neurocause.explain.connections import TOP
from neurocause.explain.maps import region_near
from neurocause.explain.result import Explanation
from neurocause.models.effects import PER_SD
from neurocause.report.brain_figures import BrainMap, glass_brain, overlay_plot
from neurocause.report.brain_pages import brain_pages
from neurocause.report.explanation_figures import bar_plot, embedding_plot, estimate_plot
from neurocause.report.network_figures import chord_plot
from neurocause.report.tables import readable
from neurocause.report.words import input_name
from neurocause.tasks.task import Task

_MAX_BARS, _MAX_EFFECTS = 8, 10
_POOLINGS = {"kept_1": "First pooling", "kept_2": "Second", "kept_3": "Third"}


def explanation_figures(found: Explanation, schema: Schema, task: Task) -> dict[str, Figure]:
    figures, outcome, classes = {}, schema.outcome, task.strata_names
    if "connections" in found.tables:
        figures["connections"] = chord_plot(top := signed_connections(found, classes), found.regions)
        if found.centres:
            figures["glass-brain"] = glass_brain(top, found.centres)
    figures |= {name: overlay_plot(_brain_map(each, schema, task)) for name, each in _maps(found).items()}
    if (table := found.tables.get("fields")) is not None:
        label = f"Mean change in {outcome.score_unit if outcome else 'log odds'} when hidden"
        figures["fields"] = bar_plot(table.set_index("field")["shift"].head(_MAX_BARS), label, 5.4)
    if (table := found.tables.get("effects")) is not None:
        figures |= _effect_plots(table, "Change in" if outcome else "Log odds of")
    if found.embedding is not None:
        figures["tsne-2d"], figures["tsne-3d"] = (embedding_plot(found.embedding, classes, c) for c in ("uv", "xyz"))
    return figures


def signed_connections(found: Explanation, classes: Sequence[str]) -> pd.DataFrame:
    """The leading ones, with a `weight` that is positive where the last of the `classes` has more than the first."""
    top = found.tables["connections"].head(TOP)
    return top.assign(weight=top["importance"] * np.sign(top[f"mean_{classes[-1]}"] - top[f"mean_{classes[0]}"]))


def map_meaning(found: Explanation, schema: Schema, task: Task) -> str:
    """What the peak of a signed map says."""
    shown = _brain_map(found, schema, task)
    place = ", ".join(f"{shown.millimetres(axis, position):z.0f}" for axis, position in enumerate(shown.peak))
    region = region_near(shown.peak, shown.grid, shown.regions).replace("_", " ")
    more, less = _amounts(found, schema)
    amount = more if shown.values[shown.peak] > 0 else less
    where = f"in {region} at {place} mm" if region else f"at {place} mm"
    return f"{amount} {where}, which speaks for {_towards(found, schema, task)}"


def _amounts(found: Explanation, schema: Schema) -> tuple[str, str]:
    """What a positive and a negative value of the map stand for."""
    if found.reads_tissues or schema.map_of(found.column) == "grey":
        return "more grey matter", "less grey matter"
    return ("higher values", "lower values") if schema.map_of(found.column) else ("a brighter image", "a darker image")


def _towards(found: Explanation, schema: Schema, task: Task) -> str:
    if schema.outcome:
        return "an earlier event" if schema.outcome.event else f"a higher {schema.outcome.column}"
    return str(task.classes[-1 if schema.staged or len(task.classes) == 2 else found.contrast])


def _brain_map(found: Explanation, schema: Schema, task: Task) -> BrainMap:
    assert found.signed is not None and found.brain is not None and found.grid
    more, less = _amounts(found, schema)
    label = f"For {_towards(found, schema, task)}:\n− {less}\n+ {more}"
    return BrainMap(found.signed, found.brain, found.grid, label, found.named)


def _effect_plots(effects: pd.DataFrame, what: str) -> dict[str, Figure]:
    """The largest effects of each linear model. Age and sex alone are among the clinical fields."""
    if (effects["pipeline"] == "clinical").any():
        effects = effects[effects["pipeline"] != "demographics"]
    figures = {}
    for (pipeline, contrast), rows in effects.groupby(["pipeline", "contrast"], sort=False):
        names = rows["field"].where(rows["change"] == PER_SD, rows["field"] + ": " + rows["change"])
        estimates = rows.rename(columns={"effect": "value"}).set_axis(names).head(_MAX_EFFECTS)
        label = f"{what} {contrast},\nper SD or as named"
        figures[f"effects: {pipeline}, {contrast}"] = estimate_plot(estimates, label, str(pipeline))
    return figures


def explanation_section(
    found: Explanation, tables: dict[str, pd.DataFrame], schema: Schema, task: Task
) -> dict[str, Any]:
    connections, maps = tables.get("connections"), []
    for name, each in _maps(found).items():
        places = each.tables.get("regions", each.tables["peaks"]).head(TOP)
        places = places[places["importance"] >= 0.1 * places["importance"].max()]
        signs = np.where(places["signed"] > 0, *_amounts(each, schema))
        places = places.assign(**{f"For {_towards(each, schema, task)}": signs}).round(2)
        maps.append(
            {
                "figure": name,
                "title": f"Places in the {input_name(each.column, schema)}, in {each.sources['peaks']}",
                "pages": brain_pages(_brain_map(each, schema, task)),
                "places": readable(places.loc[:, (places != "").any()].drop(columns="signed")),
            }
        )
    shown = {name: table.head(TOP).rename(columns=_POOLINGS) for name, table in tables.items()}
    return {
        "tables": {name: readable(table.dropna(axis=1, how="all")) for name, table in shown.items()},
        "maps": maps,
        "sources": found.sources,
        "covariates": found.covariates,
        "significant": None if connections is None else int((connections.head(TOP)["p_corrected"] <= 0.05).sum()),
    }


def explanation_files(found: Explanation) -> dict[str, bytes]:
    files = {}
    for name, each in _maps(found).items():
        for stem, values in ((name, each.importance), (f"{name}-signed", each.signed)):
            assert values is not None and each.grid
            image = nibabel.Nifti1Image(values.astype(np.float32), each.grid.affine)
            files[f"explanations/{stem}.nii.gz"] = gzip.compress(image.to_bytes(), mtime=0)
    return files


def _maps(found: Explanation) -> dict[str, Explanation]:
    """Those that have a map, by its name."""
    both = {"attribution": found, "attribution-grey": found.grey}
    return {name: each for name, each in both.items() if each and each.signed is not None}
