"""Whether two values are equal depends, in ClickHouse, on where they meet: `=` holds for the two
zeros and never for NaN, a join's key goes by bits, and IN converts its left side. Each pair of
types must give ClickHouse's answer by every route, on three shards.
"""

import os
import random
from itertools import product

import pytest

import shardjoin
from shardjoin.semantics.errors import Error
from shardjoin.semantics.type_parser import parse_type
from shardjoin.semantics.types import Kind
from tests.support.clickhouse import ClickHouseError, empty_clickhouse

SAMPLED = int(os.environ.get("EQUALITY_PAIRS", 12))  # besides those that once went wrong

NUMBERS = {
    "Bool": "true, false",
    "UInt8": "0, 1, 2, 255",
    "Int32": "0, 1, -1, 2, 255, 16777217",
    "Nullable(Int64)": "NULL, 0, 1, -1, 9007199254740993",
    "UInt64": "0, 1, 9007199254740993, 18446744073709551615",
    "Int128": "0, 1, -1, '18446744073709551615'",
    "UInt256": "0, 1, 255, '18446744073709551615'",
    "Float32": "0, -0., nan, 1, 0.1, 16777216",
    "Float64": "0, -0., nan, 1, 0.1, 1.5, 9007199254740992",
    "Nullable(Float64)": "NULL, 0, -0., nan, 1",
    "Decimal(9, 2)": "0, 1, 1.5, 0.1, -1",
    "Decimal(40, 3)": "0, 1, 1.5, 1.501, 255",
    "Enum8('a' = 1, 'b' = 2)": "'a', 'b'",
}
TIMES = {
    "Date": "'1970-01-01', '2024-01-01', '2149-06-06'",
    "Date32": "'1900-01-01', '1970-01-01', '2024-01-01', '2149-06-06', '2299-01-01'",
    "DateTime": "0, '2024-01-01 00:00:00', '2024-01-01 10:00:00', '2013-04-29 17:31:44', '2106-02-06 00:00:00'",
    "DateTime('Asia/Tokyo')": "'2024-01-01 00:00:00', '2024-01-01 09:00:00', '2024-01-01 19:00:00'",
    "DateTime64(3)": "'2024-01-01 00:00:00', '2024-01-01 10:00:00', '2024-01-01 10:00:00.5', '2149-06-06 00:00:00', '1900-01-01 00:00:00'",
    "Nullable(DateTime64(6))": "NULL, '2024-01-01 10:00:00.5', '2024-01-01 10:00:00.500001'",
}  # fmt: skip
TEXTS = {
    "String": r"'', 'a', 'a\0', 'ab', 'abc'",
    "LowCardinality(Nullable(String))": "NULL, '', 'a', 'b'",
    "FixedString(2)": "'', 'a', 'ab'",
    "FixedString(3)": "'', 'a', 'ab', 'abc'",
    "Enum8('a' = 2, 'ab' = 3)": "'a', 'ab'",
}
ADDRESSES = {
    "IPv4": "'0.0.0.1', '1.2.3.4'",
    "IPv6": "'::1', '::ffff:1.2.3.4'",
}
TUPLES = {
    "Tuple(Nullable(Int8), String)": "(NULL, 'a'), (1, 'a'), (1, 'b')",
    "Tuple(Int32, String)": "(0, 'a'), (1, 'a'), (257, 'b')",
    "Tuple(Float64, String)": "(0, 'a'), (-0., 'a'), (nan, 'a'), (1, 'b')",
}
ARRAYS = {
    "Array(Nullable(Int8))": "[], [NULL], [1], [1, NULL]",
    "Array(Int32)": "[], [0], [1], [257]",
    "Array(Float64)": "[], [0], [-0.], [nan], [1]",
}
MAPS = {
    "Map(String, Int8)": "map(), map('a', 1), map('a', 1, 'b', 2), map('b', 2, 'a', 1)",
    "Map(String, Int64)": "map(), map('a', 1), map('a', 257)",
}
FAMILIES = (NUMBERS, TIMES, TEXTS, ADDRESSES, TUPLES, ARRAYS, MAPS)
VALUES = {type_: values for family in FAMILIES for type_, values in family.items()}
PAIRS = [pair for family in FAMILIES for pair in product(family, repeat=2)]
KNOWN = [
    ("Float64", "Float64"),
    ("Nullable(Float64)", "Float32"),
    ("Bool", "Int32"),
    ("DateTime64(3)", "DateTime"),
    ("Date", "DateTime"),
    ("FixedString(2)", "FixedString(3)"),
    ("Tuple(Nullable(Int8), String)", "Tuple(Nullable(Int8), String)"),
    ("Tuple(Float64, String)", "Tuple(Float64, String)"),
    ("Array(Float64)", "Array(Float64)"),
]

