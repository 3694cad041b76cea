"""ADNI's current tables, without ADNIMERGE. The people are made up."""

import nibabel
import numpy as np
import pytest
from cohort.importers.studies import Imported, dicom, frame, merged_visit, table, touch

from neurocause import import_cohort

ONE_POINT = "TRAILS CUBE CLOCKCON CLOCKNO CLOCKHAN LION RHINO CAMEL DIGFOR DIGBACK REPEAT1 REPEAT2 ABSTRAN ABSMEAS"
ONE_POINT += " DATE MONTH YEAR DAY PLACE CITY"


def keys(rid=10001, code="bl", **cells):
    return {"PHASE": "ADNI4", "PTID": f"941_S_{rid}", "RID": rid, "VISCODE": f"4_{code}", "VISCODE2": code} | cells


def download(root, visits=None, people=None, **tables):
    visits = visits or [keys(EXAMDATE="2024-03-15")]
    people = people or [keys(rid, "sc") for rid in {visit["RID"] for visit in visits}]
    frame(root / "in" / "DXSUM.csv", [{"DIAGNOSIS": 1} | visit for visit in visits])
    frame(root / "in" / "PTDEMOG.csv", [{"PTGENDER": 2, "PTDOBYY": 1950} | person for person in people])
    for name, rows in tables.items():
        frame(root / "in" / f"{name}.csv", rows)
    return Imported("adni", root / "in", root / "out", visits="all")


def test_race_may_have_new_codes_and_several_answers(tmp_path):
    races = {"8": "Pacific Islander", "9": "Pacific Islander", "8|9": "Pacific Islander", "5|7": "White", "7": ""}
    races |= {"2|8": "multiple", "1:4:5": "multiple", "White | Asian": "multiple", "Other Pacific Islander": races["9"]}
    people = [keys(10001 + number, "sc", PTRACCAT=race) for number, race in enumerate(races)]
    visits = [keys(person["RID"], EXAMDATE="2024-03-15") for person in people]
    assert download(tmp_path, visits, people).cells("race") == list(races.values())


def test_the_separate_tables_give_the_fields_of_adnimerge(tmp_path):
    scores = {"MMSE": 27, "MOCA": 24, "FAQ": 3, "ADAS11": 9.33, "ADAS13": 15.33, "RAVLT_immediate": 35}
    scores |= {"LDELTOTAL": 7, "DIGITSCOR": 40, "TRABSCOR": 96, "ABETA": 650.5, "TAU": 300, "PTAU": "<8", "APOE4": 1}
    merged = Imported("adni", frame(tmp_path / "m.csv", [merged_visit(1, **scores)]), tmp_path / "merged")
    screening, baseline = keys(code="sc", VISDATE="2024-02-20"), keys(VISDATE="2024-03-15")
    trials = {f"AVTOT{trial}": 4 + trial for trial in range(1, 7)}
    done = download(
        tmp_path,
        [keys(code="sc", EXAMDATE="2024-02-20"), keys(EXAMDATE="2024-03-15")],
        a=[screening | {"MMSCORE": 27}],
        b=[baseline | {"MOCA": 24}],
        c=[baseline | {"FAQTOTAL": 3}],
        d=[baseline | {"TOTSCORE": 9.33, "TOTAL13": 15.33}],
        e=[screening | {"LDELTOTAL": 7}, baseline | {"LDELTOTAL": -4, "DIGITSCOR": 40, "TRABSCOR": 96} | trials],
        f=[keys(EXAMDATE="2024-03-28", ABETA42=650.5, TAU=300, PTAU="<8")],
        g=[keys(GENOTYPE="3/4")],
        alzbio=[keys(ABETA=150, TAU=80, PTAU=30)],
    )
    fields = list(merged.rows)[-13:]
    assert list(merged.rows) == list(done.rows) and fields[0] == "apoe4"
    assert done.cells(*fields) == merged.cells(*fields) * 2
    assert "Passed over, tables: alzbio.csv." in done.remarks


