"""Algorithm 1, line by line."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from neurocause.models.mediad.attention import Anchor, Tokens, encoder
from neurocause.models.mediad.front_door import MonteCarloFrontDoor
from neurocause.models.mediad.fusion import CausalFusion, consistency_loss
from neurocause.models.mediad.textual import RecordTokens
from neurocause.models.mediad.visual import VolumeTokens
from neurocause.models.training import Batch, Net

if TYPE_CHECKING:
    from neurocause.models.mediad.classifier import MediAD


class MediADNet(Net):
    def __init__(self, model: "MediAD") -> None:
        super().__init__()
        self.model = model
        width, heads, dropout = model.width, model.heads, model.dropout
        self.cnn = VolumeTokens(model.voxels_.mean.shape, width, model.visual_tokens, model.channels)
        self.record = RecordTokens(model.fields_, model.vocabulary_, width, model.word_tokens)
        self.visual_anchor, self.text_anchor = Anchor(width), Anchor(width)
        self.visual_encoder = encoder(width, heads, model.visual_blocks, dropout)
        self.text_encoder = encoder(width, heads, model.text_blocks, dropout)
        self.fusion = CausalFusion(width, heads, dropout, model.fusion_residual)
        self.front_door = MonteCarloFrontDoor(width) if model.front_door else None
        self.multimodal_encoder = encoder(width, heads, model.multimodal_blocks, dropout)
        self.classifier, self.visual_head, self.text_head = (Head(width, len(model.classes_), model.ordinal) for _ in range(3))

    def forward(self, batch: Batch) -> Tensor:
        f_v, f_t = self._features(batch)
        return self._classify(self.fusion(f_v, f_t), Tokens.join(f_v, f_t))

    def training_scores(self, batch: Batch) -> tuple[list[Tensor], Tensor | float]:
        f_v, f_t = self._features(batch)  # lines 2-4
        mediator = self.fusion(f_v, f_t)  # line 6
        scores = [self._classify(mediator, Tokens.join(f_v, f_t))]  # lines 5 and 8-10
        if self.model.side_heads:
            scores += [self.visual_head(f_v.mean()), self.text_head(f_t.mean())]
        if not self.model.tau:
            return scores, 0.0
        noisy = [f.holding(f.values + self.model.noise * torch.randn_like(f.values)) for f in (f_v, f_t)]
        return scores, consistency_loss(mediator, self.fusion(*noisy), self.model.tau)  # lines 7 and 11

    def settle(self, batches: Iterator[tuple[Batch, Tensor]]) -> None:
        if self.front_door is not None:
            pooled = [(Tokens.join(*self._features(batch)).mean(), weights) for batch, weights in batches]
            self.front_door.fill_bank(*(torch.cat(parts) for parts in zip(*pooled, strict=True)))

    def _features(self, batch: Batch) -> tuple[Tokens, Tokens]:
        has_volume, shown = batch["has_volume"], batch["recorded"]
        volumes = batch["volumes"].float()
        if self.training:
            has_volume, shown = self._hide_some(has_volume, shown)
            if self.model.flip:
                volumes = torch.where(torch.rand_like(volumes[:, :1, :1, :1]) < 0.5, volumes.flip(1), volumes)
        cells = self.cnn(volumes)
        visual = self.visual_anchor(len(shown), [Tokens(cells, has_volume[:, None].expand(cells.shape[:2]))])
        textual = self.text_anchor(len(shown), [self.record(batch, shown)])
        return self.visual_encoder(visual), self.text_encoder(textual)

    def _hide_some(self, has_volume: Tensor, recorded: Tensor) -> tuple[Tensor, Tensor]:
        """Hide fields, and now and then a whole input of someone who has both, so that either works alone."""
        draw = torch.rand(len(recorded), device=recorded.device)
        has_both = has_volume & recorded.any(dim=1)
        hide_volume = has_both & (draw < self.model.input_dropout)
        hide_record = has_both & (draw > 1 - self.model.input_dropout)
        kept = torch.rand(recorded.shape, device=recorded.device) >= self.model.field_dropout
        return has_volume & ~hide_volume, recorded & kept & ~hide_record[:, None]

    def _classify(self, mediator: Tokens, features: Tokens) -> Tensor:
        adjusted = mediator if self.front_door is None else self.front_door(mediator, features)
        return self.classifier(self.multimodal_encoder(adjusted).mean())


class Head(nn.Module):
    """Class scores. If `ordinal`, they come from one severity: each step up in class adds it once more."""

    def __init__(self, width: int, classes: int, ordinal: bool) -> None:
        super().__init__()
        self.linear = nn.Linear(width, 1 if ordinal else classes, bias=False)
        self.bias = nn.Parameter(torch.zeros(classes))
        self.ordinal = ordinal

    def forward(self, pooled: Tensor) -> Tensor:
        steps = torch.arange(len(self.bias), device=pooled.device) - (len(self.bias) - 1) / 2
        return self.linear(pooled) * (steps if self.ordinal else 1) + self.bias
