"""How raw scans are preprocessed: the section [preprocessing] of a config file."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat, field_validator, model_validator

# The settings that change the numbers from a BOLD scan. The others only decide which scans are kept.
BOLD_STEPS = (
    "drop_volumes",
    "slice_timing",
    "motion_terms",
    "smoothing_mm",
    "confounds",
    "global_signal",
    "censor_fd_mm",
    "high_pass_hz",
    "low_pass_hz",
)


class Preprocessing(BaseModel):
    """docs/preprocessing.md explains each setting."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True)

    atlas: str | None = None
    anatomy_atlas: str | None = None
    warp: bool = True
    allow_mismatch: bool = False

    drop_volumes: NonNegativeInt = 5
    slice_timing: bool = True
    motion_terms: Literal["principal", 6, 12, 24] = "principal"
    smoothing_mm: Annotated[float, Field(ge=0, le=20)] = 4
    confounds: Literal["simple", "scrubbing", "compcor"] = "simple"
    global_signal: bool = False
    censor_fd_mm: PositiveFloat = 0.5
    high_pass_hz: PositiveFloat | None = None
    low_pass_hz: PositiveFloat | None = None

    max_slice_mm: Annotated[float, Field(gt=1)] = 4
    min_brain_ml: Annotated[float, Field(ge=0, lt=1200)] = 700
    max_brain_ml: Annotated[float, Field(gt=1600)] = 2300
    min_t1_fit: Annotated[float, Field(ge=-1, lt=0.8)] = 0.4
    min_warp_fit: Annotated[float, Field(ge=-1, lt=0.9)] = 0.7
    min_bold_fit: Annotated[float, Field(ge=0, lt=0.9)] = 0.6
    min_overlap: Annotated[float, Field(ge=0, lt=0.95)] = 0.85
    max_cut_cm2: PositiveFloat = 50
    max_stretch: Annotated[float, Field(gt=1.1)] = 1.4
    max_mean_fd_mm: PositiveFloat = 0.5
    max_movement: PositiveFloat = 5
    max_censored: Annotated[float, Field(gt=0, le=1)] = 0.5
    min_region_coverage: Annotated[float, Field(ge=0, le=1)] = 0.5

    @field_validator("atlas", "anatomy_atlas", mode="before")
    @classmethod
    def _as_text(cls, atlas: Any) -> Any:
        return str(atlas) if isinstance(atlas, Path) else atlas

    @model_validator(mode="after")
    def _band_is_open(self) -> Self:
        if self.high_pass_hz and self.low_pass_hz and self.high_pass_hz >= self.low_pass_hz:
            raise ValueError("high_pass_hz must be below low_pass_hz")
        return self

    @property
    def filtered(self) -> bool:
        return bool(self.high_pass_hz or self.low_pass_hz)

    def overridden_by(self, other: "Preprocessing") -> "Preprocessing":
        """These settings, except those that were given explicitly in `other`."""
        return self.model_copy(update=other.model_dump(exclude_unset=True))