def test_a_visit_never_takes_a_later_visits_score_and_either_visit_code_joins(tmp_path):
    visits = [
        keys(4001, "init", VISCODE2="m144", EXAMDATE="2024-03-15"),
        keys(4001, "m12", VISCODE2="m156", EXAMDATE="2025-03-15"),
        keys(4001, "m24", VISCODE2="", EXAMDATE="2026-03-15"),
    ]
    faq = [
        keys(4001, VISCODE="v11", VISCODE2="m12", VISDATE="", FAQTOTAL=0),
        keys(4001, "m12", VISCODE2="", VISDATE="2025-03-20", FAQTOTAL=5),
        keys(4001, "m24", VISCODE2="m168", VISDATE="", FAQTOTAL=9),
    ]
    people = [keys(4001, "m12", VISCODE2="", PTMARRY=3), keys(4001, "init", VISCODE2="", PTMARRY=2)]
    done = download(tmp_path, visits, people, FAQ=faq, ADAS=[keys(4001, TOTSCORE=5)])
    assert done.cells("session_id", "faq", "marital_status") == ["m144,,widowed", "m156,5,widowed", "4_m24,9,widowed"]
    assert "ADAS.csv: this looks like the ADAS table" in done.remarks and "column TOTAL13" in done.remarks


def moca_items(right=1, uncued=1, cued=2, **changes):
    items = dict.fromkeys([*ONE_POINT.split(), *(f"SERIAL{n}" for n in range(1, 6))], right)
    items |= {"DELW1": cued, "LETTERS": 1, "FFLUENCY": 11} | {f"DELW{n}": uncued for n in range(2, 6)}
    return items | changes


@pytest.mark.parametrize(("total", "expected"), [(29, ["29", "29", "25", "", "29"]), (20, ["", "", "", "", "20"])])
def test_the_moca_is_summed_from_its_items_unless_adnis_totals_say_otherwise(tmp_path, total, expected):
    rows = [
        moca_items(),
        moca_items("Correct", "Correct with No Cue", "Correct with Mult. Choice Cue"),
        moca_items(LETTERS=2, FFLUENCY=10, SERIAL1=0, SERIAL2=0, CUBE=0),
        moca_items(LION=-1),
        moca_items(MOCA=total),
    ]
    visits = [keys(10001 + number, EXAMDATE="2024-03-15") for number in range(len(rows))]
    done = download(tmp_path, visits, MOCA=[visit | row for visit, row in zip(visits, rows, strict=True)])
    assert done.cells("moca") == expected


def test_philips_slice_times_come_from_the_nfq_table_where_one_row_fits(tmp_path):
    root = tmp_path / "in"
    frame(root / "ADNIMERGE.csv", [merged_visit(rid) for rid in range(1, 9)])
    folders = {
        rid: root / f"ADNI/002_S_000{rid}/Resting_State_fMRI/2011-03-15_09_00_00.0/I{rid}" for rid in range(1, 9)
    }
    folders[6] = root / "ADNI/002_S_0006/Axial_MB_rsfMRI/2011-03-15_09_00_00.0/I6"
    for rid in (1, 4, 5, 6, 7):
        dicom(folders[rid] / "slice.dcm", "fMRI", maker="SIEMENS" if rid == 7 else "Philips")
    for rid, slices, step in [(2, 4, -3), (3, 5, 3), (8, 4, 3)]:
        image = nibabel.Nifti1Image(np.ones((4, 4, slices, 2), np.int16), np.diag([3, 3, step, 1]))
        nibabel.save(image, touch(folders[rid] / "run.nii"))
    interleaved, ascending = "32400.5_32402_32401.25_32402.75", "100_100.75_101.5_102.25"
    rows = [(rid, "2011-03-15", "Philips", interleaved) for rid in (1, 2, 3, 4, 6, 8)]
    rows += [(4, "2011-03-15", "Philips", ascending), (5, "2012-03-15", "Philips", ascending)]
    rows += [(7, "2011-03-15", "SIEMENS", ascending)]
    lines = "".join(f"{rid},{date},{maker},3000,{times}\n" for rid, date, maker, times in rows)
    assert "slice_times" not in (without := import_cohort("adni", root, tmp_path / "without")).rows
    assert any("Add the table MAYOADIRL_MRI_FMRI_NFQ" in remark for remark in without.remarks)

    table(root / "nfq.csv", "RID,SCANDATE,MANUFACTURER,REPETITIONTIME,SLICETIMING\n" + lines)
    done = import_cohort("adni", root, tmp_path / "out")
    upwards, downwards = "0 1.5 0.75 2.25", "2.25 0.75 1.5 0"
    assert done.rows["slice_times"].fillna("").tolist() == [upwards, downwards, "", "", "", "", "", upwards]
    assert any(remark.startswith("4 Philips runs have no slice times") for remark in done.remarks)
