import json
import shutil

import nibabel
import numpy as np
import pandas as pd
import pytest
from making import changed, read, write_cohort
from nilearn.interfaces.fmriprep import load_confounds_strategy
from nilearn.maskers import NiftiLabelsMasker
from raw_scans import write_anatomy_atlas, write_atlas, write_participant
from typer.testing import CliRunner

from neurocause import InputError, Settings, check, estimate_networks, load_cohort, load_model, predict, train
from neurocause.cli.main import app
from neurocause.cohort.formats.confounds import MOTION
from neurocause.features.opening import open_cohort
from neurocause.imaging import scan_entries
from neurocause.imaging.motion import framewise_displacement
from neurocause.imaging.preparing import prepare
from neurocause.scan_settings import Preprocessing
from neurocause.simulate import bold, scanner
from neurocause.study.preprocess import preprocess

ALIGNED = {"bold": {"Preprocessed": True}}
FMRIPREP = "sub-1_task-rest_run-{}_space-MNI152NLin2009cAsym_res-2_desc-preproc_bold.nii.gz"
AFFINE = nibabel.affines.from_matvec(np.diag([9.0, 9, 9]), [-41, -50, -30])


def asking(settings, **preprocessing):
    return settings.model_copy(update={"preprocessing": Preprocessing(**preprocessing)})


def forbid_computing(monkeypatch):
    for name in ("preprocess_t1", "preprocess_raw_run", "preprocess_mni_run"):
        monkeypatch.setattr(scan_entries, name, lambda *_: pytest.fail("a scan was processed again"))


@pytest.fixture(scope="module")
def raw(tmp_path_factory, quick):
    """Simulated: one good visit, one who moves and whose T1 is noise, and one whose files are spoilt."""
    root, random = tmp_path_factory.mktemp("raw"), np.random.default_rng(0)
    truth = random.normal(size=(60, 16))
    good = write_participant(root, "sub-good", random, truth)
    shaking = random.normal(0, 0.4, (56, 6))
    run, _ = scanner.simulate_run(scanner.head_pose(random), truth[:56], shaking, scanner.area_labels(), random, 7)
    nibabel.save(run, root / "moving.nii")
    nibabel.save(nibabel.Nifti1Image(random.random((64, 64, 64), "f4"), np.diag([3, 3, 3, 1])), root / "noise.nii.gz")
    (root / "cut.nii.gz").write_bytes((root / "noise.nii.gz").read_bytes()[:50_000])
    rows = [
        good | {"diagnosis": "CN", "change": "-1,5"},
        {"participant_id": "<b>/007", "diagnosis": "AD", "t1w": "noise.nii.gz", "bold": "moving.nii", "tr": 2},
        {"participant_id": "spoilt", "diagnosis": "AD", "t1w": "cut.nii.gz", "bold": "noise.nii.gz", "change": "2"},
    ]
    return (
        write_cohort(root, rows),
        asking(quick, atlas=write_atlas(root), anatomy_atlas=write_anatomy_atlas(root)),
        truth,
    )


@pytest.fixture(scope="module")
def done(raw, tmp_path_factory):
    return preprocess(raw[0], tmp_path_factory.mktemp("preprocessed"), settings=raw[1])


def test_check_tells_what_would_run_without_preprocessing(raw, monkeypatch):
    forbid_computing(monkeypatch)
    remarks = " ".join(check(raw[0], settings=raw[1]).remarks)
    assert "Awaiting preprocessing" in remarks and "mediad" in remarks and "tangent+hgnn" in remarks


def test_raw_scans_become_a_cohort(raw, done):
    cohort = load_cohort(done.table)
    good = cohort.rows.set_index("participant_id").loc["sub-good"]
    assert cohort.schema.regions == bold.REGIONS and good["change"] == -1.5
    matches = np.corrcoef(good["timeseries"].series().T, raw[2][5:].T)[:16, 16:]
    assert matches.argmax(axis=1).tolist() == list(range(16)) and np.median(np.diag(matches)) > 0.8
    assert cohort.schema.columns["mean_fd"].role == "confounder" and 0 < good["mean_fd"] < 0.3
    image = nibabel.load(good["t1w"].path)
    assert image.shape == (128, 128, 128) and image.header.get_sform(coded=True)[1] == 4
    brain = nibabel.affines.apply_affine(image.affine, np.argwhere(image.get_fdata()))
    np.testing.assert_allclose(brain.mean(axis=0), [0, -22, 10], atol=2)


