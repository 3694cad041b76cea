import nibabel
import numpy as np
import pytest
from nilearn import datasets

from neurocause import InputError
from neurocause.cohort.cohort import Schema
from neurocause.cohort.formats.atlas import read_atlas
from neurocause.cohort.formats.region_names import listed_regions
from neurocause.cohort.formats.volumes import FieldOfView
from neurocause.cohort.preparation import Preparation
from neurocause.imaging import atlas as atlases
from neurocause.imaging.grid import Grid
from neurocause.scan_settings import Preprocessing


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    def refuse(**_):
        raise ConnectionError

    monkeypatch.setattr(datasets, "fetch_atlas_aal", refuse)
    monkeypatch.setattr(datasets, "get_data_dirs", lambda: [tmp_path])


def halves(folder, left=7, names="index\tname\n0\tnothing\n3\tright\n7\tleft\n"):
    """Stored from right to left."""
    labels = np.zeros((10, 10, 10), "f4")
    labels[:5], labels[5:] = 3, left
    affine = nibabel.affines.from_matvec(np.diag([-2, 2, 2]), [9, -9, -9])
    nibabel.save(nibabel.Nifti1Image(labels, affine), folder / "halves.nii.gz")
    (folder / "halves.tsv").write_text(names)
    return folder / "halves.nii.gz"


def test_without_a_network_the_message_says_how_to_supply_the_atlas():
    with pytest.raises(InputError, match=r"NILEARN_DATA.*--atlas"):
        atlases.fetch_aal()
    assert atlases.known_atlas() is None and atlases.region_centres(["Precentral_L"]) is None


def test_a_schemas_atlas_gives_centres_and_labels_by_position(tmp_path):
    made = Preparation(["raw"], Preprocessing(), read_atlas(halves(tmp_path)))
    schema = Schema({}, [], prepared={"timeseries": made})
    np.testing.assert_allclose(atlases.region_centres(["left", "right"], schema), [[-5, 0, 0], [5, 0, 0]])
    assert atlases.region_centres(["left", "elsewhere"], schema) is None
    grid = Grid(FieldOfView((-16, -4, -4), (16, 4, 4)), (4, 1, 1))
    labels, names = atlases.labels_on(grid, atlases.known_atlas(schema))
    assert [["none", *names][label] for label in labels.ravel()] == ["none", "left", "right", "none"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"left": 0.5}, "whole numbers"),
        ({"left": 8}, "no name for the labels 8"),
        ({"names": "index\tname\n3\ta\n7\ta\n"}, "same name"),
        ({"names": "3\t0.5\n7\t0.2\n"}, "no column of names.*`index` and `name`"),
        ({"names": "index\tname\n3\ta\nx\tb\n"}, "index is not all whole numbers"),
        ({"names": "3\ta\n3\tb\n7\tc\n"}, "a label twice"),
        ({"names": "a\nb\nc\n"}, "lists 3 names, but the image has 2 regions"),
    ],
)
def test_a_faulty_atlas_is_named(tmp_path, changes, message):
    with pytest.raises(InputError, match=rf"halves\.nii\.gz.*{message}"):
        read_atlas(halves(tmp_path, **changes))


def test_aal_is_found_by_name_or_code(shared, monkeypatch):
    monkeypatch.setattr(datasets, "get_data_dirs", lambda: [shared / "nilearn_data"])
    assert len(atlases.fetch_aal().names) == 116
    centres = atlases.region_centres(["Hippocampus_L", "Precentral_R"])
    np.testing.assert_allclose(centres, [[-25, -21, -10], [41, -8, 52]], atol=2)
    np.testing.assert_array_equal(atlases.region_centres(["4101", "2002"]), centres)
    assert atlases.region_centres(["1", "2"]) is None


AREAS = ["Left pole, upper part", "Vermis 3", "Right pole"]
WORDS = ["Pole_L", "Vermis_3", "Pole_R"]


def lines(pattern, names=WORDS, start=1, top=""):
    return top + "".join(pattern.format(n, name, 2000 + n) + "\n" for n, name in enumerate(names, start))


def fsl_xml(kind, start, image="x", top=""):
    labels = lines('<label index="{}" x="1" y="2" z="3">{}</label>', AREAS, start, top)
    header = f"<type>{kind}</type><images><summaryimagefile>/Set/{image}</summaryimagefile></images>"
    return f"<atlas><header><name>Set</name>{header}</header><data>{labels}</data></atlas>"


def three_regions(path, codes=(1, 2, 3)):
    path.parent.mkdir(exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(np.resize([0, *codes], (4, 4, 4)).astype("i2"), np.eye(4)), path)
    return path


