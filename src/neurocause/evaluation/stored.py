"""An evaluation's folder, read back so that `train --from` can fit exactly what was evaluated."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Cohort
from neurocause.errors import InputError, some
from neurocause.evaluation.external import NOT_SHARED
from neurocause.files import json_hash, read_own_tsv
from neurocause.models.adapter import AdaptedClassifier
from neurocause.models.predictions import decisions
from neurocause.models.predictor import BasePredictor
from neurocause.participants import prediction_weights
from neurocause.settings import UNSTORED, Settings

# These say where the work is done, or give a consent that must be given each time.
_OF_THIS_RUN = {
    "jobs",
    "scheduler",
    "device",
    "threads",
    "cache",
    "progress",
    "allow_remote_llm",
    "llm_url",
    "llm_prompt",
    "tables",  # their hashes show whether they are the same
    "external_tables",
}


@dataclass(frozen=True)
class StoredEvaluation:
    """`run` is the folder's run.json."""

    folder: Path
    run: dict[str, Any]

    @classmethod
    def read(cls, folder: Path) -> "StoredEvaluation":
        for name in ("run.json", "evaluation.json"):  # the second is the demo's
            try:
                if (run := json.loads((folder / name).read_bytes()))["command"] == "evaluate":
                    return cls(folder, run)
            except (OSError, ValueError, KeyError, TypeError):
                continue
        raise InputError(f"{folder}: this is not a folder that `neurocause evaluate` wrote. Correct --from.")

    @property
    def classes(self) -> list[str]:
        """Those that it was limited to. With another outcome than the diagnosis, there may be none."""
        return self.run["request"].get("classes", self.run["classes"])

    def settings(self, asked: Settings) -> Settings:
        """The evaluation's, on this run's machine."""
        stored = {name: value for name, value in self.run["settings"].items() if name != "allow_remote_llm"}
        stored.setdefault("default_method", "braingan")  # release 0.1.0 had no other
        stored.setdefault("find_scanners", False)
        stored["preprocessing"] = {"warp": False} | stored.get("preprocessing", {})  # and no warp
        if any(UNSTORED in sources for sources in stored.get("tables", {}).values()):
            del stored["tables"]  # DataFrames must be passed again
        own = {name: getattr(asked, name) for name in asked.model_fields_set}
        settings = Settings.load(**stored | {"device": "auto"} | {k: v for k, v in own.items() if k in _OF_THIS_RUN})
        if differing := [
            name for name, value in own.items() if name not in _OF_THIS_RUN and getattr(settings, name) != value
        ]:
            raise InputError(
                f"--from repeats the evaluation's settings, but {some(differing)} differs here. Leave it out."
            )
        return settings

    def as_evaluated(self, cohort: Cohort) -> Cohort:
        """The cohort with the evaluation's columns and reference class, or an error if it is another."""
        before = self.run["inputs"]["cohort"]
        if changed := [part for part in before | cohort.hashes if before.get(part) != cohort.hashes.get(part)]:
            if changed == ["map"]:
                raise InputError(f"{self.folder} read these maps as T1 intensities. Evaluate again.")
            raise InputError(
                f"{cohort.path} is not the cohort that {self.folder} evaluated: its {some(changed)} changed. "
                "Give the same tables, evaluate it again, or train without --from."
            )
        if cohort.schema.classes != self.run["classes"]:
            raise InputError(f"{self.folder} took the classes in an order that is not theirs. Evaluate again.")
        cohort = replace(cohort, schema=replace(cohort.schema, stated_reference=self.run.get("reference_class")))
        return cohort.ignoring(self.run["request"]["unshared_columns"], NOT_SHARED)

    def require_same_rows(self, cohort: Cohort) -> None:
        if not self._has_same_rows(cohort):
            raise InputError(
                f"{self.folder} evaluated other rows or values of {cohort.path} than these, as when a cohort is "
                "changed after it is loaded. Pass the cohort that was evaluated, or train without --from."
            )

    def _has_same_rows(self, cohort: Cohort) -> bool:
        if "rows" in self.run:
            return bool(self.run["rows"] == cohort.rows_digest)
        # Release 0.1.0 left only its counts by class.
        return self._table("cohort")["rows"].astype(int).tolist() == np.bincount(cohort.labels).tolist()

    def _table(self, name: str) -> pd.DataFrame:
        try:
            return read_own_tsv(self.folder / f"{name}.tsv")
        except (OSError, ValueError) as error:
            raise InputError(f"{self.folder}: its tables cannot be read ({error}). Evaluate again.") from None

    def require_same_pipeline(self, predictor: BasePredictor, members: list[str]) -> None:
        """Another release may have other defaults, and a prompt file is not in the settings."""

        def comparable(description: dict[str, Any]) -> str:
            return json_hash({k: v | {"device": ""} if isinstance(v, dict) else v for k, v in description.items()})

        stored = self.run["pipelines"]
        is_same = stored[predictor.name].get("members", []) == members
        if not is_same or any(comparable(stored[p.name]) != comparable(p.description()) for p in predictor.parts):
            if any(isinstance(part.estimator, AdaptedClassifier) for part in predictor.parts):
                raise InputError(
                    f"{predictor.name} would not be fitted as in {self.folder}: the estimator, its parameters or its "
                    "inputs differ. Pass the one that was evaluated, or evaluate again."
                )
            raise InputError(
                f"{predictor.name} would not be fitted as in {self.folder}: the release of neurocause or the "
                "--llm-prompt differs. Give the same prompt, or evaluate again."
            )

    def performance(self, name: str) -> dict[str, pd.DataFrame]:
        """The pipeline's metrics, and its confusion shares (row = diagnosis) in the internal test: as `confusion`
        for the evaluation's decision, and for each rule as in `confusion balanced`."""
        classes, decision = self.run["classes"], self.run["settings"]["decision"]
        metrics, rows = self._table("metrics"), self._table("predictions")
        try:
            metrics = metrics[metrics["pipeline"] == name].drop(columns="pipeline")
            metrics = metrics.replace({name: {"": np.nan} for name in ("value", "ci_low", "ci_high")})
            metrics = metrics.astype(dict.fromkeys(["value", "ci_low", "ci_high"], float) | {"participants": int})
            if "diagnosis" not in rows:
                return {"metrics": metrics}
            rows = rows[(rows["pipeline"] == name) & (rows["split"] != "external")]
            found = {"metrics": metrics}
            for rule, calls in (decisions(rows, classes) | {decision: rows["predicted"].to_numpy()}).items():
                shares = pd.crosstab(
                    rows["diagnosis"], calls, prediction_weights(rows), aggfunc="sum", normalize="index"
                )
                found[f"confusion {rule}"] = shares.reindex(index=classes, columns=classes, fill_value=0.0)
        except (ValueError, KeyError) as error:
            raise InputError(f"{self.folder}: its tables cannot be read ({error}). Evaluate again.") from None
        return found | {"confusion": found[f"confusion {decision}"]}
