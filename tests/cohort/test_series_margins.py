"""What stands beside the signals in a table of series."""

import numpy as np
import pandas as pd
import pytest

from neurocause import InputError
from neurocause.cohort.formats.series import read_series

NAMES = [f"{lobe}_{side}" for lobe in ("Front", "Temp", "Par", "Occ", "Hipp", "Ins") for side in "LR"]
SIGNALS = pd.DataFrame(np.random.default_rng(0).normal(size=(60, len(NAMES))), columns=NAMES)
NOISE = np.random.default_rng(1).random(60)
PLACES = pd.DataFrame(np.random.default_rng(2).integers(-60, 60, (len(NAMES), 3)), NAMES, list("xyz"))


def read(tmp_path, table, **options):
    table.to_csv(tmp_path / "series.csv", **options)
    return read_series(tmp_path / "series.csv")


@pytest.mark.parametrize(
    "table",
    [
        SIGNALS.assign(framewise_displacement=NOISE, trans_x=NOISE, csf=NOISE),
        SIGNALS.assign(onset=np.arange(60) * 0.8),
        SIGNALS.reset_index().reset_index().assign(row=range(60)),
        SIGNALS.set_axis(pd.MultiIndex.from_arrays([NAMES, range(2001, 2013)]), axis=1),
    ],
)
def test_only_the_regions_signals_are_read(tmp_path, table):
    series = read(tmp_path, table, index=False)
    assert series.names == NAMES
    np.testing.assert_allclose(series.values, SIGNALS)


def test_a_tissue_alone_may_be_a_region(tmp_path):
    assert read(tmp_path, SIGNALS.assign(csf=NOISE)).names == [*NAMES, "csf"]


def test_coordinates_are_no_frames(tmp_path):
    series = read(tmp_path, PLACES.join(SIGNALS.T), index_label="roi")
    assert (series.row_names, series.layout) == (NAMES, "region-by-time")
    np.testing.assert_allclose(series.values.T, SIGNALS)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame(SIGNALS.to_numpy()).stack(), "a row for each pair"),
        (pd.DataFrame(np.corrcoef(SIGNALS.T)).stack(), "a row for each pair"),
        (pd.DataFrame({"trans_x": NOISE, "rot_x": NOISE, "csf": NOISE}), "confounds, not regions"),
    ],
)
def test_another_kind_of_table_is_refused(tmp_path, table, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, table)
