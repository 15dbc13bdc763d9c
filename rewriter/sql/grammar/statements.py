"""A whole statement: which kind it is, INSERT and EXPLAIN, and the clauses about its output."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from shardjoin.rewriter import statements as s
from shardjoin.rewriter.sql import limits
from shardjoin.rewriter.sql.grammar.commands import Commands
from shardjoin.rewriter.sql.nodes import (
    first_select,
    setting_values,
    settings_of,
)
from shardjoin.semantics.errors import near, not_implemented

_EXPLAIN_KINDS = ("AST", "SYNTAX", "PLAN", "PIPELINE", "ANALYZE", "ESTIMATE")
_OTHERS = frozenset(
    {"ATTACH", "DETACH", "GRANT", "REVOKE", "DELETE", "UPDATE", "CHECK", "BACKUP", "RESTORE"}
    | {"UNDROP", "WATCH", "MOVE", "BEGIN", "START", "COMMIT", "ROLLBACK"}
)


class Grammar(Commands):
    def statement(self) -> s.Statement:
        place = self.here()
        statement = self._body()
        if not isinstance(statement, s.Insert):
            statement = self._output(statement)
        if self.sees("PARALLEL", "WITH"):
            raise not_implemented("PARALLEL WITH").at(*self.here())
        self.expect_end()
        return replace(statement, place=place, setting_places=self.setting_places)

    def whole_expression(self) -> exp.Expr:
        node = self.expr()
        self.expect_end()
        return node

    def expr(self, floor: int = 0) -> exp.Expr:
        return self._checked(super().expr(floor))

    def query(self, first: exp.Expr | None = None) -> exp.Expr:
        return self._checked(super().query(first))

    def _checked(self, tree: exp.Expr) -> exp.Expr:
        """A chain such as `a + b + c` deepens the tree while nothing nests."""
        if self._nesting == 0 and self._tokens_size > limits.MAX_DEPTH:
            limits.check_depth(tree)
        return tree

    def _body(self) -> s.Statement:
        if self.word() == "WITH" and "INSERT" in self._words and (insert := self._with_insert()):
            return insert
        if self.sees_query():
            query = self.query()
            return s.SelectStatement(query, settings=settings_of(query))
        has_definition = self.sees("ATTACH", "TABLE") and "ENGINE" in self._words
        if self.word() in ("CREATE", "REPLACE") or has_definition:
            return self.create()
        if self.word(1) == "TEMPORARY" and self.word(2) in ("TABLE", "TABLES"):
            return self.other("A temporary table")
        if self.word() in _OTHERS:
            return self.other(self.word())
        rules = {
            "INSERT": self._insert,
            "EXPLAIN": self._explain,
            "SET": self._set,
            "USE": self.use,
            "DROP": self.drop,
            "TRUNCATE": self.truncate,
            "RENAME": self.rename,
            "EXCHANGE": self.exchange,
            "ALTER": self.alter,
            "OPTIMIZE": self.optimize,
            "SHOW": self.show,
            "DESCRIBE": self.describe,
            "DESC": self.describe,
            "EXISTS": self.exists,
            "KILL": self.kill,
            "SYSTEM": self.system,
        }
        if word := self.take_one(rules):
            return rules[word]()
        return self.fail(f"a statement{near(self.word(), ['SELECT', 'WITH', 'CREATE', *rules])}")

    def _output(self, statement: s.Statement) -> s.Statement:
        if self.take("INTO", "OUTFILE"):
            statement = replace(statement, outfile=self._file())
        statement = self._settings(statement)
        if self.take("FORMAT"):
            statement = self._settings(replace(statement, format=self.name()))
        return statement

    def _settings(self, statement: s.Statement) -> s.Statement:
        return replace(statement, settings={**statement.settings, **self._settings_clause()})

    def _settings_clause(self) -> dict[str, s.SettingValue]:
        return setting_values(self.assignments()) if self.take("SETTINGS") else {}

    def _file(self) -> s.File:
        file = s.File(self.string())
        while True:
            if self.take("AND", "STDOUT"):
                file = replace(file, and_stdout=True)
            elif mode := self.take_one(("APPEND", "TRUNCATE")):
                file = replace(file, mode=mode)
            elif self.take("COMPRESSION"):
                file = replace(file, compression=self.string())
                if self.take("LEVEL"):
                    self.operand()  # the bytes read back are the same at any level
            else:
                return file

    def _set(self) -> s.Statement:
        if self.word() in ("ROLE", "DEFAULT", "TRANSACTION") and self.word(1) != "=":
            return self.other(f"SET {self.word()}")
        if self.take("TIME", "ZONE"):
            return s.Set({"session_timezone": self.string()})
        return s.Set(setting_values(self.assignments()))

    def _explain(self) -> s.Statement:
        kind = "QUERY TREE" if self.take("QUERY", "TREE") else self.take_one(_EXPLAIN_KINDS)
        options = setting_values(self.assignments()) if self.word(1) == "=" else {}
        if self.word() == "EXPLAIN":
            self.fail("a statement to explain")
        explained = self._body()
        return s.Explain(kind or "PLAN", options, explained, settings=explained.settings)

    def _with_insert(self) -> s.Statement | None:
        """`WITH … INSERT INTO t SELECT …`, whose WITH is that SELECT's."""
        first, start = self._index, self._curr.start
        self.expect("WITH")
        clause = self.mark(self.with_clause(), start)
        if not self.take("INSERT"):
            self._retreat(first)
            return None
        insert = self._insert()
        query = insert.query if isinstance(insert, s.Insert | s.Other) else None
        select = query and first_select(query)
        if select is None or select.args.get("with_"):
            raise self.error("Syntax error: WITH before INSERT needs a SELECT that has no WITH")
        select.set("with_", clause)
        return insert

    def _unsupported_insert(self, feature: str) -> s.Other:
        """Its query can still be checked."""
        while self._curr and not self.sees_query():
            self.skip_one()
        query = self.query() if self._curr else None
        return replace(self.other(feature), query=query)

    def _insert(self) -> s.Statement:
        """Inline data is not among the tokens: `parse` adds it."""
        self.expect("INTO")
        if self.sees_name(1) and self.word(1) not in ("VALUES", "FORMAT", "SELECT"):
            self.take("TABLE")
        if self.word() == "FUNCTION" and self.word(2) == "(":
            self._advance()
            self.table_function()
            return self._unsupported_insert("INSERT INTO FUNCTION")
        name = self.qualified_name()
        if self.sees("(", "*") or self.sees("(", "COLUMNS", "("):
            return self._unsupported_insert("A pattern in INSERT's list of columns")
        has_columns = self.word() == "(" and not self.sees_query()
        columns = tuple(self.bracketed(self.dotted_name)) if has_columns else None
        infile = self._file() if self.take("FROM", "INFILE") else None
        insert = s.Insert(name, columns, infile=infile, settings=self._settings_clause())
        if not infile and self.sees_query():
            query = self.query()
            if self.word() == "FORMAT":
                return replace(self.other("INSERT … SELECT … FORMAT"), query=query)
            settings = {**insert.settings, **settings_of(query)}
            return self._settings(replace(insert, query=query, settings=settings))
        if self.take("FORMAT"):
            return self._settings(replace(insert, format=self.name()))
        if infile:
            return insert
        if not self.take("VALUES"):
            self.fail("VALUES, FORMAT or SELECT")
        return replace(insert, format="Values")
