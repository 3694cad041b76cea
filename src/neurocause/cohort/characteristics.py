"""Table 1: who the participants are. It holds no id, and nothing that describes only a few of them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.overview import outcome_groups

EVERYONE, _EXTERNAL = "Everyone", "External cohort"
FIRST_COLUMNS = ["characteristic", "level", "block"]
_MIN_PEOPLE = 5  # behind a mean, or a category's name: a rare one may be a stray name
_MAX_CATEGORIES = 30
_SKEWED = 1.0


def characteristics(cohort: Cohort, external: Cohort | None = None) -> pd.DataFrame:
    """A row for each field, confounder, category and kind of scan, and a column for each group.

    Each participant is described by their first visit in that group.
    """
    schema, everyone = cohort.schema, np.ones(len(cohort.rows), bool)
    groups = groups if len(groups := outcome_groups(cohort)) > 1 else {}
    people = [_first_visits(cohort, mask) for mask in (everyone, *groups.values())]
    titles = [
        EVERYONE,
        *(f"{name} (class)" if name in (EVERYONE, _EXTERNAL, *FIRST_COLUMNS) else name for name in groups),
    ]
    if external:
        people.append(_first_visits(external, np.ones(len(external.rows), bool)))
        titles.append(_EXTERNAL)
    fields = [*(schema.outcome.columns[:1] if schema.outcome else []), *schema.demographics]
    fields += [name for name in schema.features if not schema.columns[name].block] + list(cohort.confounders)
    fields += [name for own in schema.blocks.values() for name in own]
    if external:
        fields.insert(0, schema.target_columns[-1])

    lines = [["Participants", "", "", *(str(len(each)) for each in people)]]
    for name in dict.fromkeys(fields):
        cells = [each[name] if name in each else pd.Series(np.nan, each.index) for each in people]
        column = schema.columns.get(name)
        title = f"{name}, {column.described.units}" if column and column.numeric and column.described.units else name
        levels = column.described.levels if column else {}
        lines += [[title, level, column.block or "" if column else "", *row] for level, row in _field(cells, levels)]
    for name in [name for name in schema.scan_columns if cohort.has(name).any()]:
        counts = (_count(each[name].notna() if name in each else pd.Series(False, each.index)) for each in people)
        lines.append([name, "present, n (%)", "", *counts])
    return pd.DataFrame(lines, columns=[*FIRST_COLUMNS, *titles])


def _first_visits(cohort: Cohort, mask: np.ndarray) -> pd.DataFrame:
    """By age, or else by the number in the session's name. One with none, such as `bl` or `sc`, comes first."""
    rows, age = cohort.rows.assign(**cohort.confounders)[mask], cohort.schema.trait("age")
    order = pd.DataFrame(
        {
            "age": pd.to_numeric(rows[age], errors="coerce") if age in rows else 0,
            "session": rows["session_id"].str.replace(r"\D", "", regex=True).replace("", "-1").astype(float),
        }
    )
    # A visit with no age must not go last for that.
    order["age"] = order["age"].where(order["age"].notna().groupby(rows["participant_id"]).transform("all"), 0)
    return rows.loc[order.sort_values(["age", "session"], kind="stable").index].drop_duplicates("participant_id")


def _field(cells: list[pd.Series], meanings: dict[str, str]) -> Iterator[tuple[str, list[str]]]:
    """The first of the `cells` are everyone's, which decide how all are shown."""
    everyone, hidden = cells[0].dropna(), [""] * (len(cells) - 1)
    if len(everyone) < _MIN_PEOPLE:
        yield f"recorded for under {_MIN_PEOPLE}", ["", *hidden]
        return
    if not pd.api.types.is_numeric_dtype(everyone) or everyone.nunique() <= 2 or meanings:
        counts = everyone.value_counts()
        named = counts.index[counts >= _MIN_PEOPLE][:_MAX_CATEGORIES].sort_values()
        for value in named:
            code = f"{value:g}" if isinstance(value, float) else str(value)
            yield f"{meanings.get(code) or code}, n (%)", [_count(each.dropna() == value) for each in cells]
        if any((~each.dropna().isin(named)).any() for each in cells):
            others = [_count(~each.dropna().isin(named)) for each in cells]
            is_rare = 0 < (~everyone.isin(named)).sum() < _MIN_PEOPLE  # their group would give away their diagnosis
            yield "other, n (%)", [others[0], *hidden] if is_rare else others
    else:
        decimals = int(np.clip(1 - np.floor(np.log10(spread := everyone.std())), spread < 100, 8))  # two digits of it
        is_skewed = abs(everyone.skew()) > _SKEWED
        yield (
            "median (quartiles)" if is_skewed else "mean (SD)",
            [_summary(each.dropna(), is_skewed, decimals) for each in cells],
        )
    if any(each.isna().any() for each in cells):
        yield "missing, n (%)", [_count(each.isna()) for each in cells]


def _summary(values: pd.Series, is_skewed: bool, decimals: int) -> str:
    if len(values) < _MIN_PEOPLE:
        return ""
    if not is_skewed:
        return f"{values.mean():z.{decimals}f} ({values.std():.{decimals}f})"
    median, low, high = (f"{each:z.{decimals}f}" for each in values.quantile([0.5, 0.25, 0.75]))
    return f"{median} ({low} to {high})"


def _count(flags: pd.Series) -> str:
    return f"{flags.sum()} ({flags.mean():.0%})" if len(flags) else ""
