"""What a user can ask of an import, and which sources can give it."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path

from neurocause.cohort.importers.unsupported import instead
from neurocause.errors import InputError, raise_problems

DIAGNOSES = ("CN", "MCI", "AD")
MCI_STAGES = ("NC", "eMCI", "LMCI")
WINDOW_DAYS = 183

_LONGITUDINAL = {"visits", "outcome", "horizon", "score"}
_OPTIONS = {
    "adni": {*_LONGITUDINAL, "window", "labels", "require", "dates"},
    "nacc": {*_LONGITUDINAL, "window", "dates"},
    "oasis": {*_LONGITUDINAL, "download"},
    "abide": {"visits", "atlas", "keep_failed", "download"},
    "bids": {"visits", "require", "task", "atlas", "strategy", "diagnosis", "dates"},
    "visits": {"outcome", "score", "id", "time", "unit", "diagnosis", "dementia", "onset", "death", "dates"},
}
_CHOICES = {
    "visits": ("first", "all"),
    "outcome": ("diagnosis", "progression", "dementia", "slope"),
    "unit": ("years", "months", "weeks", "days"),
    "labels": (",".join(DIAGNOSES), ",".join(MCI_STAGES)),
    "require": ("t1w", "bold", "timeseries"),
    "dates": ("month-first", "day-first"),
}


@dataclass(frozen=True)
class Options:
    """Each is the command-line option of the same name; docs/sources/README.md explains them."""

    images: Path | None = None
    visits: str = "first"
    window: int = WINDOW_DAYS
    outcome: str = "diagnosis"
    horizon: int | None = None
    labels: str = ",".join(DIAGNOSES)
    require: str | None = None
    dates: str | None = None
    task: str | None = None
    atlas: str | None = None
    diagnosis: str | None = None
    keep_failed: bool = False
    download: bool = False
    strategy: str | None = None
    score: str | None = None
    id: str | None = None
    time: str | None = None
    unit: str | None = None
    dementia: str | None = None
    onset: str | None = None
    death: str | None = None

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(self.labels.split(","))

    def scan_folder(self, source: Path) -> Path | None:
        return self.images or (source if source.is_dir() else None)

    def check(self, kind: str) -> None:
        if kind not in _OPTIONS:
            raise InputError(f"There is no importer for {kind!r}. Choose from: {', '.join(_OPTIONS)}. {instead(kind)}")
        given = {field.name for field in fields(self) if getattr(self, field.name) != field.default}
        problems = [
            f"--{name.replace('_', '-')} is not for {kind}, "
            f"only for {', '.join(other for other in _OPTIONS if name in _OPTIONS[other])}."
            for name in sorted(given - _OPTIONS[kind] - {"images"})
        ]
        problems += [
            f"--{name} is {getattr(self, name)!r}. Choose {' or '.join(choices)}."
            for name, choices in _CHOICES.items()
            if name in given and getattr(self, name) not in choices
        ]
        if self.window < 0:
            problems.append(f"--window is {self.window}. Give a number of days, 0 or more.")
        problems += self._outcome_problems(kind, given)
        if self.images and self.download:
            problems.append("--download brings its own scans. Leave out --images.")
        elif self.images and not self.images.is_dir():
            problems.append(f"{self.images}: no such folder. Give --images the folder that holds the scans.")
        raise_problems(problems)

    def _outcome_problems(self, kind: str, given: set[str]) -> Iterator[str]:
        if self.outcome == "progression" and kind == "visits":
            yield "--outcome progression is not for visits. Take --outcome dementia, and give evaluate the --horizon."
        elif self.outcome == "progression" and (self.horizon is None or self.horizon < 1):
            yield "--outcome progression needs --horizon, a number of months from 1 up, such as 36."
        elif self.outcome != "progression" and self.horizon is not None:
            yield "--horizon has a meaning only with --outcome progression. Add that, or leave it out."
        if (self.outcome == "slope") != bool(self.score):
            yield "--outcome slope and --score go together, as in --outcome slope --score mmse."
        for name in ("visits", "labels") if self.outcome != "diagnosis" else ():
            if name in given:
                yield f"--outcome {self.outcome} labels each person once, at baseline. Leave out --{name}."
