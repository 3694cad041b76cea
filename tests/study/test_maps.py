"""Aligned volumes that are used as they are: quantitative maps, and Analyze files."""

import nibabel
import numpy as np
import pytest
from making import changed, read, records, write_cohort

from neurocause import InputError, evaluate, load_cohort, predict, train
from neurocause.evaluation.splits import fold_groups, make_folds
from neurocause.features.inputs import dataset_of
from neurocause.features.volumes import VolumeTransformer
from neurocause.models.visits import Visits
from neurocause.models.volume_inputs import VolumeInputs
from neurocause.study.planning import Request

AFFINE = nibabel.affines.from_matvec(2 * np.eye(3), [-11, -11, -11])
GREY = {"Map": "grey"}
LEFT = np.s_[2:6, 4:8, 4:8]


def write_maps(folder, arrays, described=GREY, name="{}.nii", image=nibabel.Nifti1Image):
    folder.mkdir(exist_ok=True)
    names = [name.format(number) for number in range(len(arrays))]
    for file, array in zip(names, arrays, strict=True):
        nibabel.save(image(array.astype("f4"), AFFINE), folder / file)
    rows = {"participant_id": [f"{folder.name}{n:02}" for n in range(len(names))], "t1w": names}
    rows["diagnosis"] = np.resize(["CN", "AD"], len(names))
    return write_cohort(folder, rows, described and {"t1w": described})


def extracted(cohort, settings):
    return VolumeTransformer.for_cohort(cohort, "t1w", settings).extract(dataset_of(cohort)["t1w"], settings).values


def simulated_maps(count, seed=0, loss=np.s_[:]):
    """Every second one has a fifth less grey matter."""
    maps = 0.6 + np.random.default_rng(seed).normal(0, 0.02, (count, 12, 12, 12))
    for own in maps[1::2]:
        own[loss] *= 0.8
    return maps


@pytest.mark.parametrize("loss", [LEFT, np.s_[:]])
@pytest.mark.parametrize("unit", [1, 1e6])
def test_less_grey_matter_gives_a_smaller_input(tmp_path, quick, loss, unit):
    maps = simulated_maps(4, loss=loss) * unit
    cohort = load_cohort(write_maps(tmp_path, maps))
    stack = extracted(cohort, quick)
    np.testing.assert_allclose(np.asarray(stack), maps, rtol=1e-5)
    visits = Visits(cohort.rows[[]], volumes=stack, volumes_are_maps=True)
    inputs = np.asarray(VolumeInputs.fit(visits, np.ones(4), tissue_maps=True)(visits))[:, -1, 1:3, 2:4, 2:4]
    assert inputs[1::2].max() < 0 < inputs[::2].min()


@pytest.mark.parametrize("model", ["voxels", "mediad"])
def test_a_uniform_loss_is_learnt_explained_and_saved(tmp_path, quick, model):
    table, new = write_maps(tmp_path / "a", simulated_maps(24)), write_maps(tmp_path / "b", simulated_maps(4, 1))
    result = evaluate(table, tmp_path / "out", models=model, settings=changed(quick, explain=True))
    assert result.metric("auc")["value"] > 0.99
    assert "grey-matter maps" in (tmp_path / "out" / "report.html").read_text("utf-8")
    train(table, tmp_path / "model", model=model, settings=quick)
    found = predict(tmp_path / "model", new, tmp_path / "new", explain=True, settings=quick)
    assert found.table["predicted"].tolist() == ["CN", "AD"] * 2


def test_maps_of_another_kind_or_unit_are_refused(tmp_path, quick):
    model = train(write_maps(tmp_path / "a", simulated_maps(12)), model="voxels", settings=quick)
    with pytest.raises(InputError, match="described as T1 intensities, but the training cohort as grey-matter maps"):
        model.predict(write_maps(tmp_path / "b", simulated_maps(1), {"Preprocessed": True}), quick)
    with pytest.raises(InputError, match=r"its maps reach 16\d, but reached 0\.\d+ in training"):
        model.predict(write_maps(tmp_path / "c", simulated_maps(1) * 255), quick)
    with pytest.raises(InputError, match=r"row 4.*Put all in one unit"):
        load_cohort(write_maps(tmp_path / "d", simulated_maps(3) * np.reshape([1, 1, 100], (3, 1, 1, 1))))


