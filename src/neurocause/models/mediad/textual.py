"""Section III-D: numeric fields through a linear layer, categories and summary words through embeddings."""

import hashlib
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from neurocause.cohort.columns import NOTES
from neurocause.models.fields import MIN_PARTICIPANTS, Fields
from neurocause.models.mediad.attention import Tokens
from neurocause.models.neural.net import Batch
from neurocause.models.targets import Targets
from neurocause.summaries.facts import Sentence

MAX_SENTENCE_WORDS = 24
_PADDING, _UNKNOWN = 0, 1


def words(text: str) -> list[str]:
    """A sentence's first words and numbers, in lower case."""
    return re.findall(r"-?\d+(?:\.\d+)?|[^\W\d_]+", unicodedata.normalize("NFKC", text).casefold())[:MAX_SENTENCE_WORDS]


def digest(word: str) -> str:
    """What a saved vocabulary holds in place of a word."""
    return hashlib.sha256(word.encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Vocabulary:
    """Digests of the words that several training participants share; any other is "unknown"."""

    known: list[str]
    note_sentences: int

    @classmethod
    def fit(cls, summaries: list[list[Sentence]], targets: Targets) -> "Vocabulary":
        users = defaultdict(set)
        for participant, summary in zip(targets.groups, summaries, strict=True):
            for word in (word for sentence in summary for word in words(sentence.text)):
                users[word].add(participant)
        longest = max(sum(sentence.column == NOTES for sentence in summary) for summary in summaries)
        return cls([digest(word) for word in sorted(users) if len(users[word]) >= MIN_PARTICIPANTS], longest)

    def encode(self, summaries: list[list[Sentence]], fields: list[str]) -> np.ndarray:
        """(rows, sentences, words), padded with zeros: a sentence for each field, then those of the notes."""
        number = {word: position for position, word in enumerate(self.known, _UNKNOWN + 1)}
        encoded = np.full((len(summaries), len(fields) + self.note_sentences, MAX_SENTENCE_WORDS), _PADDING)
        for row, summary in enumerate(summaries):
            told = {sentence.column: sentence.text for sentence in summary}
            notes = [sentence.text for sentence in summary if sentence.column == NOTES][: self.note_sentences]
            for position, text in enumerate([told.get(name, "") for name in fields] + notes):
                codes = [number.get(digest(word), _UNKNOWN) for word in words(text)]
                encoded[row, position, : len(codes)] = codes
        return encoded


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
        present = (batch["words"] != _PADDING) & shown[..., None]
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
