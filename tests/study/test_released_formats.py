"""Models that a release stored must open, and predict the same, in every later one.

format1/ holds a simulated cohort of three, and small models with the predictions that they gave for it.
"""

from pathlib import Path

import numpy as np
import pytest
from making import edited, read

from neurocause import InputError, load_model

STORED = Path(__file__).with_name("format1")


@pytest.mark.parametrize("name", sorted(path.parent.name for path in STORED.glob("*/expected.tsv")))
def test_a_version_one_model_predicts_as_it_did(name, quick):
    try:
        found = load_model(STORED / name).predict(STORED / "cohort" / "participants.tsv", quick).table
    except InputError as error:
        if "Cannot load medblip's language_model" not in str(error):
            raise
        pytest.skip(str(error))
    expected = read(STORED / name / "expected.tsv")
    np.testing.assert_allclose(found.filter(regex="^p_"), expected.filter(regex="^p_"), atol=1e-4)
    assert found["prediction_set"].tolist() == expected["prediction_set"].tolist()


def test_a_version_one_model_keeps_its_preprocessing_and_performance():
    made = load_model(STORED / "preprocessing").schema.prepared["timeseries"]
    assert (made.routes, made.settings.smoothing_mm, made.atlas.names) == (["raw"], 6, [*"123456"])
    assert not made.settings.warp
    assert load_model(STORED / "ensemble").performance["confusion"].sum(axis=1).tolist() == pytest.approx([1, 1, 1])


def test_a_version_one_model_decides_and_refuses_as_a_new_one_does(quick, tmp_path):
    table, model = STORED / "cohort" / "participants.tsv", load_model(STORED / "tangent+svm")
    found = model.predict(table, quick).table
    assert found["predicted_balanced"].equals(read(STORED / "tangent+svm" / "expected.tsv")["predicted"])
    assert ("p_" + found["predicted"]).equals(found.filter(regex="^p_").idxmax(axis=1))
    with pytest.raises(InputError, match="column age"):
        load_model(STORED / "clinical").predict(edited(table, tmp_path, lambda r: r.assign(age=r["age"] * 12)), quick)
