import pandas as pd
import pytest
from cohort.importers.studies import Imported, dicom, frame, ida_scan, merged_visit, table, touch

from neurocause import InputError, load_cohort
from neurocause.cohort.importers.dates import parse_days


def adni(tmp_path, rows=None, out="out", **options):
    if rows:
        frame(tmp_path / "in" / "ADNIMERGE_01Jan2024.csv", rows)
    return Imported("adni", tmp_path / "in", tmp_path / out, **options)


def test_only_listed_features_get_in_and_censored_values_take_their_bound(tmp_path):
    leaks = dict.fromkeys(["CDRSB", "MMSE_bl", "Hippocampus", "AV45", "mPACCdigit", "IMAGEUID", "M", "EcogSPTotal"], 1)
    visits = [
        merged_visit(1, ABETA=">1700", PTAU="<8", FLDSTRENG="3 Tesla MRI", **leaks),
        merged_visit(2, dx="Dementia", ABETA="650.5", MMSE=-1, FLDSTRENG="1.5 Tesla MRI", **leaks),
    ]
    done = adni(tmp_path, visits)
    assert done.cells("diagnosis", "csf_abeta42", "csf_ptau", "mmse") == ["CN,1700,8,29", "AD,650.5,,"]
    assert "ABETA: 1 censored" in done.remarks
    schema = load_cohort(done.table).schema
    assert schema.features == ["age", "sex", "csf_abeta42", "csf_ptau", "pet_av45", "mri_hippocampus", "mmse"]
    confounders = [name for name, column in schema.columns.items() if column.role == "confounder"]
    assert confounders == ["site", "study_phase", "field_strength"]
    assert [name for name, entry in done.described.items() if entry.get("CognitiveTest")] == ["mmse"]


def test_a_scan_takes_the_diagnosis_and_age_of_the_nearest_diagnosed_visit(tmp_path):
    visits = [
        merged_visit(1, dx="MCI"),
        merged_visit(1, "m18", "2012-12-20", ""),
        merged_visit(1, "m24", "2013-03-15", "Dementia"),
        merged_visit(2),
        merged_visit(3),
    ]
    first = ida_scan(tmp_path / "in", 1, "2013-01-01", 11)
    ida_scan(tmp_path / "in", 1, "2013-05-01", 12)
    ida_scan(tmp_path / "in", 2, "2011-09-15", 21)  # 184 days on
    ida_scan(tmp_path / "in", 4, "2011-03-15", 41)
    done = adni(tmp_path, visits)
    assert done.cells("participant_id", "session_id", "diagnosis", "age", "days_to_scan") == [
        "002_S_0001,m24,AD,72,-73"
    ]
    assert done.rows["t1w"][0].startswith("../in/") and (tmp_path / "out" / done.rows["t1w"][0]).samefile(first)
    assert done.why("002_S_0002") == done.why("002_S_0004") == "no diagnosed visit within 183 days of the scan"
    assert done.why("002_S_0003") == "no scan of this participant"
    assert adni(tmp_path, out="wide", window=184).cells("participant_id")[1] == "002_S_0002"
    every = Imported("adni", tmp_path / "in", tmp_path / "all", visits="all")
    assert every.cells("session_id", "days_to_scan") == ["m24,-73", "m24-2,47"]


def test_one_version_of_a_days_t1_is_chosen_and_fmri_joins_it(tmp_path):
    root = tmp_path / "in"
    for image, description in enumerate(
        ["MPRAGE_Repeat", "MPR__GradWarp", "MPR__GradWarp__N3__Scaled", "Field_Mapping"]
    ):
        ida_scan(root, 1, "2011-03-20", image, description)
    ida_scan(root, 2, "2011-03-15", 5)
    for rid, date in [(1, "2011-03-27"), (2, "2012-03-15")]:
        folder = root / f"ADNI/002_S_000{rid}/Resting_State_fMRI/{date}_09_00_00.0/I7{rid}"
        dicom(folder / "slice.dcm", "Resting State fMRI", tesla="3")
    table(
        root / "idaSearch.csv",
        """Subject ID,Study Date,Description,Imaging Protocol,Image ID
        002_S_0001,3/4/2011,MPR; GradWarp; N3; Scaled,Field Strength=1.5;Manufacturer=GE MEDICAL SYSTEMS;TR=7.0,2
        002_S_0002,3/4/2011,MPRAGE,Field Strength=2.9;Manufacturer=SIEMENS;TR=7.0,5
        002_S_0002,3/4/2011,MPRAGE,,99
        002_S_0001,3/4/2011,Resting State fMRI,TR=3000.0,71""",
    )
    done = adni(tmp_path, [merged_visit(1), merged_visit(2), merged_visit(2, "m12", "2012-03-15")])
    assert done.rows["t1w"][0].endswith("_I2.nii") and done.rows["bold"][0].endswith("/I71")
    assert done.cells("tr", "field_strength", "vendor") == ["3,1.5T,GE", ",3T,Siemens"]
    assert "neither a T1" in done.why("002_S_0001") and "was not found" in done.why("002_S_0002")
    assert "1 participants have bold only at a later visit" in done.remarks
    assert adni(tmp_path, out="bold", require="bold").cells("session_id", "vendor") == ["bl,GE", "m12,Philips"]


