"""The flow diagram: from the rows of a table to those that were analysed."""

import textwrap

import pandas as pd
from matplotlib.figure import Figure

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.overview import outcome_groups
from neurocause.errors import counted
from neurocause.report.page import GREY

_MAX_REASONS, _LETTERS = 5, 52
_LINE, _GAP = 0.165, 0.3  # inches
_BOX = {"boxstyle": "square,pad=0.6", "facecolor": "white", "edgecolor": GREY}


def flow_plot(cohort: Cohort) -> Figure:
    rows = cohort.rows
    # A row that lost a scan first is there twice, and went for its last reason.
    left = cohort.excluded[~cohort.excluded.index.duplicated(keep="last") & ~cohort.excluded.index.isin(rows.index)]
    everyone = pd.concat([rows["participant_id"], left["participant_id"]])
    has_visits = not everyone.is_unique

    def size(ids: pd.Series) -> str:
        return counted(ids.nunique(), "participant") + (f", {counted(len(ids), 'visit')}" if has_visits else "")

    reasons = left["reason"].value_counts()
    lines = [f"{count:,}: {reason}" for reason, count in reasons[:_MAX_REASONS].items()]
    lines += [f"{reasons[_MAX_REASONS:].sum():,}: other reasons"] if len(reasons) > _MAX_REASONS else []
    wrapped = [part for line in lines for part in textwrap.wrap(line, _LETTERS, subsequent_indent="    ", max_lines=3)]
    excluded = [f"Excluded: {counted(len(left), 'visit' if has_visits else 'participant')}", *wrapped]
    analysed = [f"Analysed: {size(rows['participant_id'])}"]
    if len(groups := outcome_groups(cohort)) > 1:
        analysed += [f"{name[:_LETTERS]}: {size(rows['participant_id'][mask])}" for name, mask in groups.items()]

    boxes = [[f"In the table: {size(everyone)}"], excluded, analysed]
    height = sum(_LINE * len(box) + _GAP for box in boxes) + 0.1
    figure = Figure(figsize=(5.2, height))
    inches, top, tops = figure.dpi_scale_trans, height - 0.15, []
    for box, x in zip(boxes, (0.15, 1.3, 0.15), strict=True):
        figure.text(x, top, "\n".join(box), va="top", bbox=_BOX, transform=inches, linespacing=1.3)
        tops.append(top)
        top -= _LINE * len(box) + _GAP
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 5.2), ylim=(0, height), zorder=-1)
    axes.set_axis_off()
    arrow, middle = {"arrowstyle": "-|>", "color": GREY, "shrinkA": 0}, tops[1] - _LINE * len(excluded) / 2
    axes.annotate("", (0.7, tops[2] + 0.06), (0.7, tops[0] - _LINE), arrowprops=arrow)
    axes.annotate("", (1.23, middle), (0.7, middle), arrowprops=arrow)
    return figure
