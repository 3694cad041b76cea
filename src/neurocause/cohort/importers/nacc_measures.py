"""NACC's biomarkers: the clinician's readings, the MRI file's volumes and the CSF file's assays."""

import pandas as pd

from neurocause.cohort.formats.table import ID
from neurocause.cohort.importers.tables import SourceTable
from neurocause.cohort.importers.vocabulary import FIELDS

READINGS = {
    "csf_amyloid_low": "amylcsf",
    "csf_tau_high": "csftau",
    "pet_amyloid_positive": "amylpet",
    "pet_tau_positive": "taupetad",
    "pet_fdg_positive": "fdgad",
}
VOLUMES = {
    "mri_icv": "naccicv",
    "mri_whole_brain": "naccbrnv",
    "mri_ventricles": "latvent",
    "mri_hippocampus": "hippovol",
    "mri_frontal_cortex": "frcort",
    "mri_parietal_cortex": "parcort",
    "mri_temporal_cortex": "tempcor",
    "mri_occipital_cortex": "occcort",
    "mri_wmh": "wmhvol",
}
# Each analyte's value, and the method by which it was measured.
ASSAYS = {"abeta42": ("csfabeta", "csfabmd"), "tau": ("csfttau", "csfttmd"), "ptau": ("csfptau", "csfptmd")}
_METHODS = {"1": "elisa", "2": "luminex", "[3-9]": None}
# Eights or nines fill the width of a volume that was not calculated.
_NO_VOLUME = [float(f"{digit * whole}.{digit * part}") for digit in "89" for whole in (1, 2, 3, 4) for part in (3, 4)]


def readings(table: SourceTable) -> dict[str, pd.Series]:
    """The findings of form D1, for each row of the investigator file."""
    codes = {"0": "no", "1": "yes", "8|9": None}
    return {field: table.codes(name, codes) for field, name in READINGS.items() if name in table.cells}


def volumes(table: SourceTable) -> dict[str, pd.Series]:
    """In mL, for each row of the MRI file."""
    found = {}
    for field, name in VOLUMES.items():
        if name in table.cells and (limits := FIELDS[field].limits):
            found[field] = table.numbers(name, limits, _NO_VOLUME)
    return found


def assays(table: SourceTable) -> dict[str, pd.Series]:
    """A field for each analyte and method, for each row of the CSF file."""
    found = {}
    for analyte, (name, method_name) in ASSAYS.items():
        methods = table.codes(method_name, _METHODS)
        levels = table.numbers(name, (0, 10_000))
        for method in methods.dropna().unique():
            found[f"csf_{analyte}_{method}"] = levels.where(methods == method)
        if unknown := int((levels.notna() & methods.isna()).sum()):
            table.ledger.remarks.append(
                f"{name.upper()}: {unknown} values are by neither ELISA nor Luminex, and are not used."
            )
    return found


def at_nearest_visits(visits: pd.DataFrame, samples: pd.DataFrame, window: int) -> pd.DataFrame:
    """(visits, assays and `sample_day`): each of the `samples` goes to the nearest visit, if within `window` days."""
    dates = visits[[ID, "day"]].dropna().drop_duplicates().astype({ID: object}).sort_values("day")
    samples = samples.dropna(subset="day").astype({ID: object}).sort_values(["day", *samples.columns.drop("day")])
    paired = pd.merge_asof(
        samples, dates.assign(visit_day=dates["day"]), on="day", by=ID, direction="nearest", tolerance=float(window)
    )
    paired = paired.dropna(subset="visit_day").assign(gap=lambda each: (each["day"] - each["visit_day"]).abs())
    paired["sample_day"] = paired["day"]
    nearest = paired.sort_values("gap", kind="stable").groupby([ID, "visit_day"]).first()
    return visits[[ID, "day"]].join(nearest.drop(columns=["day", "gap"]), on=[ID, "day"]).drop(columns=[ID, "day"])


def with_volumes(rows: pd.DataFrame, scans: pd.DataFrame) -> pd.DataFrame:
    """Each of the `rows` with the volumes of the scan of its `scan_day`."""
    fields = [field for field in VOLUMES if field in scans]
    if not fields or rows.empty:
        return rows
    measured = scans.dropna(subset=fields, how="all").sort_values("session_id").drop_duplicates([ID, "day"])
    return rows.join(measured.set_index([ID, "day"])[fields], on=[ID, "scan_day"])
