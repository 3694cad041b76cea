"""What an evaluation cross-validates beside its pipelines: baselines, probes, and each input by itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from neurocause.evaluation import probes
from neurocause.evaluation.added_value import added_value_predictors, added_value_table
from neurocause.evaluation.baselines import baselines
from neurocause.evaluation.design import StudyDesign
from neurocause.evaluation.splits import Fold
from neurocause.evaluation.tables import Results, prediction_table
from neurocause.features.dataset import Input
from neurocause.models.ensemble import Ensemble
from neurocause.models.predictor import BasePredictor, Predictor

_PROBES, _BLOCKS = "probes", "blocks"
Key = tuple[str, str]  # the table, and the name in it; so none can be a pipeline's name


@dataclass(frozen=True)
class Extras:
    """`inputs` are those that the baselines add to the data set. `alone` has a predictor for each block and scan."""

    study: StudyDesign
    predictors: dict[Key, BasePredictor]
    inputs: dict[str, Input]
    alone: Mapping[str, Predictor]

    @classmethod
    def of(
        cls,
        study: StudyDesign,
        pipelines: Sequence[BasePredictor],
        clinical: Predictor,
        alone: Mapping[str, Predictor],
        combiner: Ensemble,
    ) -> "Extras":
        """The first of the `pipelines` is the primary one. `clinical` and `combiner` are as the settings give them."""
        traits, inputs = baselines(study, study.summaries(pipelines))
        probed = {**traits, **probes.probe_predictors(study, pipelines[0], clinical, combiner)}
        has_record = probes.can_train(study.cohort, clinical.fields)
        added = added_value_predictors(alone, clinical if has_record else None, combiner)
        predictors = {(_PROBES, name): each for name, each in probed.items()}
        return cls(study, predictors | {(_BLOCKS, name): each for name, each in added.items()}, inputs, alone)

    @property
    def folds(self) -> dict[Key, list[Fold]]:
        shuffled = list(probes.shuffled_folds(self.study))
        return {key: shuffled if key == (_PROBES, probes.SHUFFLED) else self.study.folds for key in self.predictors}

    def probed(self, results: Results) -> Results:
        """The baselines' and probes' results, by name."""
        return {name: results[table, name] for table, name in self.predictors if table == _PROBES}

    def blocks_table(self, results: Results) -> pd.DataFrame:
        names = [name for table, name in self.predictors if table == _BLOCKS]
        predictions = {name: prediction_table(self.study, name, results[_BLOCKS, name]) for name in names}
        return added_value_table(self.alone, predictions, self.study.scoring)
