import re

import pytest

from neurocause.summaries.notes import clear
from neurocause.summaries.personal import blank_in_category

NOTHING = re.compile("(?!)")


@pytest.mark.parametrize(
    ("note", "expected"),
    [
        (
            "Seen by Dr. Okonkwo with her daughter Edith O'Neill-Kowalczyk",
            "Seen by Dr. [name] with her daughter [name]",
        ),
        ("Margaret lives alone in Leeds", "[name] lives alone in [name]"),
        ("came with son tadeusz nowak and mrs walker", "came with son [name] and mrs walker"),
        ("Mr. Walker uses a stick", "Mr [name] uses a stick"),
        ("MRS EDITH KOWALCZYK SLEEPS WELL", "MRS [name] SLEEPS WELL"),
        ("Пришла с дочерью Анной", "[name] с дочерью [name]"),
        ("Call +44 (0)113 496 0123 or 555.867.5309 or e@x.org", "Call [contact] or [contact] or [contact]"),
        ("Lives at 14 elm road, LS6 2AB", "Lives at [address], [address]"),
        ("Signed John_Smith [Kowalski], son Clement", "Signed [name]_[name] [[name]], son [name]"),
        ("lives at 8 willow gardens", "lives at [address]"),
        *(
            (f"tel{n}", "tel[contact]".replace("[", n[0] + "["))
            for n in [".555-201-4477", "-555–201–4477", " 0171/23 45 67"]
        ),
        ("thinks zofia is well", "thinks [name] is well"),
    ],
)
def test_names_and_contact_details_are_blanked(note, expected):
    assert clear(note, NOTHING, ["Zofia Wrobel"]).sentences == [expected]


@pytest.mark.parametrize(
    "note",
    [
        "Walks with a stick",
        "Hypertension, on Ramipril 10 mg",
        "BP 130/80, pulse 72, MMSE 28",
        "No falls",
        "BP 130/80 140/90",
    ],
)
def test_clinical_text_is_left_as_it_is(note):
    assert clear(note, NOTHING, []).sentences == [note]


def test_a_field_is_blanked_only_where_it_is_a_sentence_or_a_title():
    cells = ["Never married", "Dr Rare", "Lives with John Smith, phone 555-201-4438"]
    assert [*map(blank_in_category, cells)] == ["Never married", "Dr [name]", "Lives with [name], phone [contact]"]
