import numpy as np
import pandas as pd
import pytest
from making import changed, edited, read, records, write_cohort

from neurocause import InputError, evaluate, load_model, predict, train
from neurocause.cohort.cohort import Schema
from neurocause.prediction.prevalence import parse_prevalence
from neurocause.prediction.reasons import reasons_for
from neurocause.report.person import input_totals

SCHEMA, SHARES = Schema({}, ["CN", "MCI", "AD"]), np.array([0.5, 0.3, 0.2])


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("0.7,0.2,0.1", [0.7, 0.2, 0.1]),
        ("ad=10%, MCI=0.2", [0.7, 0.2, 0.1]),
        ({"AD": 0.6}, [0.25, 0.15, 0.6]),
        (0.1, [0.9, 0.06, 0.04]),
    ],
)
def test_a_prevalence_is_read_in_each_of_its_forms(given, expected):
    np.testing.assert_allclose(parse_prevalence(given, SCHEMA, SHARES), expected)


@pytest.mark.parametrize(
    "given", ["10", "0", "0.5,0.5", "0.5,0.4,0.4", "AD=0.1,AD=0.2", "AD=0.1,0.9", "nan", "", "FTD=0.1"]
)
def test_an_impossible_prevalence_is_refused(given):
    with pytest.raises(InputError):
        parse_prevalence(given, SCHEMA, SHARES)


def test_train_from_fits_what_was_evaluated_and_keeps_its_performance(tmp_path, quick):
    table = write_cohort(
        tmp_path / "a", records(90).assign(diagnosis=lambda r: r["diagnosis"].where(r.index > 5, "MCI"))
    )
    external = write_cohort(tmp_path / "b", records(40, seed=1, prefix="q").drop(columns="age"))
    settings = changed(quick, seed=7, estimators={"clinical": {"inner_folds": 3}})
    result = evaluate(table, tmp_path / "e", classes="CN,AD", external=external, settings=settings)
    here = type(quick)(cache=quick.cache, progress=False, jobs=1)
    train(table, tmp_path / "m", evaluation=tmp_path / "e", settings=here)

    found = predict(tmp_path / "m", external, tmp_path / "p", settings=quick).table
    expected = result.predictions.query("pipeline == 'clinical' and split == 'external'")
    np.testing.assert_allclose(found["p_AD"], expected["p_AD"], atol=1e-9)
    assert load_model(tmp_path / "m").performance["metrics"]["value"][0] == pytest.approx(result.metric("auc")["value"])

    rare = predict(tmp_path / "m", external, tmp_path / "p", prevalence=0.1, settings=quick).table
    np.testing.assert_allclose(rare["p_AD"] / rare["p_CN"], found["p_AD"] / found["p_CN"] / 9)
    assert rare["predicted_balanced"].equals(found["predicted_balanced"])
    assert (rare["predicted"] == "AD").equals(rare["p_AD"] > 0.5)
    balanced = result.operating_points.query("pipeline == 'clinical' and split == 'cv' and decision == 'balanced'")
    sensitivity, specificity = balanced.set_index("metric")["value"][["sensitivity", "specificity"]]
    ppv = 0.1 * sensitivity / (0.1 * sensitivity + 0.9 * (1 - specificity))
    assert read(tmp_path / "p" / "predictive_values.tsv")["ppv"][1] == pytest.approx(ppv)

    for options, message in [
        ({"settings": changed(here, seed=1)}, "seed differs"),
        ({"model": "voxels"}, "did not evaluate voxels"),
        ({"evaluation": tmp_path / "m"}, "not a folder that"),
        ({"cohort": edited(table, tmp_path / "c", lambda rows: rows[1:])}, "its table changed"),
    ]:
        with pytest.raises(InputError, match=message):
            train(**{"cohort": table, "evaluation": tmp_path / "e", "settings": here} | options)


@pytest.fixture(scope="module")
def ensemble(simulated, quick):
    return train(
        simulated, settings=changed(quick, estimators={"ensemble": {"members": ["voxels", "pearson+svm", "clinical"]}})
    )


def test_an_ensemble_predicts_from_whatever_a_person_has_and_flags_strangers(ensemble, simulated, quick, tmp_path):
    def newcomers(rows):
        rows = rows[:5].copy()
        rows.loc[[0, 1], "t1w"], rows.loc[[1, 2], "timeseries"], rows.loc[2, ensemble.fields] = None, None, None
        series = pd.read_csv(rows["timeseries"][4], sep="\t")
        series.add(5 * series.iloc[:, 0], axis=0).to_csv(tmp_path / "odd.tsv", sep="\t", index=False)
        rows.loc[3, "age"], rows.loc[4, "timeseries"] = 20, str(tmp_path / "odd.tsv")
        return rows

    table = ensemble.predict(edited(simulated, tmp_path, newcomers), quick).table
    assert table["inputs"].tolist()[:4] == ["timeseries+record", "record", "t1w", "t1w+timeseries+record"]
    assert table["unusual"].tolist() == ["inputs", "inputs", "inputs", "age", "timeseries"]


def test_a_persons_reasons_add_up_to_the_change_in_their_log_odds(ensemble, simulated, quick):
    prediction = ensemble.predict(simulated, quick)
    totals = []
    for row in range(6):
        reasons = reasons_for(
            ensemble,
            [part.extract(prediction.X, quick)[[row]] for part in ensemble.predictor.parts],
            np.array([-1, 0, 1]),
        )
        scans = reasons.volumes["t1w"], reasons.edges["timeseries"]
        totals.append(reasons.fields.sum() + sum(each.shares.sum() for each in scans))
    odds = np.log(prediction.table["p_AD"] / prediction.table["p_CN"])[:6]
    assert np.ptp(odds - totals) < 0.05 * np.ptp(odds)
    by_input = input_totals(reasons, ensemble.schema)
    assert list(by_input.index) == ["Clinical fields", "T1 scans", "fMRI series"]
    assert by_input.sum() == pytest.approx(totals[-1])
