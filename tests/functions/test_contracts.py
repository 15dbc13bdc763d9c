"""What the planner, INSERT and users rely on, beyond agreeing with ClickHouse."""

import numpy as np
import pytest

from shardjoin.semantics.errors import Error
from shardjoin.semantics.expr import Column, Literal
from shardjoin.semantics.functions import all_functions, call, can_fail, is_deterministic, lookup
from shardjoin.semantics.type_parser import parse_type
from shardjoin.semantics.types import INT64, STRING
from shardjoin.shard.batch import Batch, to_array, to_values
from shardjoin.shard.functions import convert_for_insert, evaluate
from shardjoin.shard.functions.registry import FORMS, KERNELS
from shardjoin.shard.functions.text import from_text, to_text
from tests.functions import manual
from tests.functions.samples import COLUMNS, resolved, sample_batch, sample_columns


@pytest.mark.parametrize(
    ("sql", "stored"),
    [
        ("d < '1970-01-11'", 10),
        ("d64 >= 0.07", 7),
        ("d64 = 3", 300),
        ("e = 'b'", -1),
        ("i64 = '12'", 12),
        ("fs = 'a'", b"a\0\0"),
    ],
)
def test_a_compared_constant_takes_the_columns_type(sql, stored):
    column, constant = resolved(sql).args
    assert isinstance(column, Column)
    assert constant == Literal(stored, column.type)


def test_what_can_fail_and_what_varies():
    assert [
        can_fail(resolved(sql)) for sql in ("i64 % 10", "i64 % i8", "toInt8(s)", "toInt8OrZero(s)")
    ] == [False, True, True, False]
    assert [is_deterministic(resolved(sql)) for sql in ("i8 + 1", "i8 + rand()")] == [True, False]


def test_every_kernel_has_a_function_and_no_formula_has_one():
    assert [name for name in (*KERNELS, *FORMS) if lookup(name) is None] == []
    assert [f.name for f in all_functions() if f.is_formula and f.name in KERNELS] == []


@pytest.mark.parametrize(
    ("sql", "name", "message"),
    [
        ("geoToH3(1, 2, 3)", "NOT_IMPLEMENTED", "geoToH3"),
        ("lenght(s)", "UNKNOWN_FUNCTION", "Maybe you meant length"),
        ("length()", "NUMBER_OF_ARGUMENTS_DOESNT_MATCH", "length"),
        ("extract(s, s)", "ILLEGAL_COLUMN", "constant"),
        ("repeat(repeat(s, 1000000), 1000000)", "MEMORY_LIMIT_EXCEEDED", "repeated string"),
        (
            "replaceAll(repeat(s, 10000), 'a', repeat('b', 100000))",
            "MEMORY_LIMIT_EXCEEDED",
            "replacement",
        ),
        ("arrayWithConstant(100000, repeat(s, 1000))", "MEMORY_LIMIT_EXCEEDED", "Repeated"),
        ("arrayResize(a, 1000000000000)", "TOO_LARGE_ARRAY_SIZE", "array"),
    ],
)
def test_refusals(sql, name, message):
    with pytest.raises(Error, match=message) as refusal:
        evaluate(resolved(sql), sample_batch())
    assert refusal.value.name == name


def test_case_draws_a_random_subject_once():
    sql = "CASE rand() % 2 WHEN 0 THEN 'even' WHEN 1 THEN 'odd' ELSE 'neither' END"
    assert set(evaluate(resolved(sql), sample_batch()).to_pylist()) == {b"even", b"odd"}


@pytest.mark.parametrize("name", COLUMNS)
def test_text_reads_back(name):
    type_, array = sample_columns()[name].type, sample_batch().arrays[name]
    assert repr(to_values(from_text(to_text(array, type_, "UTC"), type_, "UTC"))) == repr(
        to_values(array)
    )


@pytest.mark.parametrize(
    ("type_", "good", "bad"),
    [
        ("UInt8", "255", "256"),
        ("Int32", "1", "0x10"),
        ("Int64", "-1", "1-"),
        ("Float32", "inf", "1e39"),
        ("Decimal(4, 2)", "99.999", "100"),
        ("Decimal(4, 2)", "1", "."),
        ("Date", "2020-02-29", "2021-02-29"),
        ("Date", "1970-01-01", "1969-12-31"),
        ("DateTime", "2020-01-01 00:00:00", "2200-01-01 00:00:00"),
        ("FixedString(2)", "ab", "abc"),
        ("Enum('a')", "a", "b"),
        ("Array(UInt8)", "[1]", "[1, 256]"),
    ],
)
def test_bad_text_is_refused(type_, good, bad):
    with pytest.raises(Error):
        from_text(to_array([good.encode(), None, bad.encode()], STRING), parse_type(type_), "UTC")


@pytest.mark.parametrize(
    ("source", "target", "fits", "stored", "misfit"),
    [
        ("Int64", "UInt8", 255, 255, 256),
        ("UInt64", "Int64", 1, 1, 1 << 63),
        ("Float64", "Int32", 1.9, 1, float("nan")),
        ("Float64", "Float32", 0.5, 0.5, 1e39),
        ("Int32", "Decimal(4, 2)", 99, 9900, 100),
        ("Date32", "Date", 5, 5, -1),
        ("Int64", "DateTime", 5, 5, -5),
    ],
)
def test_insert_refuses_what_a_cast_would_wrap(source, target, fits, stored, misfit):
    source, target = parse_type(source).or_null(), parse_type(target)
    assert convert_for_insert(
        to_array([fits, None], source), source, target, "UTC"
    ).to_pylist() == [stored, 0]
    with pytest.raises(Error, match="out of the range"):
        convert_for_insert(to_array([fits, misfit], source), source, target, "UTC")


def shuffle_hashes(values, type_):
    batch = Batch({"key": to_array(values, type_)}, len(values))
    return evaluate(call("_shuffleHash", Column("key", type_)), batch).to_pylist()


@pytest.mark.parametrize("name", ["i64", "f64", "s", "d128", "id", "aa", "pair"])
def test_shuffle_hash_depends_on_the_value_alone(name):
    type_, values = sample_columns()[name].type, to_values(sample_batch().arrays[name])[:12]
    padding = [type_.or_null().default]
    assert shuffle_hashes(values, type_) == [
        shuffle_hashes([*padding, v], type_.or_null())[1] for v in values
    ]


def test_shuffle_hash_spreads_the_keys_of_one_shard():
    hashes = np.array(shuffle_hashes(list(range(0, 16_000, 4)), INT64), np.uint64)
    assert np.bincount((hashes % 4).astype(int)).min() > 900


def test_the_manual_lists_the_registered_functions():
    assert manual.PAGE.read_text() == manual.current_page(), "run python -m tests.functions.manual"


def test_a_setting_makes_a_split_keep_the_rest(db, clickhouse):
    sql = "SELECT splitByChar('=', 'a=b=c', 2), splitByString('--', 'a--b--c', 0), splitByChar('=', 'a=b') SETTINGS splitby_max_substrings_includes_remaining_string = 1"
    assert db.query(sql).format("TSV").decode() == clickhouse.tsv(sql)
