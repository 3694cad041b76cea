"""Ready-made matrices as networks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.matrix_screening import MatrixScan
from neurocause.encoding import Arrays
from neurocause.execution.cache import Cache
from neurocause.features.dataset import Files, Input, Matrices
from neurocause.features.extraction import Extraction
from neurocause.features.transformer import Transformer
from neurocause.settings import Settings

_FILES_PER_TASK = 64


@dataclass(frozen=True)
class MatrixTransformer(Transformer):
    """Takes `Files` of matrices with so many `regions`, `directed` or not, and gives them as `Matrices`."""

    regions: int
    directed: bool = False
    is_scan: ClassVar[bool] = True

    @classmethod
    def for_cohort(cls, cohort: Cohort, column: str, settings: Settings) -> Self:
        matrices = cohort.schema.matrices
        return cls(len(matrices.regions), matrices.directed) if matrices else cls(0)

    def extract(self, data: Input, settings: Settings) -> Input:
        return data.once(self, lambda: self._matrices(data, settings)) if isinstance(data, Files) else data

    def description(self) -> dict[str, Any]:
        return {"method": {"regions": self.regions, "directed": self.directed}}

    def _matrices(self, data: Files, settings: Settings) -> Matrices:
        extraction = Extraction.of(data.files, _weights, Cache(settings, "connectivity", [_weights]), "given")
        extraction.fill("Matrices, in batches", settings, _FILES_PER_TASK)
        weights = extraction.lazy("weights", (self.regions, self.regions), np.nan)
        return Matrices(weights, extraction.origins(), self.directed)


def _weights(scans: Sequence[MatrixScan]) -> list[Arrays]:
    return [{"weights": scan.matrix()} for scan in scans]