def test_files_outside_idas_folders_are_dated_by_the_list_but_never_by_a_guess(tmp_path):
    touch(tmp_path / "in" / "ADNI_002_S_0001_MR_MPR__N3_Br_20200101120000000_S1_I7.nii.gz")
    table(
        tmp_path / "in" / "collection.csv",
        '''"Image Data ID","Subject","Group","Description","Acq Date"
        "I7","002_S_0001","CN","MPR; N3","3/04/2011"''',
    )
    with pytest.raises(InputError, match=r"collection.csv, column ACQ_DATE.*ambiguous.*row 2.*--dates"):
        adni(tmp_path, [merged_visit(1)])
    assert adni(tmp_path, dates="month-first").cells("days_to_scan") == ["-11"]
    assert adni(tmp_path, dates="day-first").cells("days_to_scan") == ["19"]


def test_the_old_export_has_three_codings_of_diagnosis(tmp_path):
    table(
        tmp_path / "in" / "DXSUM_PDXCONV_ADNIALL.csv",
        """Phase,RID,SITEID,VISCODE,VISCODE2,EXAMDATE,DXCHANGE,DXCURREN,DXDDUE,DXAD,DXOTHDEM,DIAGNOSIS
        ADNI1,1,107,bl,bl,2006-03-15,,3,,1,-4,
        ADNI1,2,107,bl,bl,2006-03-15,,3,,-4,1,
        ADNI2,3,8,v03,bl,2011-03-15,7,,,,,
        ADNI2,3,8,v11,m12,2012-03-15,4,,,,,
        ADNI2,3,8,v21,m24,2013-03-15,5,,2,,,
        ADNI3,3,8,init,m72,,,,,,,2""",
    )
    table(
        tmp_path / "in" / "PTDEMOG.csv",
        """Phase,RID,VISCODE,VISCODE2,PTGENDER,PTDOBMM,PTDOBYY,PTHAND,PTMARRY,PTEDUCAT,PTRACCAT,PTADDX
        ADNI2,3,v06,m60,-4,-4,-4,-4,2,-4,-4,2013
        ADNI1,1,sc,sc,1,3,1936,1,1,16,5,2004
        ADNI2,3,v01,sc,2,9,1940,2,1,-1,2,-4""",
    )
    table(
        tmp_path / "in" / "MMSE.csv",
        """RID,VISCODE,VISCODE2,EXAMDATE,MMSCORE
        1,sc,sc,2006-02-20,22
        3,v01,sc,,30
        3,v21,m24,,18""",
    )
    done = Imported("adni", tmp_path / "in", tmp_path / "out", visits="all")
    assert done.cells("participant_id", "diagnosis", "age", "sex", "race", "marital_status", "education", "mmse") == [
        "ADNI_0001,AD,70,M,White,married,16,22",
        "ADNI_0003,CN,70.5,F,Asian,married,,30",
        "ADNI_0003,MCI,71.5,F,Asian,married,,",
    ]
    assert "not attributed" in done.why("ADNI_0002") and "no date" in done.why("ADNI_0003")


@pytest.mark.parametrize(
    ("diagnosis", "cause", "sex", "race", "born"),
    [("3", "1", "2", "4|5", "03/1950"), ("Dementia", "Dementia due to Alzheimer's Disease", "Female", "6", "Mar-50")],
)
def test_the_current_export_has_codes_or_words(tmp_path, diagnosis, cause, sex, race, born):
    keys = {"PHASE": "ADNI4", "PTID": "941_S_10001", "RID": 10001, "VISCODE": "4_sc", "VISCODE2": "sc"}
    dated = keys | {"VISDATE": "2024-03-01"}
    visit = keys | {"VISCODE2": "bl", "EXAMDATE": "2024-03-15", "DIAGNOSIS": diagnosis, "DXDDUE": cause}
    frame(tmp_path / "in" / "a.csv", [visit])
    frame(tmp_path / "in" / "b.csv", [dated | {"PTGENDER": sex, "PTDOB": born, "PTDOBYY": 1950, "PTRACCAT": race}])
    frame(tmp_path / "in" / "c.csv", [dated | {"MMSCORE": 21}])
    frame(tmp_path / "in" / "d.csv", [keys | {"GENOTYPE": "3/4"}])
    assert adni(tmp_path).cells(
        "participant_id", "site", "study_phase", "diagnosis", "age", "race", "mmse", "apoe4"
    ) == ["941_S_10001,ADNI-941,ADNI4,AD,74,multiple,21,1"]


