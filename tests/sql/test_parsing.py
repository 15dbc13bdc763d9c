from decimal import Decimal

import pytest
from sqlglot import exp

from shardjoin.rewriter import statements as s
from shardjoin.rewriter.sql import parse, place, span, split, to_sql
from shardjoin.semantics.errors import Error
from tests.sql.samples import samples


def test_printing_keeps_the_meaning(clickhouse):
    for sql in (source.text for source in samples("syntax.sql")):
        for pretty in (False, True):
            printed = to_sql(parse(sql).ast, pretty)
            assert clickhouse.tsv(f"EXPLAIN AST {printed}") == clickhouse.tsv(f"EXPLAIN AST {sql}")
            assert to_sql(parse(printed).ast, pretty) == printed


def test_local_is_a_keyword_only_after_an_alias():
    after_alias = parse("SELECT 1 FROM t a LOCAL INNER JOIN u ON 1").ast
    as_alias = parse("SELECT 1 FROM t LOCAL INNER JOIN u ON 1").ast
    assert after_alias.args["joins"][0].args["local"]
    assert as_alias.find(exp.Table).alias == "LOCAL"


def test_nodes_know_their_place_in_the_script():
    script = "\ufeffUSE d;\r\n-- é\r\n  SELECT x\r\n  FROM d.t AS a GLOBAL LEFT JOIN (SELECT 1) b ON x GLOBAL NOT IN `u`"
    ast = parse(split(script)[1]).ast
    text = {
        kind: script[slice(*span(ast.find(kind)))]
        for kind in (exp.Table, exp.TableAlias, exp.Subquery, exp.Join, exp.In)
    }
    assert text == {
        exp.Table: "d.t",
        exp.TableAlias: "AS a",
        exp.Subquery: "(SELECT 1)",
        exp.Join: "GLOBAL LEFT JOIN (SELECT 1) b ON x GLOBAL NOT IN `u`",
        exp.In: "x GLOBAL NOT IN `u`",
    }
    assert (place(ast), place(ast.find(exp.Table))) == ((3, 3), (4, 8))


@pytest.mark.parametrize(
    ("sql", "line", "column", "words"),
    [
        ("", 1, 1, "Empty query"),
        ("SELEC 1", 1, 1, "Maybe you meant SELECT"),
        ("SELECT FROM t", 1, 8, "an expression"),
        ("SELECT 1,\n  2 3", 2, 5, "'3'"),
        ("SELECT (1", 1, 10, "the end of the statement"),
        ("SELECT\n 'open", 2, 2, "unclosed"),
        ("SELECT 1 /* open", 1, 10, "unclosed"),
        ("SELECT 1 #x", 1, 10, "'#'"),
        ("SELECT 1e", 1, 8, "a number"),
        ("SELECT «a»", 1, 8, "«a»"),
        ("SELECT 1 FROM t JOIN u", 1, 23, "ON or USING"),
        ("SELECT 1 FROM t a GLOBAL LOCAL JOIN u ON 1", 1, 26, "JOIN"),
        ("SELECT INTERVAL 1 FORTNIGHT", 1, 19, "a unit of time"),
        ("SELECT 1; SELECT 2", 1, 11, "several statements"),
        ("INSERT INTO t VALUES (1, 2),\n(3, 4 5)", 2, 7, "'5'"),
        ("INSERT INTO t VALUES (1, 2) x", 1, 29, "( to start a row"),
        ("INSERT INTO t VALUES (1, 'a", 1, 28, ") to end the row"),
    ],
)
def test_syntax_errors_say_where_and_what(sql, line, column, words):
    with pytest.raises(Error) as raised:
        parse(sql)
    error = raised.value
    assert (error.name, error.line, error.column) == ("SYNTAX_ERROR", line, column)
    assert words in error.message


@pytest.mark.parametrize(
    ("script", "statements"),
    [
        (" ;; -- only; a comment\n", []),
        (
            "SELECT ';', `;`, \";\" /* ; */ -- ;\n; SELECT 2",
            ["SELECT ';', `;`, \";\" /* ; */ -- ;\n", "SELECT 2"],
        ),
        (
            "SELECT '\\\\'; SELECT '\\';'''; SELECT $$;$$",
            ["SELECT '\\\\'", "SELECT '\\';'''", "SELECT $$;$$"],
        ),
        ("SELECT (; what ? ; SELECT 3", ["SELECT (", "what ? ", "SELECT 3"]),
        ("SELECT 'open; DROP TABLE t;", ["SELECT 'open; DROP TABLE t;"]),
        ("INSERT INTO values VALUES (';'); USE d", ["INSERT INTO values VALUES", "USE d"]),
        ("INSERT INTO t FORMAT CSV\nit's;\n\nUSE d", ["INSERT INTO t FORMAT CSV", "USE d"]),
        (
            'INSERT INTO t FORMAT JSONEachRow {"a": ";"};\nUSE d',
            ["INSERT INTO t FORMAT JSONEachRow", "USE d"],
        ),
    ],
)
def test_split(script, statements):
    assert [source.text for source in split(script)] == statements


def test_values_read_plain_literals_without_a_tree():
    insert = parse(
        "INSERT INTO d.t (a, b) VALUES (1,-2.50) ( 'it''s\\xff' , null ), /* c */ (DEFAULT,\n1 + 1),"
    )
    *plain, expression = [cell for row in insert.rows for cell in row]
    assert plain == [1, Decimal("-2.50"), b"it's\xff", None, s.Keyword.DEFAULT]
    assert (to_sql(expression), place(expression)) == ("1 + 1", (2, 1))
    assert (insert.name.database, insert.columns, insert.row_place(1)) == ("d", ("a", "b"), (1, 41))


def test_inline_data_is_left_as_it_is():
    insert = parse("INSERT INTO t SETTINGS max_threads = 1 FORMAT TSV\r\n a\t'\n\n;b\n")
    assert (insert.format, insert.data, insert.settings) == (
        "TSV",
        " a\t'\n\n;b\n",
        {"max_threads": 1},
    )


def test_clauses_about_output():
    explain = parse(
        "EXPLAIN PIPELINE json = 1 SELECT 1 SETTINGS a = 'x' INTO OUTFILE 'f' APPEND FORMAT CSV SETTINGS b = -1"
    )
    assert (explain.kind, explain.options, explain.format) == ("PIPELINE", {"json": 1}, "CSV")
    assert (explain.settings, explain.outfile) == ({"a": "x", "b": -1}, s.File("f", mode="APPEND"))


@pytest.mark.parametrize(
    "sql",
    [
        "WITH c AS (SELECT 1) INSERT INTO t SELECT * FROM c",
        "INSERT INTO FUNCTION s3('x') (a) WITH c AS (SELECT 1) SELECT * FROM c",
    ],
)
def test_the_query_of_an_unusual_insert(sql):
    assert to_sql(parse(sql).query) == "WITH c AS (SELECT 1) SELECT * FROM c"
