"""One cohort's inputs, each made once for all the pipelines that share it."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Cohort, Schema
from neurocause.imaging.grid import Grid
from neurocause.models.visits import Visits
from neurocause.settings import Settings
from neurocause.study.fitting.recipe import Recipe
from neurocause.study.per_visit import extraction
from neurocause.study.per_visit.writing import Summaries

T = TypeVar("T")


class Inputs:
    """`schema` and `grid` are those of the training cohort. Nothing here looks at two participants together."""

    def __init__(self, cohort: Cohort, schema: Schema, grid: Grid | None, settings: Settings) -> None:
        self.cohort, self.schema, self.grid, self.settings = cohort, schema, grid, settings
        self._made: dict[tuple[Any, ...], Any] = {}

    @property
    def summaries(self) -> list[Summaries]:
        """Those that have been written so far."""
        return [made for made in self._made.values() if isinstance(made, Summaries)]

    @property
    def fingerprints(self) -> dict[str, np.ndarray]:
        return self._once(("fingerprints",), lambda: extraction.fingerprints(self.cohort, self.grid, self.settings))

    def visits(self, recipe: Recipe) -> Visits:
        cohort, settings, visual = self.cohort, self.settings, recipe.pipeline.visual
        sentences = volumes = networks = None
        if writer := recipe.writer:
            told = [name for name in recipe.fields if name not in recipe.untold]
            sentences = self._once((writer, *told), lambda: writer.write(cohort, self.schema, told, settings)).sentences
        if grid := recipe.grid:
            volumes = self._once((visual, grid), lambda: extraction.volumes(cohort, visual, grid, settings))
        if method := recipe.connectivity:
            regions, cut = len(self.schema.regions), recipe.sampling
            networks = self._once(
                (repr(method), cut), lambda: extraction.matrices(cohort, method, regions, settings, cut)
            )
        return Visits(
            cohort.rows.reindex(columns=recipe.fields),
            sentences,
            volumes,
            networks,
            extraction.holds_maps(cohort, visual),
        )

    def digests(self, recipe: Recipe) -> np.ndarray:
        """A hash per row of all that the recipe reads from it."""

        def hashed() -> np.ndarray:
            visits = self.visits(recipe)
            scans = self.cohort.rows.reindex(columns=recipe.pipeline.scan_columns)
            parts = [visits.record.map(repr), scans.map(lambda scan: scan.digest, na_action="ignore")]
            if visits.volumes_are_maps:
                parts.append(pd.DataFrame({"map": True}, index=scans.index))
            if recipe.sampling.tr:
                parts.append(self.cohort.repetition_times.to_frame())
            told = pd.Series(visits.summaries or "", index=scans.index).map(repr)
            return pd.util.hash_pandas_object(pd.concat([*parts, told], axis=1).astype(object), index=False).to_numpy()

        return self._once(("digests", recipe.key, recipe.sampling), hashed)

    def _once(self, key: tuple[Any, ...], make: Callable[[], T]) -> T:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]
