"""The report of a cohort's networks."""

from collections.abc import Mapping
from typing import Any

import matplotlib as mpl
import pandas as pd

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.overview import cohort_tables
from neurocause.connectivity.arrows import MIN_PARTICIPANTS
from neurocause.connectivity.edge_table import TWO_WAY, UNKNOWN, GroupNetwork
from neurocause.connectivity.methods import METHODS
from neurocause.errors import counted
from neurocause.report.network_figures import chord_plot, matrix_plot
from neurocause.report.page import STYLE, render_page
from neurocause.report.tables import readable

_MAX_DRAWN = 60
_MAX_LISTED = 20
_TOLD_APART = 0.7  # the discriminator's AUC
_PLAIN_MISFIT = 2.0
_OF_DIRECTION = ("direction", "direction_confidence", "evidence", "halves_agree", "sites_agree")
_SHOWN = ("source", "target", "strength", "weight", *_OF_DIRECTION, "share", "q_value", "stability")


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
    links = _links(group.edges)
    found = f"Across {group.participants} participants, {method} found {counted(len(links), 'link')}"
    if not METHODS[method].directed or links.empty:
        return f"{found}." if METHODS[method].directed else f"{found}. This method gives no directions."
    two_way, unknown = ((links["direction"] == kind).sum() for kind in (TWO_WAY, UNKNOWN))
    repeats = "the participants" if links["sites_agree"].isna().all() else "the participants and of the sites"
    return (
        f"{found}: {links['arrow'].sum()} one-way, {two_way} two-way, and {unknown} of unknown direction. "
        f"A one-way link must lean by a real size, and the same way in both halves of {repeats}."
        f"{_caution(group)}"
    )


def _fit_summary(group: GroupNetwork) -> str | None:
    if (found := group.discrimination) is None:
        return None
    verdict = ""  # an error that only some scans have escapes the discriminator, but not the misfit
    if found.auc >= _TOLD_APART:
        verdict = " So the generators leave out something that real scans share, and an arrow may rest on that error."
    elif (group.misfit or 1) < _PLAIN_MISFIT:
        verdict = " So the generators describe the scans' covariance well."
    return (
        f"The generators were fitted again without {found.participants} participants. A discriminator told those "
        f"people's scans from generated ones with an AUC of {found.auc:.2f}, where 0.5 is a perfect imitation; with "
        f"every link shut, {found.auc_unlinked:.2f}. The links remove {found.explained:.0%} of the misfit.{verdict}"
    )


def _links(edges: pd.DataFrame) -> pd.DataFrame:
    """A link that runs both ways has two rows, of which the first is kept."""
    return edges[~edges[["source", "target"]].apply(frozenset, axis=1, result_type="reduce").duplicated()]


def _caution(group: GroupNetwork) -> str:
    """Of the cohort Brain GAN. It explains a want of arrows."""
    if group.misfit is None or group.misfit < _PLAIN_MISFIT:
        return ""
    return (
        f" The model's errors are {group.misfit:.1f} times what chance would make, so the evidence on directions "
        "was discounted, and weak links may be errors too."
    )


def _section(method: str, group: GroupNetwork, regions: list[str]) -> dict[str, Any]:
    edges, is_directed = group.edges, METHODS[method].directed
    shown = [name for name in _SHOWN if name in edges and (is_directed or name not in _OF_DIRECTION)]
    if "lag_seconds" in edges:
        shown.append("lag_points" if edges["lag_seconds"].isna().all() else "lag_seconds")
    return {
        "summary": network_summary(method, group),
        "directed": is_directed,
        "pooled": "evidence" in edges,
        "fit": _fit_summary(group),
        "matrix": matrix_plot(group.weights, regions),
        "chord": chord_plot(edges.head(_MAX_DRAWN), regions) if len(edges) else None,
        "drawn": len(_links(edges.head(_MAX_DRAWN))),
        "edges": readable(edges[shown].head(_MAX_LISTED).dropna(axis=1, how="all")),
    }