def test_the_anatomy_is_written_and_joins_the_cohort(raw, done):
    folder, cohort = done.table.parent, load_cohort(done.table)
    [volumes] = read(folder / "volumes.tsv").to_dict("records")
    assert list(volumes)[2:] == cohort.schema.blocks["anatomy"] and volumes["participant_id"] == "sub-good"
    assert cohort.rows["icv_ml"].dropna().item() == volumes["icv_ml"] and cohort.schema.map_of("grey") == "grey"
    labels, scan = nibabel.load(folder / "labels/sub-good.nii.gz"), nibabel.load(raw[0].parent / read(raw[0])["t1w"][0])
    assert labels.shape == scan.shape and np.allclose(labels.affine, scan.affine)
    code = read(folder / "labels.tsv").set_index("name").loc["hippocampus_left", "index"]
    assert code == 17 and (labels.get_fdata() == code).sum() * 0.027 == pytest.approx(volumes["hippocampus_left_ml"])
    grey = nibabel.load(folder / "grey/sub-good.nii.gz")
    assert grey.get_fdata().sum() * 0.008 == pytest.approx(volumes["grey_ml"], rel=0.002)
    # The simulated signal is 1,000 times the tissue's level, and the noise 15. Signal and motion add to that.
    assert 35 < done.quality.query("participant_id == 'sub-good'")["tsnr"].max() < 1000 / 15


@pytest.mark.parametrize("model", ["hippocampus", "anatomy+logistic"])
def test_a_model_of_volumes_measures_a_raw_scan_by_its_own_atlas(raw, done, monkeypatch, tmp_path, model):
    folder, random = shutil.copytree(done.table.parent, tmp_path / "cohort"), np.random.default_rng(0)
    good = read(done.table).query("participant_id == 'sub-good'").filter(regex="_ml$")
    rows = pd.concat([good] * 60, ignore_index=True) * random.normal(1, 0.05, (60, good.shape[1]))
    rows.loc[30:, ["hippocampus_left_ml", "hippocampus_right_ml"]] *= 0.9
    people = {"participant_id": [f"p{n}" for n in random.permutation(60)], "diagnosis": np.repeat(["CN", "AD"], 30)}
    write_cohort(folder, rows.assign(**people, age=random.integers(60, 90, 60), t1w="t1w/sub-good.nii.gz"))
    train(folder / "participants.tsv", tmp_path / "model", model=model, settings=asking(raw[1]))
    new = write_cohort(raw[0].parent, read(raw[0]).head(1)[["participant_id", "t1w"]].assign(age=75), name="new.tsv")
    forbid_computing(monkeypatch)
    result = predict(tmp_path / "model", new, tmp_path / "out", explain=True, settings=asking(raw[1]))
    assert result.table["p_CN"].item() > 0.6 and not any("absent" in warning for warning in result.warnings)
    assert 20 < read(tmp_path / "out" / "centiles.tsv")["lateral_ventricle_left_ml"].item() < 80
    assert "Among CN participants" in (tmp_path / "out" / "explanations" / "sub-good.html").read_text("utf-8")
    # The user's own icv_ml is never read in place of the measured one.
    own = write_cohort(raw[0].parent, read(new).assign(icv_ml=900), name="own.tsv")
    assert load_model(tmp_path / "model").predict(own, asking(raw[1])).table.equals(result.table)
    with pytest.raises(InputError, match="its own column icv_ml"):
        load_model(tmp_path / "model").predict(preprocess(own, tmp_path / "own", settings=raw[1]).table, raw[1])
    assert not {"t1w", "grey"} & set(result.cohort.rows)


