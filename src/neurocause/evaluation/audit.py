"""What an evaluation did to prevent a false result, and what the reader should know. It names no participant."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.columns import NOTES
from neurocause.errors import some
from neurocause.evaluation import probes
from neurocause.evaluation.baselines import LENGTH
from neurocause.evaluation.cross_validation import FoldResult
from neurocause.evaluation.design import StudyDesign
from neurocause.evaluation.scoring import RiskScoring, Scoring
from neurocause.evaluation.shift import is_scarcer
from neurocause.evaluation.splits import EXTERNAL, is_enough_in_every_fold
from neurocause.evaluation.subgroups import MATCHED, TELLING_CHANGE
from neurocause.features.labels import Labels
from neurocause.features.leaks import SUSPECT, outcome_copies, tables_as_fitted, telling_gaps
from neurocause.features.scanner_groups import SCANNER
from neurocause.models.confounders import comparable, passed_over, scanners_to_adjust_for
from neurocause.models.fields import MIN_PARTICIPANTS
from neurocause.models.predictor import BasePredictor
from neurocause.models.targets import Targets
from neurocause.settings import Settings
from neurocause.summaries.summarizer import Summaries
from neurocause.tasks.survival import CENSORED

Finding = tuple[str, str, str, str]
COLUMNS = ["check", "level", "subject", "finding"]
WARNING, NOTE = "warning", "note"
_RECORD_THE_SITE = "If you know the scanners, add a column site."
_TELLING = 0.1  # above chance


def audit_table(
    study: StudyDesign,
    results: Mapping[str, Sequence[FoldResult]],
    probed: Mapping[str, Sequence[FoldResult]],
    tables: Mapping[str, pd.DataFrame],
    summaries: Summaries | None,
) -> pd.DataFrame:
    """Warnings first. The first of the pipelines' `results` is the primary one's; `tables` are the evaluation's."""
    cohort, ours = study.cohort, next(iter(results.values()))
    fits, probe_fits = (
        [part for own in each.values() for fold in own for part in fold.parts] for each in (results, probed)
    )
    scoring = study.scoring
    overall = tables["metrics"].loc[tables["metrics"]["metric"] == scoring.metric, "value"].iloc[0]
    findings = [
        *_inseparable(study, fits),
        *_copies(cohort, [(fit.predictor.fields, fit.inspection.left_out) for fit in fits]),
        *_twins(cohort, study.labels.participants),
        *_groups(cohort, study.labels),
        *_cuts(study, [fit for fit in fits if "timeseries" in fit.predictor.inputs]),
        *_gaps(cohort),
        *(("scarce_input", WARNING, name, finding) for name, finding in scarce_inputs(cohort, study.settings).items()),
        *_label_sources(cohort),
        *_adjustment(study),
        *apparent_scanners(study, fits),
        *_external_gaps(study, ours[0].predictor.fields),
        *_probes(cohort, tables["probes"], ours[0].predictor),
        *_dropout(cohort, tables["predictions"]),
        *_subgroups(tables["subgroups"], overall, scoring),
        *_mismatches([fit for fit in fits if fit.fold.split == EXTERNAL]),
        *_of_fits([*fits, *probe_fits]),
        *_summaries(summaries),
    ]
    table = pd.DataFrame(findings, columns=COLUMNS).drop_duplicates()
    return table.sort_values("level", ascending=False, kind="stable", ignore_index=True)


def inseparable(cohort: Cohort) -> dict[str, str]:
    """A warning for each confounder from which the diagnosis cannot be separated."""
    warnings, names = {}, cohort.task.strata_names
    for name, cells in cohort.confounders.items():
        if len(groups := comparable(cells, cohort.labels, cohort.weights)) > 1:
            sides = " against ".join("/".join(names[label] for label in group) for group in groups)
            warnings[str(name)] = (
                f"{cohort.schema.target.capitalize()} and {name} cannot be separated: {sides} hardly ever share a "
                f"value of it. No adjustment can help, and the result may only reflect {name}."
            )
    return warnings


