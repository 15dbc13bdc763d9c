"""Runs every function beside ClickHouse on the calls of calls.txt, and compares values and types."""

import itertools
import math
import re
from pathlib import Path

import pytest

from semantics.errors import Error
from semantics.expr import Literal, columns_in, substitute
from semantics.functions import all_functions, call
from shard.batch import to_values
from tests.functions.samples import GROUPS, create_samples, resolved, sample_batch, written
from tests.support.clickhouse import ClickHouseError, empty_clickhouse

# A group's name or alternatives, in braces; format's own {} and {0} are neither.
CHOICE = re.compile(
    r"\{(" + "|".join(GROUPS) + r"|(?:[^{}|]|\{\d?\})*(?:\|(?:[^{}|]|\{\d?\})*)+)\}"
)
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
    """The type and the rows, which constants in place of the columns must give too."""
    expr, batch = resolved(sql), sample_batch()
    rows = written(expr, batch)
    assert written(expr, batch.slice(0, 0)) == []
    for column, row in itertools.product(columns_in(expr), (0, 27)):
        constant = Literal(to_values(batch[column])[row], column.type)
        assert written(substitute(expr, {column: constant}), batch.slice(row, 1)) == [rows[row]]
        if column.id.endswith("_"):  # it has one value in these rows
            assert (
                written(substitute(expr, {column: constant}), batch.slice(row, 9))
                == rows[row : row + 9]
            )
    return call("toTypeName", expr).value.decode(), rows


def theirs(clickhouse, sql):
    lines = clickhouse.tsv(
        f"SELECT hex(toTypeName({sql} AS v_)), hex(toString(tuple(v_))) FROM samples"
    )
    rows = [[bytes.fromhex(field) for field in line.split("\t")] for line in lines.splitlines()]
    return rows[0][0].decode(), [value[1:-1] for _, value in rows]


def nearly(first, second):
    return first == second or math.isclose(float(first), float(second), rel_tol=1e-12)


def disagreement(clickhouse, line):
    """How our answer differs from ClickHouse's, if it does."""
    sql = line.lstrip("~! ")
    try:
        expected = theirs(clickhouse, sql)
    except ClickHouseError as error:
        expected = error.name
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
    assert [found for line in CALLS[name] if (found := disagreement(oracle, line))] == []
