import itertools

import pyarrow as pa
import pytest

from shardjoin.semantics.errors import Error
from shardjoin.semantics.quoting import quote
from shardjoin.semantics.supertype import common_type
from shardjoin.semantics.type_parser import parse_type
from shardjoin.semantics.types.base import DataType, Descriptor, Kind
from shardjoin.shard.batch import layout
from shardjoin.shard.keys.encode import encode
from tests.support.clickhouse import ClickHouseError

NAMES = [
    *("int(11) unsigned", "BIGINT", "varchar(255)", "double precision", "NUMERIC(10, 2)", "Decimal", "Decimal(5)"),
    *("Decimal64(3)", "boolean", "timestamp", "DateTime(3)", "DateTime64", "DateTime64(6, 'Asia/Tokyo')", "BINARY(4)"),
    *("Enum('b', 'a')", "Enum('x' = 300, 'it\\'s' = -1)", "Array(LowCardinality(Nullable(String)))"),
    *("Tuple(date Date, b Array(Int8))", "Tuple(INT, TEXT)", "Map(String, UInt8)", "Int128"),
    *("Strnig", "Nullable(Array(Int8))", "Decimal(3, 4)", "DateTime64(10)", "DateTime('Mars/Olympus')", "Array(Int8"),
]  # fmt: skip
MIXED = [
    *("UInt8", "UInt32", "UInt64", "Int8", "Int64", "Float32", "Nullable(Int16)", "Decimal(15, 2)", "Decimal(5, 4)"),
    *("String", "FixedString(2)", "Date", "Date32", "DateTime", "DateTime64(3)", "Array(UInt8)", "Array(Int8)"),
]  # fmt: skip


def outcome(compute):
    try:
        return str(compute()).strip()
    except (Error, ClickHouseError) as error:
        return error.name


def test_type_names_mean_what_they_do_in_clickhouse(clickhouse):
    clickhouse.tsv("SET print_pretty_type_names = 0")
    for name in NAMES:
        sql = f"SELECT toTypeName(defaultValueOfTypeName({quote(name)}))"
        expected = outcome(lambda sql=sql: clickhouse.output(sql, "TSVRaw").decode())
        assert outcome(lambda name=name: parse_type(name)) == expected, name


def test_supertypes_are_clickhouses(clickhouse):
    clickhouse.tsv("SET use_variant_as_common_type = 0")
    for pair in itertools.combinations(MIXED, 2):
        items = ", ".join(f"materialize(defaultValueOfTypeName('{name}'))" for name in pair)
        expected = outcome(lambda items=items: clickhouse.tsv(f"SELECT toTypeName([{items}][1])"))
        assert outcome(lambda pair=pair: common_type(map(parse_type, pair))) == expected, pair


def test_a_type_that_cannot_be_stored_is_opaque():
    assert parse_type("Array(Variant(String, Int8))").is_opaque
    assert not parse_type("Array(String)").is_opaque


@pytest.mark.parametrize(
    ("text", "message"),
    [("Strnig", "Maybe you meant String"), ("Array(" * 1000, "Nested more than 64 deep")],
    ids=["typo", "deep"],
)
def test_a_bad_type_is_explained(text, message):
    with pytest.raises(Error, match=message):
        parse_type(text)


def test_every_kind_has_a_descriptor():
    assert all(isinstance(DataType(kind).descriptor, Descriptor) for kind in Kind)


def test_a_type_or_layout_that_the_engine_does_not_know_raises():
    with pytest.raises(Error, match="Type Point"):
        layout(parse_type("Point"))
    with pytest.raises(Error, match="cannot have the layout"):
        encode([pa.array([True])])