_IDS = "SELECT a.id, b.id FROM {a} AS a"
ROUTES = {
    "value": "SELECT a.id, b.id, a.k = b.k FROM {a} AS a, {b} AS b",
    "where": _IDS + ", {b} AS b WHERE a.k = b.k",
    "where over a join": _IDS + " JOIN {b} AS b ON a.one = b.one WHERE a.k = b.k",
    "on": _IDS + " JOIN {b} AS b ON a.k = b.k",
    "on, moved": _IDS + " FULL JOIN {b} AS b ON a.k = b.k",
    "on, null-safe": _IDS + " LEFT JOIN {b} AS b ON a.k <=> b.k",
    "or": _IDS + " JOIN {b} AS b ON a.k = b.k OR a.id = b.id + 2",
    "using": _IDS + " JOIN {b} AS b USING k",
    "using, moved": "SELECT a.id, b.id, k FROM {a} AS a FULL JOIN {b} AS b USING k",
    "in": "SELECT id FROM {a} WHERE k IN (SELECT k FROM {b})",
    "not in": "SELECT id FROM {a} WHERE k NOT IN (SELECT k FROM {b})",
    "in, as a value": "SELECT id, k IN (SELECT k FROM {b}) FROM {a}",
    "exists": "SELECT id FROM {a} AS a WHERE EXISTS (SELECT 1 FROM {b} AS b WHERE b.k = a.k)",
}
ONE_TYPE_ROUTES = {
    "group by": "SELECT arraySort(groupArray(id)) FROM {a} GROUP BY k",
    "distinct": "SELECT count() FROM (SELECT DISTINCT k FROM {a})",
    "limit by": "SELECT id FROM {a} ORDER BY id LIMIT 1 BY k",
    "partition by": "SELECT id, count() OVER (PARTITION BY k) FROM {a}",
    "intersect": "SELECT count() FROM (SELECT k FROM {a} INTERSECT DISTINCT SELECT k FROM {b})",
}


class Tables:
    """A table for each type, made at its first use here and in ClickHouse."""

    def __init__(self, db, clickhouse):
        self.db, self.clickhouse, self._names = db, clickhouse, {}

    def of(self, type_):
        if type_ not in self._names:
            name = self._names[type_] = f"t{len(self._names)}"
            columns = f"(id UInt8, one UInt8, k {type_})"
            items = f"CAST([{_casts(type_)}] AS Array({type_}))"
            rows = f"SELECT id, 1, k FROM (SELECT {items} AS ks) ARRAY JOIN ks AS k, arrayEnumerate(ks) AS id"  # fmt: skip
            key = "id" if "Nullable" in type_ else "cityHash64(k)"
            self.db.query(f"CREATE TABLE {name}_local {columns} ENGINE = MergeTree ORDER BY id")
            engine = f"Distributed('test', 'default', '{name}_local', {key})"
            self.db.query(f"CREATE TABLE {name} {columns} ENGINE = {engine}")
            self.clickhouse.tsv(f"CREATE TABLE {name} {columns} ENGINE = Memory")
            self.db.query(f"INSERT INTO {name} {rows}")
            self.clickhouse.tsv(f"INSERT INTO {name} {rows}")
        return self._names[type_]


def _casts(type_):
    items, depth, start, text = [], 0, 0, VALUES[type_] + ","
    for at, character in enumerate(text):
        depth += (character in "([") - (character in ")]")
        if character == "," and not depth:
            items.append(f"CAST({text[start:at]} AS {type_})")
            start = at + 1
    return ", ".join(items)


def in_differs(left, right):
    """Where ClickHouse's IN finds no equal number, or one that is not. docs/types.md lists them."""
    needle, member = parse_type(left), parse_type(right)
    if not all(t.is_number or t.kind is Kind.ENUM for t in (needle, member)):
        return False
    kinds = {needle.kind, member.kind}
    is_wide = needle.is_wide_integer or member.is_wide_integer
    if Kind.ENUM in kinds:
        return is_wide or Kind.DECIMAL in kinds or (needle.bits > 8 and member.kind is Kind.ENUM)
    return is_wide and bool(kinds & {Kind.DECIMAL, Kind.FLOAT})


def disagreements(tables, left, right):
    routes = ROUTES | ONE_TYPE_ROUTES if left == right else ROUTES
    if in_differs(left, right):
        routes = {route: sql for route, sql in routes.items() if " IN " not in sql}
    for route, template in routes.items():
        sql = template.format(a=tables.of(left), b=tables.of(right))
        try:
            expected = sorted(tables.clickhouse.tsv(sql).splitlines())
        except ClickHouseError:
            expected = None  # we may answer what it refuses, but must not break
        try:
            actual = sorted(tables.db.query(sql).format().decode().splitlines())
        except Error as error:
            if expected is not None or error.name == "LOGICAL_ERROR":
                yield f"{route}: {error}"
        else:
            if expected is not None and actual != expected:
                extra, missing = set(actual) - set(expected), set(expected) - set(actual)
                yield f"{route}: extra {sorted(extra)}, missing {sorted(missing)}"


@pytest.fixture(scope="module")
def tables():
    with shardjoin.connect(runtime="inline", shards=3) as db:
        yield Tables(db, empty_clickhouse())


@pytest.mark.parametrize(
    ("left", "right"),
    list(dict.fromkeys([*KNOWN, *random.Random(1).sample(PAIRS, min(SAMPLED, len(PAIRS)))])),
)
def test_every_route_agrees_with_clickhouse(tables, left, right):
    assert list(disagreements(tables, left, right)) == []
