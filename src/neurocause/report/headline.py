"""An evaluation's result in plain sentences. They are about the primary pipeline, whatever scored best."""

import numpy as np

from neurocause.evaluation.metrics import resampled_scores
from neurocause.evaluation.result import Evaluation


def headline(result: Evaluation) -> list[str]:
    """A paragraph per split: the internal test, then the external one if there is any."""
    return [_paragraph(result, split) for split in result.metrics["split"].unique()]


def scheme(result: Evaluation, split: str) -> str:
    if split == "external":
        return "the external cohort"
    settings = result.settings
    name = "a 60/20/20 hold-out" if settings.holdout else f"{settings.folds}-fold cross-validation"
    return name + (f", repeated {settings.repeats} times" if settings.repeats > 1 else "")


def _paragraph(result: Evaluation, split: str) -> str:
    auc, accuracy = (result.metric(name, split=split) for name in ("auc", "balanced_accuracy"))
    tested = result.predictions[result.predictions["split"] == split]
    *earlier, last = classes = [name for name in result.cohort.schema.classes if name in set(tested["diagnosis"])]
    people = "simulated participants" if result.cohort.simulated else "participants"
    verdict = "" if auc["ci_low"] > 0.5 else " That is not clearly better than chance."
    return (
        f"In {scheme(result, split)} ({auc['participants']:.0f} {people}), {result.primary} told "
        f"{', '.join(earlier)} and {last} apart with {'a macro' if len(classes) > 2 else 'an'} AUC of "
        f"{auc['value']:.2f} (95% interval {auc['ci_low']:.2f} to {auc['ci_high']:.2f}; chance is 0.50) and a "
        f"balanced accuracy of {accuracy['value']:.0%}.{verdict}{_against_references(result, split)}"
    )


def _against_references(result: Evaluation, split: str) -> str:
    """The strongest reference among those that were tested on the very same rows."""
    by_pipeline = dict(iter(result.predictions[result.predictions["split"] == split].groupby("pipeline")))

    def visits(name: str) -> set[tuple[str, ...]]:
        return set(by_pipeline[name][["participant_id", "session_id", "repeat"]].itertuples(index=False))

    references = result.pipelines.index[result.pipelines["role"] == "reference"]
    comparable = [name for name in references if visits(name) == visits(result.primary)]
    if not comparable:
        return ""
    best = max(comparable, key=lambda name: result.metric("auc", name, split)["value"])
    ours, theirs = (
        resampled_scores(by_pipeline[name], result.cohort.schema.classes, result.settings.seed)["auc"]
        for name in (result.primary, best)
    )
    low, high = np.nanpercentile((ours - theirs)[1:], [2.5, 97.5])
    verdict = "did better" if low > 0 else "did worse" if high < 0 else "is not clearly better or worse"
    return f" The strongest simple reference, {best}, reached {theirs[0]:.2f}; {result.primary} {verdict}."
