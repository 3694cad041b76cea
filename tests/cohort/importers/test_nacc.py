import json

import pandas as pd
import pytest
from cohort.importers.studies import Imported, dicom, frame, merged_visit, mri_row, touch, uds_visit, zipped

from neurocause import InputError, load_cohort
from neurocause.cohort.importers import nacc as layout
from neurocause.cohort.importers.vocabulary import FIELDS
from neurocause.evaluation.overlap import require_disjoint


def nacc(tmp_path, rows, scans=None, **options):
    frame(tmp_path / "in" / "investigator_nacc71.csv", rows)
    if scans:
        frame(tmp_path / "in" / "investigator_mri_nacc71.csv", scans)
    return Imported("nacc", tmp_path / "in", tmp_path / "out", **options)


def test_missing_codes_are_per_variable(tmp_path):
    rows = [
        uds_visit(1, NACCAGE=88, NACCMMSE=88, TRAILA=96, EDUC=99, NACCBMI=888.8, CDRGLOB=0, NACCADMD=0),
        uds_visit(2, NACCAGE=99, NACCMMSE=9, TRAILA=996, EDUC=9, NACCBMI=-4, CDRGLOB=1, NACCADMD=1),
    ]
    done = nacc(tmp_path, rows)
    assert done.cells("age", "mmse", "trails_a", "education") == ["88,,96,", "99,9,,9"]
    assert load_cohort(done.table).schema.features == ["age", "education", "mmse", "trails_a"]
    assert done.described["mmse"]["Missing"] == [-4, -4.4, 88, 95, 96, 97, 98]


def test_ad_is_dementia_with_alzheimers_as_a_cause(tmp_path):
    cases = [(1, 8), (3, 1), (3, 0), (4, 1), (4, 0), (2, 1), (8, 0)]
    done = nacc(tmp_path, [uds_visit(n, status=status, NACCALZD=cause) for n, (status, cause) in enumerate(cases)])
    assert done.cells("diagnosis") == ["CN", "MCI", "MCI", "AD"]
    assert "not attributed" in done.why("NACC000004") and "neither MCI" in done.why("NACC000006")


def test_version_4_has_other_names(tmp_path):
    rows = [
        uds_visit(1, FORMVER=3.2, SEX=1, RACE=5, HISPANIC=0),
        uds_visit(2, FORMVER=4, SEX=-4, RACE=-4, HISPANIC=-4, NACCSEX=2, NACCNIHR=6, NACCHISP=1),
    ]
    assert nacc(tmp_path, rows).cells("study_phase", "sex", "race", "hispanic") == [
        "UDS3,M,Asian,no",
        "UDS4,F,multiple,yes",
    ]


def version_4(number, date="2025-03-25", **cells):
    parts = dict.fromkeys(["VISITYR", "VISITMO", "VISITDAY"], -4)
    return uds_visit(number, FORMVER=4, VISITDATE=date, **cells) | parts


@pytest.mark.parametrize("dropped", [[], ["VISITYR", "VISITMO", "VISITDAY"]])
def test_version_4_is_dated_by_visitdate(tmp_path, dropped):
    rows = pd.DataFrame([uds_visit(1, VISITDATE="2015-03-15"), version_4(2)]).drop(columns=dropped)
    scans = [mri_row(1, "2015-03-20", "a.zip"), mri_row(2, "2025-03-15", "b.zip")]
    assert nacc(tmp_path, rows, scans).cells("days_to_scan") == ["5", "-10"]


def test_a_visitdate_that_a_spreadsheet_has_rewritten_is_not_guessed(tmp_path):
    rows, scans = [version_4(1, "3/4/2025")], [mri_row(1, "2025-04-05", "a.zip")]
    with pytest.raises(InputError, match=r"VISITDATE.*ambiguous"):
        nacc(tmp_path, rows, scans)
    assert nacc(tmp_path, rows, scans, dates="day-first").cells("days_to_scan") == ["2"]


