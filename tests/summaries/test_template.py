import numpy as np

from neurocause.cohort.columns import Column, Description
from neurocause.summaries.template import render


def column(role="feature", numeric=True, **described):
    return Column(role=role, reason="", numeric=numeric, described=Description(**described))


def test_fields_are_decoded_under_the_papers_headings_and_gaps_are_skipped():
    columns = {
        "hyperten": column(numeric=False, description="Hypertension", levels={"0": "absent", "1": "present"}),
        "bmi": column(),
        "age": column(units="years"),
        "mmse": column(description="Mini-Mental State Examination, 0 to 30"),
        "cdr": column("label_source"),
    }
    assert render({"hyperten": "0", "bmi": np.nan, "age": 74.0, "mmse": 29.0, "cdr": 1.0}, columns) == [
        ("age", "Basic information", "Age is 74 years."),
        ("hyperten", "Medical history and neurological assessment", "Hypertension is absent."),
        ("mmse", "Medical history and neurological assessment", "Mini-Mental State Examination is 29."),
    ]
