"""Nested join queries whose answer is the same whatever order the rows come in.

Every table and subquery has the columns k, j, n and v (numbers) and s (a string), so that any
of them can stand wherever another can.
"""

from dataclasses import dataclass
from functools import cache
from itertools import count

from hypothesis import strategies as st

from tests.differential.tables import NAMES

NUMBERS = ("k", "j", "n", "v")
JOINS = (
    *("INNER", "INNER", "INNER", "LEFT", "LEFT", "RIGHT", "FULL", "CROSS", "LEFT ANY", "RIGHT ANY"),
    *("LEFT SEMI", "LEFT ANTI", "RIGHT SEMI", "RIGHT ANTI", "INNER ANY", "ASOF", "ASOF LEFT"),
)
AGGREGATES = (
    *("count()", "sum({})", "min({})", "max({})", "count({})", "uniqExact({})", "sum(DISTINCT {})"),
    *("countIf({} > 1)", "argMax({0}, {0})", "maxIf({0}, {0} < 3)"),
)


@dataclass(frozen=True)
class Query:
    sql: str
    ctes: tuple[str, ...]
    ordered: bool

    def text(self, more_ctes=()):
        ctes = ", ".join((*more_ctes, *self.ctes))
        return f"WITH {ctes} {self.sql}" if ctes else self.sql


@dataclass(frozen=True)
class Scope:
    """The columns whose values do not depend on which of several matches a join took."""

    numbers: tuple[str, ...]
    strings: tuple[str, ...]

    @classmethod
    def of(cls, alias):
        return cls(tuple(f"{alias}.{name}" for name in NUMBERS), (f"{alias}.s",))

    def __add__(self, other):
        return Scope(self.numbers + other.numbers, self.strings + other.strings)


@st.composite
def queries(draw, correlated=True):
    writer = _Writer(draw, correlated)
    sql = writer.select(depth=2, joins=draw(st.sampled_from((1, 1, 2, 2, 3, 0))))
    ordered = writer.chance(3)
    if ordered:
        sql = f"SELECT * FROM ({sql}) AS whole {writer.ordering(('k', 'j', 'n', 'v', 's'))}"
    return Query(sql, tuple(writer.ctes), ordered)


