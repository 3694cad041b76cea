import shutil
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest
import requests
from cohort.importers.studies import Imported, table, touch
from nilearn import datasets

from neurocause import InputError, load_cohort

CROSS_SECTIONAL = """ID,M/F,Hand,Age,Educ,SES,MMSE,CDR,eTIV,nWBV,ASF,Delay
    OAS1_0001_MR1,F,R,71,2,3,29,0,1400,0.7,1.2,N/A
    OAS1_0002_MR1,M,R,81,4,,21,1,1500,0.6,1.1,N/A
    OAS1_0003_MR1,M,R,21,,,,,1500,0.8,1.1,N/A"""
PHENOTYPES = "Phenotypic_V1_0b_preprocessed1.csv"


@pytest.fixture
def offline(monkeypatch):
    def refuse(*_, **__):
        raise requests.ConnectionError("no network")

    monkeypatch.setattr(requests.Session, "send", refuse)


def analyze(path, voxels):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.AnalyzeImage(voxels, np.diag([1, 1, 1.25, 1])), path)


def test_a_blank_cdr_is_not_a_control(shared, tmp_path):
    done = Imported("oasis", shared / "oasis1" / "oasis_cross-sectional.csv", tmp_path)
    assert done.rows["diagnosis"].value_counts().to_dict() == {"CN": 135, "MCI": 70, "AD": 30}
    assert done.excluded["reason"].value_counts().to_dict() == {"no CDR, so no diagnosis": 201}
    assert load_cohort(done.table).schema.features == ["age", "sex", "education_level", "ses", "mmse"]


def test_sagittal_analyze_scans_get_their_orientation(tmp_path):
    table(tmp_path / "in" / "oasis.csv", CROSS_SECTIONAL)
    voxels = np.zeros((9, 9, 5, 1), dtype=np.int16)
    voxels[8, 6, 4] = 1
    for scan in ("OAS1_0001_MR1", "OAS1_0002_MR1", "OAS1_0003_MR1"):
        analyze(tmp_path / "in" / "disc1" / scan / "RAW" / f"{scan}_mpr-1_anon.hdr", voxels)
    analyze(tmp_path / "in/disc1/OAS1_0001_MR1/PROCESSED/OAS1_0001_MR1_mpr_n4_anon_sbj_111.hdr", voxels * 2)
    done = Imported("oasis", tmp_path / "in", tmp_path / "out")
    assert sorted(path.name for path in (tmp_path / "out" / "t1w").iterdir()) == [
        "OAS1_0001_MR1.nii.gz",
        "OAS1_0002_MR1.nii.gz",
    ]
    image = nibabel.load(tmp_path / "out" / done.rows["t1w"][0])
    marker = nibabel.affines.apply_affine(image.affine, np.argwhere(image.get_fdata() == 1)[0])
    assert marker.tolist() == [-2.5, 4, 2] and "Preprocessed" not in done.described["t1w"]


