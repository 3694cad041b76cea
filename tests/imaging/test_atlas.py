import nibabel
import numpy as np
import pytest

from neurocause import InputError
from neurocause.cohort.cohort import Schema
from neurocause.cohort.formats.atlas import read_atlas
from neurocause.cohort.formats.volumes import FieldOfView
from neurocause.cohort.preparation import Preparation
from neurocause.imaging import atlas as atlases
from neurocause.imaging.grid import Grid
from neurocause.scan_settings import Preprocessing


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    def refuse(**_):
        raise ConnectionError

    monkeypatch.setattr(atlases.datasets, "fetch_atlas_aal", refuse)
    monkeypatch.setattr(atlases.datasets, "get_data_dirs", lambda: [tmp_path])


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
        ({"names": "3\ta\n7\tb\n"}, "an index and a name"),
    ],
)
def test_a_faulty_atlas_is_named(tmp_path, changes, message):
    with pytest.raises(InputError, match=rf"halves\.nii\.gz.*{message}"):
        read_atlas(halves(tmp_path, **changes))


def test_aal_is_found_by_name_or_code(shared, monkeypatch):
    monkeypatch.setattr(atlases.datasets, "get_data_dirs", lambda: [shared / "nilearn_data"])
    assert len(atlases.fetch_aal().names) == 116
    centres = atlases.region_centres(["Hippocampus_L", "Precentral_R"])
    np.testing.assert_allclose(centres, [[-25, -21, -10], [41, -8, 52]], atol=2)
    np.testing.assert_array_equal(atlases.region_centres(["4101", "2002"]), centres)
    assert atlases.region_centres(["1", "2"]) is None
