"""Models that a release stored must open, and predict the same, in every later one.

format1/ holds a simulated cohort of three, and small models with the predictions that they gave for it.
"""

from pathlib import Path

import numpy as np
import pytest
from making import read

from neurocause import load_model

STORED = Path(__file__).with_name("format1")


@pytest.mark.parametrize("name", sorted(path.parent.name for path in STORED.glob("*/model.json")))
def test_a_version_one_model_predicts_as_it_did(name, quick):
    found = load_model(STORED / name).predict(STORED / "cohort" / "participants.tsv", quick).table
    expected = read(STORED / name / "expected.tsv")
    np.testing.assert_allclose(found.filter(regex="^p_"), expected.filter(regex="^p_"), atol=1e-4)
    assert found["prediction_set"].tolist() == expected["prediction_set"].tolist()
