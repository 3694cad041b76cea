"""What a comparison allows for."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.columns import SLICE_CORRECTION
from neurocause.cohort.formats.rows import column_key
from neurocause.cohort.sampling import Sampling
from neurocause.cohort.vocabulary import kind_of
from neurocause.comparison.by import field_columns, known_columns
from neurocause.errors import InputError, some
from neurocause.evaluation.baselines import LENGTH

NONE = "none"


def named_covariates(cohort: Cohort, names: Sequence[str], by: str) -> list[str]:
    """The columns that a user's `names` stand for."""
    keys = [column_key(name) for name in names]
    if keys in ([], [NONE]):
        return []
    known = {column_key(LENGTH): LENGTH, "length": LENGTH} | known_columns(cohort)
    if unknown := [name for name, key in zip(names, keys, strict=True) if not known.get(key)]:
        raise InputError(
            f"{cohort.path}: there is no column {some(unknown)} to allow for. Give --covariates {NONE} alone, "
            f"or choose from: {some([column_key(LENGTH), *field_columns(cohort)], 20)}."
        )
    columns = list(dict.fromkeys(str(known[key]) for key in keys))
    if by in columns:
        raise InputError(f"{by} is what is compared, so it cannot also be a covariate. Take it out of --covariates.")
    return columns


def default_covariates(cohort: Cohort, by: str, of_networks: bool) -> list[str]:
    """Age, sex and the confounders. Those that describe the fMRI scan are only for what is measured in it."""
    schema = cohort.schema
    traits = [name for name in schema.demographics if schema.columns[name].role in ("feature", "confounder")]
    names = [name for name in dict.fromkeys([*traits, *cohort.confounders]) if name != by]
    if of_networks:
        return [*names, LENGTH]
    return [name for name in names if kind_of(name) != "motion" and name not in ("tr", SLICE_CORRECTION)]


def covariate_table(cohort: Cohort, names: Sequence[str]) -> pd.DataFrame:
    """The columns with these `names`, in which codes are categories. The length of series is not among them."""
    confounders = cohort.confounders
    columns = {
        name: confounders[name] if name in confounders else cohort.rows[name] for name in names if name != LENGTH
    }
    return pd.DataFrame(columns, index=cohort.rows.index)


def with_length(covariates: pd.DataFrame, cohort: Cohort, sampling: Sampling) -> pd.DataFrame:
    """Adds what differences in length are left after cutting, on the scale on which an estimate's noise falls."""
    rows = covariates.index
    scans = zip(cohort.rows["timeseries"][rows], cohort.repetition_times[rows], strict=True)
    frames = np.array([sampling.kept(scan.usable, tr)[1].sum() for scan, tr in scans])
    return covariates.assign(**{LENGTH: frames**-0.5}) if np.ptp(frames) else covariates