def scarce_inputs(cohort: Cohort, settings: Settings) -> dict[str, str]:
    """A warning for each block and further column of maps that too few of some class have to be used by default."""
    schema, warnings = cohort.schema, {}
    purpose = "the hold-out to test one and train" if settings.holdout else "every fold to train"
    for name, columns in (schema.blocks | {name: [name] for name in schema.map_columns}).items():
        rows = cohort.has_any(columns)
        if rows.any() and not is_enough_in_every_fold(cohort, rows, settings):
            counts = ", ".join(
                f"{len(set(cohort.participants[rows & (cohort.labels == label)]))} {diagnosis}"
                for label, diagnosis in enumerate(cohort.task.strata_names)
            )
            warnings[name] = (
                f"Too few have {name} ({counts}) for {purpose} on {MIN_PARTICIPANTS} of each class, so it is "
                "not in the default ensemble or in blocks.tsv. --classes can leave out a class that lacks it."
            )
    return warnings


def unadjusted(labels: Labels) -> list[str]:
    """The confounders that cannot be separated from the label among these rows, and so are not adjusted for."""
    return passed_over(labels.confounders, labels.y, labels.weights)


def _inseparable(study: StudyDesign, fits: Sequence[FoldResult]) -> Iterator[Finding]:
    """A confounder can be inseparable among a fold's training rows, and not in the cohort."""
    warnings, target = inseparable(study.cohort), study.cohort.schema.target
    trained = [fit.fold.train & fit.predictor.usable(study.X) for fit in fits]
    for rows in {rows.tobytes(): rows for rows in trained}.values():
        for name in unadjusted(study.labels[rows]):
            finding = f"In some training folds {target} and {name} cannot be separated, so those are not adjusted."
            warnings.setdefault(name, finding)
    return (("inseparable", WARNING, name, finding) for name, finding in warnings.items())


def _copies(cohort: Cohort, fits: Sequence[tuple[list[str], list[str]]]) -> Iterator[Finding]:
    """Each fit has the fields that it was offered, and those that it left out."""
    offered, left_out = (Counter(name for fit in fits for name in fit[side]) for side in (0, 1))
    target = cohort.schema.target
    keep, drop = (f'"Role": "{role}" in the JSON file' for role in ("feature", "ignore"))
    for name, count in left_out.items():
        if count == offered[name]:
            finding = f"Alone or with a few other fields it all but gives {target}, so it was left out."
            yield "label_copy", WARNING, name, f"{finding} {keep} keeps it."
        else:
            finding = f"It nearly gives {target}, and was left out of only {count} of {offered[name]} fits."
            yield "near_copy", WARNING, name, f"{finding} If it follows from {target}, set {drop} and run again."
    spared = {*left_out, *cohort.schema.declared_features, *cohort.schema.cognitive_tests, NOTES}
    finding = f"It was used, and by itself tells a class from the others at least {SUSPECT:.0%} of the time."
    if cohort.schema.outcome:
        finding = "It was used, and by itself comes close to giving the outcome."
    for table, task, weights in tables_as_fitted(cohort):
        used = [name for name in offered if name in table and name not in spared]
        for name in outcome_copies(table[used], task, weights, near=True):
            yield "near_copy", WARNING, name, f"{finding} If it follows from {target}, set {drop} and run again."


def _twins(cohort: Cohort, groups: np.ndarray) -> Iterator[Finding]:
    ids = pd.Series(cohort.participants).groupby(groups).nunique()
    if twins := int(ids[ids > 1].sum()):
        finding = f"{twins} ids share a scan, or a near copy of one, with another id. They were kept in one fold."
        yield "duplicate_scan", WARNING, "scans", f"{finding} private.html lists them."