@pytest.mark.parametrize("name", ["mwp1sub{}.nii", "smwc1{}.nii", "sub-{}_space-MNI152_label-GM_probseg.nii"])
def test_unmarked_grey_matter_maps_are_known_by_their_names(tmp_path, name):
    cohort = load_cohort(write_maps(tmp_path, simulated_maps(2), {"Preprocessed": True}, name))
    assert cohort.schema.columns["t1w"].described.map == "grey"


def test_analyze_files_are_never_mirrored_on_a_guess(tmp_path, quick):
    maps = simulated_maps(2, loss=LEFT)
    with pytest.raises(InputError, match='"Orientation": "LAS"'):
        load_cohort(write_maps(tmp_path, maps, GREY, "{}.img", nibabel.AnalyzeImage))
    for axes, stored in (("RAS", maps), ("las", maps[:, ::-1]), ("LPS", maps[:, ::-1, ::-1])):
        cohort = load_cohort(write_maps(tmp_path, stored, GREY | {"Orientation": axes}, "{}.img", nibabel.AnalyzeImage))
        np.testing.assert_allclose(np.asarray(extracted(cohort, quick)), maps, rtol=1e-5)


@pytest.mark.parametrize("described", [None, GREY])
def test_a_bad_qform_is_named(tmp_path, described):
    table = write_maps(tmp_path, simulated_maps(1), described)
    stored = (tmp_path / "0.nii").read_bytes()
    header = nibabel.Nifti1Header(stored[:348])
    for key, value in {"qform_code": 1, "sform_code": 0, "quatern_b": 0.9, "quatern_c": 0.9}.items():
        header[key] = value
    (tmp_path / "0.nii").write_bytes(header.binaryblock + stored[348:])
    with pytest.raises(InputError, match="its qform is no rotation"):
        load_cohort(table)


PET_AFFINE = nibabel.affines.from_matvec(3 * np.eye(3), [20, -11, -11])
HOT = np.s_[1:4, 1:4, 1:4]


def with_amyloid(folder, count=36, seed=0, unit=1.0, described=None, affine=PET_AFFINE):
    """Grey matter that says nothing, and PET in another box, with a hot spot in patients. Every ninth has no PET."""
    random = np.random.default_rng(seed)
    table = write_maps(folder, 0.6 + random.normal(0, 0.02, (count, 12, 12, 12)))
    pet = random.normal(1.1, 0.05, (count, 10, 8, 8))
    pet[1::2, *HOT] += 0.5
    for number, own in enumerate(pet):
        nibabel.save(nibabel.Nifti1Image((own * unit).astype("f4"), affine), folder / f"pet{number}.nii")
    rows = read(table).assign(amyloid=[f"pet{n}.nii" if n % 9 != 8 else None for n in range(count)])
    rows["age"] = records(count, seed)["age"]
    return write_cohort(folder, rows, {"t1w": GREY, "amyloid": {"Map": "pet"} if described is None else described})


def test_a_further_map_keeps_its_values_and_is_spread_over_the_folds(tmp_path, quick):
    cohort = load_cohort(with_amyloid(tmp_path, unit=1000))
    assert "amyloid" not in cohort.schema.features
    volumes = VolumeTransformer.for_cohort(cohort, "amyloid", quick).extract(dataset_of(cohort)["amyloid"], quick)
    assert np.asarray(volumes.values)[0].mean() == pytest.approx(1100, rel=0.15)
    lacking = ~cohort.has("amyloid")
    for seed in range(10):
        folds = make_folds(cohort, fold_groups(cohort), changed(quick, folds=2, seed=seed))
        assert [np.bincount(cohort.labels[fold.test & lacking]).tolist() for fold in folds] == [[1, 1]] * 2


def test_a_further_map_joins_the_default_pipelines(tmp_path, quick):
    table, external = with_amyloid(tmp_path / "a"), with_amyloid(tmp_path / "b", 8, seed=1)
    result = evaluate(table, tmp_path / "out", external=external, settings=quick)
    assert "amyloid+logistic" in result.pipelines["members"]["ensemble"]
    assert result.metrics.query("metric == 'auc' and pipeline == 'amyloid+logistic'")["value"].min() > 0.99
    blocks = result.blocks.set_index("block")
    assert blocks["participants"].to_dict() == {"t1w": 36, "amyloid": 32}
    assert blocks["gain_low"]["amyloid"] > 0
    assert "PET maps (amyloid)" in (tmp_path / "out" / "report.html").read_text("utf-8")


