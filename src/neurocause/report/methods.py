"""A methods paragraph, from what an evaluation really ran."""

from collections.abc import Iterator

import pandas as pd

import neurocause
from neurocause.cohort.cohort import Cohort, MatrixSchema, Schema
from neurocause.cohort.columns import MATRICES, NOTES, is_measured
from neurocause.cohort.outcome import Outcome
from neurocause.errors import some
from neurocause.evaluation.metrics import RESAMPLES
from neurocause.evaluation.result import Evaluation
from neurocause.explain.connections import PERMUTATIONS
from neurocause.explain.maps import SMOOTHING_MM
from neurocause.explain.result import Explanation
from neurocause.features.inputs import file_inputs
from neurocause.models.adapter import OWN
from neurocause.models.effects import ABOVE_MEAN, BELOW_MEAN
from neurocause.report.headline import scheme
from neurocause.report.words import input_name, listed, when
from neurocause.tasks.survival import CENSORED, COMPETING, EVENT

_MAX_FIELDS = 15  # Table 1 has them all


def methods_paragraph(result: Evaluation, explanation: Explanation) -> str:
    """A Methods paragraph for a paper, on what was done to get an evaluation's `result` and its `explanation`."""
    outcome = result.cohort.schema.outcome
    people, statistics = (
        (_outcome(result, outcome), _amount_metrics(result, outcome)) if outcome else (_people(result), _aucs(result))
    )
    parts = (
        people,
        _inputs(result),
        _training(result),
        statistics,
        _statistics(result),
        _explanations(explanation, outcome),
    )
    return " ".join(sentence for part in parts for sentence in part)


def _outcome(result: Evaluation, outcome: Outcome) -> Iterator[str]:
    cohort, schema = result.cohort, result.cohort.schema
    kind = "simulated participants" if cohort.simulated else "participants"
    people = f"{len(set(cohort.participants))} {kind}"
    yield f"We analysed {len(cohort.rows)} visits of {people} with neurocause {neurocause.__version__}."
    if dropped := len(cohort.excluded.index.difference(cohort.rows.index)):
        yield f"Another {dropped} visits were excluded."
    yield f"The outcome was the table's column {' with '.join(_defined(name, schema) for name in outcome.columns)}."
    if outcome.event is None:
        yield "The 90% prediction intervals are conformal, from the errors of held-out training rows."
        return
    counts = cohort.rows.groupby(outcome.event)["participant_id"].nunique().reindex(range(3), fill_value=0)
    competing = f", {counts[COMPETING]} a competing event first," if counts[COMPETING] else ""
    yield f"{counts[EVENT]} had the event{competing} and {counts[CENSORED]} were censored."
    yield (
        "Models estimated proportional hazards"
        + (" for each cause, from which the cumulative incidence of the event was derived." if competing else ".")
    )


def _defined(name: str, schema: Schema) -> str:
    described = schema.columns[name].described
    meanings = [f"{code}: {meaning}" for code, meaning in described.levels.items() if meaning]
    definition = "; ".join(filter(None, [described.description.rstrip("."), described.units, *meanings]))
    return f"{name} ({definition})" if definition else name


def _amount_metrics(result: Evaluation, outcome: Outcome) -> Iterator[str]:
    settings = result.settings
    averaged = ", and averaged over repeats" if settings.repeats > 1 else ""
    yield f"Metrics were computed on the pooled test predictions{averaged}."
    if outcome.event:
        yield (
            f"The C-index is Uno's, for the risk by {when(outcome.horizons[-1], result.cohort.schema)} and up to then, "
            "with competing events as censoring. The time-dependent AUC, Brier score and calibration count those with "
            "a competing event among those without the event. All are weighted by the inverse of the Kaplan-Meier "
            "probability of being uncensored. Observed risks are Aalen-Johansen estimates."
        )
    is_single = settings.holdout and settings.repeats == 1
    enlarged = "" if is_single else ", enlarged by the measured instability of training"
    yield f"The 95% intervals come from each metric's influence function{enlarged}."
    if len(result.comparisons):
        yield "Pipelines were compared by paired tests on those, with Holm's correction."


