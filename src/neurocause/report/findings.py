"""A comparison in sentences."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from neurocause.comparison.result import ALPHA, Comparison, Family
from neurocause.comparison.sample import Sample
from neurocause.errors import counted
from neurocause.report.tables import p_value
from neurocause.report.words import input_name, listed, number, sentence_case
from neurocause.statistics.components import THRESHOLD

SUBJECTS = {
    "connections": "connections",
    "regions": "totals by region",
    "systems": "pairs of lobes or networks",
    "graph": "graph measures",
    "measures": "fields",
}


def findings(result: Comparison) -> list[str]:
    """A paragraph for each table."""
    return [" ".join(sentences_on(result, name)) for name in result.families]


def sentences_on(result: Comparison, name: str) -> list[str]:
    """Of the table with this `name`. The first says how much was found."""
    family = result.families[name]
    return list(_of_voxels(result, family) if name == "clusters" else _of_table(result, name, family))


def what_was_compared(result: Comparison) -> list[str]:
    """A sentence for each sample."""
    subjects = {
        "networks": f"Networks ({result.method})",
        "measures": "Fields",
        "images": sentence_case(listed([input_name(name, result.cohort.schema) for name in result.maps]) or "images"),
    }
    return [_of_sample(subjects[kind], sample) for kind, sample in result.samples.items()]


def methods_paragraph(result: Comparison) -> str:
    samples = result.samples.values()
    sentences = [
        *what_was_compared(result),
        "Each was fitted by a linear model in which a participant counts once, with standard errors that allow for "
        "unequal variances, repeated visits and relatives.",
    ]
    if all(sample.design.within for sample in samples):
        sentences.append(
            f"P-values are two-sided, and the larger of those from {result.permutations:,} flips of sign by "
            f"participant, of {result.by.column} and of the residuals."
        )
    else:
        sites = " within sites" if all(sample.sites_are_mixed for sample in samples) else ""
        sentences.append(
            f"P-values are two-sided, and the larger of those from {result.permutations:,} permutations{sites} and "
            "from as many flips of the residuals' signs (a wild bootstrap)."
        )
    if head_sizes := sorted(set(result.measures.get("head_size", ())) - {""}):
        sentences.append(f"Volumes were tested allowing for {listed(head_sizes)} too.")
    for column, maps in result.maps.items():
        size = float(np.mean(maps.grid.view.extent / maps.grid.shape))
        sentences.append(
            f"The {input_name(column, result.cohort.schema)} were smoothed by {maps.smoothing:g} mm, "
            f"and tested in voxels of {size:.0f} mm"
            f"{f', allowing for {maps.head_size} too' if maps.head_size else ''}."
        )
    if any(sample.cohort.schema.with_role("group") for sample in samples):
        sentences.append("Related participants were moved together.")
    if len(result.by.groups) > 2:
        sentences.append("The omnibus statistic was the largest absolute t among the pairs of groups.")
        sentences.append("Intervals hold for all of those pairs at once, by Bonferroni's method.")
    sentences.append(
        "Within each table, the family-wise error was controlled by the largest statistic, and the false discovery "
        "rate by Benjamini and Hochberg's method. A statistic beyond all of its own shuffles took its uncorrected "
        "p-value from those of the whole table."
    )
    if "connections" in result.families:
        sentences.append(f"The network-based statistic counted the links of components with |t| > {THRESHOLD}.")
    return " ".join(sentences)


def _of_sample(subject: str, sample: Sample) -> str:
    by, people = sample.by, sample.participants
    against = f"compared between {listed(by.groups)} ({by.column})" if by.groups else f"tested against {by.column}"
    who = f"in {people} participants"
    if sample.design.within:
        who = f"within each of {people} participants"
        if sample.changing < people:
            who += f", in {sample.changing} of whom it changes"
    elif people < len(sample.design):
        who += f", whose {len(sample.design)} visits were pooled"
    beyond = (
        f"allowing for {listed(list(sample.covariates))}" if len(sample.covariates.columns) else "with no covariates"
    )
    return f"{subject} were {against} {who}, {beyond}."


def _of_table(result: Comparison, name: str, family: Family) -> Iterator[str]:
    table, found, by = family.table, family.findings, result.by
    tested, discoveries = table["statistic"].notna().sum(), (table["q_value"] <= ALPHA).sum()
    if not tested:
        yield f"None of the {SUBJECTS[name]} could be tested."
        return
    plural = "" if len(found) > 1 else "s"
    relation = f"differ{plural} by" if by.groups else f"var{'y' if len(found) > 1 else 'ies'} with"
    yield (
        f"Of {tested:,} {SUBJECTS[name]}, {_count(len(found))} {relation} {by.column} at a family-wise p ≤ {ALPHA}, "
        f"and {_count(discoveries)} at a false discovery rate of {ALPHA:.0%}."
    )
    if len(found):
        yield f"The clearest is {found.index[0]}: {_effect(result, found.iloc[0])}."
    if name == "connections":
        components = table[table["p_component"] <= ALPHA].drop_duplicates("component").sort_values("component")
        sizes = [
            f"{counted(row.component_links, 'link')} (p = {p_value(row.p_component)})"
            for row in components.itertuples()
        ]
        if sizes:
            noun = "components" if len(sizes) > 1 else "a component"
            yield f"The network-based statistic finds {noun} of {listed(sizes)}. That vouches for no single link."


def _of_voxels(result: Comparison, family: Family) -> Iterator[str]:
    table, by = family.table, result.by
    tested, found = sum(maps.voxels for maps in result.maps.values()), int(table["voxels"].sum())
    relation = ("differ by" if found > 1 else "differs by") if by.groups else f"var{'y' if found > 1 else 'ies'} with"
    where = f", in {counted(len(table), 'cluster')}" if found else ""
    yield f"Of {tested:,} voxels, {_count(found)} {relation} {by.column} at a family-wise p ≤ {ALPHA}{where}."
    if found:
        yield f"The clearest peak is in {table.index[0]} mm: {_effect(result, table.iloc[0])}."


def _effect(result: Comparison, row: pd.Series) -> str:
    side = "higher" if row["effect"] > 0 else "lower"
    low, high = (row["ci_low"], row["ci_high"]) if row["effect"] > 0 else (-row["ci_high"], -row["ci_low"])
    groups, where = result.by.groups, f"per unit of {result.by.column}"
    if groups:
        pairs = {f"{later} - {earlier}": (later, earlier) for later in groups for earlier in groups}
        where = "in {} than in {}".format(*pairs[row["contrast"]])
    scope = ", for all pairs of groups at once" if len(groups) > 2 else ""
    interval = f"95% interval {number(low)} to {number(high)}{scope}; corrected p = {p_value(row['p_corrected'])}"
    return f"{number(abs(row['effect']))} {side} {where} ({interval})"


def _count(count: int) -> str:
    return f"{count:,}" if count else "none"
