"""An evaluation's result in plain sentences. They are about the primary pipeline, whatever scored best."""

import numpy as np

from neurocause.evaluation.result import Evaluation
from neurocause.evaluation.subgroups import MATCHED, TELLING_CHANGE
from neurocause.features.scanner_groups import SCANNER
from neurocause.report.words import listed, number, when
from neurocause.tasks.survival import by_horizon

_MAX_NAMED = 5


def headline(result: Evaluation) -> list[str]:
    """A paragraph per split: the internal test, then the external one if there is any."""
    return [paragraph(result, split) for split in result.metrics["split"].unique()]


def paragraph(result: Evaluation, split: str) -> str:
    further = _of_amounts(result, split) if result.cohort.schema.outcome else _of_decisions(result, split)
    carried_by = "" if split == "external" else carriers(result)
    return main_sentence(result, split) + further + caveats(result, split) + carried_by


def main_sentence(result: Evaluation, split: str) -> str:
    schema, opening, value = result.cohort.schema, _opening(result, split), _with_interval(result, split)
    if schema.outcome is None:
        tested = set(result.predictions.loc[result.predictions["split"] == split, "diagnosis"])
        classes = [name for name in schema.classes if name in tested]
        return f"{opening} told {listed(classes)} apart with {'a macro' if len(classes) > 2 else 'an'} AUC of {value}."
    if schema.outcome.event is None:
        return f"{opening} predicted {schema.outcome} with an R² of {value}."
    within = when(schema.outcome.horizons[-1], schema, "a time of ")
    return f"{opening} ranked who would have the event within {within} with a C-index of {value}."


def caveats(result: Evaluation, split: str) -> str:
    """What must be said beside the `main_sentence`."""
    of_classes = "" if result.cohort.schema.outcome else _matched(result, split) + _hardest_pair(result, split)
    return _verdict(result, split) + of_classes + _against_references(result, split)


def scheme(result: Evaluation, split: str) -> str:
    if split == "external":
        return "the external cohort"
    settings = result.settings
    if settings.leave_site_out:
        return "leave-one-site-out cross-validation"
    name = "a 60/20/20 hold-out" if settings.holdout else f"{settings.folds}-fold cross-validation"
    return name + (f", repeated {settings.repeats} times" if settings.repeats > 1 else "")


def _of_decisions(result: Evaluation, split: str) -> str:
    accuracy = result.metric("balanced_accuracy", split=split)["value"]
    return f" Its balanced accuracy was {accuracy:.0%}{_if_balanced(result, split)}."


def _of_amounts(result: Evaluation, split: str) -> str:
    schema = result.cohort.schema
    assert schema.outcome is not None

    def value(name: str) -> float:
        return result.metric(name, split=split)["value"]

    if schema.outcome.event is None:
        error = f"{number(value('mae'))} {schema.outcome_units}".strip()
        return (
            f" Its mean absolute error was {error}, and its 90% intervals held {value('coverage'):.0%} of the values."
        )
    predicted, observed = (value(by_horizon(name, schema.outcome.horizons[-1])) for name in ("predicted", "observed"))
    if np.isnan(observed):
        return ""
    return f" Its mean predicted risk by then was {predicted:.1%}, and the observed risk {observed:.1%}."


def _hardest_pair(result: Evaluation, split: str) -> str:
    """A macro AUC hides it."""
    pairs = result.pairs
    if pairs.empty or len(pairs := pairs[(pairs["pipeline"] == result.primary) & (pairs["split"] == split)]) < 2:
        return ""
    hardest = pairs.nsmallest(1, "auc").iloc[0]
    return f" The hardest pair was {hardest['first']} against {hardest['second']}, at {hardest['auc']:z.2f}."


def _opening(result: Evaluation, split: str) -> str:
    people = "simulated participants" if result.cohort.simulated else "participants"
    count = result.metric(result.scoring.metric, split=split)["participants"]
    return f"In {scheme(result, split)} ({count:.0f} {people}), {result.primary}"


def _with_interval(result: Evaluation, split: str) -> str:
    main, chance = result.metric(result.scoring.metric, split=split), result.scoring.chance
    return (
        f"{main['value']:z.2f} (95% interval {main['ci_low']:z.2f} to {main['ci_high']:z.2f}; chance is {chance:z.2f})"
    )