def test_dxsum_tells_adnimerge_the_cause_of_dementia(tmp_path):
    table(
        tmp_path / "in" / "DXSUM.csv",
        """RID,VISCODE2,EXAMDATE,DIAGNOSIS,DXDDUE
        1,bl,2011-03-22,3,1
        2,bl,2011-03-22,3,2""",
    )
    done = adni(tmp_path, [merged_visit(1, dx="Dementia"), merged_visit(2, dx="Dementia")])
    assert done.cells("participant_id") == ["002_S_0001"] and "not attributed" in done.why("002_S_0002")


def test_early_and_late_mci_need_the_visit_to_agree_with_enrolment(tmp_path):
    groups = [("CN", "CN"), ("EMCI", "MCI"), ("LMCI", "MCI"), ("LMCI", "Dementia"), ("SMC", "CN"), ("CN", "MCI")]
    done = adni(tmp_path, [merged_visit(n, dx=dx, DX_bl=g) for n, (g, dx) in enumerate(groups)], labels="NC,eMCI,LMCI")
    assert done.cells("diagnosis") == load_cohort(done.table).schema.classes == ["NC", "eMCI", "LMCI"]
    assert "enrolled as LMCI, now AD" in done.why("002_S_0003")


def test_progression_uses_baseline_features_and_counts_who_cannot_be_labelled(tmp_path):
    courses = {
        1: {0: "MCI", 24: "Dementia"},
        2: {0: "MCI", 36: "MCI", 48: "Dementia"},
        3: {0: "MCI", 24: "MCI"},
        4: {0: "MCI", 24: "MCI", 48: "Dementia"},
        5: {0: "CN", 12: "MCI", 24: "Dementia"},
        6: {0: "MCI", 36: "Dementia"},
        7: {0: "MCI", 48: "CN"},
        8: {0: "MCI", 48: ""},
    }
    visits = [
        merged_visit(rid, f"m{months}", f"{2011 + months // 12}-03-15", dx, MMSE=28 - months // 12)
        for rid, course in courses.items()
        for months, dx in course.items()
    ]
    done = adni(tmp_path, visits, outcome="progression", horizon=36)
    assert [cell[9:] for cell in done.cells("participant_id", "diagnosis", "mmse", "age")] == [
        "1,progressive,28,70",
        "2,stable,28,70",
        "6,progressive,28,70",
        "7,stable,28,70",
    ]
    assert "less than 36" in done.why("002_S_0003") and "less than 36" in done.why("002_S_0008")
    assert "first found after 36" in done.why("002_S_0004") and "not MCI" in done.why("002_S_0005")
    shorter = adni(tmp_path, out="24", outcome="progression", horizon=24)
    with pytest.raises(InputError, match="24 months"):
        load_cohort(shorter.table, like=load_cohort(done.table).schema)


def test_rows_that_contradict_each_other_are_left_out(tmp_path):
    done = adni(tmp_path, [merged_visit(1), merged_visit(1), merged_visit(2), merged_visit(2, "sc", dx="MCI")])
    assert done.cells("participant_id") == ["002_S_0001"] and "disagree" in done.why("002_S_0002")


def test_every_bad_cell_is_named_at_once(tmp_path):
    visits = [merged_visit(1, MMSE="2O"), merged_visit(2, dx="Unwell"), merged_visit(3, EXAMDATE="40617")]
    with pytest.raises(InputError) as raised:
        adni(tmp_path, visits)
    for part in ["MMSE: not a number in row 2", "DX: not among", "row 3 ('Unwell')", "row 4 ('40617')", "ADNIMERGE_01"]:
        assert part in str(raised.value)


@pytest.mark.parametrize(
    "cells",
    [
        ["2011-03-04", "2011-03-25"],
        ["2011-03-04 00:00:00", "2011-03-25T10:00"],
        ["3/4/2011", "3/25/2011"],
        ["04.03.2011", "25.03.2011"],
        ["3/4/11", "3/25/11"],
        ["04-Mar-2011", "25-Mar-2011"],
        ["March 4, 2011", "March 25, 2011"],
    ],
)
def test_dates_that_can_mean_one_thing_are_read(cells):
    days, problems = parse_days(pd.Series(cells), "here", None)
    assert (days.tolist(), problems) == ([15037, 15058], [])


@pytest.mark.parametrize("cells", [["3/4/2011"], ["25/03/11"], ["25/3/2011", "3/25/2011"], ["2011-04-03", "3/25/2011"]])
def test_dates_that_can_mean_two_things_are_not(cells):
    assert parse_days(pd.Series(cells), "here", None)[1]
