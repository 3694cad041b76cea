"""CSF, PET and MRI measures as blocks. The people are made up."""

from cohort.importers.studies import Imported, frame, merged_visit, mri_row, uds_visit
from cohort.importers.test_adni4 import download, keys

from neurocause import load_cohort
from neurocause.cohort.head_size import head_size_column, volume_fields


def test_adnimerge_brings_three_blocks(tmp_path):
    visit = merged_visit(1, ABETA=650, AV45=1.25, Hippocampus=7012, ICV=1512340, Hippocampus_bl=9000)
    done = Imported("adni", frame(tmp_path / "m.csv", [visit]), tmp_path / "out")
    cohort = load_cohort(done.table)
    assert cohort.schema.blocks == {"csf": ["csf_abeta42"], "pet": ["pet_av45"], "mri": ["mri_icv", "mri_hippocampus"]}
    assert done.cells("pet_av45", "mri_icv", "mri_hippocampus") == ["1.25,1512.34,7.012"]
    assert (head_size_column(cohort, "mri"), volume_fields(cohort, "mri")) == ("mri_icv", ["mri_hippocampus"])


def test_adnis_imaging_tables_give_no_failed_or_later_scan(tmp_path):
    visits = [keys(rid, EXAMDATE="2024-03-15") for rid in (10001, 10002, 10003)]
    volumes = {"ST10CV": 1500000, "ST29SV": 3000, "ST88SV": 3250}
    scans = [
        keys(10001, "sc", EXAMDATE="2024-02-15", OVERALLQC="Pass", **volumes),
        keys(10002, "sc", EXAMDATE="2024-02-15", OVERALLQC="Fail", **volumes),
        keys(10003, "m12", EXAMDATE="2025-03-15", OVERALLQC="Pass", **volumes),
    ]
    pet = [keys(rid, SCANDATE="2024-04-01", CENTILOIDS=-4, qc_flag=qc) for rid, qc in [(10001, 0), (10002, 2)]]
    done = download(tmp_path, visits, UCSFFSX7=scans, UCBERKELEY_AMY_6MM=pet)
    assert done.cells("mri_hippocampus", "pet_centiloids") == ["6.25,", ",-4", ","]


def test_naccs_measures_go_to_their_own_visit(tmp_path):
    dates = ["2015-03-15", "2016-03-15"]
    frame(tmp_path / "in" / "uds.csv", [uds_visit(1, n + 1, date, AMYLPET=[8, 1][n]) for n, date in enumerate(dates)])
    scans = [
        mri_row(1, "2015-04-01", "a.zip", NACCICV=1401.25, HIPPOVOL=6.5),
        mri_row(1, "2016-04-01", "b.zip", NACCICV=9999.999, HIPPOVOL=88.8888),
    ]
    frame(tmp_path / "in" / "mri.csv", scans)
    sample = {"NACCID": "NACC000001", "CSFLPYR": 2016, "CSFLPMO": 2, "CSFLPDY": 1}
    frame(tmp_path / "in" / "f.csv", [sample | {"CSFABETA": 180, "CSFABMD": 2, "CSFTTAU": 400, "CSFTTMD": 8}])
    done = Imported("nacc", tmp_path / "in", tmp_path / "out", visits="all")
    fields = ["csf_abeta42_luminex", "pet_amyloid_positive", "mri_icv", "mri_hippocampus"]
    assert done.cells(*fields) == [",,1401.25,6.5", "180,yes,,"]
    assert load_cohort(done.table).schema.blocks == {"csf": fields[:1], "pet": fields[1:2], "mri": fields[2:]}
