"""Damaged SQL gives an answer or a shardjoin.Error, and nothing else.

SHARDJOIN_MUTATIONS sets how many statements are tried for each case, SHARDJOIN_SEED which.
"""

import os
import random
from contextlib import suppress

import pytest

import shardjoin
from shardjoin.rewriter.resolve import resolve
from shardjoin.rewriter.schema.replay import queries_in, replayed
from shardjoin.rewriter.sql import StatementSource, parse, to_sql, tokenize
from tests.sql.samples import lenient_scope, samples
from tests.support.cases import CASES, statements

COUNT = int(os.environ.get("SHARDJOIN_MUTATIONS", "60"))
SEED = os.environ.get("SHARDJOIN_SEED", "0")
ODD = [
    "(",
    ")",
    ",",
    ".",
    "*",
    "'",
    "`",
    "\\",
    "-",
    "[]",
    "()",
    "''",
    "NULL",
    "0",
    "-1",
    "1e999",
    "nan",
    "255",
    "18446744073709551615",
    "\0",
    "é",
    "{p:UInt8}",
]


def words_of(sql):
    try:
        return [
            sql[token.start : token.end + 1]
            for token in tokenize(StatementSource(sql, 0, len(sql)))
        ]
    except shardjoin.Error:
        return [sql]


def shape(word):
    return (
        "number"
        if word[0].isdigit()
        else "name"
        if word[0].islower()
        else "keyword"
        if word.isupper()
        else word[0]
    )


def mutated(words, vocabulary, rng):
    """Most changes swap like for like, so that many get past the parser."""
    words = list(words)
    for _ in range(rng.choice((1, 1, 2))):
        at = rng.randrange(len(words))
        match rng.randrange(10):
            case 0 if len(words) > 1:
                del words[at]
            case 1:
                words.insert(at, rng.choice(vocabulary))
            case 2:
                words[at:at] = words[at : at + rng.randint(1, 5)]
            case 3 | 4:
                operands = [
                    n for n, word in enumerate(words) if shape(word) in ("number", "name", "'")
                ]
                words[rng.choice(operands or [at])] = rng.choice(ODD)
            case _:
                words[at] = rng.choice(
                    [word for word in vocabulary if shape(word) == shape(words[at])] or ODD
                )
    return " ".join(words)


@pytest.mark.parametrize("case", sorted((CASES / "sql").glob("*.sql")), ids=lambda case: case.stem)
def test_only_our_errors_come_out(case, db):
    rng = random.Random(f"{SEED} {case.stem}")
    originals = [sql for sql, _ in statements(case)]
    for sql, error in statements(case):
        if sql.startswith(("CREATE", "INSERT")) and not error:
            db.query(sql)
    # With its LIMIT damaged, a query on system.numbers would never end.
    corpus = [words_of(sql) for sql in originals if "system.numbers" not in sql]
    vocabulary = [word for words in corpus for word in words]
    faults = []
    for _ in range(COUNT):
        words = rng.choice(corpus)
        prefix = rng.choice(("", "", "", "", "EXPLAIN ", "EXPLAIN SYNTAX "))
        sql = mutated(words, vocabulary, rng)
        sql = (
            sql.replace("CREATE", "CREATE OR REPLACE", 1).replace("TABLE ", "TABLE other_", 1)
            if words[0] == "CREATE"
            else prefix + sql
        )
        try:
            db.query(sql, settings={"max_execution_time": 2, "max_memory_usage": 1 << 28}).format(
                "TSV"
            )
        except shardjoin.Error as error:
            if error.name == "LOGICAL_ERROR":
                faults.append((sql, error))
        except Exception as error:
            faults.append((sql, error))
    assert not faults, "\n".join(f"{sql}\n    {error!r}" for sql, error in faults)


@pytest.mark.parametrize("name", ["schema.sql", "queries.sql", "syntax.sql"])
def test_the_rewriter_takes_any_text(name):
    rng = random.Random(f"{SEED} {name}")
    corpus = [words_of(source.text) for source in samples(name)]
    vocabulary = [word for words in corpus for word in words]
    schema = lenient_scope()
    for _ in range(COUNT):
        sql = mutated(rng.choice(corpus), vocabulary, rng)
        try:
            statement = parse(sql)
        except shardjoin.Error:
            continue
        with suppress(shardjoin.Error):
            replayed(statement, schema)
        for query in queries_in(statement):
            assert to_sql(parse(to_sql(query)).ast) == to_sql(query), sql
            with suppress(shardjoin.Error):
                resolve(query, schema)
