"""Section III-D: numeric fields through a linear layer, categories and summary words through embeddings."""

import torch
from torch import Tensor, nn

from neurocause.models.fields import Fields
from neurocause.models.mediad.attention import Tokens
from neurocause.models.mediad.vocabulary import MAX_SENTENCE_WORDS, PADDING, Vocabulary
from neurocause.models.neural.net import Batch


class RecordTokens(nn.Module):
    """A token per field, and one per summary sentence or, with `word_tokens`, per word."""

    def __init__(self, fields: Fields, vocabulary: Vocabulary | None, width: int, word_tokens: bool) -> None:
        super().__init__()
        self.word_tokens = word_tokens
        self.slopes = nn.Parameter(torch.randn(len(fields.numeric), width))
        # Larger than the slopes, or layer normalisation would make all extreme values look alike.
        self.identities = nn.Parameter(1.2 * torch.randn(len(fields.names), width))
        self.categories = _embedding(1 + sum(map(len, fields.categories.values())), width, 0.1)
        self.words = None if vocabulary is None else _embedding(len(vocabulary.known) + 2, width, 0.02)
        self.word_positions = nn.Parameter(0.02 * torch.randn(MAX_SENTENCE_WORDS, width))

    def forward(self, batch: Batch, shown: Tensor) -> Tokens:
        """`shown` is (rows, sentences). A field that is not shown leaves the summary too."""
        values = torch.cat([batch["numbers"][..., None] * self.slopes, self.categories(batch["codes"])], dim=1)
        fields = Tokens(values + self.identities, shown[:, : len(self.identities)])
        if self.words is None:
            return fields
        present = (batch["words"] != PADDING) & shown[..., None]
        identities = nn.functional.pad(self.identities, (0, 0, 0, shown.shape[1] - len(self.identities)))
        embedded = self.words(batch["words"]) + self.word_positions + identities[:, None]
        if not self.word_tokens:
            totals = torch.where(present[..., None], embedded, 0).sum(dim=2)
            sentences = totals / present.sum(dim=2, keepdim=True).clamp(min=1)
            return Tokens.join(fields, Tokens(sentences, present.any(dim=2)))
        used = present.flatten(1).any(dim=0)
        return Tokens.join(fields, Tokens(embedded.flatten(1, 2)[:, used], present.flatten(1)[:, used]))


def _embedding(count: int, width: int, spread: float) -> nn.Embedding:
    embedding = nn.Embedding(count, width)
    nn.init.normal_(embedding.weight, std=spread)
    return embedding
