"""Blocks from the command line to new people. All people are simulated."""

import json

import numpy as np
import pandas as pd
import pytest
from making import changed, read, records, series_cohort, write_cohort
from typer.testing import CliRunner

import neurocause.imaging.writing as writing
from neurocause import InputError, Settings, check, evaluate, load_cohort, load_model, predict, train
from neurocause.cli.main import app
from neurocause.features.blocks import BlockTransformer, head_size_slopes
from neurocause.features.inputs import dataset_of
from neurocause.features.labels import Labels


def measured(count=80, seed=0, prefix="p"):
    """Head size hides the atrophy: it adds four times as much spread."""
    people, random = records(count, seed, 0.5, prefix), np.random.default_rng(seed + 100)
    icv = random.normal(1500, 150, count)
    atrophy = np.where(people["diagnosis"] == "AD", 0.2, 0.0)
    table = people[["participant_id"]].assign(
        hippocampus_ml=0.004 * icv - atrophy + random.normal(0, 0.12, count),
        insula_thickness=random.normal(icv / 500, 0.2),
    )
    return people.assign(icv=icv), table


def with_tables(settings, **values):
    return Settings(**settings.model_dump() | values)


def test_slopes_are_those_of_least_squares_with_the_diagnosis():
    random = np.random.default_rng(0)
    classes, weights = np.arange(90) % 3, random.choice([0.5, 1.0], 90)
    sizes = random.normal(1500 - 100 * classes, 100)
    volumes = np.outer(sizes, [2, -1, 0]) - 300 * classes[:, None] + random.normal(0, 50, (90, 3))
    volumes[:20, 1], volumes[5:, 2] = np.nan, 0
    design = np.column_stack([sizes, np.eye(3)[classes]]) * weights[:, None] ** 0.5
    expected = [np.linalg.lstsq(design[n:], (volumes[:, k] * weights**0.5)[n:])[0][0] for k, n in [(0, 0), (1, 20)]]
    assert head_size_slopes(volumes, sizes, classes, weights) == pytest.approx([*expected, 0])


def test_only_volumes_are_corrected_and_only_by_training_rows(quick):
    people, table = measured()
    people.loc[70, "icv"] = np.nan
    cohort = load_cohort(people, Settings(tables={"mri": table}))
    block = BlockTransformer.for_cohort(cohort, "mri", quick)
    data = block.extract(dataset_of(cohort)["mri"], quick)
    fitted = block.fitted(data[:60], Labels.of(cohort.labels[:60]))
    assert fitted.slopes == pytest.approx([0.004], rel=0.1)
    assert fitted.mean_head_size == pytest.approx(people["icv"][:60].mean())
    excess = (people["icv"] - fitted.mean_head_size).fillna(0)
    expected = table.assign(hippocampus_ml=table["hippocampus_ml"] - fitted.slopes[0] * excess)
    pd.testing.assert_frame_equal(fitted.transform(data[60:]).frame, expected.iloc[60:, 1:], check_column_type=False)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blocks")
    for name, (people, table) in {"old": measured(), "new": measured(40, 1, "q")}.items():
        write_cohort(folder, people, name=f"{name}.tsv")
        write_cohort(folder, pd.concat([table, table[:1].assign(participant_id="stranger")]), name=f"{name}_mri.tsv")
    (folder / "c.toml").write_text("folds = 3\njobs = 1\nprogress = false")

    def run(line):
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(folder)
            return CliRunner().invoke(app, [*line.split(), "--config", "c.toml"], catch_exceptions=False).output

    run(
        "evaluate old.tsv --out results --model mri+logistic --table mri=old_mri.tsv "
        "--external new.tsv --external-table mri=new_mri.tsv"
    )
    run("train old.tsv --from results --out model")
    return folder, run


def test_the_correction_uncovers_atrophy_here_and_in_an_external_cohort(study):
    folder, run = study
    auc = read(folder / "results" / "metrics.tsv").query("metric == 'auc' and pipeline == 'mri+logistic'")
    assert len(auc) == 2 and auc["value"].min() > 0.78
    assert read(folder / "results" / "blocks.tsv")["block"].tolist() == ["mri"]
    report = (folder / "results" / "report.html").read_text()
    assert "corrected for head size (icv)" in report and "stranger" not in report
    assert read(folder / "results" / "unmatched.tsv")["participant_id"].tolist() == ["stranger"]
    assert "stranger" in run("check old.tsv --table mri=old_mri.tsv")