def test_with_no_atlas_only_the_regions_are_skipped(raw, tmp_path, monkeypatch):
    monkeypatch.setattr(scan_entries, "preprocess_t1", lambda *given: pytest.fail(f"with {given[1:3]}"))
    table = write_cohort(raw[0].parent, read(raw[0]).head(1)[["participant_id", "t1w"]], name="alone.tsv")
    with pytest.raises(pytest.fail.Exception, match=r"with \(False, None\)"):
        preprocess(table, tmp_path / "plain", settings=asking(raw[1], warp=False))
    monkeypatch.undo()
    result = preprocess(table, tmp_path / "out", settings=asking(raw[1]))
    assert list(read(tmp_path / "out" / "volumes.tsv"))[2:] == ["icv_ml", "grey_ml", "white_ml", "csf_ml"]
    assert "anatomy_atlas" in (tmp_path / "out" / "report.html").read_text("utf-8")
    assert result.cohort.has("grey").all() and not (tmp_path / "out" / "labels").exists()


def test_failed_scans_are_excluded_and_counted_by_diagnosis(done):
    reasons = read(done.table.with_name("excluded.tsv")).groupby("participant_id")["reason"].agg(" ".join)
    assert set(reasons.index) == {"<b>/007", "spoilt"}
    assert "t1w: no head" in reasons["<b>/007"] and "bold: too much motion" in reasons["<b>/007"]
    assert "t1w: the file is truncated" in reasons["spoilt"] and "bold: wrong dimensions" in reasons["spoilt"]
    counts = read(done.table.with_name("exclusions_by_diagnosis.tsv"))[["diagnosis", "visits", "excluded"]]
    assert counts.to_numpy().tolist() == [["CN", 1, 0], ["AD", 2, 2]] * 2


def test_the_report_is_private_and_has_the_worst_first(done):
    page = done.table.with_name("report.html").read_text("utf-8")
    assert "Private" in page and "<b>" not in page and page.count("data:image/jpeg") == 4
    assert page.rindex("&lt;b&gt;/007") < page.index("sub-good")
    assert all((done.table.parent / name).is_file() for name in done.quality["overlay"].dropna())


def test_workflows_get_the_same_scans_from_the_cache(raw, done, monkeypatch, tmp_path):
    table = write_cohort(raw[0].parent, read(raw[0]).head(1), name="good.tsv")
    forbid_computing(monkeypatch)
    opened, written = open_cohort(load_cohort(table, raw[1]), asking(raw[1]), None), load_cohort(done.table)
    for column in ("t1w", "timeseries"):
        assert opened.rows[column].iloc[0].digest == written.rows[column].dropna().iloc[0].digest
    assert open_cohort(table, asking(raw[1]), None, like=written.schema).hashes == opened.hashes
    assert list(estimate_networks(table, methods="pearson", settings=raw[1])["pearson"].individual) == ["sub-good"]
    strict = asking(raw[1], **raw[1].preprocessing.model_dump(exclude_unset=True), max_mean_fd_mm=0.001)
    assert "too much motion" in open_cohort(table, strict, None).excluded["reason"].item()


@pytest.mark.parametrize("change", ["sidecar", "volume"])
def test_a_changed_sidecar_or_a_damaged_volume_is_not_served_from_the_cache(raw, done, monkeypatch, tmp_path, change):
    shutil.copytree(raw[0].parent / "sub-good", tmp_path / "sub-good")
    settings = raw[1].model_copy(update={"cache": shutil.copytree(raw[1].cache, tmp_path / "cache")})
    table = write_cohort(tmp_path, read(raw[0]).head(1))
    forbid_computing(monkeypatch)
    volume = open_cohort(table, settings, None).rows["t1w"].iloc[0].path
    if change == "sidecar":
        next(tmp_path.rglob("*_bold.json")).write_text('{"RepetitionTime": 2}')
    else:
        volume.write_bytes(volume.read_bytes()[:-100])
    with pytest.raises(pytest.fail.Exception, match="processed again"):
        open_cohort(table, settings, None)