def _groups(cohort: Cohort, rows: Labels) -> Iterator[Finding]:
    if (count := len(set(rows.groups))) < len(set(rows.participants)):
        finding = f"The {len(set(cohort.participants))} ids form {count} groups, each kept in one fold."
        yield "groups", NOTE, some(cohort.schema.with_role("group")) or "Ids that differ only in a visit", finding


def _cuts(study: StudyDesign, fits: Sequence[FoldResult]) -> Iterator[Finding]:
    by_fold = {(fit.fold.split, fit.fold.repeat, fit.fold.number): fit.predictor.sampling for fit in fits}
    if cuts := Counter(str(sampling) for sampling in by_fold.values() if sampling):
        listing = "; ".join(f"to {cut} in {count} of {len(by_fold)} folds" for cut, count in cuts.most_common())
        target = study.cohort.schema.target
        finding = f"Series were cut, since how they were sampled went with {target} in the training rows: {listing}."
        yield "scan_length", NOTE, "Scan length", finding
    if fits and study.external_X and (cut := study.external_X["timeseries"].cut):
        finding = f"The external series were cut to {cut}, since how they were sampled went with their diagnosis."
        yield "scan_length", NOTE, "Scan length", finding


def _gaps(cohort: Cohort) -> Iterator[Finding]:
    present = cohort.rows.filter([*cohort.schema.record_columns, *cohort.schema.scan_columns]).notna()
    for name, rates in telling_gaps(present, cohort.labels, cohort.weights).iterrows():
        listing = ", ".join(
            f"{rate:.0%} of {label}" for rate, label in zip(rates, cohort.task.strata_names, strict=True)
        )
        yield (
            "missingness",
            WARNING,
            str(name),
            f"Whether it is recorded goes with {cohort.schema.target}: it is for {listing}. The default pipelines "
            "are built not to learn from gaps, but those who lack it may differ in other ways.",
        )


def _label_sources(cohort: Cohort) -> Iterator[Finding]:
    for name, column in cohort.schema.columns.items():
        if column.role == "label_source":
            yield "label_source", NOTE, name, f"Not used as a feature: {column.reason}."


def _external_gaps(study: StudyDesign, fields: list[str]) -> Iterator[Finding]:
    for name in fields if study.external else []:
        here, there = study.cohort.has(name).mean(), study.tested(EXTERNAL).has(name).mean()
        if is_scarcer(there, here):
            finding = f"It is recorded for {there:.0%} of the external cohort, against {here:.0%} in training."
            yield "external_gaps", WARNING, name, f"{finding} The external result is that of people who often lack it."


def _adjustment(study: StudyDesign) -> Iterator[Finding]:
    cohort, labels, adjusted = study.cohort, study.labels, study.settings.adjust
    skipped = passed_over(table := cohort.confounders, labels.y, labels.weights)
    if study.settings.leave_site_out and cohort.sites.nunique() == 2:  # each fold is trained on one site
        skipped = list({*skipped, cohort.schema.site})
    if not (names := ", ".join(table.columns.drop(skipped))):
        return
    if not adjusted:
        yield "adjustment", WARNING, names, "Not used as a feature, but the results are not adjusted for it."
        return
    if cohort.schema.outcome:
        yield "adjustment", NOTE, names, "Adjusted for within each training fold, and never a feature."
        return
    targets = Targets.of(labels.y, labels.participants, confounders=labels.confounders)
    size, people = targets.adjustment.effective_size(targets.labels, targets.weights), len(set(labels.participants))
    yield (
        "adjustment",
        WARNING if size < people / 2 else NOTE,
        names,
        f"Adjusted for within each training fold, and never a feature. That leaves {size / people:.0%} of the "
        f"effective sample size of {people} participants.",
    )


