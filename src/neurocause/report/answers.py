"""The first screen of an evaluation's report: each of a researcher's questions, answered by a sentence and a figure."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from neurocause.evaluation.probes import NO_SCANS, RECORD_ALONE
from neurocause.evaluation.result import Evaluation
from neurocause.explain.result import Explanation
from neurocause.report import headline
from neurocause.report.explanation_figures import bar_plot, estimate_plot
from neurocause.report.explanations import map_meaning, signed_connections
from neurocause.report.page import Answer
from neurocause.report.performance_figures import interval_plot
from neurocause.report.tables import estimate
from neurocause.report.words import input_name, listed, number, sentence_case, when
from neurocause.tasks.survival import by_horizon

_MAX_ROWS = 7
_WIDTH = 5.4  # inches


def answers(result: Evaluation, explanation: Explanation, drawn: dict[str, Figure]) -> list[Answer]:
    """Those that apply. A figure that only they show is added to `drawn`."""
    found = _accuracy(result, drawn), _added(result, drawn), _where(result, explanation, drawn), _new_person(result)
    return [answer for answer in found if answer]


def _accuracy(result: Evaluation, drawn: dict[str, Figure]) -> Answer:
    schema, splits, scoring = result.cohort.schema, list(result.metrics["split"].unique()), result.scoring
    main = result.metrics[result.metrics["metric"] == scoring.metric]
    roles = main["pipeline"].map(result.pipelines["role"])
    others = main[(main["split"] == splits[0]) & ~roles.isin(["primary", "variant"])]
    # The references matter most, and of those the strongest.
    kept = others.assign(is_reference=roles == "reference").nlargest(_MAX_ROWS - len(splits), ["is_reference", "value"])
    shown = pd.concat([main[roles == "primary"], others[others.index.isin(kept.index)]])
    names = shown["pipeline"].mask(shown["split"] == "external", shown["pipeline"] + ", external")
    drawn["accuracy"] = interval_plot(shown.set_axis(names), list(names[: len(splits)]), scoring, _WIDTH)
    target = "the diagnosis" if not schema.outcome else "the event" if schema.outcome.event else schema.outcome.column
    sentences = [headline.main_sentence(result, split) for split in splits]
    caveats = [headline.caveats(result, split).strip() for split in splits]
    caveats[1:] = [f"In the external cohort: {text}" for text in caveats[1:] if text]
    return Answer(
        f"How well can {target} be predicted, and is that real?",
        " ".join(sentences),
        " ".join(caveats),
        "accuracy",
        "accuracy",
    )


def _added(result: Evaluation, drawn: dict[str, Figure]) -> Answer | None:
    schema, metric, columns = result.cohort.schema, result.scoring.title, ["gain", "gain_low", "gain_high"]
    gains = result.blocks.dropna(subset="gain").set_index("block")[columns]
    scans = result.probes[result.probes["probe"].isin([RECORD_ALONE, NO_SCANS])].dropna(subset="gain")
    gains = gains.rename(lambda name: input_name(name, schema)).sort_values("gain", ascending=False)
    if gains.empty and scans.empty:
        return None
    clear = [f"the {name} ({gain:+.2f})" for name, gain in gains["gain"][gains["gain_low"] > 0].items()]
    each = f"Added one at a time, none of the {len(gains)} inputs gave a clear gain."
    if clear:
        each = f"Of {len(gains)} inputs, added one at a time, {listed(clear)} gave a clear gain."
    if len(scans):
        beside = "the clinical fields" if scans["probe"].iloc[0] == RECORD_ALONE else "all other inputs"
        sentence = _gain_sentence("the scans", beside, metric, *scans[columns].iloc[0])
        is_only_input = len(gains) == 1 and result.blocks["block"].iloc[0] not in schema.blocks
        caveat = "" if is_only_input or gains.empty else each
        gains = gains.rename("only the {}".format)
        gains = pd.concat(
            [scans[columns].set_axis([f"all scans, in {result.primary}"]), gains[: 0 if is_only_input else None]]
        )
    elif len(gains) == 1:
        sentence, caveat = _gain_sentence(f"the {gains.index[0]}", "the clinical fields", metric, *gains.iloc[0]), ""
    else:
        sentence, caveat = each, "The intervals do not allow for the number of inputs."
    plotted = gains.rename(sentence_case).set_axis(["value", "low", "high"], axis=1).head(_MAX_ROWS)
    drawn["gains"] = estimate_plot(plotted, f"Gain in {metric}, with its 95% interval", width=_WIDTH)
    return Answer("What does each scan or biomarker add?", sentence, caveat, "gains", "added")


def _gain_sentence(added: str, beside: str, metric: str, gain: float, low: float, high: float) -> str:
    verdict = "a clear gain" if low > 0 else "a loss" if high < 0 else "no clear gain"
    change = estimate(gain, low, high, signed=True, decimals=2 if min(abs(low), abs(high)) >= 0.005 else 3)
    return f"Adding {added} to {beside} changes the {metric} by {change}: {verdict}."


def _where(result: Evaluation, found: Explanation, drawn: dict[str, Figure]) -> Answer | None:
    sentences, figure, schema = [], "", result.cohort.schema
    if found.signed is not None and found.grid and found.signed.any():
        sentences.append(f"{found.sources['peaks']} responds most to {map_meaning(found, schema, result.cohort.task)}.")
        figure = "attribution"
    if "connections" in found.tables:
        top = signed_connections(found, result.cohort.task.strata_names)
        names = top["source"] + np.where(top["arrow"], " → ", " – ") + top["target"]
        relation = "go with the outcome" if schema.outcome else "differ by diagnosis"
        sentences.append(
            f"Of the {len(top)} connections that {found.sources['connections']} relies on most, "
            f"led by {names.iloc[0]}, {(top['p_corrected'] <= 0.05).sum()} {relation} at a corrected p ≤ 0.05."
        )
        if not figure:
            label = f"Importance; positive if stronger in “{result.cohort.task.strata_names[-1]}”"
            drawn[figure := "leading connections"] = bar_plot(top["weight"].set_axis(names)[:_MAX_ROWS], label, _WIDTH)
    question, caveat = "Where in the brain does it look?", headline.carriers(result).strip()
    if not sentences and caveat:
        question, sentences, caveat, figure = "Which fields carry the result?", [caveat], "", "fields"
    if not sentences:
        return None
    if result.metric(result.scoring.metric)["ci_low"] <= result.scoring.chance:
        caveat = f"The result is not clearly better than chance, so this may be noise. {caveat}"
    return Answer(question, sentences[0], " ".join([*sentences[1:], caveat]), figure, "carriers")


def _new_person(result: Evaluation) -> Answer:
    """By the external test, if there is one."""
    schema, split = result.cohort.schema, result.metrics["split"].iloc[-1]
    where = "In the external cohort" if split == "external" else "In held-out participants"
    question, caveat = "What would it say of a new person?", "To ask it of one, use train and predict --explain."

    def value(name: str) -> float:
        return result.metric(name, split=split)["value"]

    if not schema.outcome:
        rows = result.classes[(result.classes["pipeline"] == result.primary) & (result.classes["split"] == split)]
        size, coverage = (np.average(rows[name], weights=rows["prevalence"]) for name in ("set_size", "set_coverage"))
        sentence = (
            f"{where}, it narrowed the {len(schema.classes)} classes down to {size:.1f} on average, and the true one "
            f"was among those in {coverage:.0%}."
        )
    elif not schema.outcome.event:
        rows = result.predictions[(result.predictions["pipeline"] == result.primary)].query("split == @split")
        width = f"{number((rows['upper'] - rows['lower']).mean())} {schema.outcome_units}".strip()
        sentence = f"{where}, its 90% intervals were {width} wide, and held {value('coverage'):.0%} of the true values."
    else:
        horizon = schema.outcome.horizons[-1]
        predicted, observed = (value(by_horizon(name, horizon)) for name in ("predicted", "observed"))
        sentence = (
            f"{where}, its risks by {when(horizon, schema)} averaged {predicted:.1%}, and the observed risk was "
            f"{observed:.1%}."
        )
    return Answer(question, sentence, caveat, f"{split} calibration", "calibration")