@pytest.mark.parametrize("step", ["preprocess_t1", "preprocess_mni_run"])
def test_a_scan_that_is_replaced_during_its_preprocessing_is_not_cached(raw, tmp_path, atlas, monkeypatch, step):
    column, works = "t1w" if step == "preprocess_t1" else "bold", getattr(scan_entries, step)
    scan = write_run(tmp_path / "scan.nii")
    if column == "t1w":
        nibabel.save(nibabel.load(raw[0].parent / read(raw[0])["t1w"][0]), scan)
    table = write_cohort(
        tmp_path, {"participant_id": ["a"], column: [scan.name]}, ALIGNED if column == "bold" else None
    )

    def replacing(*arguments):
        scan.write_bytes(scan.read_bytes()[:-4] + b"else")
        return works(*arguments)

    monkeypatch.setattr(scan_entries, step, replacing)
    with pytest.raises(InputError, match="changed or gone"):
        open_cohort(table, changed(asking(raw[1], atlas=atlas, warp=False), cache=tmp_path / "cache"), None)
    assert not list((tmp_path / "cache").rglob("*.npz"))


@pytest.mark.parametrize("column", ["t1w", "bold"])
@pytest.mark.parametrize(("name", "spoilt"), [("a.nii", "a.nii"), ("a.nii.gz", "a.nii.gz"), ("a.hdr", "a.img")])
def test_a_scan_that_is_spoilt_after_the_cohort_was_read_is_not_excluded(tmp_path, atlas, quick, column, name, spoilt):
    run = nibabel.load(write_run(tmp_path / "run.nii"))
    nibabel.save(run.slicer[..., 0] if column == "t1w" else run, tmp_path / name)
    rows, settings = {"participant_id": ["a"], column: [name]}, asking(quick, atlas=atlas)
    cohort = load_cohort(write_cohort(tmp_path, rows, ALIGNED if column == "bold" else None), settings=settings)
    (tmp_path / spoilt).write_bytes((tmp_path / spoilt).read_bytes()[:2000])
    with pytest.raises(InputError, match="changed or gone"):
        prepare(cohort, ["t1w", "timeseries"], settings)


@pytest.fixture
def atlas(tmp_path):
    """Finer than the scans and stored the other way round. Region 99 is too small to survive resampling."""
    labels = np.kron(np.arange(1, 13).reshape(2, 2, 3) * 5, np.ones((10, 10, 6))).astype("i2")
    labels[1, 0, 0] = 99
    affine = nibabel.affines.from_matvec(np.diag([-4.0, 4, 4]), [38, -48, -28])
    nibabel.save(nibabel.Nifti1Image(labels, affine), tmp_path / "atlas.nii.gz")
    return tmp_path / "atlas.nii.gz"


def write_run(path, seed=0, linked=False):
    random = np.random.default_rng(seed)
    voxels = 1000 + 10 * random.normal(size=(10, 10, 9, 90)) + 3 * linked * random.normal(size=90)
    nibabel.save(nibabel.Nifti1Image(voxels.astype("f4"), AFFINE), path)
    return path


def write_fmriprep(folder, run, tremor=0.02):
    random = np.random.default_rng(run)
    moved = random.normal(0, tremor, (90, 6)) / np.repeat([1, 50], 3)
    moved[40:, 0] += 1
    table = dict(zip(MOTION, moved.T, strict=True)) | {name: random.normal(size=90) for name in ("csf", "white_matter")}
    for name, values in list(table.items()):
        change = np.diff(values, prepend=np.nan)
        table |= {f"{name}_derivative1": change, f"{name}_power2": values**2, f"{name}_derivative1_power2": change**2}
    table |= {
        "framewise_displacement": framewise_displacement(moved),
        "std_dvars": np.where(np.arange(90) == 70, 2.0, 1.0),
        "cosine00": np.cos(np.pi * (np.arange(90) + 0.5) / 90),
        "non_steady_state_outlier00": (np.arange(90) == 0).astype(int),
    }
    name = f"sub-1_task-rest_run-{run}_desc-confounds_timeseries.tsv"
    pd.DataFrame(table).to_csv(folder / name, sep="\t", index=False, na_rep="n/a")
    return write_run(folder / FMRIPREP.format(run), run)


