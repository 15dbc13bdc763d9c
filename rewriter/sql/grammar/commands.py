"""The short statements: DROP, RENAME, OPTIMIZE, SHOW and their kin."""

from __future__ import annotations

from sqlglot import exp

from shardjoin.rewriter import statements as s
from shardjoin.rewriter.sql.grammar.definitions import Definitions
from shardjoin.rewriter.sql.nodes import call_node

_OBJECTS = ("TABLE", "VIEW", "DICTIONARY")

# What SHOW lists: the system table, its columns, and the column that names a row.
_LISTINGS = {
    "DATABASES": ("databases", ("name",), "name"),
    "TABLES": ("tables", ("name",), "name"),
    "CLUSTERS": ("clusters", ("cluster",), "cluster"),
    "SETTINGS": ("settings", ("name", "type", "value"), "name"),
    "FUNCTIONS": ("functions", (), "name"),
    "PROCESSLIST": ("processes", (), "query_id"),
}


class Commands(Definitions):
    def drop(self) -> s.Statement:
        kind = self.take_one((*_OBJECTS, "DATABASE"))
        if not kind:
            return self.other(f"DROP {self.name().upper()}")
        if_exists = self.take("IF", "EXISTS")
        dropped: s.Statement
        if self.take("IF", "EMPTY"):
            return self.other("DROP … IF EMPTY")
        if kind == "DATABASE":
            dropped = s.DropDatabase(self.name(), if_exists, self.on_cluster())
        else:
            dropped = s.Drop(
                tuple(self.listed(self.qualified_name)), kind, if_exists, self.on_cluster()
            )
        self._skip_sync()
        return dropped

    def _skip_sync(self) -> None:
        if not self.take("SYNC"):
            self.take("NO", "DELAY")

    def truncate(self) -> s.Statement:
        if self.word() in ("DATABASE", "ALL", "TABLES") and self.sees_name(1):
            return self.other(f"TRUNCATE {self.word()}")
        self.take("TABLE")
        if_exists = self.take("IF", "EXISTS")
        truncate = s.Truncate(self.qualified_name(), if_exists, self.on_cluster())
        self._skip_sync()
        return truncate

    def rename(self) -> s.Statement:
        if self.take("DATABASE"):
            name = self.name()
            self.expect("TO")
            renamed = s.RenameDatabase(name, self.name())
            self.on_cluster()
            return renamed
        self.take_one(("TABLE", "DICTIONARY"))
        if_exists = self.take("IF", "EXISTS")
        pairs = self.listed(lambda: self._pair("TO"))
        return s.Rename(tuple(pairs), if_exists=if_exists, cluster=self.on_cluster())

    def exchange(self) -> s.Statement:
        self.expect_one(("TABLES", "DICTIONARIES"))
        pairs = self.listed(lambda: self._pair("AND"))
        return s.Rename(tuple(pairs), exchange=True, cluster=self.on_cluster())

    def _pair(self, word: str) -> tuple[s.Name, s.Name]:
        first = self.qualified_name()
        self.expect(word)
        return first, self.qualified_name()

    def alter(self) -> s.Statement:
        if not self.take("TABLE"):
            return self.other(f"ALTER {self.name().upper()}")
        name, cluster = self.qualified_name(), self.on_cluster()
        alter = s.Alter(name, tuple(self.listed(self.action)), cluster)
        if self.take("SETTINGS"):
            self.assignments()  # they say how long ClickHouse waits for replicas
        return alter

    def optimize(self) -> s.Statement:
        self.expect("TABLE")
        name, cluster = self.qualified_name(), self.on_cluster()
        if self.word() == "PARTITION":
            return self.other("OPTIMIZE … PARTITION")
        rebalance, final = self.take("REBALANCE"), self.take("FINAL")
        deduplicate = self.take("DEDUPLICATE")
        if deduplicate and self.take("BY"):
            self.listed(self.expr)
        return s.Optimize(name, rebalance, final, deduplicate, cluster)

    def use(self) -> s.Statement:
        if self.sees_name(1):
            self.take("DATABASE")
        return s.Use(self.name())

    def exists(self) -> s.Statement:
        kind = self.take_one((*_OBJECTS, "DATABASE")) if self.sees_name(1) else ""
        if kind == "DATABASE":
            return s.ExistsDatabase(self.name())
        return s.Exists(self.qualified_name(), kind or "TABLE")

    def describe(self) -> s.Statement:
        if self.word(1) not in (".", "") or self.sees_name(1):
            self.take("TABLE")
        if self.sees_query():
            return s.Describe(self.query())
        if self.word(1) == "(":
            return s.Describe(
                exp.Select(expressions=[exp.Star()], from_=exp.From(this=self.table()))
            )
        return s.Describe(self.qualified_name())

    def kill(self) -> s.Statement:
        if not self.take("QUERY"):
            return self.other(f"KILL {self.expect_one(('MUTATION', 'TRANSACTION'))}")
        self.on_cluster()
        self.expect("WHERE")
        return s.Kill(self.expr(), self.take_one(("SYNC", "ASYNC", "TEST")) or "ASYNC")

    def system(self) -> s.Statement:
        command = [self.name().upper(), self.name().upper()] if self.sees_name(1) else []
        if not command:
            return s.System(self.name().upper())
        while word := self.take_one(("CACHE", "SENDS", "MERGES", "QUEUES")):
            command.append(word)
        self.on_cluster()
        name = self.qualified_name() if self.sees_name() else None
        self.text_until(("FORMAT", "SETTINGS"))
        return s.System(" ".join(command), name)

    def show(self) -> s.Statement:
        if self.take("CREATE", "DATABASE"):
            return s.ShowCreateDatabase(self.name())
        if self.take("CREATE") or self.word() in _OBJECTS:
            if self.sees_name(1) and self.word(1) != "FORMAT":
                self.take_one(_OBJECTS)
            return s.ShowCreate(self.qualified_name())
        full, changed = self.take("FULL"), self.take("CHANGED")
        if listing := self.take_one(_LISTINGS):
            return self._listing(listing, full, changed)
        return self.other(f"SHOW {self.name().upper()}")

    def _listing(self, listing: str, full: bool, changed: bool) -> s.Show:
        table, columns, key = _LISTINGS[listing]
        conditions: list[exp.Expr] = [exp.column("changed")] if changed else []
        database = None
        if listing == "TABLES":
            columns += ("engine",) * full
            database = self.name() if self.take_one(("FROM", "IN")) else None
            wanted = exp.Literal.string(database) if database else call_node("currentDatabase")
            conditions.append(call_node("equals", exp.column("database"), wanted))
        conditions += self._listing_filter(key)
        select = exp.Select(
            expressions=[exp.column(name) for name in columns] or [exp.Star()],
            distinct=exp.Distinct() if listing == "CLUSTERS" else None,
            from_=exp.From(this=exp.table_(table, db="system")),
            where=exp.Where(this=call_node("and", exp.true(), *conditions)) if conditions else None,
            order=exp.Order(expressions=[exp.Ordered(this=exp.column(key))]),
            limit=exp.Limit(expression=self.expr()) if self.take("LIMIT") else None,
        )
        return s.Show(select, database)

    def _listing_filter(self, key: str) -> list[exp.Expr]:
        if self.take("WHERE"):
            return [self.expr()]
        negated = self.take("NOT")
        word = self.expect_one(("LIKE", "ILIKE")) if negated else self.take_one(("LIKE", "ILIKE"))
        if not word:
            return []
        operator = exp.Like if word == "LIKE" else exp.ILike
        pattern = exp.Literal.string(self.string())
        return [operator(this=exp.column(key), expression=pattern, negate=negated)]