def test_a_saved_model_reads_the_block_from_a_table_or_from_columns(study, quick):
    folder, run = study
    assert not any(str(folder) in (folder / "model" / name).read_text() for name in ("model.json", "run.json"))
    run("predict model new.tsv --out predicted --table mri=new_mri.tsv")
    predicted = read(folder / "predicted" / "predictions.tsv")["p_AD"].to_numpy()
    external = read(folder / "results" / "predictions.tsv").query("split == 'external' and pipeline == 'mri+logistic'")
    assert predicted == pytest.approx(external["p_AD"].to_numpy(), abs=1e-6)
    model, (people, table) = load_model(folder / "model"), measured(40, 1, "q")
    whole = people.merge(table)
    assert model.predict(whole, quick).table["p_AD"].to_numpy() == pytest.approx(predicted, abs=1e-6)
    predict(folder / "model", whole.head(1), folder / "explained", explain=True, settings=quick)
    assert len(list((folder / "explained" / "explanations").iterdir())) == 1
    for new, message in [
        (people.drop(columns="icv"), "Block mri is absent"),
        (people, "Block mri is absent"),
        (whole.drop(columns="icv"), "No row has icv"),
        (whole.assign(icv=whole["icv"] * 1000), "column icv"),
    ]:
        with pytest.raises(InputError, match=message):
            model.predict(new, quick)


def test_an_external_cohort_must_bring_its_own_block(quick):
    (people, table), (outside, theirs) = measured(), measured(40, 1)
    settings = with_tables(quick, tables={"mri": table})
    with pytest.raises(InputError, match="--external-table mri=FILE"):
        evaluate(people, models="mri+logistic", external=outside, settings=settings)
    with pytest.raises(InputError, match="no row has icv"):
        evaluate(people, external=outside.merge(theirs).drop(columns="icv"), settings=settings)


def test_training_from_an_evaluation_needs_the_same_tables(study):
    folder, (_, table) = study[0], measured()
    other = write_cohort(folder, table.assign(insula_thickness=2.5), name="other.tsv")
    with pytest.raises(InputError, match="table mri changed"):
        train(folder / "old.tsv", evaluation=folder / "results", settings=Settings(tables={"mri": other}))


def test_a_loaded_cohort_takes_the_tables_of_the_settings(quick):
    people, table = measured()
    model = train(load_cohort(people), settings=with_tables(quick, tables={"mri": table}))
    assert [part.name for part in model.predictor.parts] == ["clinical", "mri+logistic"]
    prediction = model.predict(people, changed(quick))
    assert "Block mri is absent" in prediction.warnings[0] and len(prediction.table) == 80


def test_a_loaded_cohort_keeps_its_own_table_beside_the_training_settings(quick):
    (people, table), (new, theirs) = measured(), measured(40, 1)  # other people under the same ids
    settings = with_tables(quick, tables={"mri": table})
    model = train(people, model="mri+logistic", settings=settings)
    predicted = model.predict(load_cohort(new, Settings(tables={"mri": theirs})), settings)
    assert predicted.table.equals(model.predict(new.merge(theirs), quick).table)


def test_a_new_person_may_have_a_structure_that_few_have(quick):
    people = records().assign(**{"5th-Ventricle": [1.5, 2.5] + [0] * 58})
    model = train(people, settings=quick)
    assert len(model.predict(people[:1].assign(**{"5th-Ventricle": 35.5}), quick).table) == 1


def test_a_preprocessed_cohort_keeps_its_blocks(tmp_path):
    people, table = measured()
    described = write_cohort(tmp_path / "in", table, {"insula_thickness": {"Units": "mm"}})
    cohort = load_cohort(people, Settings(tables={"mri": described}, blocks={"tests": "score"}))
    writing.write_cohort(cohort, cohort, tmp_path)
    again = load_cohort(tmp_path / "participants.tsv")
    assert again.schema.blocks == cohort.schema.blocks == {"tests": ["score"], "mri": list(table.columns[1:])}
    assert json.loads((tmp_path / "participants.json").read_text())["insula_thickness"]["Units"] == "mm"
    assert again.rows["hippocampus_ml"].tolist() == table["hippocampus_ml"].tolist()


@pytest.mark.parametrize("kind", ["flags", "difference"])
def test_a_copy_of_the_label_that_is_spread_over_blocks_is_asked_about(quick, kind):
    people, random = records(120, effect=0.5), np.random.default_rng(1)
    ill, is_early, noise = people["diagnosis"] == "AD", random.random(120) < 0.5, random.normal(0, 10, 120)
    first, second = (ill & is_early, ill & ~is_early) if kind == "flags" else (noise, noise + np.where(ill, 3, 0))
    people, settings = people.assign(first=first, second=second), with_tables(quick, blocks={"lab": "second"})
    checked = check(people, settings=settings)
    assert {question.column for question in checked.questions} == {"first", "second"}
    assert not any("will leave it out" in remark for remark in checked.remarks)
    with pytest.raises(InputError, match="not all in one block"):
        evaluate(people, settings=settings)