def series_of(result):
    return read(result.table.parent / read(result.table)["timeseries"][0])


@pytest.mark.filterwarnings("ignore:After resampling")
def test_series_from_mni_space_equal_nilearns_and_a_vanished_region_keeps_its_column(tmp_path, atlas, quick):
    run = write_run(tmp_path / "run.nii.gz")
    table = write_cohort(tmp_path, {"participant_id": ["a"], "bold": [run.name]}, ALIGNED)
    ours = series_of(preprocess(table, tmp_path / "out", atlas=atlas, settings=quick))
    assert list(ours) == [*map(str, range(5, 65, 5)), "99"] and ours["99"].isna().all()
    theirs = NiftiLabelsMasker(atlas, standardize=None).fit_transform(
        nibabel.Nifti1Image(nibabel.load(run).get_fdata(), AFFINE)
    )
    np.testing.assert_allclose(ours.iloc[:, :12], theirs, atol=1e-4, rtol=0)


@pytest.mark.filterwarnings("ignore:After resampling")
@pytest.mark.parametrize(("strategy", "censored"), [("simple", [0, 40]), ("scrubbing", [0, 40, 70])])
def test_fmriprep_output_is_cleaned_as_nilearn_cleans_it(tmp_path, atlas, quick, strategy, censored):
    run = write_fmriprep(tmp_path, 1)
    table = write_cohort(tmp_path, {"participant_id": ["a"], "bold": [run.name]})
    result = preprocess(table, tmp_path / "out", atlas=atlas, settings=asking(quick, confounds=strategy))
    ours = series_of(result).iloc[:, :12]
    assert np.flatnonzero(ours.isna().all(axis=1)).tolist() == censored
    theirs = NiftiLabelsMasker(atlas, standardize=None).fit_transform(
        nibabel.Nifti1Image(nibabel.load(run).get_fdata(), AFFINE),
        confounds=load_confounds_strategy(str(run), strategy)[0],
        sample_mask=np.delete(np.arange(90), censored),
    )
    np.testing.assert_allclose(ours.dropna(), theirs, atol=1e-4, rtol=0)
    recorded = read(next(tmp_path.glob("*confounds*")))["framewise_displacement"].mean()
    assert read(result.table)["mean_fd"][0] == pytest.approx(recorded)


def test_runs_are_joined_without_the_one_that_moves_and_changed_confounds_count(tmp_path, atlas, quick):
    runs = [write_fmriprep(tmp_path, run, tremor).name for run, tremor in [(1, 0.02), (2, 0.5), (3, 0.02)]]
    table = write_cohort(tmp_path, {"participant_id": ["a"], "bold": ["|".join(runs)]})
    result = preprocess(table, tmp_path / "out", atlas=atlas, settings=quick)
    assert len(series_of(result)) == 181 and series_of(result).loc[90].isna().all() and result.cohort.excluded.empty
    assert result.quality.query("status == 'excluded'")["run"].tolist() == [2]
    confounds = tmp_path / "sub-1_task-rest_run-3_desc-confounds_timeseries.tsv"
    read(confounds).drop(columns="csf").to_csv(confounds, sep="\t", index=False)
    result = preprocess(table, tmp_path / "out", atlas=atlas, settings=quick)
    assert len(series_of(result)) == 90 and "no column csf" in result.quality.set_index("run")["reason"][3]


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda table: table.assign(csf=np.nan), "no number in column csf"),
        (lambda table: table.head(85), "90 volumes, but its confounds file has 85 rows"),
        (lambda table: table.iloc[:0, :0], "not a table"),
        (lambda table: table.drop(columns="rot_z_power2"), "rot_z_power2"),
    ],
)
def test_one_persons_bad_confounds_leave_out_only_that_run(tmp_path, atlas, quick, spoil, reason):
    runs = [write_fmriprep(tmp_path, run).name for run in (1, 2)]
    confounds = tmp_path / "sub-1_task-rest_run-2_desc-confounds_timeseries.tsv"
    spoil(read(confounds)).to_csv(confounds, sep="\t", index=False, na_rep="n/a")
    table = write_cohort(tmp_path, {"participant_id": ["a", "b"], "bold": runs})
    cohort = preprocess(table, tmp_path / "out", atlas=atlas, settings=quick).cohort
    assert cohort.has("timeseries").tolist() == [True, False] and reason in cohort.excluded["reason"].item()


