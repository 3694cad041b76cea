"""Dates as exports and spreadsheets write them. One that could mean two days is never guessed."""

import pandas as pd

from neurocause.cohort.values import quote_rows

_TIME = r"[ T]+\d{1,2}:\d\d.*"
_NAMED_MONTH = ["%d-%b-%Y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y", "%d%b%Y", "%d-%b-%y", "%Y-%b-%d"]
_CLEAR = ["%Y-%m-%d", "%Y%m%d", *_NAMED_MONTH]
_BY_ORDER = {"month-first": ["%m-%d-%Y", "%m-%d-%y"], "day-first": ["%d-%m-%Y", "%d-%m-%y"]}
_EPOCH = pd.Timestamp("1970-01-01")


def day_numbers(dates: pd.Series) -> pd.Series:
    return (dates - _EPOCH) / pd.Timedelta(days=1)


def date_of(day: float) -> pd.Timestamp:
    return _EPOCH + pd.Timedelta(days=day)


def parse_days(cells: pd.Series, place: str, order: str | None) -> tuple[pd.Series, list[str]]:
    """Days since 1970. One format must fit the whole column, and no other may give different days."""
    text = cells.str.normalize("NFKC").str.replace(_TIME, "", regex=True)
    text = text.str.replace(r"(?<=\d)(st|nd|rd|th)\b", "", regex=True).str.replace(r"\W+", "-", regex=True)
    text = text.str.strip("-")
    unclear = _BY_ORDER[order] if order else [*_BY_ORDER["month-first"], *_BY_ORDER["day-first"], "%y-%m-%d"]
    readings = [_read(text, form) for form in [*_CLEAR, *unclear]]
    best = max(readings, key=pd.Series.count)
    if best.isna().any():
        like = " like the others" if best.count() else ""
        return best, [f"{place}: not a date{like} in {quote_rows(cells[best.isna()])}. Write dates as 2011-03-25."]
    for other in readings:
        if other.notna().all() and not other.equals(best):
            return best, [
                f"{place}: the dates are ambiguous, as in {quote_rows(cells[other != best].head(1))}. "
                "Say which order they have with --dates month-first or --dates day-first."
            ]
    return best, []


def _read(text: pd.Series, form: str) -> pd.Series:
    dates = pd.to_datetime(text, format=form, errors="coerce")
    return day_numbers(dates.where(dates.dt.year.between(1980, 2100)))