@pytest.mark.parametrize("model", ["amyloid+logistic", "amyloid+mediad"])
def test_a_further_map_is_explained_in_its_own_space(tmp_path, quick, model):
    result = evaluate(with_amyloid(tmp_path), models=model, settings=changed(quick, explain=True))
    peak = result.explanations["peaks"].iloc[0]
    assert np.abs(peak[["x", "y", "z"]].to_numpy(float) - [26, -5, -5]).max() < 8


def test_a_saved_model_checks_and_explains_each_map(tmp_path, quick):
    settings = changed(quick, estimators={"ensemble": {"members": ["voxels", "amyloid+logistic"]}})
    model = train(with_amyloid(tmp_path / "a"), tmp_path / "model", model="ensemble", settings=settings)
    new = with_amyloid(tmp_path / "b", 2, seed=1, described={})
    found = predict(tmp_path / "model", new, tmp_path / "out", explain=True, settings=quick)
    assert found.table["predicted"].tolist() == ["CN", "AD"]
    page = (tmp_path / "out" / "explanations" / "b01.html").read_text("utf-8")
    assert page.count("<figcaption>Places in the") == 2 and "PET maps (amyloid)" in page
    for message, change in {
        "column amyloid: its maps reach": {"unit": 100},
        "the training cohort as PET maps": {"described": GREY},
        "the training volumes cover": {"affine": AFFINE},
    }.items():
        with pytest.raises(InputError, match=message):
            model.predict(with_amyloid(tmp_path / "c", 1, seed=1, **change), quick)


def test_a_further_map_counts_for_duplicates(tmp_path, quick):
    table, external = with_amyloid(tmp_path / "a"), with_amyloid(tmp_path / "b", 4, seed=1)
    (external.parent / "pet2.nii").write_bytes((table.parent / "pet0.nii").read_bytes())
    with pytest.raises(InputError, match="scans of b02 are also in the training cohort"):
        evaluate(table, models="amyloid+logistic", external=external, settings=quick)
    (table.parent / "pet2.nii").write_bytes((table.parent / "pet0.nii").read_bytes())
    assert len(set(fold_groups(load_cohort(table)))) == 35


def with_grey(folder, count=36, seed=0):
    """`with_amyloid`, but T1 intensities say nothing, and the further column holds grey-matter maps."""
    rows = read(with_amyloid(folder, count, seed)).rename(columns={"amyloid": "cortex"}).drop(columns="age")
    return write_cohort(folder, rows, {"t1w": {"Preprocessed": True}, "cortex": GREY})


def test_mediad_reads_and_explains_grey_matter_maps_beside_the_t1(tmp_path, quick):
    settings = changed(quick, explain=True, folds=2)
    result = evaluate(with_grey(tmp_path / "a"), tmp_path / "out", models="mediad", settings=settings)
    assert result.predictions["inputs"].str.contains("cortex").value_counts().to_dict() == {True: 32, False: 4}
    assert result.metric("auc")["value"] > 0.95
    peak = result.explanations["grey_peaks"].iloc[0]
    assert np.abs(peak[["x", "y", "z"]].to_numpy(float) - [26, -5, -5]).max() < 8
    assert nibabel.load(tmp_path / "out" / "explanations" / "attribution-grey.nii.gz").affine[0, 3] > 15
    assert "Places in the grey-matter maps" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_a_saved_mediad_takes_people_with_or_without_grey_matter_maps(tmp_path, quick):
    model = train(with_grey(tmp_path / "a", 24), tmp_path / "model", model="mediad", settings=changed(quick, folds=2))
    new = with_grey(tmp_path / "b", 2, seed=1)
    found = predict(tmp_path / "model", new, tmp_path / "out", explain=True, settings=quick).table
    assert found["predicted"].tolist() == ["CN", "AD"] and found.equals(model.predict(new, quick).table)
    page = (tmp_path / "out" / "explanations" / "b01.html").read_text("utf-8")
    assert "Places in the T1 scans" in page and "grey-matter maps (cortex)" in page
    without = write_cohort(new.parent, read(new).drop(columns="cortex"), {"t1w": {"Preprocessed": True}})
    assert model.predict(without, quick).table["inputs"].tolist() == ["t1w"] * 2


def test_the_papers_mediad_reads_no_grey_matter_maps(tmp_path, quick):
    cohort, paper = load_cohort(with_grey(tmp_path, 4)), changed(quick, preset="paper")
    for settings, expected in ((quick, ["t1w", "record", "cortex"]), (paper, ["t1w", "record"])):
        assert list(Request("mediad").specs(cohort, settings)[0].inputs) == expected
