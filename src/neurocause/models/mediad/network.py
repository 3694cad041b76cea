"""Algorithm 1, line by line."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from neurocause.models.mediad.attention import Anchor, Tokens, encoder
from neurocause.models.mediad.front_door import AttentionFrontDoor, MonteCarloFrontDoor
from neurocause.models.mediad.fusion import CausalFusion, consistency_loss
from neurocause.models.mediad.textual import RecordTokens
from neurocause.models.mediad.visual import VolumeTokens
from neurocause.models.neural.graph import Hierarchy
from neurocause.models.neural.head import Head
from neurocause.models.neural.net import Batch, Net, cross_entropy

if TYPE_CHECKING:
    from neurocause.models.mediad.classifier import MediAD

_GRAPH_WIDTH, _POOL_RATIO = 8, 0.4


class MediADNet(Net):
    """A network from fMRI, where there is one, passes through HGNN and joins the visual tokens."""

    def __init__(self, model: "MediAD") -> None:
        super().__init__()
        self.model = model
        width, heads, dropout = model.width, model.heads, model.dropout
        shape = model.volumes_.shape
        self.cnn = VolumeTokens(shape, width, model.visual_tokens, model.channels, model.patch_weights)
        self.record = RecordTokens(model.fields_, model.vocabulary_, width, model.word_tokens)
        self.visual_anchor, self.text_anchor = Anchor(width), Anchor(width)
        self.visual_encoder = encoder(width, heads, model.visual_blocks, dropout)
        self.text_encoder = encoder(width, heads, model.text_blocks, dropout)
        self.fusion = CausalFusion(width, heads, dropout, model.fusion_residual)
        self.front_door: nn.Module | None = None
        if model.front_door != "none":
            self.front_door = (
                MonteCarloFrontDoor(width) if model.front_door == "monte-carlo" else AttentionFrontDoor(width, heads)
            )
        self.multimodal_encoder = encoder(width, heads, model.multimodal_blocks, dropout)
        self.classifier = Head(width, len(model.classes_), model.ordinal)
        self.side_heads = nn.ModuleList(
            Head(width, len(model.classes_), model.ordinal) for _ in range(3 * model.side_heads)
        )
        if model.graphs_ is not None:
            self.hierarchy = Hierarchy(model.graphs_.regions, _GRAPH_WIDTH, _POOL_RATIO, region_aware=True)
            self.level_projection = nn.Linear(2 * _GRAPH_WIDTH, width)
            self.levels = nn.Parameter(0.5 * torch.randn(self.hierarchy.levels, width))

    def forward(self, batch: Batch) -> Tensor:
        return self.classifier(self.embed(batch))

    def embed(self, batch: Batch) -> Tensor:
        f_v, f_t, _ = self._features(batch)
        return self._adjusted(self.fusion(f_v, f_t), Tokens.join(f_v, f_t))

    def loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        f_v, f_t, each_input = self._features(batch)  # lines 2-4
        mediator = self.fusion(f_v, f_t)  # line 6
        adjusted = self._adjusted(mediator, Tokens.join(f_v, f_t))  # lines 5 and 8
        loss = entropy = cross_entropy(self.classifier(adjusted), batch)  # lines 9 and 10
        if self.model.tau:
            noisy = [f.holding(f.values + self.model.noise * torch.randn_like(f.values)) for f in (f_v, f_t)]
            loss = loss + consistency_loss(mediator, self.fusion(*noisy), self.model.tau)  # lines 7, 11 and 12
        # Each input also predicts by itself, or the easiest one would leave the others nothing to learn.
        for head, tokens in zip(self.side_heads, each_input, strict=False):
            loss = loss + cross_entropy(head(tokens.mean()), batch)
        return entropy, loss

    def settle(self, batches: Iterator[tuple[Batch, Tensor]]) -> None:
        if isinstance(self.front_door, MonteCarloFrontDoor):
            pooled = [(Tokens.join(*self._features(batch)[:2]).mean(), weights) for batch, weights in batches]
            self.front_door.fill_bank(*(torch.cat(parts) for parts in zip(*pooled, strict=True)))

    def _features(self, batch: Batch) -> tuple[Tokens, Tokens, list[Tokens]]:
        """The visual and textual features, and each input's own tokens."""
        present = torch.cat([batch["has"], batch["recorded"]], dim=1)
        rates = torch.as_tensor(self.model.keep_rates_, device=present.device)
        present &= (
            torch.rand(present.shape, device=present.device) < rates[batch["labels"]]
            if self.training
            else rates.any(dim=0)
        )
        has, shown = present[:, :3], present[:, 3:]  # has: volume, record, network
        if self.training:
            has = self._hide_inputs(has)
            shown = shown & (torch.rand(shown.shape, device=shown.device) >= self.model.field_dropout)
        images = [Tokens.all_or_none(self.cnn(batch["volumes"]), has[:, 0])]
        if self.model.graphs_ is not None:
            levels = self.level_projection(self.hierarchy(batch["edges"], batch["graph"])[0]) + self.levels
            images.append(Tokens.all_or_none(levels, has[:, 2]))
        f_v = self.visual_encoder(self.visual_anchor(len(has), images))
        f_t = self.text_encoder(self.text_anchor(len(has), [self.record(batch, shown & has[:, 1:2])]))
        return f_v, f_t, [f_t, *images]

    def _hide_inputs(self, has: Tensor) -> Tensor:
        """Now and then hide a whole input, but never a row's last, so that any of them works alone."""
        kept = has & (torch.rand(has.shape, device=has.device) >= self.model.input_dropout)
        return torch.where(kept.any(dim=1, keepdim=True), kept, has)

    def _adjusted(self, mediator: Tokens, features: Tokens) -> Tensor:
        adjusted = mediator if self.front_door is None else self.front_door(mediator, features)
        return self.multimodal_encoder(adjusted).mean()
