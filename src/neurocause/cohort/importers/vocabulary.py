"""The names, units and codes that every importer writes, so that one import can be another's external cohort."""

from dataclasses import dataclass, field
from typing import Any

from neurocause.cohort.values import SEX_LEVELS

OTHER_DEMENTIA = "dementia that is not attributed to Alzheimer's disease"
IMPAIRED = "impaired, but neither MCI nor dementia"
MIDDLE_EASTERN = "Middle Eastern or North African"


@dataclass(frozen=True)
class Field:
    """A column. A number outside `limits` cannot be a measurement."""

    description: str
    limits: tuple[float, float] | None = None
    units: str = ""
    levels: dict[str, str] = field(default_factory=dict)
    role: str = "feature"
    cognitive_test: bool = False
    block: str = ""

    def entry(self) -> dict[str, Any]:
        """As the JSON file has it."""
        # A Role of feature would vouch for the column, and exempt it from the search for copies of the label.
        role = self.role.replace("feature", "")
        entry: dict[str, Any] = {
            "Description": self.description,
            "Units": self.units,
            "Levels": self.levels,
            "Role": role,
            "Block": self.block,
        }
        entry["Range"] = list(self.limits or ())
        mark = {"CognitiveTest": self.cognitive_test} if self.role == "feature" else {}
        return {key: value for key, value in entry.items() if value} | mark


def _test(name: str, highest: float, units: str = "", lowest: float = 0) -> Field:
    return Field(f"{name}, {lowest} to {highest}", (lowest, highest), units, cognitive_test=True)


def _volume(name: str, highest: float, lowest: float = 0) -> Field:
    return Field(f"Volume of {name}", (lowest, highest), "mL", block="mri")


def _uptake(tracer: str) -> Field:
    return Field(f"Uptake ratio of {tracer} PET", (0, 10), block="pet")


def _local_assays(method: str) -> dict[str, Field]:
    """NACC's centres use their own assays, whose scales differ from each other and from ADNI's."""
    analytes = {"abeta42": "amyloid beta 42", "tau": "total tau", "ptau": "phosphorylated tau"}
    return {
        f"csf_{name}_{method.lower()}": Field(f"CSF {text}, by {method}", (0, 10_000), "pg/mL", block="csf")
        for name, text in analytes.items()
    }


def _words(*levels: str) -> dict[str, str]:
    return {level: level for level in levels}