def test_version_4s_questions_fill_the_same_fields(tmp_path):
    arms = {"NACCBPSYSL": 120, "NACCBPSYSR": 131, "NACCBPDIAL": 888, "NACCBPDIAR": 80}
    rows = [
        uds_visit(1, BPSYS=140, BPDIAS=90, CVHATT=2, TOBAC100=1, SMOKYRS=20, NACCNIHR=1, NACCMMSE=29),
        uds_visit(2, BPSYS=777, BPDIAS=777, CVHATT=0, TOBAC100=9, SMOKYRS=99, **arms),
        version_4(3, BPSYS=-4, HRTATTACK=1, CARDARREST=2, TOBAC100=0, SMOKYRS=88, NACCNIHR=7, **arms),
        version_4(4, HRTATTACK=0, CARDARREST=2, NACCMMSE=-4),
        version_4(5, HRTATTACK=0, CARDARREST=9),
        version_4(6, HRTATTACK=9, CARDARREST=0),
    ]
    done = nacc(tmp_path, rows)
    assert done.cells("systolic", "diastolic", "heart_attack", "smoking", "race") == [
        "140,90,past,20,White",
        "125.5,80,absent,,",
        "125.5,80,active,0,Middle Eastern or North African",
        ",,past,,",
        ",,absent,,",
        ",,,,",
    ]
    assert "None of the 4 rows of UDS4 has mmse." in done.remarks and "No row has sex, education," in done.remarks


def test_naccmrfi_may_list_a_file_for_each_series(tmp_path):
    root = tmp_path / "in" / "mri"
    zipped(root / "1.2.dicom.zip", {"a": dicom(tmp_path / "1.dcm", "FLAIR", 1)})
    zipped(root / "1.3.dicom.zip", {"a": (t1 := dicom(tmp_path / "2.dcm", "MPRAGE", 2))})
    touch(root / "1.4.dicom.zip", b"damaged")
    touch(root / "4.nii.gz"), touch(root / "4.json", b'{"SeriesDescription": "SPGR"}')
    zipped(root / "MEMPRAGE.zip", {"MEMPRAGE.nii": b"four echoes"})
    zipped(root / "MEMPRAGE_RMS.zip", {"MEMPRAGE_RMS.nii": b"rms"})
    zipped(root / "stray.zip", {})
    lists = ["1.2.dicom.zip, 1.4.dicom.zip,1.3.dicom.zip,gone.zip", "3.nii,4.nii.gz", "MEMPRAGE.zip,MEMPRAGE_RMS.zip"]
    scans = [mri_row(number, "2015-03-15", names) for number, names in enumerate(lists)]
    done = nacc(tmp_path, [uds_visit(number) for number in range(3)], scans)
    folder, loose, combined = (tmp_path / "out" / cell for cell in done.rows["t1w"])
    assert [path.read_bytes() for path in folder.iterdir()] == [t1]
    assert loose.samefile(root / "4.nii.gz") and combined.read_bytes() == b"rms"
    assert "Passed over, series: FLAIR." in done.remarks and "stray.zip" in done.remarks


def test_a_file_name_that_several_scans_list_never_gives_one_person_anothers_scan(tmp_path):
    for folder in ("NACC000001/2015-03-15", "NACC000001/20160315", "NACC000002", "unknown"):
        zipped(tmp_path / "in" / folder / "t1.zip", {"mprage.nii": folder})
    days = [(1, 1, "2015-03-15"), (1, 2, "2016-03-15"), (2, 1, "2015-03-15"), (3, 1, "2015-03-15")]
    scans = [mri_row(number, date, "t1.zip") for number, _, date in days]
    done = nacc(tmp_path, [uds_visit(*day) for day in days], scans, visits="all")
    contents = [(tmp_path / "out" / cell).read_text() for cell in done.rows["t1w"]]
    assert contents == ["NACC000001/2015-03-15", "NACC000001/20160315", "NACC000002"]
    assert "same name" in done.why("NACC000003")


