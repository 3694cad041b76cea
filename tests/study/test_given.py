"""Ready-made matrices through the workflows, on simulated series with one planted connection."""

import numpy as np
import pandas as pd
import pytest
from making import changed, read, records, write_cohort

from neurocause import InputError, check, estimate_networks, evaluate, load_cohort, predict, preprocess, train
from neurocause.evaluation.design import StudyDesign

NAMES = [f"area_{letter}" for letter in "abcdefghijkl"]


def simulated_series(count, seed):
    """In every second one, area_c drives area_h."""
    loadings, random = np.random.default_rng(99).normal(size=(3, 12)), np.random.default_rng(seed)
    loadings[:, [2, 7]] = 0
    series = random.normal(size=(count, 150, 3)) @ loadings + 0.7 * random.normal(size=(count, 150, 12))
    series[1::2, :, 7] += series[1::2, :, 2]
    return series


def write(folder, count=24, seed=0, columns=("connectivity",), change=lambda matrix: matrix, series=None):
    folder.mkdir()
    rows = records(count, seed, effect=0.5, prefix=folder.name)
    for number, own in enumerate(simulated_series(count, seed) if series is None else series):
        np.save(folder / f"timeseries{number}.npy", own)
        np.save(folder / f"connectivity{number}.npy", change(pd.DataFrame(own).corr().to_numpy()))
    return write_cohort(folder, rows.assign(**{name: [f"{name}{n}.npy" for n in range(count)] for name in columns}))


def fisher(matrix):
    with np.errstate(divide="ignore"):
        return np.arctanh(matrix)


@pytest.mark.parametrize("change", [np.asarray, fisher])
def test_given_equals_pearson_on_the_series_behind_it(tmp_path, quick, change):
    series = simulated_series(24, 0)
    series[3, :, 5] = np.nan
    ours = evaluate(write(tmp_path / "a", change=change, series=series), models="given+svm", settings=quick)
    theirs = evaluate(
        write(tmp_path / "b", columns=["timeseries"], series=series), models="pearson+svm", settings=quick
    )
    assert ours.predictions["fold"].tolist() == theirs.predictions["fold"].tolist()
    np.testing.assert_allclose(ours.predictions["p_AD"], theirs.predictions["p_AD"], atol=1e-4)


def test_the_default_evaluation_finds_and_draws_the_planted_connection(tmp_path, quick):
    table, settings = write(tmp_path / "a"), changed(quick, explain=True, atlas=NAMES)
    centres = pd.DataFrame(np.random.default_rng(0).uniform(-40, 40, (12, 3)), columns=list("xyz"))
    write_cohort(table.parent, centres.assign(region=NAMES), name="participants_regions.tsv")
    assert "evaluate would run ensemble, given+hgnn, clinical, demographics, given+svm." in check(table).remarks
    external = load_cohort(write(tmp_path / "b", 12, seed=1, change=fisher), settings)
    result = evaluate(table, tmp_path / "out", models="given+svm,given+hgnn", external=external, settings=settings)
    assert result.metrics.query("metric == 'auc' and pipeline == 'given+svm'")["value"].min() > 0.9
    top = result.explanations["connections"].iloc[0]
    assert {top["source"], top["target"]} == {"area_c", "area_h"} and top["p_corrected"] < 0.01
    assert read(tmp_path / "out" / "blocks.tsv")["block"].tolist() == ["connectivity"]
    assert {"connections", "glass-brain"} <= {path.stem[3:] for path in (tmp_path / "out").rglob("*.svg")}
    assert train(table, evaluation=tmp_path / "out", settings=settings).name == "given+svm"
    assert "matrices of 12 regions (as correlations)" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_a_directed_connection_keeps_its_arrow(tmp_path, quick):
    table, random = write(tmp_path / "a"), np.random.default_rng(0)
    for number in range(24):
        matrix = random.normal(0, 0.05, (12, 12))
        matrix[2, 7] += number % 2
        np.save(table.parent / f"connectivity{number}.npy", matrix.T)
    table.with_suffix(".json").write_text('{"connectivity": {"SourceAxis": "columns"}}')
    result = evaluate(table, models="given+svm", settings=changed(quick, explain=True, atlas=NAMES))
    assert result.explanations["connections"].iloc[0][["source", "target"]].tolist() == ["area_c", "area_h"]


