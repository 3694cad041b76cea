"""A methods paragraph, from what an evaluation really ran."""

from collections.abc import Iterator

import neurocause
from neurocause.evaluation.metrics import RESAMPLES
from neurocause.evaluation.result import Evaluation
from neurocause.explain.connections import PERMUTATIONS
from neurocause.explain.maps import SMOOTHING_MM
from neurocause.explain.result import Explanation
from neurocause.report.headline import listed, scheme


def methods_paragraph(result: Evaluation, explanation: Explanation) -> str:
    return " ".join([*_data(result), *_training(result), *_statistics(result), *_explanations(explanation)])


def _data(result: Evaluation) -> Iterator[str]:
    cohort = result.cohort
    people = cohort.rows.groupby("diagnosis")["participant_id"].nunique()
    yield (
        f"We analysed {len(cohort.rows)} visits of {len(set(cohort.participants))} {'simulated ' * cohort.simulated}"
        f"participants ({', '.join(f'{people[name]} {name}' for name in cohort.schema.classes)}) with neurocause "
        f"{neurocause.__version__}."
    )
    if dropped := len(cohort.excluded.index.difference(cohort.rows.index)):
        yield f"Another {dropped} visits were excluded."
    if made := list(cohort.schema.prepared):
        yield f"neurocause preprocessed the scans behind {listed(made)}."
    used = {name for names in result.predictions["inputs"].unique() for name in names.split("+")}
    copies = set(result.audit.query("check == 'label_copy'")["subject"])
    described = {
        "t1w": "T1 volumes",
        "bold": "maps of BOLD amplitude",
        "timeseries": f"series of {len(cohort.schema.regions)} regions",
        "record": f"clinical fields ({', '.join(name for name in cohort.schema.features if name not in copies)})",
        "notes": "clinical notes",
    }
    yield f"The inputs were {listed([text for name, text in described.items() if name in used])}."
    if (result.audit["check"] == "summaries").any():
        yield f"Records were also summarised as text by {result.settings.llm or 'a template'}."


def _training(result: Evaluation) -> Iterator[str]:
    settings, members = result.settings, result.pipelines["members"].iloc[0]
    made_of = f", a weighted sum of the log odds of {listed(members)}" if members else ""
    yield f"The primary pipeline, fixed beforehand, was {result.primary}{made_of}."
    if settings.preset == "paper":
        yield "Models followed their papers' printed settings."
    external = (
        f", and after training on everyone in an external cohort of {len(set(result.external.participants))}"
        if result.external
        else ""
    )
    yield (
        f"It was tested in {scheme(result, 'cv')} (seed {settings.seed}), with no participant on both sides of a "
        f"split{external}. Scaling, tuning, early stopping and calibration used training rows only."
    )
    adjusted = result.audit.query("check == 'adjustment'")["subject"]
    if settings.adjust and len(adjusted):
        yield (
            f"Within each training fold we adjusted for {adjusted.iloc[0]}, as covariates and by overlap weights or, "
            "for networks and forests, matched samples."
        )
    else:
        yield "No adjustment was made for recorded confounders."
    if settings.infer_sites:
        yield "Clusters of similar scans were adjusted for as unrecorded sites."


def _statistics(result: Evaluation) -> Iterator[str]:
    averaged = ", averaged over classes against the rest" if len(result.cohort.schema.classes) > 2 else ""
    yield (
        f"The AUC was computed on pooled test predictions{averaged}, with 95% Wilson intervals whose variance "
        f"came from {RESAMPLES:,} resamples of participants."
    )
    names = {
        "corrected t-test": "Nadeau and Bengio's corrected t-test over folds",
        "paired bootstrap": "a paired bootstrap",
    }
    if tests := [names[test] for test in result.comparisons["test"].unique()]:
        yield f"Pipelines were compared by {listed(tests)}, with Holm's correction."
    if result.settings.permutations:
        within = " within sites" * bool(result.cohort.has("site").any())
        yield f"The pipeline was also refitted to {result.settings.permutations} shuffles of the labels{within}."


def _explanations(found: Explanation) -> Iterator[str]:
    if "connections" in found.sources:
        beyond = f" with {listed(found.covariates)} as covariates" if found.covariates else ""
        yield (
            f"Connections were ranked by what they add to the gap between the classes in "
            f"{found.sources['connections']}, and tested by regression on the diagnosis{beyond}, "
            f"corrected by the largest statistic over {PERMUTATIONS} permutations."
        )
    if "peaks" in found.sources:
        yield f"The attribution map is the mean gradient of {found.sources['peaks']}, smoothed by {SMOOTHING_MM:g} mm."
