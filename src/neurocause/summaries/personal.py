"""Blanking names and contact details in a sentence of notes.

No list holds every name, so this lists what is not one: a word with a capital is blanked unless it is a usual word
of clinical notes, or has the form of one.
"""

import re
from collections.abc import Collection
from pathlib import Path

_USUAL = frozenset(Path(__file__).with_name("usual_words.txt").read_text(encoding="utf-8").split())
_ENDINGS = r"\w{3,}(tion|sion|ness|ment|itis|osis|pathy|emia|aemia|ology|ectomy|ical|ated|ized|ised|ously|ility)s?"
_WORD = re.compile(r"(?<![\[\w])[^\W\d_]+(?:['’-][^\W\d_]+)*(?!\w)")
_BEFORE_A_NAME = re.compile(
    r"(?<!\[)\b(dr|doctor|prof|professor|mrs?|ms|mx|miss|sir|nurse|herr|frau|mme|sra?|named?|called|signed|wife"
    r"|husband|spouse|partner|son|daughter|brother|sister|mother|father|niece|nephew|friend|neighbou?r|carer"
    r"|caregiver|informant|(seen|accompanied|examined|interviewed|brought) by)\W{1,3}$",
    re.IGNORECASE,
)
_TITLE = re.compile(r"\b(dr|prof|mrs?|ms|miss)\.? $", re.IGNORECASE)
_STREET = "road|rd|street|st|avenue|ave|lane|ln|drive|close|court|way|place|square|terrace|crescent|boulevard|blvd"
_NOT_A_DATE = r"(?!\d{1,4}[-.]\d\d?[-.]\d{1,4}\b(?![-.]\d))"
_CONTACTS = [
    ("[contact]", r"\S+@\S+|(https?://|www\.)\S+"),
    ("[contact]", rf"(?<![\w/.-]){_NOT_A_DATE}\+?\(?\d(?:(?:[ ()-]{{0,2}}|\.(?=\d{{2,4}}\b))\d){{6,}}"),
    ("[address]", rf"\b\d+[a-z]?,? (?:[^\W\d]+ ){{1,3}}(?:{_STREET})\b"),
    ("[address]", r"\b(?:flat|apt|apartment|p\.? ?o\.? box)\W{1,2}\d+\w?"),
    ("[address]", r"\b\w*(?:stra(?:ß|ss)e|str\.|weg|platz|gasse|straat|laan|gatan|vej) \d+\w?"),
    ("[address]", r"\b\d+,? (?:rue|calle) (?:[^\W\d]+ ?){1,4}"),
    ("[address]", r"\b[a-z]{1,2}\d[a-z\d]? ?\d[a-z]{2}\b|\b[a-z]\d[a-z] ?\d[a-z]\d\b"),  # postcodes with letters
]


def blank_contact_details(sentence: str) -> str:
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
        # Someone who types no capitals gives no other sign of a surname.
        after_first_name = bool(is_name and is_introduced and not has_capital)
        done += "[name]" if is_name else word
    return re.sub(r"\[name\]([ .]+\[name\])+", "[name]", done + sentence[end:])


def _is_usual(word: str) -> bool:
    key = re.sub("['’]s$", "", word.casefold())
    stems = {key, *(key.removesuffix(ending) for ending in ("s", "ed", "d", "ing"))}
    if "-" in key and all(map(_is_usual, key.split("-"))):
        return True
    return bool(stems & _USUAL or re.fullmatch(_ENDINGS, key))