def test_the_faq_is_a_sum_only_when_every_item_is_known(tmp_path):
    items = dict.fromkeys(layout.FAQ_ITEMS, 2)
    rows = [items, items | {"taxes": 8}, items | {"taxes": 9}, dict.fromkeys(items, 8)]
    assert nacc(tmp_path, [uds_visit(n, **row) for n, row in enumerate(rows)]).cells("faq") == ["20", "18", "", ""]


def test_a_rare_stray_value_is_missing_and_common_ones_stop_the_import(tmp_path):
    rows = [uds_visit(n, NACCMMSE=25 if n else 45) for n in range(60)]
    done = nacc(tmp_path, rows)
    assert done.cells("mmse")[:2] == ["", "25"] and "row 2 ('45')" in done.remarks
    with pytest.raises(InputError, match="NACCMMSE: not from 0 to 30 in row 2"):
        nacc(tmp_path, rows[:20])


def test_a_centres_number_with_a_thousands_point_is_not_cut_short(tmp_path):
    with pytest.raises(InputError, match=r"NACCADC: not a whole number in row 2 \('1.234'\)"):
        nacc(tmp_path, [uds_visit(1, NACCADC="1.234")])


def test_a_download_that_broke_off_is_refused(tmp_path):
    path = frame(tmp_path / "a.csv", [uds_visit(1), uds_visit(2)])
    path.write_bytes(path.read_bytes()[:-6])
    with pytest.raises(InputError, match="row 3: the file ends"):
        Imported("nacc", path, tmp_path / "out")


def test_another_dementia_is_not_progression(tmp_path):
    rows = [uds_visit(n, status=3) for n in (1, 2)] + [uds_visit(n, 2, "2016-03-15", 4, NACCALZD=2 - n) for n in (1, 2)]
    done = nacc(tmp_path, rows, outcome="progression", horizon=24)
    assert done.cells("participant_id", "diagnosis") == ["NACC000001,progressive"]
    assert done.why("NACC000002").startswith("progressed to dementia that is not")


def test_only_the_chosen_t1_is_unpacked_and_only_into_the_output(tmp_path):
    root = tmp_path / "in" / "mri"
    sidecar = json.dumps({"SeriesDescription": "Sag MPRAGE", "Manufacturer": "Siemens"})
    zipped(root / "a1ni.zip", {"a1/flair.nii": b"flair"})
    zipped(
        root / "a2ni.zip", {"../../up/2.nii": b"right", "../../up/2.json": sidecar, "a2/T1_axial.nii": b"thick scan"}
    )
    zipped(root / "a3ni.zip", {"mprage.nii": b"later"})
    touch(root / "b1" / "SPGR" / "image.nii.gz")
    touch(root / "c1.zip", b"not a zip")
    scans = [
        mri_row(1, "2015-03-01", "a1.zip"),
        mri_row(1, "2016-04-01", "a2.zip", MRIFIELD=2, MRIMANU=9),
        mri_row(1, "2016-05-01", "a3.zip"),
        mri_row(2, "2015-03-15", "b1.zip", MRIFIELD=1, MRIMANU=1),
        mri_row(3, "2015-03-15", "c1.zip"),
        mri_row(4, "2015-03-15", "d1.zip"),
        mri_row(5, "8888-88-88", ""),
    ]
    done = nacc(tmp_path, [*(uds_visit(n) for n in range(1, 6)), uds_visit(1, 2, "2016-03-15", 3)], scans)
    assert done.cells("diagnosis", "age", "field_strength", "vendor", "t1w") == [
        "MCI,71,3T,Siemens,t1w/NACC000001_a2ni.nii",
        "CN,70,1.5T,GE,../in/mri/b1/SPGR/image.nii.gz",
    ]
    assert [path.read_bytes() for path in tmp_path.rglob("*.nii")] == [b"right"]
    assert "described as a T1" in done.why("NACC000001") and "damaged" in done.why("NACC000003")
    assert "not found" in done.why("NACC000004") and done.why("NACC000005") == "no scan of this participant"


