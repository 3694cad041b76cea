"""The tables that describe a cohort, for `check` and the report. They hold no participant's id."""

from typing import Any

import pandas as pd

from neurocause.cohort.cohort import Cohort
from neurocause.errors import some
from neurocause.tasks.survival import EVENT_NAMES

_MIN_NAMED = 3


def class_table(cohort: Cohort) -> pd.DataFrame:
    """Participants and rows per class, or per kind of outcome, with age and sex where they are recorded."""
    lines, age, sex = [], cohort.schema.trait("age"), cohort.schema.trait("sex")
    for name, members in outcome_groups(cohort).items():
        rows = cohort.rows[members]
        people = rows.groupby("participant_id")
        line: dict[str, object] = {"outcome" if cohort.schema.outcome else "class": name}
        line |= {"participants": people.ngroups, "rows": len(rows)}
        if outcome := cohort.schema.outcome:
            low, median, high = rows[outcome.column].quantile([0.25, 0.5, 0.75])
            line[f"{outcome.column}, median (quartiles)"] = (
                f"{median:.4g} ({low:.4g} to {high:.4g})" if people.ngroups >= _MIN_NAMED else ""
            )
        if age and cohort.schema.columns[age].numeric:
            ages = people[age].mean().dropna()
            line[f"{age}, mean (SD)"] = f"{ages.mean():.1f} ({ages.std():.1f})" if len(ages) >= _MIN_NAMED else ""
        if sex and sex in cohort.schema.features:
            # A value that hardly anyone has may be a stray name.
            everyone = cohort.rows.groupby("participant_id")[sex].first().value_counts()
            named = {value: f"{value:g}" if isinstance(value, float) else value for value in everyone.index}
            named |= dict.fromkeys(everyone.index[everyone < _MIN_NAMED], "other")
            counts = people[sex].first().map(named).value_counts().sort_index()
            line[sex] = some(f"{value}: {count}" for value, count in counts.items())
        lines.append(line)
    return pd.DataFrame(lines)


def outcome_groups(cohort: Cohort) -> dict[str, Any]:
    """Masks of the rows, by name."""
    outcome = cohort.schema.outcome
    if outcome is None:
        return {name: cohort.rows["diagnosis"] == name for name in cohort.schema.classes}
    if outcome.event is None:
        return {"everyone": cohort.has(outcome.column)}
    events = cohort.rows[outcome.event]
    return {name: events == code for code, name in enumerate(EVENT_NAMES) if (events == code).any()}


def site_table(cohort: Cohort) -> pd.DataFrame:
    """Participants per site, and per class within it."""
    sites = cohort.sites
    if sites.isna().all():
        return pd.DataFrame()
    rows = cohort.rows.assign(site=sites.fillna("(not given)"))
    counts = {"participants": rows.groupby("site")["participant_id"].nunique()}
    for name, members in outcome_groups(cohort).items():
        counts[name] = rows[members].groupby("site")["participant_id"].nunique()
    return pd.DataFrame(counts).fillna(0).astype(int).reset_index(allow_duplicates=True)


def column_table(cohort: Cohort) -> pd.DataFrame:
    """Each column's role, the reason for it, its kind of values, and how many are missing."""
    lines = []
    for name, column in cohort.schema.columns.items():
        if name not in cohort.rows or (name == "session_id" and not cohort.rows[name].any()):
            continue
        cells = cohort.rows[name].dropna()
        if column.numeric and len(cells):
            kind = f"{cells.min():g} to {cells.max():g} {column.described.units}".strip()
        elif column.role in ("feature", "confounder", "label"):
            kind = f"{cells.nunique()} categories"
        else:
            kind = f"{len(cohort.schema.regions_of(name))} regions" if name in ("timeseries", "connectivity") else ""
        reason = f"block {column.block}" if column.block and column.role == "feature" else column.reason
        lines.append((name, column.role, reason, kind, len(cohort.rows) - len(cells)))
    return pd.DataFrame(lines, columns=["column", "role", "why", "values", "missing"])


def exclusion_table(cohort: Cohort) -> pd.DataFrame:
    return cohort.excluded["reason"].value_counts().rename("rows").reset_index()


def cohort_tables(cohort: Cohort) -> dict[str, Any]:
    return {
        "classes": class_table(cohort),
        "sites": site_table(cohort),
        "columns": column_table(cohort).drop(columns="values"),  # a lowest or highest value is one person's
        "exclusions": exclusion_table(cohort),
        "remarks": cohort.remarks,
    }