def test_oasis_2_has_visits_and_follow_up(tmp_path):
    table(
        tmp_path / "in" / "longitudinal.csv",
        """Subject ID,MRI ID,Group,Visit,MR Delay,M/F,Hand,Age,EDUC,SES,MMSE,CDR,eTIV,nWBV,ASF
        OAS2_0001,OAS2_0001_MR2,Demented,2,500,M,R,76,12,,20,1,1600,0.7,1.0
        OAS2_0001,OAS2_0001_MR1,Demented,1,0,M,R,75,12,,25,0.5,1600,0.7,1.0""",
    )
    sagittal = np.array([[0, 0, -1.25, 0], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
    for visit in ("MR1", "MR2"):
        header = touch(tmp_path / "in" / f"OAS2_0001_{visit}" / "RAW" / "mpr-1.nifti.hdr")
        nibabel.save(nibabel.Nifti1Pair(np.ones((8, 8, 4), dtype=np.int16), sagittal), header)
    every = Imported("oasis", tmp_path / "in", tmp_path / "all", visits="all")
    assert every.cells("diagnosis", "education", "t1w") == [
        "MCI,12,../in/OAS2_0001_MR1/RAW/mpr-1.nifti.hdr",
        "AD,12,../in/OAS2_0001_MR2/RAW/mpr-1.nifti.hdr",
    ]
    course = Imported("oasis", tmp_path / "in", tmp_path / "course", outcome="progression", horizon=24)
    assert course.cells("diagnosis", "mmse") == ["progressive,25"]


def test_abides_own_table_and_series_load_as_a_cohort(shared, tmp_path):
    everyone = Imported("abide", shared / "formats" / PHENOTYPES, tmp_path / "table")
    assert everyone.rows["diagnosis"].value_counts().to_dict() == {"control": 573, "autism": 539}
    assert "-9999" not in everyone.table.read_text()
    with pytest.raises(InputError, match="--keep-failed"):
        Imported("abide", shared / "formats", tmp_path / "out")
    cohort = load_cohort(Imported("abide", shared / "formats", tmp_path / "out", keep_failed=True).table)
    assert cohort.participants.tolist() == ["sub-51456"] and len(cohort.schema.regions) == 116
    assert cohort.schema.columns["mean_fd"].role == "confounder"


def abide_cache(root):
    table(
        root / "ABIDE_pcp" / PHENOTYPES,
        """,SUB_ID,SITE_ID,FILE_ID,DX_GROUP,qc_rater_1,qc_anat_rater_2,qc_func_rater_2,qc_anat_rater_3,qc_func_rater_3
        0,50001,A,A_0050001,1,OK,OK,maybe,OK,OK
        1,50002,A,A_0050002,2,OK,OK,OK,OK,OK
        2,50003,A,A_0050003,2,fail,OK,OK,OK,OK""",
    )
    for name in ("A_0050001_rois_aal", "A_0050002_rois_aal", "A_0050001_rois_ho"):
        touch(root / "ABIDE_pcp" / "cpac" / "nofilt_noglobal" / f"{name}.1D", b"#1\t#2\n0.5\t0.1\n")


def test_abide_downloads_through_nilearns_cache_after_showing_its_terms(tmp_path, offline, monkeypatch):
    abide_cache(tmp_path / "cache")
    monkeypatch.setenv("NILEARN_DATA", str(tmp_path / "cache"))
    shown = []
    done = Imported("abide", None, tmp_path / "out", download=True, show_terms=shown.append)
    assert done.cells("participant_id", "diagnosis") == ["sub-50001,autism", "sub-50002,control"]
    assert all((tmp_path / "out" / name).is_file() for name in done.rows["timeseries"])
    assert "non-commercial" in shown[0] and "atlases (--atlas chooses): ho." in done.remarks


def test_series_of_two_pipelines_are_not_mixed(tmp_path):
    abide_cache(tmp_path / "in")
    shutil.copytree(tmp_path / "in/ABIDE_pcp/cpac", tmp_path / "in/ABIDE_pcp/niak")
    with pytest.raises(InputError, match="several pipelines"):
        Imported("abide", tmp_path / "in", tmp_path / "out")


def oasis_cache(root, rows):
    table(root / "oasis1" / "oasis_cross-sectional.csv", rows)
    touch(root / "oasis1" / "data_usage_agreement.txt", b"The text of the agreement")
    for scan in (f"OAS1_{number:04d}_MR1" for number in range(1, 457)):
        for tissue in (1, 2):
            touch(root / "oasis1" / scan / f"mwrc{tissue}{scan}_mpr_anon_fslswapdim_bet.nii.gz")


def test_the_maps_that_nilearn_hides_as_outliers_are_left_out(shared, tmp_path, offline):
    scans = pd.read_csv(shared / "oasis1" / "oasis_cross-sectional.csv")["ID"]
    scans = scans[scans.str.endswith("MR1") & (scans != "OAS1_0457_MR1")]
    oasis_cache(tmp_path, "ID,M/F,Age,CDR\n" + "".join(f"{scan},F,70,0\n" for scan in scans))
    done = Imported("oasis", tmp_path, tmp_path / "out", download=True, show_terms=len)
    listed = datasets.fetch_oasis_vbm(data_dir=tmp_path, verbose=0).gray_matter_maps
    assert [Path(cell).name for cell in done.rows["t1w"]] == [Path(path).name for path in listed]
    assert done.excluded["reason"].value_counts().to_dict() == {"nilearn leaves this map out as an outlier": 12}
    assert "Passed over, images: mwrc2*_mpr" in done.remarks


def test_oasis_downloads_through_nilearns_cache_and_keeps_the_agreement(tmp_path, offline):
    oasis_cache(tmp_path / "cache", CROSS_SECTIONAL)
    shown = []
    done = Imported("oasis", tmp_path / "cache", tmp_path / "out", download=True, show_terms=shown.append)
    assert done.cells("diagnosis") == ["CN", "AD"] and "/mwrc1OAS1_0002" in done.rows["t1w"][1]
    assert done.described["t1w"]["Preprocessed"] and done.described["t1w"]["Map"] == "grey"
    assert shown[1] == "The text of the agreement" and shown[1] in (tmp_path / "out" / "terms.txt").read_text()


@pytest.mark.parametrize("kind", ["oasis", "abide"])
def test_without_a_network_the_message_says_what_to_do(tmp_path, offline, kind):
    shown = []
    with pytest.raises(InputError, match="copy a nilearn_data folder"):
        Imported(kind, tmp_path / "cache", tmp_path / "out", download=True, show_terms=shown.append)
    assert len(shown) == 1
