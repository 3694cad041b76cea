import nibabel
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import chain, linear_series, series_cohort, write_cohort
from scipy.signal import lfilter

from neurocause import InputError, Settings, load_cohort, load_model, train
from neurocause.cohort.formats.stored_series import Series
from neurocause.cohort.places import stated_centres
from neurocause.cohort.series_layout import Stored, transposed_files


def simulated(frames, regions, seed=0, memory=0.7):
    return lfilter([1], [1, -memory], np.random.default_rng(seed).normal(size=(frames, regions)), axis=0)


def series_of(cohort):
    return [scan.series() for scan in cohort.rows["timeseries"]]


@given(
    st.lists(st.tuples(st.sampled_from([50, 90, 116, 200]), st.booleans()), min_size=1, max_size=5),
    st.sampled_from([20, 50, 90, 100, 116, 200, 400]),
    st.sampled_from([0, 1000]),
)
def test_time_is_found_in_any_mixture_of_layouts(scans, regions, baseline):
    levels = baseline * np.random.default_rng(0).random(regions)
    arrays = [simulated(frames, regions, seed, 0.8) + levels for seed, (frames, _) in enumerate(scans)]
    files = {n: Stored.of(Series(array.T if scans[n][1] else array)) for n, array in enumerate(arrays)}
    assert transposed_files(files, [], "auto") == {n for n, (_, transposed) in enumerate(scans) if transposed}


@pytest.mark.parametrize("shape", [(60, 30), (60, 100), (200, 116), (80, 80)])
def test_white_series_stay_time_by_region(shape):
    files = {seed: Stored.of(Series(simulated(*shape, seed, memory=0))) for seed in range(6)}
    assert not transposed_files(files, [], "auto") and not transposed_files({0: files[0]}, [], "auto")


@pytest.mark.parametrize("transposed", [False, True])
def test_real_series_whose_regions_are_more_autocorrelated_than_their_time(shared, tmp_path, transposed):
    paths = sorted((shared / "abide" / "series").glob("*.npy"))[:8]
    arrays = [np.load(path)[::2][:70].astype(float) for path in paths]
    cohort = load_cohort(series_cohort(tmp_path, [array.T if transposed else array for array in arrays]))
    assert len(cohort.schema.regions) == 111


def test_white_series_with_an_atlass_rows_under_a_numbered_header_are_asked_about(tmp_path):
    with pytest.raises(InputError, match=r"116 rows.*series_layout"):
        load_cohort(files_cohort(tmp_path, [pd.DataFrame(simulated(116, 200, memory=0))]))


def test_a_white_series_whose_regions_form_a_chain_is_not_turned():
    assert not transposed_files({0: Stored.of(Series(linear_series(chain(60, 0.8), 150)))}, [], "auto")


def test_a_short_scan_is_left_out_and_not_turned(tmp_path):
    cohort = load_cohort(series_cohort(tmp_path, [simulated(40, 116, seed) for seed in range(3)]))
    assert cohort.excluded["reason"].str.contains("40 usable time points").tolist() == [True] * 3


def test_another_atlas_is_not_turned_to_fit(tmp_path):
    arrays = [*(simulated(150, 60, seed) for seed in range(3)), simulated(60, 100, memory=0.85)]
    with pytest.raises(InputError, match=r"s3\.npy: it has 100 regions where most have 60"):
        load_cohort(series_cohort(tmp_path, arrays))


def files_cohort(folder, frames, **options):
    folder.mkdir(exist_ok=True)
    for number, frame in enumerate(frames):
        frame.to_csv(folder / f"{number}.csv", **options)
    numbers = range(len(frames))
    rows = {"participant_id": [f"p{n}" for n in numbers], "timeseries": [f"{n}.csv" for n in numbers]}
    return write_cohort(folder, rows | {"diagnosis": [["CN", "AD"][n % 2] for n in numbers]})


def test_the_setting_holds_under_a_header_and_names_come_from_the_first_column(tmp_path):
    white = simulated(70, 60, memory=0)
    table = files_cohort(tmp_path, [pd.DataFrame(white.T, index=range(101, 161))])
    cohort = load_cohort(table, Settings(series_layout="region-by-time"))
    assert cohort.schema.regions == list(map(str, range(101, 161)))
    np.testing.assert_allclose(series_of(cohort)[0], white)
    assert len(load_cohort(table).schema.regions) == 70


def test_a_setting_that_the_files_contradict_is_remarked_on(tmp_path):
    frame, settings = pd.DataFrame(simulated(70, 60, memory=0.85)), Settings(series_layout="region-by-time")
    cohort = load_cohort(files_cohort(tmp_path, [frame.add_prefix("ROI_")], index=False), settings)
    assert len(cohort.schema.regions) == 60 and "not applied" in cohort.remarks[0]
    cohort = load_cohort(files_cohort(tmp_path, [frame], index=False), settings)
    assert len(cohort.schema.regions) == 70 and "by their numbers they are not" in cohort.remarks[0]


