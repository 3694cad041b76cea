"""An evaluation's result in plain sentences. They are about the primary pipeline, whatever scored best."""

from collections.abc import Sequence

from neurocause.evaluation.result import Evaluation
from neurocause.evaluation.subgroups import MATCHED, TELLING_CHANGE

_MAX_NAMED = 5


def headline(result: Evaluation) -> list[str]:
    """A paragraph per split: the internal test, then the external one if there is any."""
    return [_paragraph(result, split) for split in result.metrics["split"].unique()]


def scheme(result: Evaluation, split: str) -> str:
    if split == "external":
        return "the external cohort"
    settings = result.settings
    if settings.leave_site_out:
        return "leave-one-site-out cross-validation"
    name = "a 60/20/20 hold-out" if settings.holdout else f"{settings.folds}-fold cross-validation"
    return name + (f", repeated {settings.repeats} times" if settings.repeats > 1 else "")


def _paragraph(result: Evaluation, split: str) -> str:
    auc, accuracy = (result.metric(name, split=split) for name in ("auc", "balanced_accuracy"))
    tested = result.predictions[result.predictions["split"] == split]
    classes = [name for name in result.cohort.schema.classes if name in set(tested["diagnosis"])]
    people = "simulated participants" if result.cohort.simulated else "participants"
    verdict = "" if auc["ci_low"] > 0.5 else " That is not clearly better than chance."
    if auc["ci_high"] < 0.5 and (split == "external" or result.settings.leave_site_out):
        verdict = " That is worse than chance, which points to a difference between the training and test rows."
    if tangled := list(result.audit.query("check == 'inseparable'")["subject"]):
        verdict += f" The diagnosis cannot be separated from {listed(tangled)}, so this may not be about the disease."
    return (
        f"In {scheme(result, split)} ({auc['participants']:.0f} {people}), {result.primary} told "
        f"{listed(classes)} apart with {'a macro' if len(classes) > 2 else 'an'} AUC of "
        f"{auc['value']:.2f} (95% interval {auc['ci_low']:.2f} to {auc['ci_high']:.2f}; chance is 0.50) and a "
        f"balanced accuracy of {accuracy['value']:.0%}{_if_balanced(result, split)}.{verdict}{_matched(result, split)}"
        f"{_against_references(result, split)}{_carriers(result) if split != 'external' else ''}"
    )


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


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
                f" With the classes matched for {row['by']}, the AUC is {row['auc']:.2f} ({row['ci_low']:.2f} to "
                f"{row['ci_high']:.2f})."
            )
    return sentences


def _carriers(result: Evaluation) -> str:
    """A reader who knows the study can tell a leak from a biomarker by its name, which no test can."""
    if not result.fields["used"].any() or "fields" not in result.explanations:
        return ""
    shifts = result.explanations["fields"].set_index("field")["shift"]
    names = list(shifts.index[shifts >= shifts.max() / 4][:_MAX_NAMED])
    sentence = f" The field{'s that weigh' if len(names) > 1 else ' that weighs'} most: {listed(names)}."
    for row in result.probes.query("probe == 'notes alone' and ci_low > 0.5").to_dict("records"):
        sentence += f" The notes alone give an AUC of {row['auc']:.2f}, so they may state or imply the diagnosis."
    return sentence


def _against_references(result: Evaluation, split: str) -> str:
    """The strongest reference among those that were tested on the very same rows."""
    rows = result.predictions[result.predictions["split"] == split]

    def visits(name: str) -> set[tuple[str, ...]]:
        return set(
            rows.loc[rows["pipeline"] == name, ["participant_id", "session_id", "repeat"]].itertuples(index=False)
        )

    references = result.pipelines.index[result.pipelines["role"] == "reference"]
    aucs = {
        name: result.metric("auc", name, split)["value"]
        for name in references
        if visits(name) == visits(result.primary)
    }
    if not aucs:
        return ""
    best = max(aucs, key=aucs.__getitem__)
    test = result.comparisons.set_index(["split", "against"]).loc[(split, best)].to_dict()
    clear = "did better" if test["difference"] > 0 else "did worse"
    verdict = clear if test["p_corrected"] <= 0.05 else "is not clearly better or worse"
    return f" The strongest simple reference, {best}, reached {aucs[best]:.2f}; {result.primary} {verdict}."


def number(value: float) -> str:
    """A value may be in any units, so it keeps three digits or more."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