SCHAEFER = "Schaefer2018_3Parcels_7Networks_order"
CEREBRA = "tpl-MNI152NLin2009cSym_res-1_atlas-CerebrA_dseg"
TABLES = {
    "bids": ("a.tsv", lines("{}\t#ff0000\t{}", AREAS, top="index\tcolor\tname\n"), AREAS),
    "clinica": ("a.tsv", lines("{}\t{}", top="roi_value\troi_name\n0\tBackground\n"), WORDS),
    "name first": ("a.csv", lines("{1};{0}", top="Region;ID\n"), WORDS),
    "no header": ("a.csv", lines('{},"{}"', AREAS, top="0,null\n"), AREAS),
    "freesurfer": (
        "a.txt",
        lines("{0}   {1}   220 20 1{0} 0", top="#No. Label Name: R G B A\n\n0 Unknown 0 0 0 0\n"),
        WORDS,
    ),
    "fsleyes": ("a.lut", lines("{} 0.47 0.07 0.51 {}", AREAS), AREAS),
    "itk-snap": ("a.txt", lines('  {}  255 0 0  1 1 1  "{}"', AREAS, top='0 0 0 0 0 0 0 "Clear Label"\n'), AREAS),
    "workbench": ("a.txt", lines("{1}\n{0} 120 18 134 255"), WORDS),
    "mricron": ("a.nii.txt", lines("{} {} {}"), WORDS),
    "spaces in names": ("a.txt", lines("{} {}", AREAS), AREAS),
    "numbered names": ("a.txt", lines("{0} Area {0}"), ["Area 1", "Area 2", "Area 3"]),
    "counted from 0": ("a.csv", lines("{},{}", start=0, top=",name\n"), WORDS),
    "list": ("a.txt", lines("{1}", AREAS, top="Background\n"), AREAS),
    "one line": ("a.txt", ", ".join(WORDS), WORDS),
    "fsl probabilistic": ("a.xml", fsl_xml("Probabilistic", 0), AREAS),
    "fsl label": ("a.xml", fsl_xml("Label", 1, top='<label index="0">Unclassified</label>'), AREAS),
    "sides": ("a.tsv", "label\tname\themi\n1\tPole\tR\n2\tPole\tL\n3\tGyrus\tL\n", ["Pole R", "Pole L", "Gyrus L"]),
}


@pytest.mark.parametrize(("name", "text", "names"), TABLES.values(), ids=TABLES)
def test_names_are_read_as_atlases_distribute_them(tmp_path, name, text, names):
    (tmp_path / name).write_text(text)
    assert read_atlas(three_regions(tmp_path / "a.nii.gz")).names == names
    assert listed_regions(tmp_path / name)[0] == names


@pytest.mark.parametrize("pattern", ["{} {} {}", "F{}\t{}\t{}", "F{} {} {}"])
def test_aals_text_files_fit_an_image_of_its_codes(tmp_path, pattern):
    (tmp_path / "a.txt").write_text(lines(pattern))
    assert read_atlas(three_regions(tmp_path / "a.nii", (2001, 2002, 2003))).names == WORDS
    assert listed_regions(tmp_path / "a.txt") == (WORDS, [2001, 2002, 2003])


@pytest.mark.parametrize(
    ("image", "table", "text", "names"),
    [
        (f"{SCHAEFER}_FSLMNI152_2mm", f"{SCHAEFER}.txt", lines("{0}\t{1}\t120\t18\t13{0}\t0"), WORDS),
        (CEREBRA, "tpl-MNI152NLin2009cSym_atlas-CerebA_dseg.tsv", lines("{}\t{}", top="label\tname\n"), WORDS),
        (CEREBRA, "tpl-MNI152NLin2009cSym_dseg.tsv", lines("{}\t{}", top="index\tname\n"), ["1", "2", "3"]),
        ("Set/Set-maxprob-thr0-1mm", "Set.xml", fsl_xml("Probabilistic", 0, "Set-maxprob-thr25-2mm"), AREAS),
        ("Set/Set-sub-maxprob-thr0-1mm", "Set.xml", fsl_xml("Probabilistic", 0, "Set-maxprob-thr25-2mm"), [*"123"]),
    ],
)
def test_a_table_is_found_where_its_atlas_keeps_it_and_no_other_is_taken(tmp_path, image, table, text, names):
    (tmp_path / table).write_text(text)
    assert read_atlas(three_regions(tmp_path / f"{image}.nii.gz")).names == names


def test_fsls_offset_holds_when_the_last_region_is_not_in_the_image(tmp_path):
    (tmp_path / "a.xml").write_text(fsl_xml("Probabilistic", 0))
    assert read_atlas(three_regions(tmp_path / "a.nii", (1, 2))).names == AREAS[:2]


def test_cerebra_has_a_name_for_each_side(shared):
    atlas = read_atlas(shared / "cerebra" / "cerebra.nii.gz")
    right, left = atlas.centres([atlas.names.index(f"Hippocampus {side}") for side in "RL"])
    assert len(atlas.names) == 102 and right[0] > 15 and left[0] < -15