def apparent_scanners(study: StudyDesign, fits: Sequence[FoldResult]) -> Iterator[Finding]:
    """What the textures of the scans show, and what those of the `fits` that read the scans did about it."""
    labels, on_scans = study.labels, [fit for fit in fits if "t1w" in fit.predictor.scans]
    if labels.textures is None or not on_scans:
        return
    trained = {rows.tobytes(): rows for rows in (fit.fold.train & fit.predictor.usable(study.X) for fit in on_scans)}
    adjusted = sum(scanners_to_adjust_for(labels[rows]) is not None for rows in trained.values())
    if (scanners := labels.scanners) is None and not adjusted:
        return
    count = "" if scanners is None else f" {scanners.nunique()}"
    finding = f"The T1 scans fall into{count} groups of clearly different texture, as if from different scanners."
    if not adjusted:
        is_apart = scanners_to_adjust_for(labels) is None
        why = "outcomes hardly overlap between them" if is_apart else "training had too few people to find them"
        yield "inseparable", WARNING, SCANNER, f"{finding} They were not adjusted for, as {why}. {_RECORD_THE_SITE}"
        return
    where = "" if adjusted == len(trained) else f" in only {adjusted} of {len(trained)} training sets"
    doubt = "If they could be the disease itself, compare a run with find_scanners = false."
    check = "scanner_groups" if adjusted == len(trained) else "inseparable"
    yield check, WARNING, SCANNER, f"{finding} They were adjusted for{where}. {_RECORD_THE_SITE} {doubt}"


def _probes(cohort: Cohort, probed: pd.DataFrame, primary: BasePredictor) -> Iterator[Finding]:
    joined = probed[probed["probe"] == probes.WITH_RECORD]
    added = f"{primary.name} to them" if len(joined) else f"the scans to them, in {primary.name},"
    return (_probe(cohort, row, primary, added) for row in probed.drop(joined.index).itertuples())


def _beside_scans(cohort: Cohort, primary: BasePredictor) -> str:
    blocks = probes.blocks_read(cohort, primary)
    words = f"the block{'s' if len(blocks) > 1 else ''} {some(blocks)}"
    return f"clinical fields and {words}" if set(primary.fields) & set(cohort.schema.clinical_columns) else words


def _probe(cohort: Cohort, row: Any, primary: BasePredictor, added: str) -> Finding:
    scoring = Scoring.of(cohort.schema)
    value = getattr(row, scoring.metric)
    auc = f"{scoring.with_article} of {value:z.2f} ({row.ci_low:z.2f} to {row.ci_high:z.2f})"
    gain = f"{row.gain:+z.2f} ({row.gain_low:+z.2f} to {row.gain_high:+z.2f})"
    if row.probe == probes.SHUFFLED:
        finding = f"With the labels shuffled, the primary pipeline has {auc}. Its real result, in the first repeat, "
        finding += f"has p = {row.p_value:.3g}."
        return "permutation", NOTE if row.p_value <= 0.05 else WARNING, "Chance", finding
    if row.probe in (probes.RECORD_ALONE, probes.NO_SCANS):
        verdict = "" if row.gain_low > 0 else " That is a loss." if row.gain_high < 0 else " That is no clear gain."
        if row.probe == probes.NO_SCANS:
            finding = f"Without scans, on {_beside_scans(cohort, primary)}, {primary.name} gives {auc}. Adding them"
        else:
            finding = f"The clinical fields alone give {auc}. Adding {added}"
        return "added_value", NOTE, "What the scans add", f"{finding} changes that by {gain}.{verdict}"
    if row.probe == probes.NO_TESTS:
        if cohort.schema.outcome:  # nothing says that the tests helped to define it
            finding = f"Training without these tests gives {auc}; they add {gain}."
            return "cognitive_tests", NOTE, some(cohort.schema.cognitive_tests), finding
        finding = f"Clinicians diagnose by such tests. Training without them gives {auc}; they add {gain}."
        return (
            "cognitive_tests",
            WARNING if row.gain >= TELLING_CHANGE else NOTE,
            some(cohort.schema.cognitive_tests),
            finding,
        )
    telling = row.ci_low > scoring.chance and value >= scoring.chance + _TELLING
    # That age foretells decline is no surprise, and the reference `demographics` shows it.
    telling &= not (cohort.schema.outcome and row.probe.removesuffix(" alone") in cohort.schema.demographics)
    finding = f"By itself it predicts {cohort.schema.target} with {auc}."
    if row.probe == f"{LENGTH} alone":
        telling, finding = False, f"{finding} Where it goes with that, series are cut to a common length."
    return "alone", WARNING if telling else NOTE, row.probe.removesuffix(" alone"), finding


