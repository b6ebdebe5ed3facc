import pytest
from hypothesis import given
from hypothesis import strategies as st

from catalog.schemas.compatibility import MODES, Field, changes_between


def fields(*written):
    """`fields("a: int32", "b!: text")`, where `!` is for a required one."""
    pairs = (each.split(": ") for each in written)
    return [Field(name.rstrip("!"), type_, is_required="!" in name) for name, type_ in pairs]


def breaks(before, after, mode):
    return any(change.breaks(mode) for change in changes_between(before, after))


RECORD = ("address: struct", "address.city: text")
B, F, BOTH, NEITHER = "backward", "forward", "backward forward", ""
# Before, after, and the directions in which it is compatible.
CASES = [
    (["a: int32"], ["A: INTEGER"], BOTH),
    (["a: int32", "b: text"], ["b: text", "a: int32"], BOTH),
    (["a: int32"], ["a: int32", "b: text"], BOTH),
    (["a: int32"], ["a: int32", "b!: text"], F),
    (["a: int32", "b: text"], ["a: int32"], BOTH),
    (["a: int32", "b!: text"], ["a: int32"], B),
    (["a!: int32"], ["b!: int32"], NEITHER),
    (["a: int32"], ["a: int64"], B),
    (["a: int64"], ["a: int32"], F),
    (["a: int32"], ["a: double"], B),
    (["a: varchar(10)"], ["a: varchar(20)"], B),
    (["a: text"], ["a: varchar(5)"], F),
    (["a: decimal(10,2)"], ["a: decimal(12,2)"], B),
    (["a: decimal(10,2)"], ["a: decimal(10,4)"], NEITHER),
    (["a: int32"], ["a: text"], NEITHER),
    (["a: text"], ["a!: text"], F),
    (["a!: text"], ["a: text"], B),
    (RECORD, [*RECORD, "address.zip: text"], BOTH),
    (RECORD, [*RECORD, "address.zip!: text"], F),
    ([*RECORD, "address.zip!: text"], RECORD, B),
    ([*RECORD, "address.zip: int32"], [*RECORD, "address.zip: int64"], B),
    ([*RECORD, "address.zip: int32"], [*RECORD, "address.zip: text"], NEITHER),
    (["a: text"], ["a: text", "address: struct", "address.zip!: text"], BOTH),
    (["a: array<int32>"], ["a: array<int64>"], B),
    (["a: array<int64>"], ["a: array<int32>"], F),
    (["a: array<int32>"], ["a: int32"], NEITHER),
    (["a: map<string,int32>"], ["a: map<string,int64>"], B),
    (["a: map<string,int32>"], ["a: map<string,string>"], NEITHER),
    (["a: map<string,int32>"], ["a: map<int32,int32>"], NEITHER),
    (["a: array<array<int32>>"], ["a: array<array<text>>"], NEITHER),
    (["a: struct<x:int32,y:text>"], ["a: STRUCT<y text, x int32>"], BOTH),
    (["a: struct<x:int32,y:text>"], ["a: struct<x:int64,y:text>"], B),
    (["a: struct<x:int32,y:text not null>"], ["a: struct<x:int32>"], B),
    (["a: array<struct<x:decimal(9,2)>>"], ["a: array<struct<x:text>>"], NEITHER),
    (["a: map<text,struct<x:int64>>"], ["a: map<text,struct<x:int32>>"], F),
    (["a: struct<x:int32 not null>"], ["a: struct"], BOTH),
]


@pytest.mark.parametrize(("before", "after", "directions"), CASES)
def test_each_mode_allows_what_schema_registries_allow(before, after, directions):
    allowed = {"BACKWARD": B in directions, "FORWARD": F in directions, "FULL": directions == BOTH}
    expected = {mode: allowed.get(mode.removesuffix("_TRANSITIVE"), True) for mode in MODES}
    assert {mode: not breaks(fields(*before), fields(*after), mode) for mode in MODES} == expected


TYPES = st.sampled_from(["int32", "int64", "double", "text", "varchar(5)", "array<int32>", "date"])
SCHEMAS = st.lists(
    st.builds(Field, st.sampled_from("abcd"), TYPES, is_required=st.booleans()),
    unique_by=lambda field: field.name,
)


@given(SCHEMAS, SCHEMAS)
def test_forward_is_backward_the_other_way_round(one, other):
    assert breaks(one, other, "FORWARD") == breaks(other, one, "BACKWARD")
    assert changes_between(one, one) == []
