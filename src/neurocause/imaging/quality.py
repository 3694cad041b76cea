"""The limits that a scan must keep to."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from neurocause.cohort.series import MIN_TIME_POINTS
from neurocause.scan_settings import Preprocessing


@dataclass(frozen=True)
class Limit:
    """A measure, the setting that limits it, its value in a good scan, and what passing the limit means."""

    measure: str
    setting: str
    good: float
    meaning: str


@dataclass(frozen=True)
class Verdict:
    """`concern` is 0 for a good scan and 1 at a limit; `weakest` names the measure that comes nearest to its own."""

    concern: float
    weakest: str
    reason: str

    @classmethod
    def failed(cls, reason: str) -> "Verdict":
        """For a scan that could not be measured."""
        return cls(math.nan, "", reason)


@dataclass(frozen=True)
class ScanQuality:
    """One T1 or run of a table's row. `entry` is where the cache holds its picture."""

    row: int
    column: str
    run: int
    source: Path | None
    verdict: Verdict
    measures: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    entry: Path | None = None

    def name(self, visit: str) -> str:
        return f"{visit}_t1w" if self.column == "t1w" else f"{visit}_bold-{self.run}"

    def failing(self, reason: str) -> "ScanQuality":
        """With this reason against it, unless it has its own."""
        return replace(self, verdict=replace(self.verdict, reason=self.verdict.reason or reason))


# Each measure's title, and how its value is shown.
MEASURES = {
    "fit": ("fit", "{:.2f}"),
    "overlap": ("overlap", "{:.2f}"),
    "warp_fit": ("fit of the warp", "{:.2f}"),
    "least_jacobian": ("least Jacobian", "{:.2f}"),
    "stretch": ("stretch", "{:.2f}"),
    "brain_ml": ("brain volume", "{:.0f} ml"),
    "slice_mm": ("slice thickness", "{:.1f} mm"),
    "cut_cm2": ("brain at the edge", "{:.0f} cm²"),
    "mean_fd": ("mean displacement", "{:.2f} mm"),
    "movement": ("largest movement", "{:.1f} mm or °"),
    "tsnr": ("tSNR", "{:.0f}"),
    "censored": ("volumes censored", "{:.0%}"),
    "volumes": ("volumes kept", "{:.0f}"),
    "regions_missing": ("regions not covered", "{:.0%}"),
}

_STRETCH = Limit(
    "stretch", "max_stretch", 1.1, "distorted by the alignment: one axis is stretched {:.2f} times another"
)
# A cause comes before its effects, since the first limit that is passed gives the reason.
LIMITS = {
    "t1w": (
        Limit("slice_mm", "max_slice_mm", 1, "the slices are too thick: {:.1f} mm"),
        Limit("cut_cm2", "max_cut_cm2", 0, "the brain is cut off: {:.0f} cm² of it lie at the edge of the scan"),
        Limit("brain_ml", "min_brain_ml", 1200, "the brain found is too small: {:.0f} ml"),
        Limit("brain_ml", "max_brain_ml", 1600, "the brain found is too large: {:.0f} ml"),
        Limit("fit", "min_t1_fit", 0.8, "no head, or poor registration: the fit to the template is {:.2f}"),
        Limit("overlap", "min_overlap", 0.95, "poor registration: the overlap with the template is {:.2f}"),
        _STRETCH,
        Limit("warp_fit", "min_warp_fit", 0.95, "the warp failed: its fit to the template is {:.2f}"),
    ),
    "bold": (
        Limit("mean_fd", "max_mean_fd_mm", 0, "too much motion: mean framewise displacement is {:.2f} mm"),
        Limit("movement", "max_movement", 0, "too much motion: the head moved by {:.1f} mm or degrees"),
        Limit("censored", "max_censored", 0, "too much motion: the share of volumes censored is {:.2f}"),
        Limit("fit", "min_bold_fit", 0.9, "no head, or poor registration: the fit to the anatomy is {:.2f}"),
        _STRETCH,
    ),
}


def judge(kind: str, measures: Mapping[str, float], settings: Preprocessing, max_missing_regions: float) -> Verdict:
    """`kind` is t1w or bold. The reason is empty if the scan passes."""
    checks = []
    for limit in [limit for limit in LIMITS[kind] if limit.measure in measures]:
        value, bound = measures[limit.measure], getattr(settings, limit.setting)
        reason = f"{limit.meaning.format(value)} ({limit.setting} = {bound:g})"
        checks.append(((value - limit.good) / (bound - limit.good), limit.measure, reason))
    if (volumes := measures.get("volumes", MIN_TIME_POINTS)) < MIN_TIME_POINTS:
        reason = f"{volumes:.0f} volumes are left after censoring, and {MIN_TIME_POINTS} are needed"
        checks.append((2 - volumes / MIN_TIME_POINTS, "volumes", reason))
    if not measures.get("least_jacobian", 1) > 0:
        checks.append((2.0, "least_jacobian", "the warp failed: it folds"))
    if (missing := measures.get("regions_missing")) is not None:
        reason = f"{missing:.0%} of regions are not covered (max_missing_regions = {max_missing_regions:g})"
        checks.append((missing / max(max_missing_regions, 1e-6), "regions_missing", reason))
    concern, weakest, _ = max(checks, default=(0.0, "", ""))
    # Written so that a measure of NaN fails.
    failures = [reason for level, _, reason in checks if not level <= 1]
    return Verdict(max(concern, 0), weakest, failures[0] if failures else "")
