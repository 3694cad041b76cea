"""MediAD as a scikit-learn classifier."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Annotated, ClassVar, Literal

import numpy as np
import pandas as pd
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from neurocause.cohort.columns import NOTES
from neurocause.errors import InputError
from neurocause.features.tissue_fractions import CHANGED, Tissues
from neurocause.lazy_array import LazyArray
from neurocause.models.base import Attribution, Folds
from neurocause.models.calibration import input_combinations
from neurocause.models.docstrings import with_inherited_parameters
from neurocause.models.fields import Fields
from neurocause.models.linear import Logistic
from neurocause.models.mediad.blocks import block_key
from neurocause.models.mediad.direct import GREY_MAP, NETWORK, RECORD, VOLUME, Path, paths
from neurocause.models.mediad.focus import FocusedLogistic, focus
from neurocause.models.mediad.network import Design, MediADNet
from neurocause.models.mediad.vocabulary import Vocabulary
from neurocause.models.network_inputs import GraphInputs
from neurocause.models.neural.classifier import NeuralClassifier
from neurocause.models.neural.net import Data, run_net
from neurocause.models.targets import Targets
from neurocause.models.tissue_inputs import TissueInputs
from neurocause.models.visits import Visits
from neurocause.models.volume_inputs import VolumeInputs
from neurocause.statistics.gaps import keep_rates

PAPER = {
    "width": 256,
    "heads": 8,
    "channels": 16,
    "visual_tokens": 64,
    "visual_blocks": 4,
    "text_blocks": 4,
    "multimodal_blocks": 2,
    "word_tokens": True,
    "fusion_residual": False,
    "side_heads": False,
    "direct_paths": False,
    "ordinal": False,
    "balanced": False,
    "tissue_maps": False,
    "tissue_fractions": False,
    "scanner_directions": False,
    "focus": False,
    "tau": 5e-4,
    "patch_weights": False,
    "noise": 1.0,
    "field_dropout": 0.0,
    "input_dropout": 0.0,
    "epochs": 100,
    "inner_folds": 5,
    "patience": 20,
    "batch_size": 64,
    "tolerance": 0.0,
    "learning_rate": 5e-5,
}
_MAX_VIEWS = 2**5  # each runs the networks again
Rate = Annotated[float, Field(ge=0, le=0.5)]


@with_inherited_parameters
@dataclass(eq=False, repr=False)
class MediAD(NeuralClassifier):
    """Classifies `Visits` from their volumes, records, summaries, networks, blocks and grey-matter maps.

    Parameters
    ----------
    width, heads : int
        The number of features of a token, and of attention heads, which must divide it.
    channels : int
        Those of the CNN's first layer. Each further layer doubles them, up to `width`.
    visual_tokens : int
        The most tokens that a volume becomes.
    visual_blocks, text_blocks, multimodal_blocks : int
        The depth of the encoders of the scans, of the record, and of both once they are fused.
    tissue_maps : bool
        Whether volumes are read at half their resolution, and T1 intensities as maps of fluid and grey matter.
    tissue_fractions : bool
        Whether those maps follow each scan's own shading and contrast, and leave out the brain's edge. The consistency
        loss then perturbs a scan by a change of scanner. The next two need this one.
    scanner_directions : bool
        Whether what simulated changes of scanner would explain is taken out of the fractions.
    focus : bool
        Whether they are read mainly where the diagnosis goes with a loss of tissue.
    patch_weights : bool
        Whether each patch of a volume also has weights of its own.
    summaries : bool
        Whether it reads the sentences about the record.
    word_tokens : bool
        Whether each word is a token, and not each sentence.
    fusion_residual : bool
        Whether a token keeps its own features beside what it gathers from the other modality.
    front_door : str
        The front-door module: "monte-carlo", "attention" or "none".
    tau, noise : float
        The weight of the consistency loss, and the standard deviation by which it perturbs the features.
    side_heads : bool
        Whether each input is also trained to predict by itself.
    direct_paths : bool
        Whether a logistic regression on each input is weighed in beside the network.
    ordinal : bool
        Whether the classes are stages of one severity.
    dropout, field_dropout, input_dropout : float
        The rates at which training hides a unit, a field and a whole input.
    """

    width: PositiveInt = 32
    heads: PositiveInt = 2
    channels: PositiveInt = 4
    visual_tokens: PositiveInt = 8
    visual_blocks: PositiveInt = 1
    text_blocks: PositiveInt = 1
    multimodal_blocks: PositiveInt = 1
    tissue_maps: bool = True
    tissue_fractions: bool = True
    scanner_directions: bool = True
    focus: bool = True
    patch_weights: bool = True
    summaries: bool = True
    word_tokens: bool = False
    fusion_residual: bool = True
    front_door: Literal["monte-carlo", "attention", "none"] = "monte-carlo"
    tau: NonNegativeFloat = 0.02
    noise: NonNegativeFloat = 0.1
    side_heads: bool = True
    direct_paths: bool = True
    ordinal: bool = False
    balanced: bool = True
    dropout: Rate = 0.1
    field_dropout: Rate = 0.03
    input_dropout: Rate = 0.3
    epochs: PositiveInt = 4
    inner_folds: Folds = 3
    learning_rate: PositiveFloat = 8e-3
    tolerance: NonNegativeFloat = 0.08
    learned: ClassVar[tuple[str, ...]] = (
        "volumes_",
        "fields_",
        "vocabulary_",
        "graphs_",
        "keep_rates_",
        "paths_",
        "blocks_",
        "grey_",
    )
    takes_any_input: ClassVar[bool] = True

    @property
    def field_readers(self) -> list[Fields]:
        return [self.fields_, *self.blocks_.values()]

    @property
    def used_fields(self) -> list[str]:
        reads_notes = self.vocabulary_ is not None and self.vocabulary_.note_sentences
        return [*super().used_fields, NOTES] if reads_notes else super().used_fields

    def _fit(self, X: Visits, targets: Targets) -> Iterator[np.ndarray]:
        """The parts are the network, then the direct paths. Each combination of inputs is a view."""
        X = _with_tissues(X) if self._finds_tissues(X) else X
        self._prepare(X, targets)
        data = self._encode(X)
        network = self._train(data | self._rescanned(X), targets)
        self.paths_: list[Logistic | None] = []
        inputs, parts = [], []
        for path in self._paths(X, data):
            own = targets.among(path.rows) if self.direct_paths else None
            kind = FocusedLogistic if path.input == VOLUME and self._is_focused else Logistic
            self.paths_.append(kind(self.ordinal) if own else None)
            inputs.append(path.input)
            parts.append(np.full_like(network, np.nan))
            if own and (model := self.paths_[-1]):
                parts[-1][path.rows] = model.fit_targets(path.features[path.rows], own)
        yield np.stack([network, *parts], axis=1)

        has, nets = np.asarray(data["has"]), list(self._nets())
        for shown in self._views(has):
            if shown.any() and (complete := np.asarray((has >= shown).all(axis=1))).any():
                given = data | {"has": torch.tensor(has & shown)}
                held = [
                    run_net(net, given, rows, self.batch_size_)
                    for net, (_, rows) in zip(nets, targets.splits, strict=True)
                ]
                view = np.stack([targets.by_row(held), *parts], axis=1)
                yield np.where((complete[:, None] & [True, *shown[inputs]])[..., None], view, np.nan)

    def _finds_tissues(self, X: Visits) -> bool:
        return self.tissue_maps and self.tissue_fractions and bool(X.has_volume.any()) and not X.volumes_are_maps

    @property
    def _is_focused(self) -> bool:
        return self.focus and isinstance(self.volumes_, TissueInputs)

    def _rescanned(self, X: Visits) -> Data:
        """For the consistency loss: the volumes as other scanners would show them."""
        if not self.tau or not isinstance(self.volumes_, TissueInputs):
            return {}
        return {"rescanned": self.volumes_(X, CHANGED)}

    def _views(self, has: np.ndarray) -> np.ndarray:
        """(views, inputs) masks. However many blocks there are, one is that of all the tables without the scans."""
        views, tables = input_combinations(has, _MAX_VIEWS), np.array(has.any(axis=0))
        tables[[VOLUME, NETWORK]] = False
        if self.grey_:
            tables[GREY_MAP] = False
        return np.unique([*views, tables], axis=0)

    def _scores(self, X: Visits, batched: bool = False) -> np.ndarray:
        data = self._encode(X)
        parts = [self._mean_scores(data, len(X), batched)]
        for path, model in zip(self._paths(X, data), self.paths_, strict=True):
            parts.append(np.full_like(parts[0], np.nan))
            if model and path.rows.any():
                parts[-1][path.rows] = model.log_odds(path.features[path.rows])
        return np.stack(parts, axis=1)

    def attribute(self, X: Visits, contrast: np.ndarray) -> dict[str, Attribution]:
        data = self._encode(X)
        calibrations = self.calibrations_.of_rows(self._scores(X, batched=True))
        network, *weights = np.mean([own.inverse_temperature for own in calibrations], axis=0)
        found = self._gradients(data, len(X), network * contrast)
        for path, model, weight in zip(self._paths(X, data), self.paths_, weights, strict=True):
            if model and path.scan and path.rows.any():
                own = model.attribute(path.features[path.rows], weight * contrast)["features"]
                place = -1 if path.input == VOLUME and not self._is_focused else slice(None)
                found[path.scan].slope[place] += own.slope
                found[path.scan].share[place] += own.share
        return found

    def _paths(self, X: Visits, data: Data) -> Iterator[Path]:
        blocks = [reader.linear_terms(_block(X, name)) for name, reader in self.blocks_.items()]
        return paths(data, self.fields_.linear_terms(X.record), blocks, self._is_focused)

    def _prepare(self, X: Visits, targets: Targets) -> None:
        if self.width % self.heads:
            raise InputError(f"mediad's width ({self.width}) must be a multiple of its heads ({self.heads}).")
        self.volumes_: TissueInputs | VolumeInputs
        if self._finds_tissues(X):
            self.volumes_ = TissueInputs.fit(X, targets.weights, self.scanner_directions)
        else:
            self.volumes_ = VolumeInputs.fit(X, targets.weights, self.tissue_maps)
        self.grey_ = VolumeInputs.fit(_grey(X), targets.weights, tissue_maps=True) if X.has_grey.any() else None
        self.fields_ = Fields.fit(X.record, targets)
        self.vocabulary_ = Vocabulary.fit(X.summaries, targets) if self.summaries and X.summaries else None
        readers = {name: Fields.fit(block, targets) for name, block in X.blocks.items()}
        self.blocks_ = {name: reader for name, reader in readers.items() if reader.names}
        self.graphs_ = None
        if X.networks is not None and X.has_network.any():
            self.graphs_ = GraphInputs.fit(X.networks, np.where(X.has_network, targets.weights, 0))
        record = self._record_arrays(X)
        present = np.hstack([record["has"], record["recorded"]])
        present[:, RECORD] = True  # the record as a whole follows from its fields
        self.keep_rates_ = keep_rates(present, targets.labels, targets.weights)

    def _record_arrays(self, X: Visits) -> dict[str, np.ndarray]:
        numbers, has_number = self.fields_.numbers(X.record)
        codes = self.fields_.codes(X.record)
        arrays = {"numbers": numbers.astype(np.float32), "codes": codes}
        recorded = np.hstack([has_number, codes > 0])
        if self.vocabulary_ is not None:
            arrays["words"] = self.vocabulary_.encode(X.summaries or [[]] * len(X), self.fields_.names)
            recorded = np.hstack([recorded, arrays["words"][:, recorded.shape[1] :, 0] > 0])
        has_network = X.has_network & (self.graphs_ is not None)
        has = [X.has_volume, recorded.any(axis=1), has_network]
        for position, (name, reader) in enumerate(self.blocks_.items()):
            arrays[block_key(position)] = np.nan_to_num(reader.matrix(_block(X, name))).astype(np.float32)
            has.append(reader.knows_any(_block(X, name)))
        if self.grey_:
            has.append(X.has_grey)
        return arrays | {"recorded": recorded, "has": np.column_stack(has)}

    def _encode(self, X: Visits) -> Data:
        batch: Data = {name: torch.from_numpy(values) for name, values in self._record_arrays(X).items()}
        batch["volumes"] = self.volumes_(_with_tissues(X) if isinstance(self.volumes_, TissueInputs) else X)
        if self.grey_:
            batch["grey"] = self.grey_(_grey(X))
        if self.graphs_ is not None:
            absent = np.full((len(X), self.graphs_.regions, self.graphs_.regions), np.nan)
            batch |= self.graphs_(absent if X.networks is None else X.networks)
        return batch

    def _build_for(self, data: Data, targets: Targets, rows: np.ndarray) -> MediADNet:
        net = self._build()
        if net.focus is not None:
            weights = focus(LazyArray.of(data["volumes"]), targets, [rows], self.ordinal)
            # As much variance in all as if every place were read, which the learning rates expect.
            net.focus.copy_(torch.tensor(weights * weights.size**0.5).view_as(net.focus))
        return net

    def _build(self) -> MediADNet:
        return MediADNet(
            Design(**{setting.name: getattr(self, setting.name) for setting in fields(Design)}),
            len(self.classes_),
            self.volumes_.shape,
            self.grey_.shape if self.grey_ else None,
            self._is_focused,
            self.fields_,
            self.vocabulary_,
            None if self.graphs_ is None else self.graphs_.regions,
            [len(reader.term_fields) - len(reader.powers) for reader in self.blocks_.values()],
            self.keep_rates_,
        )


def _with_tissues(X: Visits) -> Visits:
    """A pipeline brings them from its cache, but arrays have none yet."""
    return X if X.tissues is not None or X.volumes is None else replace(X, tissues=Tissues.of(X.volumes))


def _grey(X: Visits) -> Visits:
    return Visits(X.record, volumes=X.grey, volumes_are_maps=True)


def _block(X: Visits, name: str) -> pd.DataFrame:
    """One that the visits lack is a table with no columns."""
    return X.blocks.get(name, X.record[[]])


@with_inherited_parameters
@dataclass(eq=False, repr=False)
class AttentionMediAD(MediAD):
    """The paper's † variant: `MediAD` with "attention" as its `front_door`."""

    front_door: Literal["monte-carlo", "attention", "none"] = "attention"