def test_a_denoised_scan_under_fmripreps_name_needs_only_its_mark(tmp_path, atlas, quick):
    rows = {"participant_id": ["a"], "bold": [write_run(tmp_path / FMRIPREP.format(1), 1).name]}
    with pytest.raises(InputError, match=r'no run has usable confounds.*"Preprocessed": true'):
        load_cohort(write_cohort(tmp_path, rows), asking(quick, atlas=atlas))
    table = write_cohort(tmp_path, rows, ALIGNED)
    assert load_cohort(table, asking(quick, atlas=atlas)).rows["timeseries"].item().route == "aligned"
    write_fmriprep(tmp_path, 1)
    assert load_cohort(table, asking(quick, atlas=atlas)).rows["timeseries"].item().route == "fmriprep"


def test_compcor_finds_its_json_whatever_the_folder_is_called(tmp_path, atlas, quick):
    found = []
    for name in ("plain", "tsv_files"):
        (folder := tmp_path / name).mkdir()
        run, confounds = write_fmriprep(folder, 1), next(folder.glob("*.tsv"))
        read(confounds).assign(a_comp_cor_00=np.sin(np.arange(90))).to_csv(confounds, sep="\t", index=False)
        confounds.with_suffix(".json").write_text('{"a_comp_cor_00": {"Mask": "combined", "Retained": true}}')
        table = write_cohort(folder, {"participant_id": ["a"], "bold": [run.name]})
        settings = changed(asking(quick, confounds="compcor"), cache=folder / "cache")
        found.append(series_of(preprocess(table, folder / "out", atlas=atlas, settings=settings)).iloc[:, 0].dropna())
    assert found[0].equals(found[1])
    assert abs(np.corrcoef(found[1], np.sin(found[1].index))[0, 1]) < 1e-4


def test_runs_that_are_corrected_for_slice_timing_only_in_part_make_a_confounder(tmp_path, atlas, quick):
    runs = [write_fmriprep(tmp_path, run).name for run in (1, 2)]
    for run, done in zip(runs, (True, False), strict=True):
        (tmp_path / run.replace(".nii.gz", ".json")).write_text(json.dumps({"SliceTimingCorrected": done}))
    table = write_cohort(tmp_path, {"participant_id": ["a", "b"], "bold": runs})
    written = preprocess(table, tmp_path / "out", atlas=atlas, settings=quick).table
    assert load_cohort(written).confounders["slice_correction"].tolist() == ["yes", "no"]


def test_a_model_carries_its_preprocessing_and_refuses_another(tmp_path, atlas, quick):
    rows = pd.DataFrame({"participant_id": [f"p{n}" for n in range(14)], "diagnosis": ["CN", "AD"] * 7, "tr": 2})
    rows["bold"] = [write_run(tmp_path / f"{n}.nii", n, linked=n % 2).name for n in range(14)]
    old, new = write_cohort(tmp_path, rows[:12], ALIGNED), write_cohort(tmp_path, rows[12:], ALIGNED, "new.tsv")
    written = preprocess(old, tmp_path / "out", atlas=atlas, settings=asking(quick, low_pass_hz=0.2)).table
    unfiltered = preprocess(new, tmp_path / "unfiltered", atlas=atlas, settings=quick).table
    train(written, tmp_path / "model", model="pearson+logistic", settings=quick)
    assert str(tmp_path) not in (tmp_path / "model" / "model.json").read_text()
    other, stored = tmp_path / "mirrored.nii", nibabel.load(atlas)
    nibabel.save(nibabel.Nifti1Image(np.asarray(stored.dataobj)[::-1], stored.affine), other)
    atlas.unlink()
    model = load_model(tmp_path / "model")

    prediction = model.predict(new, quick)
    assert prediction.table["predicted"].tolist() == ["CN", "AD"]
    assert prediction.cohort.schema.prepared["timeseries"].settings.low_pass_hz == 0.2
    for cohort, settings, message in [
        (new, asking(quick, low_pass_hz=0.1), "low_pass_hz is 0.1, not 0.2"),
        (new, asking(quick, atlas=other), "atlas is another"),
        (unfiltered, quick, "low_pass_hz is None, not 0.2"),
    ]:
        with pytest.raises(InputError, match=message):
            model.predict(cohort, settings)
    unfiltered.with_suffix(".json").unlink()
    with pytest.raises(InputError, match="other software"):
        model.predict(unfiltered, quick)
    assert "unlike the training" in " ".join(
        model.predict(unfiltered, asking(quick, allow_mismatch=True)).cohort.remarks
    )


