"""Learned queries read the scan and the record, and a frozen T5 answers the diagnosis question from them."""

import functools
import string
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from neurocause.errors import InputError, needs_extra
from neurocause.models.comparators.base import Backbone, Comparator
from neurocause.models.docstrings import with_inherited_parameters
from neurocause.models.fields import Fields
from neurocause.models.mediad.attention import Attention, Tokens
from neurocause.models.neural.net import Batch, Data, Net
from neurocause.models.targets import Targets
from neurocause.models.visits import Visits

_QUERIES = 2


@with_inherited_parameters
@dataclass(eq=False, repr=False)
class MedBLIP(Comparator):
    """`language_model` is a T5's name or folder. It runs on this machine, and is not stored with the model."""

    language_model: str = "google/flan-t5-small"
    learned: ClassVar[tuple[str, ...]] = ("fields_",)

    @property
    def files(self) -> list[Path]:
        return [Path(self.language_model)]

    def _prepare(self, X: Visits, targets: Targets) -> None:
        super()._prepare(X, targets)
        self.fields_ = Fields.fit(X.record, targets)

    def _encode(self, X: Visits) -> Data:
        fields = np.nan_to_num(self.fields_.matrix(X.record))
        return super()._encode(X) | {"fields": torch.tensor(fields, dtype=torch.float32)}

    def _build(self) -> Net:
        fields = len(self.fields_.numeric) + sum(map(len, self.fields_.categories.values()))
        return _Bridge(self._backbone(), self.width, fields, _frozen_t5(self.language_model, len(self.classes_)))


class _FrozenT5:
    """Scores the answers A, B, C, ... Not a torch module, so that it is neither trained nor stored."""

    def __init__(self, model: Any, tokenizer: Any, classes: int) -> None:
        letters = list(string.ascii_uppercase[:classes])
        question = tokenizer(f"Which diagnosis: {', '.join(letters)}?", return_tensors="pt").input_ids
        self.question = model.requires_grad_(False).eval().get_encoder()(question).last_hidden_state
        answers = [tokenizer(letter, add_special_tokens=False).input_ids[-1] for letter in letters]
        self.answers = model.lm_head.weight[answers]
        self.decoder, self.start = model.get_decoder(), model.config.decoder_start_token_id

    def __call__(self, queries: Tensor) -> Tensor:
        context = torch.cat([queries, self.question.to(queries).expand(len(queries), -1, -1)], dim=1)
        start = torch.full((len(queries), 1), self.start, device=queries.device)
        state = self.decoder.to(queries.device)(start, encoder_hidden_states=context, use_cache=False)
        return state.last_hidden_state[:, 0] @ self.answers.to(queries).T


@functools.cache
def _frozen_t5(name: str, classes: int) -> _FrozenT5:
    with needs_extra("llm"):
        from transformers import AutoTokenizer, T5ForConditionalGeneration
    try:
        with torch.random.fork_rng(devices=[]):
            model = T5ForConditionalGeneration.from_pretrained(name, use_safetensors=True)
        return _FrozenT5(model, AutoTokenizer.from_pretrained(name, trust_remote_code=False), classes)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot load medblip's language_model {name}: {str(error).splitlines()[0]}") from None


class _Bridge(Net):
    def __init__(self, backbone: Backbone, width: int, fields: int, t5: _FrozenT5) -> None:
        super().__init__()
        self.backbone, self.t5 = backbone, t5
        self.record = nn.Parameter(torch.randn(fields, width) / max(fields, 1) ** 0.5)
        self.queries = nn.Parameter(torch.randn(1, _QUERIES, width))
        self.attention = Attention(width, heads=1)
        self.projection = nn.Linear(width, t5.question.shape[-1])

    def forward(self, batch: Batch) -> Tensor:
        context = torch.stack([self.backbone(batch), batch["fields"] @ self.record], dim=1)
        read = self.attention(self.queries.expand(len(context), -1, -1), Tokens.all(context))
        return self.t5(self.t5.question.std() * self.projection(read))
