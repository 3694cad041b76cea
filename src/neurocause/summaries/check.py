"""Whether a language model's sentence says its fact, and nothing else.

Looking for what is false would miss things, so this looks for what is allowed: the field's name and its
value, each whole, joined by words that claim nothing. Any other sentence fails, even a true one.
"""

import re

from neurocause.cohort.columns import NOTES
from neurocause.summaries.facts import Fact

_SUBJECT = r"(?:the |this )?(?:participant|patient|person|subject|individual)"
_ARTICLE = r"(?:(?:a|an|the) )?"
_ABSENT, _PRESENT = {"absent", "no", "false"}, {"present", "yes", "true"}
_NEGATION = re.compile(r"\b(no|not|never|none|non|without|absence|absent|free)\b")


def is_faithful(sentence: str, fact: Fact) -> bool:
    said, label, value = (_normalised(text) for text in (sentence, fact.label, fact.value))
    name, it = re.escape(label), re.escape(value)
    if fact.column == NOTES:
        # Only a note that starts with a verb about the participant may take them as its subject.
        has_own_subject = not re.match(
            r"(has|had|is|was|uses|walks|lives|takes|needs|reports|denies|sleeps|drives) ", value
        )
        return said == value or (not has_own_subject and bool(re.fullmatch(f"{_SUBJECT} {it}", said)))

    forms = [
        rf"(?:{_SUBJECT}'s |the |their )?{name}(?: score| level| status)?(?: of {_SUBJECT})? (?:is|was|are|were) {it}",
        rf"{_SUBJECT} (?:has|had) {_ARTICLE}{name}(?: score| level)? of {it}",
    ]
    if re.match(r"-?\d", value):
        forms += [rf"{_SUBJECT} scored {it} (?:on|in) {_ARTICLE}{name}", rf"{_SUBJECT} (?:has|had) {it} (?:of )?{name}"]
    if label == "age":
        forms.append(rf"{_SUBJECT} (?:is|was) (?:aged {it}|{it} old)")
    if label in ("sex", "gender"):
        forms.append(rf"{_SUBJECT} (?:is|was) (?:a )?{it}")
    if not _NEGATION.search(label):
        if value in _ABSENT:
            forms.append(rf"{_SUBJECT} (?:does not have|has no|is not) {_ARTICLE}{name}")
        if value in _PRESENT:
            forms.append(rf"{_SUBJECT} (?:has|is) {_ARTICLE}{name}")
    return any(re.fullmatch(form, said) for form in forms)


def _normalised(text: str) -> str:
    return " ".join(text.casefold().replace("’", "'").split()).removesuffix(".")
