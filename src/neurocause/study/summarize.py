"""The `summarize` workflow."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from neurocause.cohort.cohort import KEYS
from neurocause.cohort.questions import require_answers
from neurocause.errors import InputError
from neurocause.evaluation.questions import table_questions
from neurocause.execution.outputs import OutputFolder
from neurocause.features.dataset import RECORD
from neurocause.features.inputs import dataset_of
from neurocause.features.leaks import leaks_among
from neurocause.features.opening import CohortSource, open_cohort
from neurocause.files import write_tsv
from neurocause.settings import Settings
from neurocause.summaries.facts import as_text
from neurocause.summaries.summarizer import Summarizer


@dataclass(frozen=True)
class CohortSummaries:
    """A row per visit, and a sentence on how many sentences were replaced or withheld."""

    table: pd.DataFrame
    account: str


def summarize(
    cohort: CohortSource, out: str | Path | None = None, *, settings: Settings | None = None
) -> CohortSummaries:
    """Each record of `cohort` as text, by the `llm` of `settings` or else by the template; written to `out` if any."""
    settings = settings or Settings()
    summarizer = Summarizer.of(settings)
    folder = OutputFolder(out, "summarize", settings) if out is not None else None
    cohort = open_cohort(cohort, settings, scans=[])
    require_answers(cohort.path, table_questions(cohort))
    copies = leaks_among(cohort.labelled()) if cohort.has("diagnosis").any() else []
    if not (fields := [name for name in cohort.schema.clinical_columns if name not in copies]):
        raise InputError(f"{cohort.path}: no clinical field or notes to summarise. `neurocause check` shows why.")
    written = summarizer.write(cohort.rows, cohort.schema, fields, dataset_of(cohort)[RECORD].identifiers, settings)
    table = cohort.rows[KEYS].assign(
        summary=[as_text(sentences) for sentences in written.sentences],
        sentences=[len(sentences) for sentences in written.sentences],
        replaced=written.replaced,
        withheld=written.withheld,
    )
    if folder:
        totals = {name: int(table[name].sum()) for name in ("sentences", "replaced", "withheld")}
        with folder.writing(cohort.excluded, fields=fields, **totals, inputs={"cohort": cohort.hashes}) as draft:
            write_tsv(draft / "summaries.tsv", table)
    return CohortSummaries(table.reset_index(drop=True), written.account())
