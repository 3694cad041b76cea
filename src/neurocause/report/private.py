"""The page of an evaluation that names participants, and so is not for sharing."""

from neurocause.cohort.cohort import KEYS
from neurocause.evaluation.result import Evaluation
from neurocause.report.page import readable, render_page

_MAX_LISTED = 500


def private_page(result: Evaluation, twins: list[list[str]]) -> str:
    rows = result.predictions[result.predictions["pipeline"] == result.primary]
    own = [row[f"p_{row['diagnosis']}"] for row in rows.to_dict("records")]
    people = rows.assign(p_diagnosis=own).groupby([*KEYS, "split", "diagnosis"], as_index=False)
    people = people.agg(
        predicted=("predicted", lambda each: each.mode()[0]),
        p_diagnosis=("p_diagnosis", "mean"),
        inputs=("inputs", "first"),
    )
    cohorts = {"the cohort": result.cohort, "the external cohort": result.external}
    return render_page(
        "private.html",
        simulated=result.cohort.simulated,
        primary=result.primary,
        twins=twins,
        excluded={name: readable(cohort.excluded) for name, cohort in cohorts.items() if cohort},
        people=readable(people.nsmallest(_MAX_LISTED, "p_diagnosis")),
        unlisted=max(len(people) - _MAX_LISTED, 0),
    )