def test_one_scan_saved_twice_is_one_person(tmp_path, quick):
    table = write(tmp_path / "a")
    copy = fisher(np.load(table.parent / "connectivity0.npy")).round(3)
    np.save(table.parent / "connectivity2.npy", copy)
    assert StudyDesign.of(load_cohort(table), quick).twins == [["a000", "a002"]]
    external = write(tmp_path / "b", 8, seed=1)
    np.save(external.parent / "connectivity4.npy", np.load(table.parent / "connectivity6.npy").round(2))
    with pytest.raises(InputError, match="scans of b004 are also in the training cohort"):
        evaluate(table, models="given+svm", external=external, settings=quick)


def test_a_saved_model_reads_new_matrices_and_judges_them(tmp_path, quick):
    model = train(write(tmp_path / "a"), tmp_path / "model", model="given+svm", settings=changed(quick, atlas=NAMES))
    on_r = model.predict(write(tmp_path / "r", 6, seed=1), quick).table
    new = write(tmp_path / "z", 6, seed=1, change=fisher)
    on_z = predict(tmp_path / "model", new, tmp_path / "out", explain=True, settings=quick).table
    assert on_z["predicted"].tolist() == ["CN", "AD"] * 3
    np.testing.assert_allclose(on_z["p_AD"], on_r["p_AD"], atol=1e-5)
    assert "Connections in the connectivity matrices" in (tmp_path / "out" / "explanations" / "z001.html").read_text(
        "utf-8"
    )
    faint = write(tmp_path / "faint", 1, seed=1, change=lambda matrix: (matrix + np.eye(12)) / 2)
    assert model.predict(faint, quick).table["unusual"].tolist() == ["connectivity"]
    with pytest.raises(InputError, match="unlike the training matrices"):
        model.predict(write(tmp_path / "turned", 6, seed=1, change=np.flip), quick)


def test_series_and_matrices_keep_their_own_regions(tmp_path, quick):
    table = write(tmp_path / "a", columns=["timeseries", "connectivity"], change=lambda matrix: matrix[:8, :8])
    settings = changed(quick, estimators={"ensemble": {"members": ["pearson+svm", "given+svm"]}})
    assert set(evaluate(table, models="ensemble", settings=settings).blocks["block"]) == {"timeseries", "connectivity"}
    train(table, tmp_path / "model", model="ensemble", settings=settings)
    new = write(tmp_path / "b", 1, 1, ["timeseries", "connectivity"], lambda matrix: matrix[:8, :8])
    predict(tmp_path / "model", new, tmp_path / "out", explain=True, settings=quick)
    page = (tmp_path / "out" / "explanations" / "b000.html").read_text("utf-8")
    assert "Connections in the connectivity matrices" in page and "Connections in the fMRI series" in page


def test_mediad_reads_them(tmp_path, quick, simulated):
    rows = read(simulated)
    rows["t1w"] = [str(simulated.parent / name) for name in rows["t1w"]]
    rows["connectivity"] = [f"{name}.tsv" for name in rows["participant_id"]]
    for name, series in zip(rows["connectivity"], rows.pop("timeseries"), strict=True):
        pd.read_csv(simulated.parent / series, sep="\t").corr().to_csv(tmp_path / name, sep="\t")
    table = write_cohort(tmp_path, rows, {"t1w": {"Preprocessed": True}})
    model = train(table, model="mediad", method="given", settings=quick)
    assert model.predictor.scans == ["t1w", "connectivity"]
    assert all("connectivity" in inputs for inputs in model.predict(table, quick).table["inputs"])


def test_a_field_called_connectivity_stays_a_field(tmp_path, quick):
    table = write_cohort(tmp_path, records(24).rename(columns={"score": "connectivity"}))
    result = evaluate(table, settings=quick)
    assert list(result.pipelines.index) == ["clinical", "demographics"]
    assert "connectivity" in result.fields["field"].tolist()


def test_the_command_connectivity_says_why_it_needs_series(tmp_path, quick):
    table = write(tmp_path / "a", 2)
    for methods in ("given", "pearson"):
        with pytest.raises(InputError, match="`evaluate --method given` takes them"):
            estimate_networks(table, methods=methods, settings=quick)


def test_preprocess_keeps_matrices_and_maps(tmp_path, quick, simulated):
    source = write(tmp_path / "a", 2, change=fisher)
    (source.parent / "cut.nii").write_bytes(b"")
    amyloid = [str(simulated.parent / name) for name in read(simulated)["t1w"][:2]]
    rows = read(source).assign(t1w="cut.nii", amyloid=amyloid)
    table = write_cohort(source.parent, rows, {"connectivity": {"Scale": "z"}, "amyloid": {"Map": "pet"}})
    before, after = load_cohort(table), load_cohort(preprocess(table, tmp_path / "out", settings=quick).table)
    for column in ("connectivity", "amyloid"):
        assert after.has(column).all() and after.hashes[column] == before.hashes[column]
