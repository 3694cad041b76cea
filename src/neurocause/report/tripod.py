"""The items of TRIPOD+AI (Collins et al. 2024, BMJ 385:e078378): what a run's report supplies, and what is left."""

import pandas as pd

from neurocause.evaluation.result import Evaluation


def checklist(result: Evaluation) -> pd.DataFrame:
    """tripod.tsv. An item that the report cannot help with has an empty `report`."""
    schema, has_external = result.cohort.schema, result.external is not None
    tested = set(result.subgroups["by"][~result.subgroups["group"].astype(str).str.startswith("matched")])
    by_site = "Results by site" if "site" in tested else ""
    by_sex = "Results by sex" if "sex" in tested else ""
    external, if_external = (
        ("Table 1 sets the cohorts side by side", "") if has_external else ("", "Not needed without an external cohort")
    )
    output = "Probabilities, and the rule that decides" if not schema.outcome else "Methods: what is predicted"
    curves = ", decision curves" if len(result.decision_curves) else ""
    items = [
        ("1, 2", "Title and abstract", "", "Both, naming the population and the outcome"),
        (
            "3, 4",
            "Background and objectives",
            "",
            "The clinical need, who would use the model, known inequalities, your aims",
        ),
        ("5", "Data", "", "Their source, how representative they are, and their dates"),
        (
            "6",
            "Participants",
            "Table 1 counts each site" if schema.site else "",
            "The setting, eligibility and treatments",
        ),
        (
            "7",
            "Data preparation",
            "Exclusions, and how each column was used",
            "What was done before neurocause read the data",
        ),
        (
            "8",
            "Outcome",
            "Methods: its column and any description",
            "How, when and by whom it was assessed, and whether blind",
        ),
        ("9", "Predictors", "Methods and Table 1", "Why these, how and when they were measured, and whether blind"),
        ("10", "Sample size", "", "Why it is enough"),
        ("11", "Missing data", "Counts in Table 1; their handling in Methods", "Why they are missing"),
        ("12a–c", "Building and validating the model", "Methods; run.json has every setting", "Why this model"),
        ("12d", "Differences between centres", by_site, "" if by_site else "Whether there are any"),
        ("12e", "Measures of performance", "Methods", ""),
        ("12f, 24", "Updating the model", "None was done", ""),
        ("12g", "How predictions were made", "Methods: the software and its version", ""),
        ("13", "Class imbalance", "Methods" if not schema.outcome else "Does not apply", ""),
        ("14", "Fairness", by_sex, "Which groups matter, and what you did for them"),
        ("15", "The model's output", output, "Any threshold that you recommend"),
        (
            "16",
            "Training against evaluation data",
            external,
            if_external or "Differences in setting, eligibility and definitions",
        ),
        ("17", "Ethical approval", "", "The committee, and consent"),
        ("18", "Open science", "", "Funding, interests, protocol, registration, and access to data and code"),
        ("19", "Patient and public involvement", "", "Any, or that there was none"),
        ("20a", "Flow of participants", "The diagram, from your table on", "Those who never reached the table"),
        ("20b", "Their characteristics", "Table 1", "Any that are not among the inputs, and key dates"),
        ("20c", "The evaluation cohort's", external, if_external),
        ("21", "Numbers in each analysis", "The diagram, and each table's participants", ""),
        ("22", "The model itself", "", "Save it with train, and say who may have it"),
        ("23a", "Performance", f"Discrimination and calibration with intervals{curves}", ""),
        ("23b", "Performance across centres", by_site, "" if by_site else "Any differences"),
        ("25, 26", "Interpretation and limitations", "The warnings, and “Is it real?”", "Your discussion"),
        ("27", "Use in care", "", "What to do with poor inputs, what users must know, and next steps"),
    ]
    return pd.DataFrame(items, columns=["item", "topic", "report", "authors"])