class _Writer:
    def __init__(self, draw, correlated):
        self.draw, self.correlated = draw, correlated
        self.ctes = []
        self.serial = count()

    def pick(self, *options):
        return options[self.draw(_position(len(options)))]

    def chance(self, one_in):
        return self.draw(_position(one_in)) == one_in - 1

    def number(self, scope):
        """Sharding keys come up most."""
        keys = [column for column in scope.numbers if column.endswith(".k")]
        return self.pick(*keys, *keys, *scope.numbers)

    def string(self, scope):
        return self.pick(*scope.strings) if scope.strings else "'a'"

    def select(self, depth, joins):
        source, scope = self.joined(depth, joins)
        conditions = [self.condition(scope, depth) for _ in range(self.pick(0, 0, 0, 1, 1, 1, 2))]
        rest = f"FROM {source}" + (f" WHERE {' AND '.join(conditions)}" if conditions else "")
        return self.pick(self.plain, self.plain, self.plain, self.grouped)(scope, rest, depth)

    def plain(self, scope, rest, depth):
        items = [self.number(scope), self.number(scope), self.number(scope)]
        items += [self.value(scope, depth), self.string(scope)]
        return f"SELECT {'DISTINCT ' * self.chance(8)}{_named(items)} {rest}"

    def grouped(self, scope, rest, depth):
        keys = list(dict.fromkeys(self.number(scope) for _ in range(self.pick(1, 1, 2, 0))))
        totals = [self.pick(*AGGREGATES).format(self.number(scope)) for _ in range(4)]
        # UInt64 has no common type with a signed key, which a later UNION or USING would need.
        items = [*keys, *(f"toInt64({total})" for total in totals)][:4]
        sql = f"SELECT {_named([*items, f'max({self.string(scope)})'])} {rest}"
        sets = self.pick("", "", "", "", " WITH ROLLUP", " WITH CUBE")
        sql += f" GROUP BY {', '.join(keys)}{sets}" if keys else ""
        return sql + (f" HAVING count() {self.pick('> 1', '= 1')}" if self.chance(4) else "")

    def value(self, scope, depth):
        a, b = self.number(scope), self.number(scope)
        if self.chance(10):
            return (
                f"toInt64({self.pick(f'sum({b})', 'rank()')} OVER (PARTITION BY {a} ORDER BY {b}))"
            )
        if depth and self.chance(6):
            return f"({self.membership(scope, depth)})"
        return self.pick(a, a, f"toInt64({a} + {b})", f"ifNull({a}, 7)", "1")

    def ordering(self, columns):
        first = self.pick(*columns)
        keys = [first + self.pick("", " DESC", " NULLS FIRST"), *(c for c in columns if c != first)]
        by = f" LIMIT {self.pick(1, 2, '1, 1')} BY {self.pick(*columns)}" if self.chance(4) else ""
        return f"ORDER BY {', '.join(keys)}{by}{self.pick('', ' LIMIT 3', ' LIMIT 4 OFFSET 2')}"

    def source(self, depth):
        if not depth or not self.chance(3):
            return self.pick(*NAMES, *(cte.split()[0] for cte in self.ctes))
        sql = self.select(depth - 1, joins=self.pick(0, 0, 1))
        if self.chance(5):
            operator = self.pick("UNION ALL", "UNION ALL", "UNION DISTINCT", "INTERSECT", "EXCEPT")
            sql = f"{sql} {operator} {self.select(0, joins=0)}"
        elif self.chance(5):
            sql = f"SELECT * FROM ({sql}) AS sorted {self.ordering(('k', 'j', 'n', 'v', 's'))}"
        if not self.chance(4):
            return f"({sql})"
        self.ctes.append(f"c{len(self.ctes)} AS ({sql})")
        return f"c{len(self.ctes) - 1}"

    def aliased(self, source):
        alias = f"a{next(self.serial)}"
        return f"{source} AS {alias}", alias

    def joined(self, depth, joins):
        sql, first = self.aliased(self.source(depth))
        scope = Scope.of(first)
        for _ in range(joins):
            kind = self.pick(*JOINS)
            table, alias = self.aliased(self.pick(*NAMES) if "ASOF" in kind else self.source(depth))
            may_use = joins == 1 and kind in ("INNER", "LEFT", "RIGHT", "FULL") and self.chance(6)
            on, scope = self.matching(kind, scope, Scope.of(alias))
            on = f"USING ({self.pick('k', 'k, j', 'n', 's')})" if may_use else on
            sql += f" {'GLOBAL ' * self.chance(12)}{kind} JOIN {table} {on}".rstrip()
        return sql, scope

    def matching(self, kind, left, right):
        """The ON clause, and the scope after the join."""
        a, b = self.number(left), self.number(right)
        if kind == "CROSS":
            return "", left + right
        if kind == "INNER ANY":
            return f"ON {a} = {b}", Scope((a, b), ())
        if "ASOF" in kind:
            operator = self.pick(">=", "<", ">", "<=")
            return (
                f"ON {a} = {b} AND {self.number(left)} {operator} {right.numbers[-1]}",
                left + right,
            )
        other = f"{self.number(left)} = {self.number(right)}"
        on = self.pick(
            *[f"{a} = {b}"] * 6,
            f"{b} = {a} AND {other}",
            f"{a} = {b} AND {self.comparison(self.pick(left, right, left + right))}",
            f"{self.string(left)} = {self.string(right)}" if left.strings else f"{a} = {b}",
            f"{a} IS NOT DISTINCT FROM {b}",
            f"{a} + 1 = {b}",
            f"{a} = {b} OR {other}",
            f"{a} < {b}",
            f"{a} BETWEEN {b} AND {self.number(right)}",
        )
        kept = left + right if " " not in kind else left if "LEFT" in kind else right
        return f"ON {on}", kept

    def comparison(self, scope):
        a, constant = self.number(scope), self.pick(0, 1, 2, -1, 3)
        return self.pick(
            f"{a} {self.pick('=', '!=', '>', '<=')} {constant}",
            f"{a} {self.pick('=', '=', '!=', '<')} {self.number(scope)}",
            f"{a} {self.pick('IN', 'NOT IN')} ({constant}, 4, 0)",
            f"{a} IS {self.pick('NOT NULL', 'NULL')}",
            f"{self.string(scope)} {self.pick('=', '!=')} 'a'",
            self.pick(*[f"{a} >= {constant}"] * 3, f"1 = {constant}"),
        )

    def condition(self, scope, depth):
        form = self.pick(
            "plain", "plain", "or", *(("in", "in", "scalar", "exists") if depth else ())
        )
        if form == "in":
            sql = self.membership(scope, depth)
            return f"({sql} OR {self.comparison(scope)})" if self.chance(4) else sql
        if form == "or":
            both = [f"{self.comparison(scope)} AND {self.comparison(scope)}" for _ in range(2)]
            return f"({both[0]} OR {self.pick(both[1], self.comparison(scope))})"
        table, alias = self.aliased(self.pick(*NAMES))
        if form == "scalar":
            return f"{self.number(scope)} <= (SELECT max({alias}.j) FROM {table})"
        if form == "exists" and self.correlated:
            link = f"{self.number(Scope.of(alias))} = {self.number(scope)}"
            return f"{self.pick('', 'NOT ')}EXISTS (SELECT 1 FROM {table} WHERE {link})"
        return self.comparison(scope)

    def membership(self, scope, depth):
        source, inner = self.joined(depth - 1, self.pick(0, 0, 0, 1))
        width = self.pick(1, 1, 1, 2)
        tested, items = (", ".join(self.number(s) for _ in range(width)) for s in (scope, inner))
        where = f" WHERE {self.condition(inner, depth - 1)}" if self.chance(3) else ""
        operator = "GLOBAL " * self.chance(10) + self.pick("IN", "IN", "NOT IN")
        return f"({tested}) {operator} (SELECT {items} FROM {source}{where})"


@cache
def _position(length):
    return st.sampled_from(range(length))


def _named(items):
    return ", ".join(f"{item} AS {name}" for item, name in zip(items, "kjnvs", strict=True))
