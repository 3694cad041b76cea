"""Algorithm 1, line by line."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from neurocause.models.fields import Fields
from neurocause.models.mediad.attention import Anchor, Tokens, encoder
from neurocause.models.mediad.blocks import block_tokens
from neurocause.models.mediad.direct import FIRST_BLOCK, GREY_MAP, NETWORK, RECORD, VOLUME
from neurocause.models.mediad.front_door import AttentionFrontDoor, MonteCarloFrontDoor
from neurocause.models.mediad.fusion import CausalFusion, consistency_loss
from neurocause.models.mediad.textual import RecordTokens
from neurocause.models.mediad.visual import VolumeTokens
from neurocause.models.mediad.vocabulary import Vocabulary
from neurocause.models.neural.graph import Hierarchy
from neurocause.models.neural.head import Head
from neurocause.models.neural.net import Batch, Criterion, Net

_GRAPH_WIDTH, _POOL_RATIO = 8, 0.4
_RESCANNED_SHARE = 0.25


@dataclass(frozen=True)
class Design:
    """Those of `MediAD`'s settings that shape the network and its loss, under the same names."""

    width: int
    heads: int
    channels: int
    visual_tokens: int
    visual_blocks: int
    text_blocks: int
    multimodal_blocks: int
    patch_weights: bool
    word_tokens: bool
    fusion_residual: bool
    front_door: str
    tau: float
    noise: float
    side_heads: bool
    ordinal: bool
    dropout: float
    field_dropout: float
    input_dropout: float


