"""CREATE. Clauses that say nothing of columns or placement are kept as text."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from shardjoin.rewriter import statements as s
from shardjoin.rewriter.sql.grammar.columns import Columns
from shardjoin.rewriter.sql.grammar.cursor import STRINGS
from shardjoin.rewriter.sql.nodes import bare, setting_values

_KEYS = (("ORDER", "BY"), ("PARTITION", "BY"), ("PRIMARY", "KEY"), ("SAMPLE", "BY"))
_OTHERS = (
    *("USER", "ROLE", "ROW", "POLICY", "QUOTA", "SETTINGS", "PROFILE", "FUNCTION"),
    *("INDEX", "NAMED", "LIVE", "WINDOW", "RESOURCE", "WORKLOAD", "UNIQUE"),
)
_AFTER_TTL = ("ORDER", "PARTITION", "PRIMARY", "SAMPLE", "SETTINGS", "COMMENT", "AS", "EMPTY")


class Definitions(Columns):
    def qualified_name(self) -> s.Name:
        place, table = self.here(), self.table_name()
        return s.Name(table.db or None, table.name, place)

    def on_cluster(self) -> str | None:
        return self.name_or_string() if self.take("ON", "CLUSTER") else None

    def other(self, feature: str) -> s.Other:
        self._retreat(self._tokens_size)
        return s.Other(feature)

    def create(self) -> s.Statement:
        verb = self.expect_one(("CREATE", "REPLACE", "ATTACH"))
        or_replace = verb == "REPLACE" or self.take("OR", "REPLACE")
        variant = verb if verb == "ATTACH" else self.take_one(("TEMPORARY",))
        self._skip_security()
        materialized = self.take("MATERIALIZED")
        kind = self.take_one(("TABLE", "VIEW", "DATABASE", "DICTIONARY"))
        if not kind:
            word = self.take_one(_OTHERS) or self.fail("TABLE, VIEW or DATABASE")
            return self.other(f"CREATE {word}")
        if_not_exists = self.take("IF", "NOT", "EXISTS")
        if kind == "DATABASE":
            return replace(self._database(), if_not_exists=if_not_exists)
        name = self.qualified_name()
        if self.take("UUID"):
            self.string()
        cluster = self.on_cluster()
        created: s.CreateTable | s.CreateView
        if kind == "VIEW":
            created = self._view(name, materialized)
        else:
            created = self._dictionary(name) if kind == "DICTIONARY" else self._table(name, variant)
        return replace(created, or_replace=or_replace, if_not_exists=if_not_exists, cluster=cluster)

    def _skip_security(self) -> None:
        while self.word() in ("DEFINER", "SQL"):
            if self.take("DEFINER"):
                self.take("=")
                self.name_or_string()
            else:
                self.expect("SQL", "SECURITY")
                self.name()

    def _database(self) -> s.CreateDatabase:
        name, cluster = self.name(), self.on_cluster()
        engine = self._engine(None)
        self.comment()
        return s.CreateDatabase(name, engine.name if engine else None, cluster=cluster)

    def _table(self, name: s.Name, variant: str) -> s.CreateTable:
        table = s.CreateTable(name, variant=variant)
        if self.take("CLONE"):
            table = replace(table, variant="CLONE")
        primary_key = None
        if self.word() == "(" and not self.sees_query():
            table, primary_key = self._elements(table)
        if self._sees_other():
            table = self._as_other(table)
        table = replace(table, engine=self._engine(primary_key) or table.engine)
        table = replace(table, comment=self.comment(), empty=self.take("EMPTY"))
        if self._sees_other():
            table = self._as_other(table)
        elif self.take("AS"):
            table = replace(table, query=self.query())
        return replace(table, comment=table.comment or self.comment())

    def _sees_other(self) -> bool:
        return self.word() == "AS" and self.sees_name(1) and self.word(1) not in ("SELECT", "WITH")

    def _as_other(self, table: s.CreateTable) -> s.CreateTable:
        self.expect("AS")
        if self.word(1) != "(":
            return replace(table, like=self.qualified_name())
        place, function = self.here(), self.table_function()
        return replace(
            table, engine=s.Engine(function.name, tuple(function.expressions), place=place)
        )

    def _elements(self, table: s.CreateTable) -> tuple[s.CreateTable, exp.Expr | None]:
        columns: list[s.ColumnDeclaration] = []
        elements: list[str] = []
        keys: list[exp.Expr] = []

        def element() -> None:
            if self.take("PRIMARY", "KEY"):
                key = bare(self.expr())
                keys.extend(key.expressions if isinstance(key, exp.Tuple) else [key])
            elif self._sees_element():
                elements.append(self.text_until((",",)))
            else:
                columns.append(self.column_declaration())
                if self.take("PRIMARY", "KEY"):
                    keys.append(exp.column(columns[-1].name, quoted=True))

        self.bracketed(element)
        table = replace(table, columns=tuple(columns), elements=tuple(elements))
        return table, exp.Tuple(expressions=keys) if keys else None

    def _sees_element(self) -> bool:
        """A column may be called `index`, `projection` or `constraint`."""
        if self.word() == "INDEX":
            first = self._index
            self.text_until((",", "TYPE"))
            has_type = self.word() == "TYPE"
            self._retreat(first)
            return has_type
        if self.word() == "PROJECTION":
            return self.sees_subquery(2) or self.word(2) == "INDEX"
        is_constraint = self.word() == "CONSTRAINT" and self.word(2) in ("CHECK", "ASSUME")
        return is_constraint or self.sees("FOREIGN", "KEY")

    def _engine(self, primary_key: exp.Expr | None) -> s.Engine | None:
        """Keys with no ENGINE mean MergeTree, ClickHouse's default."""
        keys = {"PRIMARY KEY": primary_key} if primary_key else {}
        first, engine = self._index, s.Engine("MergeTree", keys=keys, place=self.here())
        if self.take("ENGINE"):
            self.take("=")
            engine = replace(engine, place=self.here(), name=self.name())
            if self.word() == "(":
                engine = replace(engine, args=tuple(self.bracketed(self.expr)))
        while True:
            if words := next((words for words in _KEYS if self.take(*words)), None):
                keys[" ".join(words)] = self._key()
            elif self.take("TTL"):
                engine = replace(engine, ttl=self._ttl())
            elif self.take("SETTINGS"):
                engine = replace(engine, settings=setting_values(self.assignments()))
            else:
                return engine if keys or self._index > first else None

    def _ttl(self) -> str:
        first = self._index
        self.text_until(_AFTER_TTL)
        while self.word() == "COMMENT" and self._next.token_type not in STRINGS:  # a column
            self._advance()
            self.text_until(_AFTER_TTL)
        return self.text_since(first)

    def _key(self) -> exp.Expr:
        """A sorting key may hold DESC, which no expression can."""
        first = self._index
        is_list = self.take("(")
        self.text_until(("ASC", "DESC") if is_list else ())
        has_direction = is_list and self.word() in ("ASC", "DESC")
        self._retreat(first)
        if has_direction:
            return exp.Tuple(expressions=self.bracketed(self.ordered))
        key = self.expr()
        return exp.Ordered(this=key, desc=True) if self.take_one(("ASC", "DESC")) == "DESC" else key

    def _view(self, name: s.Name, materialized: bool) -> s.CreateView:
        if materialized:
            self.text_until(("(", "AS", "ENGINE"))  # REFRESH, APPEND, TO
        table = s.CreateTable(name)
        if self.word() == "(":
            table, _ = self._elements(table)
        if materialized:
            self.text_until(("AS",))  # the engine, POPULATE
        self._skip_security()
        self.comment()
        self.expect("AS")
        view = s.CreateView(name, self.query(), table.columns, materialized)
        self.comment()
        return view

    def _dictionary(self, name: s.Name) -> s.CreateTable:
        place, columns = self.here(), self.bracketed(self._attribute)
        self.text_until(())
        return s.CreateTable(name, tuple(columns), engine=s.Engine("Dictionary", place=place))

    def _attribute(self) -> s.ColumnDeclaration:
        place = self.here()
        column = s.ColumnDeclaration(self.name(), self.type_text(), place=place)
        self.text_until((",",))
        return column