def test_a_block_of_noise_that_few_controls_have_is_no_copy_and_gains_nothing(quick):
    people, random = records(240, effect=0), np.random.default_rng(1)
    is_measured = (people["diagnosis"] == "AD") | (people.index % 14 == 0)
    people["marker"] = np.where(is_measured, random.normal(size=240), np.nan)
    result = evaluate(people, settings=with_tables(quick, blocks={"lab": "marker"}))
    assert result.metric("auc")["value"] < 0.6 and result.blocks["participants"].tolist() == [is_measured.sum()]
    assert result.audit.query("subject == 'marker'")["check"].tolist() == ["missingness"]


def test_a_block_that_only_patients_have_is_not_passed_over_in_silence(quick):
    people, settings = records(), with_tables(quick, blocks={"lab": "score"})
    people.loc[people["diagnosis"] == "CN", "score"] = np.nan
    audit = evaluate(people, settings=settings).audit.set_index("check")
    assert "Too few have lab (0 CN, 30 AD)" in audit.loc["scarce_input", "finding"]
    assert audit.loc["scarce_input", "finding"] in check(people, settings=settings).remarks
    for command, asked in ((evaluate, {"models": "lab+logistic"}), (train, {"model": "lab+logistic"})):
        with pytest.raises(InputError, match="CN has 0 usable participants with the block lab"):
            command(people, **asked, settings=settings)


def test_a_new_person_without_a_head_size_is_named_in_a_warning(quick):
    (people, table), (new, theirs) = measured(), measured(6, 1)
    model = train(people, model="mri+logistic", settings=with_tables(quick, tables={"mri": table}))
    new.loc[4, "icv"] = np.nan
    prediction = model.predict(new.merge(theirs), quick)
    assert any(warning.startswith("icv: it is missing in rows 4, so") for warning in prediction.warnings)
    assert model.lacking(prediction.cohort)["icv"].tolist() == [False] * 4 + [True, False]


def test_the_report_names_the_field_of_a_block_that_carries_the_ensemble(quick, tmp_path):
    people = records(200, effect=1.5)
    people.loc[:29, "score"] = np.nan
    result = evaluate(people, tmp_path / "out", settings=with_tables(quick, blocks={"lab": "score"}))
    shifts = result.explanations["fields"].set_index("field")["shift"]
    # With a gap of 1.5 deviations, the true log odds are 1.5 (score - 0.75).
    assert shifts["score"] == pytest.approx(1.5 * (people["score"] - 0.75).abs().mean(), rel=0.3)
    report = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "The field that weighs most: score." in report
    assert "30 visits lacked the block lab" in report and "No other value was missing" in report


@pytest.mark.parametrize(
    ("model", "has_record"), [("clinical+lab+pearson+logistic", True), ("lab+pearson+logistic", False)]
)
def test_what_reads_a_block_is_not_called_the_record_alone(quick, tmp_path, model, has_record):
    """Only the block tells the diagnosis."""
    people = records(80, effect=2.5).drop(columns=["participant_id", *([] if has_record else ["age", "sex"])])
    table = series_cohort(tmp_path, np.random.default_rng(0).normal(size=(80, 60, 4)), **people)
    settings = with_tables(quick, blocks={"lab": "score"})
    result = evaluate(table, models=model, settings=settings)
    probes = result.probes.set_index("probe")["auc"]
    unscanned = evaluate(table, models=model.replace("+pearson", ""), settings=settings).metric("auc")["value"]
    assert "the record alone" not in probes and probes["without scans"] == pytest.approx(unscanned) and unscanned > 0.9
    finding = result.audit.set_index("check").loc["added_value", "finding"]
    inputs = "clinical fields and the block lab" if has_record else "the block lab"
    assert finding.startswith(f"Without scans, on {inputs}, {model} gives an AUC of {unscanned:.2f}")


def test_the_record_alone_is_clinical_where_the_primary_pipeline_reads_only_scans(quick, tmp_path):
    people = records(80).drop(columns="participant_id")
    table = series_cohort(tmp_path, np.random.default_rng(0).normal(size=(80, 60, 4)), **people)
    result = evaluate(table, models="pearson+logistic", settings=with_tables(quick, blocks={"lab": "score"}))
    alone = result.probes.set_index("probe").loc["the record alone", "auc"]
    assert result.blocks["clinical"].tolist() == pytest.approx([alone, alone]) and alone < 0.7
