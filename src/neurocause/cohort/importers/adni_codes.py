"""ADNI's variables and their codes, in old and current exports."""

from neurocause.cohort.importers.tables import Codes

MISSING = (-1, -4)
MERGED_ONLY = ("years_bl", "dx_bl", "mmse_bl")  # columns that no other table has
SCORES = {
    "apoe4": "apoe4",
    "mmse": "mmse",
    "moca": "moca",
    "faq": "faq",
    "adas11": "adas11",
    "adas13": "adas13",
    "ravlt_immediate": "ravlt_immediate",
    "logical_memory_delayed": "ldeltotal",
    "digit_symbol": "digitscor",
    "trails_b": "trabscor",
}
ASSAYS = {"csf_abeta42": "abeta", "csf_tau": "tau", "csf_ptau": "ptau"}
UPTAKES = {"pet_fdg": "fdg", "pet_pib": "pib", "pet_av45": "av45", "pet_fbb": "fbb"}
VOLUMES = {
    "mri_icv": "icv",
    "mri_whole_brain": "wholebrain",
    "mri_ventricles": "ventricles",
    "mri_hippocampus": "hippocampus",
    "mri_entorhinal": "entorhinal",
    "mri_fusiform": "fusiform",
    "mri_mid_temp": "midtemp",
}
DEMOGRAPHICS: dict[str, tuple[str, Codes]] = {
    "sex": ("ptgender", {"1|male|m": "M", "2|female|f": "F"}),
    "handedness": ("pthand", {"1|right": "right", "2|left": "left"}),
    "hispanic": ("ptethcat", {"1|hisp.*": "yes", "2|not hisp.*": "no", "3|unknown": None}),
    "marital_status": (
        "ptmarry",
        {
            "1|married|6|domestic partner.*": "married",
            "2|widowed": "widowed",
            "3|divorced": "divorced",
            "4|never married": "never married",
            "5|unknown": None,
        },
    ),
}
# ADNI4 allows several answers, and splits code 3 into 8 and 9.
RACE = {
    "1|am(erican)? indian.*": "American Indian",
    "2|asian": "Asian",
    "3|.*hawaiian.*|.*pacific.*": "Pacific Islander",
    "4|black.*": "Black",
    "5|white": "White",
    "6|more than one.*": "multiple",
    "7|unknown": None,
    "8": "Pacific Islander",
    "9": "Pacific Islander",
}
# Early releases of ADNIMERGE write a change as "MCI to Dementia".
DX = {"cn|(.* to )?nl": "CN", "mci|.* to mci": "MCI", "dementia|ad|.* to dementia": "AD"}
DIAGNOSIS = {"1|cn|nl": "CN", "2|mci": "MCI", "3|dementia|ad": "AD"}
DXCHANGE = {"1|7|9": "CN", "2|4|8": "MCI", "3|5|6": "AD"}
TICKED = {"1|yes": "yes", "0|no": None}
SCREENING, BASELINE = ("sc", "f", "v01", "v02", "4_sc", "scmri"), ("bl", "v03", "4_bl")
KEPT = {
    *("ptid", "colprot", "phase", "site", "siteid", "viscode", "viscode2", "visdate", "examdate", "dx_bl", "fldstreng"),
    *("dxddue", "dxad", "dxothdem", "pteducat", "ptraccat", "ptdobmm", "apgen2"),
    *SCORES.values(),
    *ASSAYS.values(),
    *UPTAKES.values(),
    *VOLUMES.values(),
    *(name for name, _ in DEMOGRAPHICS.values()),
}
