"""Runs every function beside ClickHouse on the calls of calls.txt, and compares values and types."""

import itertools
import math
import re
from pathlib import Path

import pytest

from shardjoin.semantics.errors import Error
from shardjoin.semantics.expr import Literal, columns_in, substitute
from shardjoin.semantics.functions import all_functions, call
from shardjoin.shard.batch import to_values
from tests.functions.samples import GROUPS, create_samples, resolved, sample_batch, written
from tests.support.clickhouse import ClickHouseError, empty_clickhouse

# A group's name or alternatives, in braces; format's own {} and {0} are neither.
CHOICE = re.compile(
    r"\{(" + "|".join(GROUPS) + r"|(?:[^{}|]|\{\d?\})*(?:\|(?:[^{}|]|\{\d?\})*)+)\}"
)
ROW = 27
ERRORS_IN_VALUES = ("DECIMAL_OVERFLOW", "ILLEGAL_DIVISION")


def read_calls():
    calls, names = {}, []
    for line in Path(__file__).with_name("calls.txt").read_text().splitlines():
        if not line.startswith((" ", "#")):
            names = line.split()
        elif line.startswith(" "):
            for name in names:
                calls.setdefault(name, []).extend(
                    spelled_out(line.strip().replace("$(", f"{name}("))
                )
    return calls


def spelled_out(template):
    pieces = [[piece] for piece in CHOICE.split(template)]
    pieces[1::2] = [GROUPS[c].split() if c in GROUPS else c.split("|") for (c,) in pieces[1::2]]
    return map("".join, itertools.product(*pieces))


CALLS = read_calls()


def ours(sql):
    """The type and the rows, which a constant in place of a column must give too."""
    expr, batch = resolved(sql), sample_batch()
    rows = written(expr, batch)
    assert written(expr, batch.slice(0, 0)) == []
    for column in columns_in(expr):
        count = 9 if column.id.endswith("_") else 1  # the rows in which it has one value
        constant = Literal(to_values(batch[column].slice(ROW, 1))[0], column.type)
        assert (
            written(substitute(expr, {column: constant}), batch.slice(ROW, count))
            == rows[ROW : ROW + count]
        )
    return call("toTypeName", expr).value.decode(), rows


def theirs(clickhouse, sqls):
    """For each call its type and rows, or the name of its error. One query serves if it can."""
    items = ", ".join(
        f"hex(toTypeName({sql} AS v{i})), hex(toString(tuple(v{i})))" for i, sql in enumerate(sqls)
    )
    try:
        lines = clickhouse.tsv(f"SELECT {items} FROM samples").splitlines()
    except ClickHouseError as error:
        return [error.name] if len(sqls) == 1 else [theirs(clickhouse, [sql])[0] for sql in sqls]
    columns = list(zip(*(line.split("\t") for line in lines), strict=True))
    return [
        (bytes.fromhex(types[0]).decode(), [bytes.fromhex(value)[1:-1] for value in values])
        for types, values in zip(columns[::2], columns[1::2], strict=True)
    ]


def nearly(first, second):
    return first == second or math.isclose(float(first), float(second), rel_tol=1e-12)


def disagreements(clickhouse, lines):
    for _, group in itertools.groupby(lines, lambda line: line.startswith("!")):
        alike = list(group)
        expected = theirs(clickhouse, [line.lstrip("~! ") for line in alike])
        yield from filter(None, map(disagreement, alike, expected))


def disagreement(line, expected):
    """How our answer differs from ClickHouse's, if it does."""
    sql = line.lstrip("~! ")
    try:
        actual = ours(sql)
    except Error as error:
        actual = error.name
    if isinstance(expected, str) or isinstance(actual, str):
        agreed = actual == expected and (line.startswith("!") or actual in ERRORS_IN_VALUES)
        return None if agreed else f"{line}: {actual!s:.60} for {expected!s:.60}"
    if line.startswith("!") or actual[0] != expected[0]:
        return f"{line}: {actual[0]} for {expected[0]}"
    same = nearly if line.startswith("~") else bytes.__eq__
    for row, pair in enumerate(zip(actual[1], expected[1], strict=True)):
        if not same(*pair):
            inputs = {c.id: written(c, sample_batch())[row] for c in columns_in(resolved(sql))}
            return f"{line}: {pair[0]} for {pair[1]} at {inputs}"
    return None


@pytest.fixture(scope="module")
def oracle():
    clickhouse = empty_clickhouse()
    create_samples(clickhouse)
    return clickhouse


@pytest.mark.parametrize("name", [function.name for function in all_functions()])
def test_function_agrees_with_clickhouse(oracle, name):
    assert name in CALLS, f"calls.txt has no call of {name}"
    assert list(disagreements(oracle, CALLS[name])) == []
