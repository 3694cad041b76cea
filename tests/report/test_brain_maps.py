"""A map's sign, side and names, on a brain whose truth is planted."""

import numpy as np
import pandas as pd
import pytest

from neurocause.cohort.formats.volumes import FieldOfView
from neurocause.explain import maps
from neurocause.features.tissue_fractions import FLUID, GREY
from neurocause.imaging.grid import Grid
from neurocause.report.brain_figures import BrainMap
from neurocause.report.brain_pages import brain_pages
from neurocause.report.tables import p_value, readable
from neurocause.report.words import number

GRID = Grid(FieldOfView((-40, -60, -40), (40, 60, 40)), (20, 30, 20))
BRAIN = np.pad(np.ones((16, 24, 14)), [(2, 2), (3, 3), (4, 2)])
LEFT_FRONT = 5, 22, 9
REGIONS = np.where(np.arange(20) < 10, 1, 2)[:, None, None] * BRAIN.astype(int), ["Left_half", "Right_half"]


@pytest.mark.parametrize(("channel", "slope", "sign"), [(GREY, -1, -1), (FLUID, 1, -1), (GREY, 1, 1)])
def test_a_loss_of_grey_matter_and_a_gain_of_fluid_have_one_sign(channel, slope, sign):
    slopes = np.zeros((3, 2, 2, *GRID.shape))
    slopes[:, 1, channel, *LEFT_FRONT], slopes[:, 0, GREY, 15, 8, 9] = slope, 0.5
    signed, contrast = maps.signed_map(slopes, BRAIN, GRID)
    assert contrast == 1 and signed[LEFT_FRONT] == sign
    peak = maps.peaks(maps.importance_map(slopes, BRAIN, GRID), signed, GRID, REGIONS).iloc[0]
    assert list(peak[["x", "y", "z", "signed", "region"]]) == [-18, 30, -2, sign, "Left_half"]


def test_the_open_slice_has_the_peak_in_its_colour_place_and_name():
    values = np.zeros(GRID.shape)
    values[LEFT_FRONT] = -2
    shown = BrainMap(values, BRAIN, GRID, "t", REGIONS, faint=0)
    [page] = [each for each in brain_pages(shown)["slices"] if each["is_open"]]
    [name] = page["names"]
    assert (page["title"], name["name"]) == ("z = -2 mm", "Left half") and name["left"] < 30 and name["top"] < 30
    picture = shown.picture(2, LEFT_FRONT[2])
    red, _, blue = picture[int(name["top"] / 100 * picture.shape[0]), int(name["left"] / 100 * picture.shape[1])]
    assert blue > red + 0.2


def test_numbers_have_no_exponent_and_no_negative_zero():
    table = readable(pd.DataFrame({"gain": [-1e-4, -1e-9, 100.0], "p_value": [1e-9, 0.0504, 0.5]}))
    assert table.to_dict("list") == {"Gain": ["-0.0001", "0", "100"], "p": ["<0.0001", "0.0504", "0.5"]}
    assert [number(2.346e-6), number(-0.0), p_value(0.05)] == ["0.00000235", "0", "0.05"]
