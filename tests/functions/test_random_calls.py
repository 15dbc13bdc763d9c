"""Whatever a function is given, it answers in its type's layout or raises an Error."""

import contextlib
import random

import pytest

from shardjoin.semantics.errors import Error
from shardjoin.semantics.functions import all_functions
from shardjoin.semantics.functions.parameters import LAMBDA
from tests.functions.samples import COLUMNS, resolved, sample_batch, written

CONSTANTS = [
    *("NULL", "0", "1", "2", "-1", "9", "300", "-1000", "18446744073709551615", "-9223372036854775808"),
    *("0.5", "-1e300", "nan", "inf", "true", "toDecimal64(1.5, 3)", "toDecimal128(-7, 30)"),
    *("''", "'a'", "','", "'%'", "'\\\\'", "'('", "'\\xff'", "'day'", "'UTC'", "'Asia/Tokyo'", "'Int8'", "'2020-01-02'"),
    *("toDate(0)", "toDate32('0001-01-01')", "toDateTime64('9999-12-31 23:59:59', 0)", "toDateTime64(0, 9)"),
    *("INTERVAL 1 DAY", "INTERVAL -1000000000000 MONTH", "CAST(NULL AS Nullable(Int8))", "CAST(NULL AS Nullable(String))"),
    *("[]", "[NULL]", "[1, 2]", "['a']", "[[]]", "[(1, 'a')]", "tuple()", "(1, NULL)", "materialize(NULL)"),
]  # fmt: skip
LAMBDAS = ["x -> x", "x -> 1", "x -> NULL", "x -> s", "x -> x = x", "(x, y) -> x", "x -> [x]"]


@pytest.fixture(scope="module")
def operands():
    return operand_types()


def operand_types():
    return {sql: resolved(sql).type for sql in (*COLUMNS, *(f"{c}_" for c in COLUMNS), *CONSTANTS)}


def random_call(rng, function, operands):
    def argument(parameter):
        if parameter.name == LAMBDA.name:
            return rng.choice(LAMBDAS)
        fitting = [
            sql
            for sql in (CONSTANTS if parameter.constant or rng.random() < 0.3 else operands)
            if parameter.accepts(operands[sql])
        ]
        return rng.choice(fitting if fitting and rng.random() < 0.9 else CONSTANTS)

    parameters = list(function.parameters)
    while parameters and parameters[-1].optional and rng.random() < 0.4:
        parameters.pop()
    while parameters and parameters[-1].repeats and rng.random() < 0.5:
        parameters.append(parameters[-1])
    return f"{function.name}({', '.join(map(argument, parameters))})"


def test_a_call_gives_its_type_or_an_error(operands):
    rng, batch = random.Random(1), sample_batch().slice(20, 14)
    for function in all_functions() * 4:
        if not function.name.startswith("sleep"):
            with contextlib.suppress(Error):
                written(resolved(random_call(rng, function, operands)), batch)