def _people(result: Evaluation) -> Iterator[str]:
    cohort = result.cohort
    people = cohort.rows.groupby("diagnosis")["participant_id"].nunique()
    kind = "simulated participants" if cohort.simulated else "participants"
    yield (
        f"We analysed {len(cohort.rows)} visits of {len(set(cohort.participants))} {kind} "
        f"({', '.join(f'{people[name]} {name}' for name in cohort.schema.classes)}) with neurocause "
        f"{neurocause.__version__}."
    )
    if (converters := people.sum() - len(set(cohort.participants))) > 0:
        yield f"Those whose diagnosis changed between visits count in each of their classes ({converters} more)."
    if dropped := len(cohort.excluded.index.difference(cohort.rows.index)):
        yield f"Another {dropped} visits were excluded."
    schema, source = cohort.schema, cohort.reading["columns"].get("diagnosis", "diagnosis")
    described = schema.columns["diagnosis"].described
    meanings = [
        f"{name}: {schema.levels[name]}" for name in schema.classes if schema.levels.get(name, name) not in ("", name)
    ]
    definition = "; ".join(filter(None, [described.description.rstrip("."), described.units, *meanings]))
    yield f"The label was the table's column {source}" + (f" ({definition})." if definition else ", as given.")
    if schema.positive:
        yield f"The positive class was {schema.positive}."
    if cohort.dropout_weights is not None:
        yield "Probabilities and metrics were weighted to stand for those who died or dropped out as well."


def _inputs(result: Evaluation) -> Iterator[str]:
    """Those of the primary pipeline."""
    cohort, ours = result.cohort, result.predictions[result.predictions["pipeline"] == result.primary]
    used = {name for names in ours["inputs"].unique() for name in names.split("+")}
    shares = result.fields[result.fields["used"] > 0].set_index("field")["used"].drop(NOTES, errors="ignore")
    described = _input_names(cohort, shares)
    yield f"The inputs of {result.primary} were {listed([text for name, text in described.items() if name in used])}."
    if made := [described[name] for name in cohort.schema.prepared if name in used]:
        yield f"neurocause made the {listed(made)} from the scans."
    if cohort.schema.has_anatomy and any(map(is_measured, used)):
        atlas = cohort.schema.prepared["t1w"].atlas
        regions = f", and the volumes of an atlas's {len(atlas.names)} regions" if atlas else ""
        yield (
            "Each T1 was warped nonlinearly to the ICBM152 2009a template and divided into tissue fractions, which "
            f"gave modulated maps of grey matter, the volumes of the tissues{regions}."
        )
    models = {name.partition("[")[0] for name in result.pipelines["members"].iloc[0] or [result.primary]}
    if (result.audit["check"] == "summaries").any() and any(name.startswith("mediad") for name in models):
        yield f"Records were also summarised as text by {result.settings.llm or 'a template'}."
    if "timeseries" in used:
        yield from result.audit.query("check == 'scan_length'")["finding"]
    without_block = {block: ~cohort.has_any(own) for block, own in cohort.schema.blocks.items() if block in used}
    for block, rows in without_block.items():
        if rows.any():
            yield f"{rows.sum()} visits lacked the block {block}, and only models that can do without it took them."
    if len(shares):
        gaps, handling = cohort.rows[shares.index].isna(), "counted as the training mean"
        for block in without_block:  # such a visit is not filled in
            gaps.loc[without_block[block], gaps.columns.intersection(cohort.schema.blocks[block])] = False
        other = "other " if any(rows.any() for rows in without_block.values()) else ""
        if any(name.startswith("mediad") for name in models):
            handling += " in regressions and was masked in MediAD's network"
        elif result.pipelines["model"].iloc[0] == OWN:
            handling += ", or as the commonest category"
        elif models == {"neurosymad"}:
            handling = "set off none of the model's rules"
        yield (
            f"{gaps.any(axis=1).sum()} visits lacked a value in one or more of these fields. They were kept, and a "
            f"missing value {handling}."
            if gaps.any(axis=None)
            else f"No {other}value was missing in these fields in this cohort."
        )
    scans = [name for name in file_inputs(cohort.schema) if name in used]
    if lacking := (~cohort.rows[scans].notna().all(axis=1)).sum():
        yield f"{lacking} visits lacked a scan, and were predicted only by the models that could do without it."


def _input_names(cohort: Cohort, shares: pd.Series) -> dict[str, str]:
    """Words for each input. `shares` has the share of folds that used each field."""
    schema = cohort.schema
    names = {name: f"the files of column {name}" for name in file_inputs(schema)}
    names |= {name: input_name(name, schema) for name in schema.volume_columns}
    names |= {"timeseries": f"series of {len(schema.regions)} regions", MATRICES: _matrices(schema.matrices)}
    clinical = shares[shares.index.isin(schema.clinical_columns)]
    fields = [str(name) if share == 1 else f"{name} in {share:.0%} of folds" for name, share in clinical.items()]
    names |= {"record": f"clinical fields ({some(fields, _MAX_FIELDS)})", NOTES: "clinical notes"}
    for block, own in schema.blocks.items():
        names[block] = f"the block {block} ({shares.index.isin(own).sum()} measures)"
    return names


def _matrices(matrices: MatrixSchema | None) -> str:
    if matrices is None:
        return ""
    values = "as correlations" if matrices.scale == "r" else "as stored"
    direction = f", with the files' {matrices.source_axis} as sources" if matrices.directed else ""
    return f"ready-made connectivity matrices of {len(matrices.regions)} regions ({values}{direction})"


