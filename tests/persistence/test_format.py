"""What a stored model depends on: tags and fields, never the names of classes or today's defaults."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from making import records

from neurocause import InputError, train
from neurocause.encoding import Codec, stored_fields
from neurocause.persistence import store
from neurocause.registry import resolved
from neurocause.study.saving import model_codec


@dataclass
class Before:
    weights: np.ndarray
    penalty: float = 1.0


@dataclass
class Renamed:
    weights: np.ndarray
    penalty: float = 2.0


@dataclass
class Grown:
    weights: np.ndarray
    penalty: float = 1.0
    rounds: int = 10


def test_every_tag_keeps_the_fields_of_format_2():
    """A new tag is a new line in that file. Any other change needs a new format version and a migration."""
    listed = json.loads((Path(__file__).parent / "format2.json").read_text("utf-8"))
    assert {tag: sorted(stored_fields(resolved(kind))) for tag, kind in model_codec().classes.items()} == listed


def test_a_class_can_be_renamed_and_its_defaults_changed(tmp_path):
    store.save(Before(np.arange(3.0)), tmp_path, Codec({"ridge": Before}))
    opened = store.load(tmp_path, Codec({"ridge": Renamed}))
    assert isinstance(opened, Renamed) and opened.penalty == 1.0 and opened.weights.tolist() == [0, 1, 2]


def test_a_missing_field_is_an_error_and_never_a_default(tmp_path):
    store.save(Before(np.arange(3.0)), tmp_path, Codec({"ridge": Before}))
    with pytest.raises(InputError, match=r"ridge must have all its fields.*rounds"):
        store.load(tmp_path, Codec({"ridge": Grown}))


def test_a_model_names_no_class_or_module(tmp_path, quick):
    train(records(), tmp_path / "model", model="clinical", settings=quick)
    text = (tmp_path / "model" / "model.json").read_text("utf-8")
    assert "neurocause." not in text
    assert not [kind for kind in model_codec().classes.values() if f'"{resolved(kind).__name__}"' in text]


LEAVES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary()
KEYS = st.sampled_from(["tag", "fields", "array", "table", "dict", "tuple", 1])


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.recursive(LEAVES, lambda each: st.lists(each) | st.tuples(each, each) | st.dictionaries(KEYS, each)))
def test_plain_data_come_back_even_where_they_look_like_the_format(value):
    structure, arrays = Codec().encode(value)
    assert Codec().decode(json.loads(json.dumps(structure)), arrays) == value


def test_a_table_keeps_its_types():
    table = pd.DataFrame({"name": ["007", "NA"], "value": [1.5, np.nan], "count": [1, 2], "used": [True, False]})
    pd.testing.assert_frame_equal(Codec().decode(*Codec().encode(table)), table)
