"""Blanking names and contact details in a sentence of notes.

No list holds every name, so this lists what is not one: a word with a capital is blanked unless it is a usual word
of clinical notes, or has the form of one.
"""

import re
from collections.abc import Collection
from pathlib import Path

_USUAL = frozenset(Path(__file__).with_name("usual_words.txt").read_text(encoding="utf-8").split())
_ENDINGS = r"\w{4,}(tion|sion|ness|ment|itis|osis|pathy|emia|aemia|ology|ectomy|ical|ated|ized|ised|ously|ility)s?"
_WORD = re.compile(r"(?<![^\W_])[^\W\d_]+(?:['’-][^\W\d_]+)*(?![^\W_])")
_BEFORE_A_NAME = re.compile(
    r"(?<!\[)\b(dr|doctor|prof|professor|mrs?|ms|mx|miss|sir|nurse|herr|frau|mme|sra?|named?|called|signed|wife"
    r"|husband|spouse|partner|son|daughter|brother|sister|mother|father|niece|nephew|friend|neighbou?r|carer"
    r"|caregiver|informant|(seen|accompanied|examined|interviewed|brought) by)\W{1,3}$",
    re.IGNORECASE,
)
_BLANKS = ("id", "date", "name", "contact", "address")
_TITLE = re.compile(r"\b(dr|prof|mrs?|ms|miss)\.? $", re.IGNORECASE)
_LONGEST_CATEGORY = 3  # words
_STREET = "road|rd|street|st|avenue|ave|lane|ln|drive|close|court|way|place|square|terrace|crescent|boulevard|blvd"
_STREET += "|gardens|grove|mews|row|park|hill|green|walk|highway|circle"
_DIGITS = re.compile(r"(?<![^\W_])\+?\(?\d[\d ()./–—-]{5,}\d")
_DATE_OR_READINGS = r"\d{1,4}([-./])\d\d?\1\d{1,4}|(19|20)\d\d ?[-–/] ?(19|20)\d\d|(\d{2,3}/\d{2,3}[ -]*)+"
_CONTACTS = [
    ("[contact]", r"\S+@\S+|(https?://|www\.)\S+"),
    ("[address]", rf"\b\d+[a-z]?,? (?:[^\W\d]+ ){{1,3}}(?:{_STREET})\b"),
    ("[address]", r"\b(?:flat|apt|apartment|p\.? ?o\.? box)\W{1,2}\d+\w?"),
    ("[address]", r"\b\w*(?:stra(?:ß|ss)e|str\.|weg|platz|gasse|straat|laan|gatan|vej) \d+\w?"),
    ("[address]", r"\b\d+,? (?:rue|calle) (?:[^\W\d]+ ?){1,4}"),
    ("[address]", r"\b[a-z]{1,2}\d[a-z\d]? ?\d[a-z]{2}\b|\b[a-z]\d[a-z] ?\d[a-z]\d\b"),  # postcodes with letters
]


def blank_contact_details(sentence: str) -> str:
    def if_phone(found: re.Match[str]) -> str:
        is_long = sum(character.isdigit() for character in found[0]) >= 7
        return "[contact]" if is_long and not re.fullmatch(_DATE_OR_READINGS, found[0]) else found[0]

    sentence = _DIGITS.sub(if_phone, sentence)
    for blank, pattern in _CONTACTS:
        sentence = re.sub(pattern, blank, sentence, flags=re.IGNORECASE)
    return sentence


def blank_names(sentence: str, identifiers: Collection[str]) -> str:
    """`identifiers` are the row's own cells that name or identify someone."""
    own = {word.casefold() for cell in identifiers for word in _WORD.findall(cell) if len(word) > 2}
    done, end, after_first_name = "", 0, False
    for found in _WORD.finditer(sentence):
        word, gap, end = found[0], sentence[end : found.start()], found.end()
        done += gap
        has_capital, is_introduced = word != word.lower(), bool(_BEFORE_A_NAME.search(done[-24:]))
        is_placed_as_name = has_capital or is_introduced or (after_first_name and gap == " ")
        is_titled = has_capital and _TITLE.search(done[-8:])
        is_name = (is_placed_as_name and not _is_usual(word)) or is_titled or word.casefold() in own - _USUAL
        is_name = is_name and not (gap.endswith("[") and word in _BLANKS)
        # Someone who types no capitals gives no other sign of a surname.
        after_first_name = bool(is_name and is_introduced and not has_capital)
        done += "[name]" if is_name else word
    return re.sub(r"\[name\]([ .]+\[name\])+", "[name]", done + sentence[end:])


def blank_in_category(text: str) -> str:
    """A field's value that is really a sentence, or names someone by their title. `Never married` is neither."""
    is_sentence = len(text.split()) > _LONGEST_CATEGORY or re.search(r"\b(dr|prof|mrs?|ms)\b", text, re.IGNORECASE)
    text = blank_contact_details(text)
    return blank_names(text, []) if is_sentence else text


def _is_usual(word: str) -> bool:
    key = re.sub("['’]s$", "", word.casefold())
    stems = {key, *(key.removesuffix(ending) for ending in ("s", "ed", "d", "ing"))}
    if "-" in key and all(map(_is_usual, key.split("-"))):
        return True
    return bool(stems & _USUAL or re.fullmatch(_ENDINGS, key))