def _training(result: Evaluation) -> Iterator[str]:
    settings, members = result.settings, result.pipelines["members"].iloc[0]
    outcome = result.cohort.schema.outcome
    made_of = f", a weighted sum of the {'scores' if outcome else 'log odds'} of {listed(members)}" if members else ""
    yield f"The primary pipeline was {result.primary}{made_of}."
    if settings.preset == "paper":
        yield "Models followed their papers' printed settings."
    groups = "".join(f" or {name}" for name in result.cohort.schema.with_role("group"))
    yield (
        f"It was tested in {scheme(result, 'cv')} (seed {settings.seed}), with no participant{groups} on both sides of "
        "a split. Scaling, tuning and calibration used training rows only."
    )
    if outside := result.external:
        gaps = outside.rows.reindex(columns=result.fields["field"][result.fields["used"] > 0]).isna().any(axis=1)
        yield (
            f"It was also trained on everyone and tested in an external cohort of {len(set(outside.participants))} "
            f"participants, from which {len(outside.excluded.index.difference(outside.rows.index))} visits were "
            f"excluded and in which {gaps.sum()} visits lacked one or more of its fields."
        )
    if not outcome:
        yield "No class was oversampled, and probabilities were calibrated to the classes' shares."
        yield (
            "The predicted class was the most probable one."
            if settings.decision == "most-probable"
            else "The predicted class was the one whose probability most exceeded its share of the training rows."
        )
    adjusted = result.audit.query("check == 'adjustment'")["subject"]
    if settings.adjust and len(adjusted):
        further = "" if outcome else " and by overlap weights or, for networks and forests, matched samples"
        yield f"Within each training fold we adjusted for {adjusted.iloc[0]}, as covariates{further}."
    else:
        yield "No adjustment was made for recorded confounders."
    if "scanner_groups" in set(result.audit["check"]):
        yield "Groups of T1 scans with clearly different textures were adjusted for as unrecorded scanners."
    if settings.infer_sites:
        yield "Clusters of similar scans were adjusted for as unrecorded sites."


def _aucs(result: Evaluation) -> Iterator[str]:
    averaged = ", averaged over classes against the rest" if len(result.cohort.schema.classes) > 2 else ""
    settings = result.settings
    is_single = settings.holdout and settings.repeats == 1
    is_rescaled = not (settings.leave_site_out or settings.holdout)
    where = "on the test predictions" + (", pooled with each fold's log odds put on one scale" if is_rescaled else "")
    training = (
        "" if is_single else " Variances over several splits were enlarged by the measured instability of training."
    )
    averaged += ", and averaged over repeats" if settings.repeats > 1 else ""
    yield (
        f"The AUC was computed {where}{averaged}. The 95% intervals are Wilson's, with DeLong's variance for the "
        f"AUC and that of {RESAMPLES:,} resamples for other metrics.{training}"
    )
    yield (
        "Calibration is given for each class by the Brier score, the slope, and the intercept at a slope of one, with "
        "intervals from influence functions. Decision curves give the net benefit."
    )
    if len(result.comparisons):
        yield "Pipelines were compared by DeLong's paired test, with Holm's correction."


def _statistics(result: Evaluation) -> Iterator[str]:
    if result.blocks["gain"].notna().any():
        yield (
            f"What an input adds is the {result.scoring.title} of the clinical model stacked with a model of that "
            "input, less that of the clinical model alone, among those who had the input."
        )
    if result.settings.permutations:
        within = " within sites" if result.cohort.sites.notna().any() else ""
        yield f"The pipeline was also refitted to {result.settings.permutations} shuffles of the labels{within}."


def _explanations(found: Explanation, outcome: Outcome | None) -> Iterator[str]:
    if "connections" in found.sources:
        beyond = f" with {listed(found.covariates)} as covariates" if found.covariates else ""
        sides, tested = (
            ("the classes", "the diagnosis") if outcome is None else ("low and high outcomes", "the outcome")
        )
        if outcome and outcome.event:
            sides, tested = "those with and without the event", "the event's martingale residuals"
        yield (
            f"Connections were ranked by what they add to the gap between {sides} in "
            f"{found.sources['connections']}, and tested by regression on {tested}{beyond}, "
            f"corrected by the largest statistic over {PERMUTATIONS} permutations."
        )
    if "effects" in found.tables:
        unit = f"changes in {outcome.score_unit}" if outcome else "log odds"
        yield f"Effects of fields are penalised {unit} per standard deviation, averaged over folds, and descriptive."
        if found.tables["effects"]["change"].isin([ABOVE_MEAN, BELOW_MEAN]).any():
            yield "A skewed field was fitted as a curve, and its step lies between the mean and its long tail."
    if "peaks" in found.sources:
        yield f"The attribution map is the mean gradient of {found.sources['peaks']}, smoothed by {SMOOTHING_MM:g} mm."