def _verdict(result: Evaluation, split: str) -> str:
    main, chance = result.metric(result.scoring.metric, split=split), result.scoring.chance
    verdict = "" if main["ci_low"] > chance else " That is not clearly better than chance."
    if main["ci_high"] < chance and (split == "external" or result.settings.leave_site_out):
        verdict = " That is worse than chance, which points to a difference between the training and test rows."
    tangled, target = list(result.audit.query("check == 'inseparable'")["subject"]), result.cohort.schema.target
    reads_t1 = (
        result.predictions.loc[result.predictions["pipeline"] == result.primary, "inputs"].str.contains("t1w").any()
    )
    if tangled := [name for name in tangled if name != SCANNER or reads_t1]:
        verdict += (
            f" {target.capitalize()} cannot be separated from {listed(tangled)}, so this may not be about the disease."
        )
    if reads_t1 and "scanner_groups" in set(result.audit["check"]):
        verdict += " That is after adjusting for groups of scans that look like different scanners."
    return verdict


def _if_balanced(result: Evaluation, split: str) -> str:
    points = result.operating_points.set_index(["pipeline", "split", "decision", "metric"])["value"]
    balanced = points[result.primary, split, "balanced", "balanced_accuracy"]
    is_other = abs(balanced - result.metric("balanced_accuracy", split=split)["value"]) >= 0.02
    return f" ({balanced:.0%} if rare classes are called as readily as common ones)" if is_other else ""


def _matched(result: Evaluation, split: str) -> str:
    """Where matching moves the AUC, it is as much the result as the AUC in everyone."""
    auc, table = result.metric("auc", split=split)["value"], result.subgroups
    sentences = ""
    for row in table[(table["split"] == split) & table["group"].astype(str).str.startswith(MATCHED)].to_dict("records"):
        if not row["participants"]:
            sentences += f" The classes hardly overlap in recorded {row['by']}, so this may only reflect {row['by']}."
        elif abs(auc - row["auc"]) > TELLING_CHANGE:
            sentences += (
                f" With the classes matched for {row['by']}, the AUC is {row['auc']:z.2f} ({row['ci_low']:z.2f} to "
                f"{row['ci_high']:z.2f})."
            )
    return sentences


def carriers(result: Evaluation) -> str:
    """A reader who knows the study can tell a leak from a biomarker by its name, which no test can."""
    if not result.fields["used"].any() or "fields" not in result.explanations:
        return ""
    shifts = result.explanations["fields"].set_index("field")["shift"]
    names = list(shifts.index[shifts >= shifts.max() / 4][:_MAX_NAMED])
    sentence = f" The field{'s that weigh' if len(names) > 1 else ' that weighs'} most: {listed(names)}."
    scoring, target = result.scoring, result.cohort.schema.target
    for row in result.probes.query(f"probe == 'notes alone' and ci_low > {scoring.chance}").to_dict("records"):
        value = f"{scoring.with_article} of {row[scoring.metric]:z.2f}"
        sentence += f" The notes alone give {value}, so they may state or imply {target}."
    return sentence


def same_rows(result: Evaluation, split: str) -> list[str]:
    """The references that were tested on the very rows of the primary pipeline, the strongest first."""
    rows = result.predictions[result.predictions["split"] == split]

    def visits(name: str) -> set[tuple[str, ...]]:
        return set(
            rows.loc[rows["pipeline"] == name, ["participant_id", "session_id", "repeat"]].itertuples(index=False)
        )

    references, ours = result.pipelines.index[result.pipelines["role"] == "reference"], visits(result.primary)
    names = [name for name in references if visits(name) == ours]
    return sorted(names, key=lambda name: -result.metric(result.scoring.metric, name, split)["value"])


def _against_references(result: Evaluation, split: str) -> str:
    if not (references := same_rows(result, split)):
        return ""
    best = references[0]
    value = result.metric(result.scoring.metric, best, split)["value"]
    test = result.comparisons.set_index(["split", "against"]).loc[(split, best)].to_dict()
    clear = "did better" if test["difference"] > 0 else "did worse"
    verdict = clear if test["p_corrected"] <= 0.05 else "is not clearly better or worse"
    return f" The strongest simple reference, {best}, reached {value:z.2f}; {result.primary} {verdict}."
