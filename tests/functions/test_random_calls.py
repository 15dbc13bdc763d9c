"""Functions on random arguments: beside ClickHouse, and beside themselves on other batches."""

import zlib

import pytest

from shardjoin.semantics.errors import Error
from shardjoin.semantics.functions import all_functions
from shardjoin.semantics.functions.parameters import LAMBDA
from shardjoin.shard.batch import Batch
from tests.functions.samples import COLUMNS, create_samples, resolved, sample_batch, written
from tests.functions.test_against_clickhouse import nearly, theirs
from tests.support.clickhouse import empty_clickhouse

pytestmark = pytest.mark.functions

USUAL = ["NULL", "0", "1", "2", "-1", "9", "0.5", "true", "''", "'a'", "','", "'%'", "'day'", "'UTC'", "'Asia/Tokyo'", "'Int8'", "'2020-01-02'", "INTERVAL 1 DAY", "[]", "[1, 2]", "['a']"]  # fmt: skip
EXTREME = [
    *("300", "-1000", "18446744073709551615", "-9223372036854775808", "-1e300", "nan", "inf"),
    *("toDecimal64(1.5, 3)", "toDecimal128(-7, 30)", "'\\\\'", "'('", "'\\xff'"),
    *("toDate(0)", "toDate32('0001-01-01')", "toDateTime64('9999-12-31 23:59:59', 0)", "toDateTime64(0, 9)"),
    *("INTERVAL -1000000000000 MONTH", "CAST(NULL AS Nullable(Int8))", "CAST(NULL AS Nullable(String))"),
    *("[NULL]", "[[]]", "[(1, 'a')]", "tuple()", "(1, NULL)", "materialize(NULL)"),
]  # fmt: skip
LAMBDAS = ["x -> x", "x -> 1", "x -> NULL", "x -> s", "x -> x = x", "(x, y) -> x", "x -> [x]"]
# Those on which docs/functions.md states no difference from ClickHouse.
PLAIN_COLUMNS = ["b", "u8", "u16", "i8", "i32", "real", "d64", "small", "nat", "n", "s", "ns", "lc", "day", "t_ny", "a", "af", "words", "pair"]  # fmt: skip
DIFFERENT = ("arrayUnion", "parseDateTime", "toDateTime64Or", "toDateTimeOr", "multiMatchA", "multiSearchFirst", "multiSearchAll")  # fmt: skip


def pick(seed, choices):
    """By hash, so that a new column or function changes few of the other calls."""
    return min(choices, key=lambda choice: zlib.crc32(f"{choice} {seed}".encode()) * 2654435761 % 2**32)  # fmt: skip


def random_call(function, seed, columns, constants, types):
    def argument(place, parameter):
        here = f"{function.name} {seed} {place}"
        if parameter.name == LAMBDA.name:
            return pick(here, LAMBDAS)
        offered = constants if parameter.constant or pick(here, range(4)) == 0 else columns
        fitting = [sql for sql in offered if parameter.accepts(types[sql])]
        return pick(here, fitting if fitting and pick(here, range(10, 20)) > 10 else constants)

    required = sum(not parameter.optional for parameter in function.parameters)
    parameters = [*function.parameters, *(p for p in function.parameters if p.repeats)]
    count = pick(f"{function.name} {seed}", range(required, len(parameters) + 1))
    return f"{function.name}({', '.join(map(argument, range(count), parameters))})"


def answered_calls(seeds, columns, constants, batch):
    """Each call that gives rows, with them. The others raise an Error, and nothing else."""
    columns = [name + twin for name in columns for twin in ("", "_")]
    types = {sql: resolved(sql).type for sql in (*columns, *constants)}
    for function in all_functions():
        for seed in range(seeds * (not function.name.startswith("sleep"))):
            sql = random_call(function, seed, columns, constants, types)
            try:
                rows = written(resolved(sql), batch)
            except Error:
                continue
            if function.deterministic:
                yield sql, rows


def alike(ours, expected):
    return ours == expected or (len(ours) > 15 and not ours.strip(b"0123456789.e-") and nearly(ours, expected))  # fmt: skip


def test_what_both_answer_is_the_same():
    clickhouse, compared, wrong = empty_clickhouse(), 0, []
    create_samples(clickhouse)
    for sql, rows in answered_calls(1, PLAIN_COLUMNS, USUAL, sample_batch()):
        (expected,) = theirs(clickhouse, [sql])
        if not isinstance(expected, str) and not sql.startswith(DIFFERENT):
            compared += 1
            pairs = zip(rows, expected[1], strict=True)
            wrong += [(sql, *pair) for pair in pairs if not alike(*pair)][:1]
    assert wrong == []
    assert compared > len(all_functions()) / 2


@pytest.mark.filterwarnings("error")
def test_a_rows_answer_does_not_depend_on_the_other_rows():
    batch, compared, wrong = sample_batch().slice(20, 14), 0, []
    others = Batch.concat([batch.slice(9, 5), batch.slice(2, 1)])
    for sql, rows in answered_calls(3, COLUMNS, USUAL + EXTREME, batch):
        compared += 1
        if written(resolved(sql), others) != [*rows[9:], rows[2]]:
            wrong.append(sql)
    assert wrong == []
    assert compared > len(all_functions())