NAMES, CODES, VALUES = ["front", "back", "left", "right"], [2, 3, 7, 9], simulated(60, 4)


@pytest.fixture
def image(tmp_path):
    labels = np.zeros((4, 2, 2), "i2")
    labels[:, 0, 0] = CODES
    nibabel.save(nibabel.Nifti1Image(labels, np.diag([10, 1, 1, 1])), tmp_path / "atlas.nii.gz")
    pd.DataFrame({"index": CODES, "name": NAMES}).to_csv(tmp_path / "atlas.tsv", sep="\t", index=False)
    return tmp_path / "atlas.nii.gz"


def by_label():
    """As `fslmeants --label` writes it."""
    return pd.DataFrame(VALUES, columns=CODES).reindex(columns=range(1, 10), fill_value=0)


@pytest.mark.parametrize(
    ("frame", "header"),
    [
        (pd.DataFrame(VALUES), False),
        (pd.DataFrame(VALUES.T), False),
        (pd.DataFrame(VALUES), True),
        (pd.DataFrame(VALUES, columns=["V1", "V2", "V3", "V4"]).iloc[:, ::-1], True),
        (pd.DataFrame(VALUES, columns=CODES).add_prefix("Mean_").iloc[:, ::-1], True),
        (pd.DataFrame(VALUES, columns=[name.upper() for name in NAMES]).iloc[:, ::-1], True),
        (by_label(), False),
        (by_label().T, False),
    ],
)
def test_an_image_names_and_places_the_regions(tmp_path, image, frame, header):
    cohort = load_cohort(files_cohort(tmp_path, [frame], index=False, header=header), Settings(atlas=image))
    assert cohort.schema.regions == NAMES and cohort.schema.regions_named
    np.testing.assert_allclose(series_of(cohort)[0], VALUES)
    np.testing.assert_allclose(stated_centres(cohort)[:, 0], [0, 10, 20, 30])


@pytest.mark.parametrize("value", ['"names.txt"', '"atlas.tsv"', str(NAMES), f'"{",".join(NAMES)}"'])
def test_names_can_be_listed_in_a_file_or_in_the_config(tmp_path, image, value):
    (tmp_path / "names.txt").write_text("\n".join(NAMES))
    (tmp_path / "c.toml").write_text(f"atlas = {value}")
    assert load_cohort(series_cohort(tmp_path, [VALUES]), Settings.load(tmp_path / "c.toml")).schema.regions == NAMES


@pytest.mark.parametrize(
    ("columns", "atlas", "message"),
    [
        (range(4), NAMES[:3], "it has 4 regions where the atlas has 3"),
        (range(1, 5), dict(zip("abcde", range(1, 6), strict=True)), "it has 4 regions where the atlas has 5"),
        (["front", "back", "up", "down"], NAMES, "up, down are not in the atlas"),
        ([2, 3, 7, 8], dict(zip(NAMES, CODES, strict=True)), "8 are not among the atlas's labels"),
        (range(4), ["a", "a", "b", "c"], "each once"),
        (range(4), "absent.txt", "no such file"),
    ],
)
def test_an_atlas_that_does_not_fit_is_an_error(tmp_path, columns, atlas, message):
    with pytest.raises(InputError, match=message):
        load_cohort(files_cohort(tmp_path, [pd.DataFrame(VALUES, columns=columns)], index=False), Settings(atlas=atlas))


def test_aal_names_real_files_with_and_without_a_header(shared, tmp_path, monkeypatch):
    monkeypatch.setattr("nilearn.datasets.get_data_dirs", lambda: [shared / "nilearn_data"])
    files = [shared / "formats" / name for name in ("Caltech_0051456_rois_aal.1D", "ROISignals_50003.mat")]
    table = write_cohort(tmp_path, {"participant_id": ["a", "b"], "timeseries": files})
    cohort = load_cohort(table, Settings(atlas="AAL"))
    assert cohort.schema.regions[36] == "Hippocampus_L"
    np.testing.assert_allclose(stated_centres(cohort)[36], [-25, -21, -10], atol=2)


def test_a_model_keeps_the_names_and_matches_new_files_to_them(tmp_path, image, quick):
    frames = [pd.DataFrame(simulated(60, 4, seed), columns=CODES) for seed in range(12)]
    bare = files_cohort(tmp_path / "bare", frames, index=False, header=False)
    named = quick.model_copy(update={"atlas": str(image)})
    train(bare, tmp_path / "model", model="pearson+logistic", settings=named)
    model = load_model(tmp_path / "model")
    assert model.schema.regions == NAMES
    expected = model.predict(bare, quick).table
    coded = files_cohort(tmp_path / "coded", [frame.iloc[:, ::-1] for frame in frames], index=False)
    pd.testing.assert_frame_equal(model.predict(coded, named).table, expected)
    image.unlink()
    pd.testing.assert_frame_equal(model.predict(coded, quick).table, expected)
    assert not any(str(tmp_path) in path.read_text() for path in (tmp_path / "model").glob("*.json"))