class MediADNet(Net):
    """A network from fMRI passes through HGNN and joins the visual tokens. Each block joins the textual ones.

    Parameters
    ----------
    design : Design
    classes : int
    shape, grey_shape : (channels, x, y, z) of a volume, and of a grey-matter map or else None
    focused : bool
        Whether the volumes are weighted by the buffer `focus`.
    fields, vocabulary : how the record and its summary are read
    regions : int
        Of a network, or None if there are none.
    blocks : each block's number of features
    keep_rates : (classes, inputs + sentences) how often training shows each one that is present
    """

    focus: Tensor | None

    def __init__(
        self,
        design: Design,
        classes: int,
        shape: tuple[int, ...],
        grey_shape: tuple[int, ...] | None,
        focused: bool,
        fields: Fields,
        vocabulary: Vocabulary | None,
        regions: int | None,
        blocks: Sequence[int],
        keep_rates: np.ndarray,
    ) -> None:
        super().__init__()
        self.design, self.keep_rates, self.has_networks = design, keep_rates, regions is not None
        width, heads, dropout = design.width, design.heads, design.dropout
        self.cnn = VolumeTokens(shape, width, design.visual_tokens, design.channels, design.patch_weights)
        self.register_buffer("focus", torch.ones(shape) if focused else None)
        self.grey_cnn = None
        if grey_shape:
            self.grey_cnn = VolumeTokens(grey_shape, width, design.visual_tokens, design.channels, design.patch_weights)
        self.record = RecordTokens(fields, vocabulary, width, design.word_tokens)
        self.visual_anchor, self.text_anchor = Anchor(width), Anchor(width)
        self.visual_encoder = encoder(width, heads, design.visual_blocks, dropout)
        self.text_encoder = encoder(width, heads, design.text_blocks, dropout)
        self.fusion = CausalFusion(width, heads, dropout, design.fusion_residual)
        self.front_door: nn.Module | None = None
        if design.front_door != "none":
            self.front_door = (
                MonteCarloFrontDoor(width) if design.front_door == "monte-carlo" else AttentionFrontDoor(width, heads)
            )
        self.multimodal_encoder = encoder(width, heads, design.multimodal_blocks, dropout)
        self.classifier = Head(width, classes, design.ordinal)
        side_heads = FIRST_BLOCK + len(blocks) + bool(grey_shape) if design.side_heads else 0
        self.side_heads = nn.ModuleList(Head(width, classes, design.ordinal) for _ in range(side_heads))
        self.blocks = block_tokens(blocks, width)
        if regions is not None:
            self.hierarchy = Hierarchy(regions, _GRAPH_WIDTH, _POOL_RATIO, region_aware=True)
            self.level_projection = nn.Linear(2 * _GRAPH_WIDTH, width)
            self.levels = nn.Parameter(0.5 * torch.randn(self.hierarchy.levels, width))

    def forward(self, batch: Batch) -> Tensor:
        return self.classifier(self.embed(batch))

    def embed(self, batch: Batch) -> Tensor:
        f_v, f_t, _ = self._features(batch, *self._shown(batch))
        return self._adjusted(self.fusion(f_v, f_t), Tokens.join(f_v, f_t))

    def loss(self, batch: Batch, criterion: Criterion) -> tuple[Tensor, Tensor]:
        has, shown = self._shown(batch)
        f_v, f_t, each_input = self._features(batch, has, shown)  # lines 2-4
        mediator = self.fusion(f_v, f_t)  # line 6
        adjusted = self._adjusted(mediator, Tokens.join(f_v, f_t))  # lines 5 and 8
        loss = entropy = criterion(self.classifier(adjusted), batch)  # lines 9 and 10
        if self.design.tau:
            if "rescanned" in batch:  # ε is then a change of scanner too
                scan, *other_images = each_input[1 : len(each_input) - len(self.blocks)]
                f_v = self._visual([self._rescanned(scan, batch), *other_images])
            noisy = [f.holding(f.values + self.design.noise * torch.randn_like(f.values)) for f in (f_v, f_t)]
            loss = loss + consistency_loss(mediator, self.fusion(*noisy), self.design.tau)  # lines 7, 11 and 12
        # Each input also predicts by itself, or the easiest one would leave the others nothing to learn.
        for head, tokens in zip(self.side_heads, each_input, strict=False):
            loss = loss + criterion(head(tokens.mean()), batch)
        return entropy, loss

    def settle(self, batches: Iterator[tuple[Batch, Tensor]]) -> None:
        if isinstance(self.front_door, MonteCarloFrontDoor):
            pooled = [
                (Tokens.join(*self._features(batch, *self._shown(batch))[:2]).mean(), weights)
                for batch, weights in batches
            ]
            self.front_door.fill_bank(*(torch.cat(parts) for parts in zip(*pooled, strict=True)))

    def _shown(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Masks of the (rows, inputs) and (rows, sentences) that are read."""
        present = torch.cat([batch["has"], batch["recorded"]], dim=1)
        rates = torch.as_tensor(self.keep_rates, device=present.device)
        present &= (
            torch.rand(present.shape, device=present.device) < rates[batch["labels"]]
            if self.training
            else rates.any(dim=0)
        )
        inputs = batch["has"].shape[1]
        has, shown = present[:, :inputs], present[:, inputs:]
        if self.training:
            has = self._hide_inputs(has)
            shown = shown & (torch.rand(shown.shape, device=shown.device) >= self.design.field_dropout)
        return has, shown

    def _features(self, batch: Batch, has: Tensor, shown: Tensor) -> tuple[Tokens, Tokens, list[Tokens]]:
        """The visual and textual features, and each input's own tokens."""
        images = [Tokens.all_or_none(self._volume_tokens(batch["volumes"]), has[:, VOLUME])]
        if self.has_networks:
            levels = self.level_projection(self.hierarchy(batch["edges"], batch["graph"])[0]) + self.levels
            images.append(Tokens.all_or_none(levels, has[:, NETWORK]))
        if self.grey_cnn:
            images.append(Tokens.all_or_none(self.grey_cnn(batch["grey"]), has[:, GREY_MAP]))
        f_v = self._visual(images)
        record = self.record(batch, shown & has[:, RECORD, None])
        blocks = [token(batch, has[:, column]) for column, token in enumerate(self.blocks, FIRST_BLOCK)]
        f_t = self.text_encoder(self.text_anchor(len(has), [record, *blocks]))
        return f_v, f_t, [f_t, *images, *blocks]

    def _volume_tokens(self, volumes: Tensor) -> Tensor:
        return self.cnn(volumes if self.focus is None else volumes * self.focus)

    def _rescanned(self, scan: Tokens, batch: Batch) -> Tokens:
        """Only some of the shuffled rows change their scanner, since the CNN takes most of a step's time."""
        count = math.ceil(_RESCANNED_SHARE * len(scan.values))
        return scan.holding(torch.cat([self._volume_tokens(batch["rescanned"][:count]), scan.values[count:]]))

    def _visual(self, images: list[Tokens]) -> Tokens:
        return self.visual_encoder(self.visual_anchor(len(images[0].values), images))

    def _hide_inputs(self, has: Tensor) -> Tensor:
        """Now and then hide a whole input, but never a row's last, so that any of them works alone."""
        kept = has & (torch.rand(has.shape, device=has.device) >= self.design.input_dropout)
        return torch.where(kept.any(dim=1, keepdim=True), kept, has)

    def _adjusted(self, mediator: Tokens, features: Tokens) -> Tensor:
        adjusted = mediator if self.front_door is None else self.front_door(mediator, features)
        return self.multimodal_encoder(adjusted).mean()
