"""Region series as networks, cut where their sampling would give the label away."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from neurocause.cohort.cohort import Scan
from neurocause.cohort.sampling import Sampling
from neurocause.connectivity.base import Connectivity, known_weights, standardise_all
from neurocause.errors import InputError
from neurocause.execution.cache import Cache
from neurocause.execution.parallel import one_per_gpu
from neurocause.features.dataset import Arrays, Files, Input, Matrices
from neurocause.features.extraction import Extraction
from neurocause.features.labels import Labels
from neurocause.features.lengths import common_sampling
from neurocause.features.transformer import Transformer
from neurocause.files import array_hash
from neurocause.gpus import without_gpu_number
from neurocause.lazy_array import LazyArray
from neurocause.participants import participant_weights
from neurocause.settings import Settings

_SCANS_PER_GPU_TASK = 256
_SCANS_PER_READING = 256  # so that a small cohort starts no workers


@dataclass(frozen=True)
class NetworkTransformer(Transformer):
    """Takes `Files` of series with so many `regions`, and gives the `Matrices` that `method` estimates.

    `sampling` is what series are cut to, and is chosen from the training rows.
    """

    method: Connectivity
    regions: int
    sampling: Sampling = field(default_factory=Sampling)
    is_scan: ClassVar[bool] = True

    @property
    def key(self) -> str:
        """Without the cut, which the extracted rows' own hashes hold."""
        return _method_key(self.method)

    def planned(self, data: Input, labels: Labels, train: np.ndarray) -> Self:
        rows = train & data.present
        if not isinstance(data, Files) or not rows.any():
            return self
        key = rows.tobytes() + labels.y[rows].tobytes()
        return replace(self, sampling=data.once(key, lambda: sampling_for(data[rows], labels[rows])))

    def extract(self, data: Input, settings: Settings) -> Input:
        if not isinstance(data, Files):
            return data
        sampling = self.sampling & data.cut

        def extracted() -> Arrays:
            if self.method.reads_series:
                return extract_series(data, self.regions, settings, sampling)
            extraction = extract_networks(data, self.method, settings, sampling)
            weights = extraction.lazy("weights", (self.regions, self.regions), np.nan)
            return Matrices(weights, extraction.origins(sampling), self.method.directed)

        return data.once((self.key, sampling), extracted)

    def fitted(self, data: Arrays, labels: Labels) -> Self:
        rows, method = data.present, clone(self.method)
        known = labels[rows]
        return replace(self, method=method.fit_extracted(data.values[rows], known.participants, known.sites))

    def transform(self, data: Arrays) -> Matrices:
        stored = data.values
        values = replace(stored, read=partial(self._finished, stored), row_shape=(self.regions, self.regions))
        return Matrices(values, data.origins, self.method.directed)

    def on_this_machine(self, settings: Settings) -> Self:
        if "device" not in self.method.get_params():
            return self
        from neurocause.devices import resolve_device  # loads torch

        return replace(self, method=copy.copy(self.method).set_params(device=str(resolve_device(settings.device))))

    def description(self) -> dict[str, Any]:
        return {"method": without_gpu_number(self.method.get_params())}

    def _finished(self, stored: LazyArray, row: int) -> np.ndarray:
        return self.method.finish(stored.read(row)).astype(np.float32)


def sampling_for(series: Files, labels: Labels) -> Sampling:
    """The mildest cut under which these series' sampling does not go with their labels. Every row has one."""
    times = _repetition_times(series).to_numpy()
    usable = [scan.usable for scan in series.files]
    try:
        return common_sampling(usable, times, labels.y, participant_weights(labels.participants))
    except InputError as error:
        raise InputError(f"{series.place}, column tr: {error}") from None


def extract_networks(series: Files, method: Connectivity, settings: Settings, sampling: Sampling) -> Extraction:
    """Each entry has the arrays of a `Network`, as far as one scan gives it. A missing region's weights are NaN."""
    cache = Cache(settings, "connectivity", [_connect, method])
    extraction = Extraction.of(_cut_files(series, sampling), partial(_connect, method), cache, _method_key(method))
    label = f"Networks, {type(method).__name__}"
    if method.get_params().get("device", "cpu") == "cpu":
        extraction.fill(label, settings)
    else:
        extraction.fill(label, one_per_gpu(settings), _SCANS_PER_GPU_TASK)
    return extraction


def extract_series(series: Files, regions: int, settings: Settings, sampling: Sampling) -> Arrays:
    """Each row's (time, regions) series, of its own length. From the cache they are quick to read again and again."""
    extraction = Extraction.of(_cut_files(series, sampling), _read, Cache(settings, "connectivity", [_read]), "series")
    extraction.fill("Reading series", settings, _SCANS_PER_READING)
    return Arrays(extraction.lazy("series", (0, regions), np.nan), extraction.origins(sampling))


def _cut_files(series: Files, sampling: Sampling) -> pd.Series:
    if not sampling:
        return series.files
    scans = zip(series.files, _repetition_times(series), series.present, strict=True)
    return pd.Series([_CutScan.of(scan, sampling, tr) if has else np.nan for scan, tr, has in scans], dtype=object)


def _repetition_times(series: Files) -> pd.Series:
    return pd.Series(np.nan, series.files.index) if series.repetition_times is None else series.repetition_times


def _method_key(method: Connectivity) -> str:
    return repr((type(method).__name__, without_gpu_number(method.get_params())))


def _read(scans: Sequence[Scan]) -> list[dict[str, np.ndarray]]:
    entries = [{"series": scan.series()} for scan in scans]
    standardise_all([entry["series"] for entry in entries])  # a scan that would be refused later is named here
    return entries


def _connect(method: Connectivity, scans: Sequence[Scan]) -> list[dict[str, np.ndarray]]:
    series = [scan.series() for scan in scans]
    return [
        {
            "weights": known_weights(network, own).astype(np.float32),
            "edges": network.edges,
            "confidence": network.confidence.astype(np.float32),
        }
        for network, own in zip(method.extract(series), series, strict=True)
    ]


@dataclass(frozen=True)
class _CutScan:
    """Stands in for a scan of which some `points` are taken, of which some are censored."""

    scan: Scan
    points: np.ndarray
    is_usable: np.ndarray

    @classmethod
    def of(cls, scan: Scan, sampling: Sampling, tr: float) -> "Scan | _CutScan":
        points, is_usable = sampling.kept(scan.usable, tr)
        return scan if np.array_equal(is_usable, scan.usable) else cls(scan, points, is_usable)

    @property
    def path(self) -> Path:
        return self.scan.path

    @property
    def digest(self) -> str:
        return self.scan.digest + array_hash(self.points, self.is_usable)

    def series(self) -> np.ndarray:
        return np.where(self.is_usable[:, None], self.scan.series()[self.points], np.nan)
