"""The words of summaries as numbers."""

import hashlib
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from neurocause.cohort.columns import NOTES
from neurocause.models.fields import MIN_PARTICIPANTS
from neurocause.models.targets import Targets
from neurocause.summaries.facts import Sentence

MAX_SENTENCE_WORDS = 24
PADDING, _UNKNOWN = 0, 1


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
        encoded = np.full((len(summaries), len(fields) + self.note_sentences, MAX_SENTENCE_WORDS), PADDING)
        for row, summary in enumerate(summaries):
            told = {sentence.column: sentence.text for sentence in summary}
            notes = [sentence.text for sentence in summary if sentence.column == NOTES][: self.note_sentences]
            for position, text in enumerate([told.get(name, "") for name in fields] + notes):
                codes = [number.get(digest(word), _UNKNOWN) for word in words(text)]
                encoded[row, position, : len(codes)] = codes
        return encoded