def test_an_empty_volume_is_censored_and_regions_without_signal_fail_the_run(tmp_path, atlas, quick):
    voxels = nibabel.load(write_run(tmp_path / "run.nii.gz")).get_fdata()
    voxels[..., 20] = np.nan
    nibabel.save(nibabel.Nifti1Image(voxels, AFFINE), tmp_path / "gap.nii")
    voxels[:, :, :4] /= 100
    nibabel.save(nibabel.MGHImage(voxels.astype("f4"), AFFINE), tmp_path / "dark.mgz")
    table = write_cohort(tmp_path, {"participant_id": ["a", "b"], "bold": ["gap.nii", "dark.mgz"]}, ALIGNED)
    result = preprocess(table, tmp_path / "out", atlas=atlas, settings=quick)
    assert np.flatnonzero(series_of(result).isna().all(axis=1)).tolist() == [20]
    assert "38% of regions are not covered" in result.cohort.excluded["reason"].item()


def test_amplitude_maps_are_written_when_bold_is_the_visual_input(tmp_path, atlas, quick):
    spread = np.linspace(1, 5, 10)[:, None, None, None]
    voxels = 100 + spread * np.random.default_rng(0).normal(size=(10, 10, 9, 200)) + np.arange(200)
    nibabel.save(nibabel.Nifti1Image(voxels, AFFINE), tmp_path / "run.nii")
    table = write_cohort(tmp_path, {"participant_id": ["a"], "bold": ["run.nii"]}, ALIGNED)
    settings = quick.model_copy(update={"visual_input": "bold"})
    written = load_cohort(preprocess(table, tmp_path / "out", atlas=atlas, settings=settings).table, settings)
    amplitudes = nibabel.load(written.rows["bold"].item().path).get_fdata()
    np.testing.assert_allclose(amplitudes.mean(axis=(1, 2)), spread.ravel(), rtol=0.03)


def test_the_command_keeps_supplied_series_and_records_the_mixture(tmp_path, atlas, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    np.save(tmp_path / "given.npy", np.random.default_rng(0).normal(size=(60, 13)))
    rows = {"participant_id": ["a", "b"], "bold": write_run(tmp_path / "r.nii").name, "timeseries": ["given.npy", None]}
    options = ["--out", tmp_path / "out", "--atlas", atlas, "--cache", "relative"]
    result = CliRunner().invoke(app, list(map(str, ["preprocess", write_cohort(tmp_path, rows, ALIGNED), *options])))
    assert "1 of 1 BOLD runs passed" in result.output and "timeseries mixes" in result.output
    assert read(tmp_path / "out" / "participants.tsv")["timeseries"].tolist() == [
        str(tmp_path / "given.npy"),
        "timeseries/b.tsv",
    ]
    record = json.loads((tmp_path / "out" / "participants.json").read_text())["timeseries"]["Preprocessing"]
    assert record["Routes"] == ["aligned", "supplied"]
    sources = load_cohort(tmp_path / "out" / "participants.tsv").confounders["timeseries_source"]
    assert sources.tolist() == ["supplied", "aligned"]
    with pytest.raises(InputError, match="nothing to preprocess"):
        preprocess(tmp_path / "out" / "participants.tsv", tmp_path / "again", settings=Settings(cache=tmp_path))