def _dropout(cohort: Cohort, predictions: pd.DataFrame) -> Iterator[Finding]:
    """The first of the `predictions` are the primary pipeline's."""
    outcome, label = cohort.schema.outcome, cohort.schema.columns.get("diagnosis")
    if not outcome and label and label.described.units.startswith("outcome at") and cohort.dropout_weights is None:
        finding = "Those who died or dropped out are not allowed for, so probabilities may overstate the risk."
        yield "dropout", WARNING, "Progression", f"{finding} Import the cohort again."
    if not outcome or not outcome.event:
        return
    same = ["pipeline", "split", "repeat"]
    rows, horizon = predictions.merge(predictions[same].head(1)), outcome.horizons[-1]
    # The C-index of being censored early, as if that were the event.
    left = rows.assign(event=(rows["event"] == CENSORED) & (rows["time"] < horizon))
    tie = RiskScoring([horizon]).estimate(left)
    if abs(tie.value - 0.5) > max(_TELLING / 2, 3 * tie.variance**0.5):
        who, error = ("higher", "low") if tie.value > 0.5 else ("lower", "high")
        yield (
            "dropout",
            WARNING,
            "Censoring",
            f"People with a {who} predicted risk were censored sooner (C-index {tie.value:z.2f}), so the observed risk "
            f"is probably too {error}, and other metrics may be off. If some of them died, code that as event 2.",
        )


def _subgroups(subgroups: pd.DataFrame, auc: float, scoring: Scoring) -> Iterator[Finding]:
    for by, rows in subgroups[subgroups["split"] != "external"].groupby("by", sort=False):
        is_matched = rows["group"].str.startswith(MATCHED)
        for row in rows[is_matched].to_dict("records"):
            if not row["participants"]:
                yield (
                    "matched",
                    WARNING,
                    str(by),
                    f"The classes hardly overlap in recorded {by}, so they cannot be matched for it.",
                )
                continue
            finding = (
                f"With the classes matched for {by}, the AUC is {row['auc']:z.2f} ({row['ci_low']:z.2f} to "
                f"{row['ci_high']:z.2f}), against {auc:z.2f} in everyone."
            )
            yield "matched", WARNING if auc - row["auc"] > TELLING_CHANGE else NOTE, str(by), finding
        if len(own := rows.loc[~is_matched, scoring.metric]):
            span = f"{own.min():z.2f} to {own.max():z.2f}"
            finding = f"In the {len(own)} groups that are large enough, the {scoring.title} is {span}."
            yield "subgroups", NOTE, str(by), finding


def _mismatches(external: Sequence[FoldResult]) -> Iterator[Finding]:
    for check, name, finding in (mismatch for fit in external for mismatch in fit.inspection.mismatches):
        yield check, WARNING, name, f"In the external cohort: {finding}"


def _of_fits(fits: Sequence[FoldResult]) -> Iterator[Finding]:
    for fit in fits:
        if warning := fit.inspection.warning:
            yield fit.predictor.estimator.warning_check, WARNING, fit.predictor.name, warning


def _summaries(summaries: Summaries | None) -> Iterator[Finding]:
    if summaries:
        if people := int(np.count_nonzero(summaries.withheld)):
            finding = f"In {people} rows they may state the diagnosis. Those sentences were withheld from the models."
            yield "diagnosis_in_notes", WARNING, NOTES, finding
        yield "summaries", NOTE, "Summaries", summaries.account()