_HISTORY = _words("absent", "active", "past")
_NO_YES = _words("no", "yes")
FIELDS = {
    "participant_id": Field("The study's id for the participant", role=""),
    "session_id": Field("The study's name for the visit", role=""),
    "diagnosis": Field(
        "The clinician's diagnosis at the visit",
        levels={
            "CN": "cognitively normal",
            "MCI": "mild cognitive impairment of any cause",
            "AD": "dementia with Alzheimer's disease as a presumed cause",
        },
        role="",
    ),
    "site": Field("Where the participant was seen", role="confounder"),
    "study_phase": Field("Phase of the study, or version of its forms", role="confounder"),
    "field_strength": Field("The scanner's field strength", role="confounder"),
    "vendor": Field("The scanner's maker", role="confounder"),
    "mean_fd": Field("Mean framewise displacement", (0, 50), "mm", role="confounder"),
    "age": Field("Age", (0, 120), "years"),
    "sex": Field("Sex", levels=SEX_LEVELS),
    "education": Field("Education", (0, 36), "years"),
    "education_level": Field("Education level, 1 (lowest) to 5", (1, 5)),
    "ses": Field("Socioeconomic status, 1 (highest) to 5", (1, 5)),
    "race": Field(
        "Race",
        levels=_words("White", "Black", "Asian", "American Indian", "Pacific Islander", MIDDLE_EASTERN)
        | _words("multiple", "other"),
    ),
    "hispanic": Field("Hispanic ethnicity", levels=_NO_YES),
    "marital_status": Field(
        "Marital status",
        levels={"married": "married or partnered", "divorced": "divorced or separated"}
        | _words("widowed", "never married"),
    ),
    "handedness": Field("Handedness", levels=_words("right", "left", "mixed")),
    "apoe4": Field("Number of APOE e4 alleles", (0, 2)),
    "family_history": Field("Cognitive impairment in a parent or sibling", levels=_NO_YES),
    "bmi": Field("Body mass index", (10, 100), "kg/m2"),
    "systolic": Field("Systolic blood pressure", (70, 230), "mmHg"),
    "diastolic": Field("Diastolic blood pressure", (30, 140), "mmHg"),
    "pulse": Field("Resting pulse", (33, 160), "per minute"),
    "smoking": Field("Time as a smoker", (0, 87), "years"),
    "hypertension": Field("Hypertension", levels=_HISTORY),
    "diabetes": Field("Diabetes", levels=_HISTORY),
    "high_cholesterol": Field("High cholesterol", levels=_HISTORY),
    "stroke": Field("Stroke", levels=_HISTORY),
    "heart_attack": Field("Heart attack", levels=_HISTORY),
    "atrial_fibrillation": Field("Atrial fibrillation", levels=_HISTORY),
    "head_injury": Field("Past head injury", levels=_NO_YES),
    "gds": Field("Geriatric Depression Scale, 0 to 15", (0, 15)),
    "csf_abeta42": Field("CSF amyloid beta 42", (50, 10_000), "pg/mL", block="csf"),
    "csf_tau": Field("CSF total tau", (10, 5000), "pg/mL", block="csf"),
    "csf_ptau": Field("CSF phosphorylated tau", (2, 500), "pg/mL", block="csf"),
    **_local_assays("ELISA"),
    **_local_assays("Luminex"),
    "csf_amyloid_low": Field("Abnormally low amyloid in CSF", levels=_NO_YES, block="csf"),
    "csf_tau_high": Field("Abnormally high tau or phosphorylated tau in CSF", levels=_NO_YES, block="csf"),
    "pet_fdg": _uptake("FDG"),
    "pet_pib": _uptake("PiB"),
    "pet_av45": _uptake("florbetapir"),
    "pet_fbb": _uptake("florbetaben"),
    "pet_centiloids": Field("Amyloid PET, in Centiloids", (-200, 500), block="pet"),
    "pet_amyloid_positive": Field("Abnormally high amyloid on PET", levels=_NO_YES, block="pet"),
    "pet_tau_positive": Field("Tau PET evidence of Alzheimer's disease", levels=_NO_YES, block="pet"),
    "pet_fdg_positive": Field("FDG PET pattern of Alzheimer's disease", levels=_NO_YES, block="pet"),
    "mri_icv": _volume("the cranial cavity", 3500, lowest=500),
    "mri_whole_brain": _volume("the whole brain", 2500, lowest=300),
    "mri_ventricles": _volume("the lateral ventricles", 500),
    "mri_hippocampus": _volume("both hippocampi", 20),
    "mri_entorhinal": _volume("both entorhinal cortices", 20),
    "mri_fusiform": _volume("both fusiform gyri", 50),
    "mri_mid_temp": _volume("both middle temporal gyri", 50),
    "mri_frontal_cortex": _volume("the frontal cortex", 500),
    "mri_parietal_cortex": _volume("the parietal cortex", 500),
    "mri_temporal_cortex": _volume("the temporal cortex", 500),
    "mri_occipital_cortex": _volume("the occipital cortex", 500),
    "mri_wmh": _volume("white-matter hyperintensities", 500),
    "mmse": _test("Mini-Mental State Examination", 30),
    "moca": _test("Montreal Cognitive Assessment", 30),
    "faq": _test("Functional Activities Questionnaire", 30),
    "adas11": _test("ADAS-Cog 11", 70),
    "adas13": _test("ADAS-Cog 13", 85),
    "ravlt_immediate": _test("RAVLT immediate recall", 75),
    "logical_memory_immediate": _test("Logical Memory immediate recall", 25),
    "logical_memory_delayed": _test("Logical Memory delayed recall", 25),
    "craft_immediate": _test("Craft Story immediate recall", 44),
    "craft_delayed": _test("Craft Story delayed recall", 44),
    "benson_delayed": _test("Benson figure delayed recall", 17),
    "digit_symbol": _test("Digit Symbol Substitution", 93),
    "trails_a": _test("Trail Making Test A", 150, "seconds"),
    "trails_b": _test("Trail Making Test B", 300, "seconds"),
    "animals": _test("Animal fluency", 77),
    "vegetables": _test("Vegetable fluency", 77),
    "boston_naming": _test("Boston Naming Test", 30),
    "mint": _test("Multilingual Naming Test", 32),
    "fiq": _test("Full-scale IQ", 200, lowest=20),
    "viq": _test("Verbal IQ", 200, lowest=20),
    "piq": _test("Performance IQ", 200, lowest=20),
    "cdr": Field("Clinical Dementia Rating", (0, 3), role="label_source"),
    "days_to_scan": Field("From the visit to the scan", units="days", role="ignore"),
    "t1w": Field("T1-weighted scan", role=""),
    "bold": Field("Functional scan; a bar separates runs", role=""),
    "tr": Field("Repetition time", units="seconds", role=""),
    "slice_times": Field("When each stored slice of a volume was acquired, in seconds", role=""),
    "timeseries": Field("Region series", role=""),
}
