"""The backtracking machine gives RE2's answers, on whatever it takes on."""

import random

import pyarrow as pa
import pytest

from shardjoin.semantics.errors import Error
from shardjoin.shard.functions.regex import matching, regex
from shardjoin.shard.functions.regex.program import compile_pattern
from shardjoin.shard.functions.regex.re2 import Re2

ATOMS = [*"abK1-/ .^$", r"\d", r"\W", r"\s", r"\.", r"\x61", r"\n", r"\Qa.\E", "[ab]", "[^a/]", r"[a-c\d-]", "[]a]", r"[^\W1]", r"\b", "é"]  # fmt: skip
REPEATS = ["", "", "", "*", "+", "?", "*?", "+?", "??", "{2}", "{1,2}", "{2,}?"]


@pytest.fixture(autouse=True)
def _for_any_number_of_rows(monkeypatch):
    monkeypatch.setattr(matching, "MIN_COMPILED_ROWS", 2)


def random_pattern(rng, depth=0):
    def piece():
        if depth < 2 and rng.random() < 0.3:
            return f"({rng.choice(['', '', '?:'])}{random_pattern(rng, depth + 1)})"
        return rng.choice(ATOMS)

    branches = (rng.randint(0, 4) for _ in range(rng.choice([1, 1, 2])))
    return "|".join("".join(piece() + rng.choice(REPEATS) for _ in range(n)) for n in branches)


def answers(expression, texts):
    group = min(expression.group_count, 2)
    return [
        expression.matches(texts).tolist(),
        expression.extract(texts, group).to_pylist(),
        expression.find_all(texts, group).to_array().to_pylist(),
        *(expression.replace(texts, rb"<\0|\%d\\>" % group, once).to_pylist() for once in (0, 1)),
    ]


@pytest.mark.functions
def test_random_patterns():
    rng, compiled = random.Random(1), 0
    words = ["".join(rng.choices("aaabbck1-/. \n]é", k=rng.randint(0, 9))) for _ in range(40)]
    texts = pa.array([word.encode() for word in words], pa.large_binary())[1:]
    for _ in range(600):
        try:
            expression = regex(random_pattern(rng).encode(), ignore_case=rng.random() < 0.2)
        except Error:
            continue
        if compile_pattern(expression.pattern):
            compiled += 1
            expected = answers(Re2(expression.pattern, expression.utf8), texts)
            assert answers(expression, texts) == expected, expression.pattern
    assert compiled > 200


@pytest.mark.parametrize(
    "pattern",
    [rb"\d+", rb"(\w+)=(\w*)", rb"^([^/]+)/.*", rb"[acegik]{2,40}", rb"[^a\s/=?]+?/", rb"=(.{33})"],
)
def test_runs_longer_than_a_register_and_up_to_the_last_byte(pattern):
    rng = random.Random(2)
    runs = [byte * rng.choice([1, 2, 31, 32, 33, 70]) for byte in rng.choices("ak1/= z", k=900)]
    texts = pa.array(["".join(runs[n : n + n % 7]) for n in range(0, 900, 4)], pa.large_binary())
    expression = regex(pattern)
    assert compile_pattern(expression.pattern)
    assert answers(expression, texts) == answers(Re2(expression.pattern, True), texts)


def test_a_pattern_that_backtracks_without_end_is_left_to_re2():
    texts = pa.array([b"a" * 5000, b"aab", b"a" * 5000 + b"b"], pa.large_binary())
    assert compile_pattern(b"(?s)(a+)+b")
    assert regex(b"(a+)+b").extract(texts, 1).to_pylist() == [b"", b"aa", b"a" * 5000]