@pytest.mark.parametrize("folders", [("s1/", "s2/"), ("", "")])
def test_a_dicom_t1_is_found_by_its_headers(tmp_path, folders):
    flair, t1 = dicom(tmp_path / "1.dcm", "FLAIR", 1), dicom(tmp_path / "2.dcm", "MPRAGE", 2)
    zipped(tmp_path / "in" / "a.zip", {f"{folders[0]}a": flair, f"{folders[1]}b": t1, f"{folders[1]}c": t1})
    done = nacc(tmp_path, [uds_visit(1)], [mri_row(1, "2015-03-15", "a.zip")])
    assert [path.read_bytes() for path in (tmp_path / "out" / done.rows["t1w"][0]).iterdir()] == [t1, t1]
    assert done.cells("field_strength", "vendor") == ["1.5T,Philips"]


def test_either_import_can_be_the_others_external_cohort(tmp_path):
    words = {"PTEDUCAT": 16, "PTRACCAT": "Asian", "PTETHCAT": "Hisp/Latino", "PTMARRY": "Never married", "APOE4": 1}
    words |= {"MOCA": 25, "LDELTOTAL": 11, "TRABSCOR": 96, "DIGITSCOR": 40, "FAQ": 10, "ADAS13": 9}
    codes = {"SEX": 2, "EDUC": 16, "RACE": 5, "HISPANIC": 1, "MARISTAT": 5, "NACCNE4S": 1, "NACCMMSE": 29}
    codes |= {
        "MOCATOTS": 25,
        "MEMUNITS": 11,
        "TRAILB": 96,
        "WAIS": 40,
        "NACCGDS": 1,
        **dict.fromkeys(layout.FAQ_ITEMS, 1),
    }
    merged = frame(tmp_path / "m.csv", [merged_visit(1, dx="Dementia", **words)])
    imports = [Imported("adni", merged, tmp_path / "adni"), nacc(tmp_path, [uds_visit(1, status=4, **codes)])]
    assert imports[0].described["diagnosis"] == imports[1].described["diagnosis"]
    for one, other in (imports, imports[::-1]):
        trained = load_cohort(one.table)
        external = load_cohort(other.table, like=trained.schema)
        shared = ["diagnosis", *external.schema.features]
        assert len(shared) == 14
        pd.testing.assert_frame_equal(trained.rows[shared], external.rows[shared])
        assert trained.rows["site"].item() != external.rows["site"].item()
        require_disjoint(trained, external, twins=[])


def test_no_missing_code_could_be_a_measurement_of_another_study():
    for field, (_, missing) in layout.NUMBERS.items():
        low, high = FIELDS[field].limits
        assert not [code for code in missing if low <= code <= high]


def test_ranges_and_codes_agree_with_the_dictionary_and_nothing_there_is_marked_as_a_leak(shared):
    entries = pd.read_csv(shared / "formats" / "nacc_uds3_dictionary.csv", index_col="variable").rename(index=str.lower)
    coded = {name: codes for variables in layout.CATEGORIES.values() for name, codes in variables.items()}
    numbers = {name: (field, missing) for field, (name, missing) in layout.NUMBERS.items()}
    assert {*coded, *numbers} - set(entries.index) == {"naccsex", "birthsex", "nacchisp", "headinjury", "naccne4s"}
    for name in entries.index.intersection([*coded, *numbers]):
        listed = {float(code) for code in json.loads(entries.at[name, "codes"])} - {-4}
        assert pd.isna(entries.at[name, "leakage"]), name
        if name in coded:
            ours = {float(code) for pattern in coded[name] for code in pattern.split("|")}
            assert listed == ours - ({7} if name == "naccnihr" else set()), name  # 7 is new in version 4
        else:
            field, missing = numbers[name]
            assert (listed, entries.at[name, "max"]) == (set(missing), FIELDS[field].limits[1]), name
