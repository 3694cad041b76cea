"""A CNN whose scores are adjusted by soft rules on clinical fields, each with a learned strength."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
import torch
from pydantic import BaseModel, PositiveFloat, TypeAdapter
from scipy import special
from torch import Tensor, nn

from neurocause.errors import InputError
from neurocause.files import read_text
from neurocause.models.comparators.base import Backbone, Comparator
from neurocause.models.docstrings import with_inherited_parameters
from neurocause.models.fields import Fields
from neurocause.models.neural.net import Batch, Data, Net
from neurocause.models.targets import Targets
from neurocause.models.visits import Visits

DEFAULT_RULES = Path(__file__).with_name("rules.toml")


class Rule(BaseModel, extra="forbid"):
    """A sign of disease: that a `field` lies above or below a `value`."""

    field: str
    when: Literal["above", "below"]
    value: float
    softness: PositiveFloat = 1.0


@with_inherited_parameters
@dataclass(eq=False, repr=False)
class NeuroSymAD(Comparator):
    """`rules` is the path of a file like rules.toml. A fitted model keeps the rules themselves."""

    rules: str = ""
    learned: ClassVar[tuple[str, ...]] = ("fields_", "rules_")

    @property
    def files(self) -> list[Path]:
        return [Path(self.rules)] if self.rules else []

    def _prepare(self, X: Visits, targets: Targets) -> None:
        super()._prepare(X, targets)
        self.fields_ = Fields.fit(X.record, targets)
        rules = read_rules(Path(self.rules or DEFAULT_RULES))
        self.rules_ = [rule.model_dump() for rule in rules if rule.field.casefold() in self.fields_.numeric]

    def _encode(self, X: Visits) -> Data:
        """A rule's truth runs from −1 to 1, and is 0 where its field is missing."""
        truths = np.zeros((len(X), len(self.rules_)), dtype=np.float32)
        for position, rule in enumerate(self.rules_):
            values = X.record.reindex(columns=[rule["field"].casefold()]).to_numpy(dtype=float)[:, 0]
            excess = (values - rule["value"]) * (1 if rule["when"] == "above" else -1)
            truths[:, position] = np.nan_to_num(2 * special.expit(excess / rule["softness"]) - 1)
        return super()._encode(X) | {"truths": torch.from_numpy(truths)}

    def _build(self) -> Net:
        return _RuledNet(self._backbone(), self.width, len(self.rules_), len(self.classes_))


def read_rules(path: Path) -> list[Rule]:
    """The `rules` of a TOML file."""
    try:
        return TypeAdapter(list[Rule]).validate_python(tomllib.loads(read_text(path)).get("rules"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot read these rules ({error}). Start from a copy of {DEFAULT_RULES}.") from None


class _RuledNet(Net):
    def __init__(self, backbone: Backbone, width: int, rules: int, classes: int) -> None:
        super().__init__()
        self.cnn = nn.Sequential(backbone, nn.Linear(width, classes))
        self.strengths = nn.Parameter(torch.full((rules,), 0.1))

    def forward(self, batch: Batch) -> Tensor:
        scores = self.cnn(batch)
        # The factor lets a handful of strengths move as fast as the CNN's many weights.
        severity = batch["truths"] @ (10 * self.strengths)
        return scores + severity[:, None] * torch.linspace(-1, 1, scores.shape[1], device=scores.device)
