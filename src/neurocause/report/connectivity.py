"""The report of a cohort's networks."""

from collections.abc import Mapping
from typing import Any

import matplotlib as mpl

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.overview import cohort_tables
from neurocause.connectivity.group import MIN_PARTICIPANTS, GroupNetwork
from neurocause.connectivity.methods import METHODS
from neurocause.report.network_figures import chord_plot, matrix_plot
from neurocause.report.page import STYLE, readable, render_page

_MAX_DRAWN = 60
_MAX_LISTED = 20


def connectivity_report(cohort: Cohort, groups: Mapping[str, GroupNetwork]) -> str:
    with mpl.rc_context(STYLE):
        return render_page(
            "connectivity.html",
            simulated=cohort.simulated,
            methods={method: _section(method, group, cohort.schema.regions) for method, group in groups.items()},
            cohorts={"The cohort": cohort_tables(cohort)},
        )


def network_summary(method: str, group: GroupNetwork) -> str:
    if group.participants < MIN_PARTICIPANTS:
        return f"A group network needs {MIN_PARTICIPANTS} or more participants; this cohort has {group.participants}."
    if method == "tangent":
        return "Tangent weights are departures from the cohort's own mean, so they have no group network."
    edges = group.edges
    found = f"Across {group.participants} participants, {method} found {len(edges)} edges"
    if not METHODS[method].directed or edges.empty:
        return f"{found}." if METHODS[method].directed else f"{found}. This method gives no directions."
    return (
        f"{found}. Two random halves of the cohort agreed on an edge's direction {group.agreement:.0%} of the time "
        f"(chance is 50%). {edges['arrow'].sum()} edges lean both consistently and strongly enough for an arrowhead."
    )


def _section(method: str, group: GroupNetwork, regions: list[str]) -> dict[str, Any]:
    return {
        "summary": network_summary(method, group),
        "directed": METHODS[method].directed,
        "matrix": matrix_plot(group.weights, regions),
        "chord": chord_plot(group.edges.head(_MAX_DRAWN), regions) if len(group.edges) else None,
        "drawn": min(len(group.edges), _MAX_DRAWN),
        "edges": readable(group.edges.head(_MAX_LISTED)),
    }
