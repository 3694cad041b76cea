"""Names in both directions: those that must get a role, and their look-alikes that must not."""

import numpy as np
import pandas as pd
import pytest
from making import records, write_cohort

from neurocause import InputError, load_cohort
from neurocause.cohort.importers.vocabulary import FIELDS
from neurocause.cohort.vocabulary import is_known_measure, kind_of, usual_range

KINDS = {
    "rating": "cdr CDRSB CDR_SOB cdr_global CDGLOBAL sum_of_boxes sob CDRGLOB cdrsum_bl homehobb dementia_severity",
    "diagnosis": "DX_bl dx1 DXCHANGE diagnosis_bl clinical_diagnosis ICD10 group ResearchGroup is_AD age_of_onset "
    "age_at_diagnosis disease_duration NACCUDSD NACCALZD COGSTAT DECAGE demented DX_GROUP cognitive_status",
    "treatment": "donepezil on_memantine AChEI cholinesterase_inhibitor NACCADMD lives_in_care_home ad_medication",
    "follow-up": "years_to_event mmse_24m moca_m12 mmse_change died_during_followup NACCDIED time_to_conversion "
    "fu_months survival_time converter",
    "site": "site hospital study_site SITE_ID centre mri_site recruitment_centre InstitutionName NACCADC clinic "
    "redcap_data_access_group",
    "batch": "manufacturer ManufacturersModelName scanner_model MagneticFieldStrength batch assay_batch COLPROT cohort",
    "date": "EXAMDATE visit_date acq_time VISITYR VISCODE redcap_event_name demographics_complete enrolment_year",
    "identifier": "RID PTID record_id study_id alternative_id_1 subject NACCID serial enrolment_number surname",
    "relatives": "family_id FID household twin_pair pedigree mutation_family",
    "personal": "FirstName postcode email physician rater_name",
    "age": "age AGE_AT_SCAN NACCAGE Age_(years) age_bl interview_age ageAtVisit age_months Alter age_group "
    "age_at_screening age_at_lp chronological_age age_v1",
    "sex": "sex Gender PTGENDER M/F male is_female sex_at_birth",
    "test": "MMSE NACCMOCA ADAS13 adas_cog_11 FAQ_total TRAILB trails_a RAVLT_immediate LDELTOTAL "
    "RAVLT_delayed_30m MMST",
    "doubtful": "mmse_v3 mmse_last moca_t2 hippocampus_m24 amyloid_therapy",
    "measure": "blood_group family_history_dementia mother_dementia ACE_CD143_Angiotensin_Converti ethnic_group APOE4 "
    "apoe_status amyloid_status ptau217 Ab_42 hippocampus_left ad_signature_thickness diabetes_diagnosis "
    "brain_age_delta bmi_kg_m2 lh_V1_thickness walk_time_4m sleep_onset_latency age_at_menopause",
    "": "TRAIL_R3 thyroid lipid fornix_ad clinic_bp hospital_admissions site_of_lesion image_snr dosage vegetarian "
    "CLOCK_gene unique cortisol Complement_3 validity",
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_name_has_its_kind(kind):
    assert {name: kind_of(name) for name in KINDS[kind].split()} == dict.fromkeys(KINDS[kind].split(), kind)


def test_every_field_that_an_importer_writes_is_known():
    features = [name for name, field in FIELDS.items() if field.role == "feature"]
    assert not [name for name in features if not is_known_measure(name)]


def test_one_word_of_a_name_does_not_make_it_a_known_measure():
    known = "apoe4_carrier amyloid_status csf_ptau181 smoking_years family_history_dementia Hippocampus_left"
    assert all(map(is_known_measure, known.split()))
    assert not any(map(is_known_measure, ["csf_lab", "pet_camera", "plasma_plate", "depression_workup"]))


def test_a_range_belongs_to_the_measure_itself():
    assert [usual_range(name) for name in ("MMSE", "mmse_total", "mmse_bl", "Age at scan")] == [(0, 30)] * 3 + [
        (0, 120)
    ]
    assert not any(map(usual_range, ["mmse_z", "mmse_percent", "age_months", "apoe4_carrier", "brain_age"]))


def test_naccs_diagnoses_and_outcomes_are_kept_from_the_models_and_its_history_is_not(shared):
    dictionary = pd.read_csv(shared / "formats" / "nacc_uds3_dictionary.csv").set_index("variable")["leakage"]
    is_kept = dictionary.index.map(kind_of).isin(["rating", "rating or measure", "diagnosis", "treatment", "follow-up"])
    assert is_kept[dictionary.isin(["cdr", "consequence"])].all() and is_kept[dictionary.isna()].mean() < 0.01


def schema(tmp_path, names, levels=None, classes=None):
    rows = {"participant_id": [f"p{n}" for n in range(len(names))], "diagnosis": names}
    cohort = load_cohort(write_cohort(tmp_path, rows, levels and {"diagnosis": {"Levels": levels}}))
    return cohort.labelled(classes).schema


@pytest.mark.parametrize(
    ("healthy", "ill"),
    [
        *((name, "AD") for name in ["NL", "CTRL", "Healthy controls", "non-AD", "cognitively unimpaired", "MCI"]),
        ("No dementia", "Dementia"),
        ("Nondemented", "Demented"),
        ("Control", "Impaired"),
        ("non-converter", "converter"),
        ("sMCI", "pMCI"),
    ],
)
def test_patients_are_positive_whatever_the_order_of_levels_and_classes(tmp_path, healthy, ill):
    for found in (
        schema(tmp_path / "a", [ill, healthy]),
        schema(tmp_path / "b", [ill, healthy], [ill, healthy]),
        schema(tmp_path / "c", [ill, healthy], classes=[ill, healthy]),
    ):
        assert (found.classes, found.positive) == ([healthy, ill], ill)


def test_codes_are_known_by_their_meanings_and_stages_order_themselves(tmp_path):
    assert schema(tmp_path / "a", ["1", "2"], {"1": "Alzheimer's disease", "2": "control"}).positive == "1"
    assert schema(tmp_path / "b", ["AD", "CN", "MCI"], ["AD", "CN", "MCI"]).classes == ["CN", "MCI", "AD"]


@pytest.mark.parametrize("names", [["A", "B"], ["1", "2"], ["AD", "FTD"], ["young control", "old control"]])
def test_where_names_do_not_say_who_is_healthy_nothing_is_assumed(tmp_path, names):
    assert schema(tmp_path, names, names).positive is None


def test_classes_says_who_is_healthy_where_names_do_not(tmp_path):
    assert schema(tmp_path, ["A", "B"], classes=["b", "a"]).positive == "A"
    assert schema(tmp_path, ["AD", "other"], classes=["AD", "other"]).positive is None


def test_a_running_number_is_no_feature_under_any_name_and_a_dense_measurement_is(tmp_path):
    random = np.random.default_rng(0)
    rows = records(200).assign(
        lfd=random.permutation(260)[:200] + 1000,
        pairs=np.arange(200) // 2,
        when=20190101 + random.integers(28, size=200),
        ferritin=random.normal(150, 40, 200).round(),
        memory=random.normal(size=200),
        orient=random.choice([0, 0.5, 1], 200),
    )
    assert load_cohort(write_cohort(tmp_path, rows)).schema.features == ["age", "sex", "score", "ferritin", "memory"]


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"score": {"Mising": [9]}}, 'Did you mean "Missing"'),
        ({"score": {"MissingValues": [9]}}, 'Did you mean "Missing"'),
        ({"score": {"Cognitive_Test": True}}, 'Did you mean "CognitiveTest"'),
        ({"score": {"Unit": "ml"}}, 'Did you mean "Units"'),
        ({"socre": {"Role": "ignore"}}, "no column socre, but has score"),
        ({"age_years": {"Missing": [999]}}, "no column age_years, but has age"),
        ({"score": {"Range": [30, 0]}}, "lowest possible value"),
    ],
)
def test_a_description_that_would_have_no_effect_is_an_error(tmp_path, entries, message):
    with pytest.raises(InputError, match=message):
        load_cohort(write_cohort(tmp_path, records(), entries))


def test_bids_keys_and_entries_for_other_columns_are_no_errors(tmp_path):
    entries = {"score": {"LongName": "x", "TermURL": "x", "HED": "x", "Maximum": 9}, "adas11": {}, "trails_a": {}}
    cohort = load_cohort(write_cohort(tmp_path, records().assign(adas13=1, trails_b=1), entries))
    assert cohort.schema.columns["score"].described.range[1] == 9
