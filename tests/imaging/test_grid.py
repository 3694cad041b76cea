import nibabel
import numpy as np
import pytest

from neurocause.cohort.formats.volumes import FieldOfView
from neurocause.imaging.grid import Grid


@pytest.mark.parametrize("order", ["RAS", "LAS", "LIA", "PSR"])
def test_a_marker_stays_on_the_right_in_any_axis_order(order):
    voxels = np.full((20, 24, 16), 50.0, dtype=np.float32)
    voxels[14:18, 4:8, 8:12] = 200
    image = nibabel.Nifti1Image(voxels, np.eye(4))
    turned = image.as_reoriented(
        nibabel.orientations.ornt_transform(nibabel.io_orientation(np.eye(4)), nibabel.orientations.axcodes2ornt(order))
    )
    grid = Grid.for_laptop(FieldOfView.of(turned.shape, turned.affine))
    resampled = grid.resample(turned.get_fdata(dtype=np.float32), turned.affine)
    assert grid.shape == (10, 12, 8)
    np.testing.assert_allclose(np.argwhere(resampled > 3).mean(axis=0), [7.5, 2.5, 4.5])
    assert np.median(resampled) == pytest.approx(1)
