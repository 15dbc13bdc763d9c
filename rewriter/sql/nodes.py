"""Reading the nodes of a syntax tree."""

from __future__ import annotations

from sqlglot import exp

from shardjoin.rewriter.catalog import SettingValue
from shardjoin.rewriter.declarations import Place
from shardjoin.rewriter.sql.limits import continues


class LiteralList(exp.Expression):
    """A long list after IN, of whole numbers or of strings with no escape, kept as its text."""

    @property
    def values(self) -> list[int] | list[str]:
        text: str = self.this
        return text.split("'")[1::2] if text.startswith("'") else list(map(int, text.split(",")))


def span(node: exp.Expr) -> tuple[int, int]:
    """The slice of the script that the node was parsed from."""
    return node.meta["start"], node.meta["end"] + 1


def place(node: exp.Expr) -> Place:
    """Where the node starts; nowhere for one that was made and not parsed."""
    return node.meta.get("line"), node.meta.get("column")


def call_node(name: str, *args: exp.Expr) -> exp.Anonymous:
    return exp.Anonymous(this=name, expressions=list(args))


def cast_node(operand: exp.Expr, type_text: str) -> exp.Cast:
    return exp.Cast(this=operand, to=exp.var(type_text))


def operands(node: exp.Expr) -> list[exp.Expr]:
    """The operands of a run of one operator, such as `a OR b OR c`."""
    found = [node.expression]
    while continues(node.this):
        node = node.this
        found.append(node.expression)
    return [node.this, *reversed(found)]


def bare(node: exp.Expr) -> exp.Expr:
    """Without the parentheses around it."""
    while isinstance(node, exp.Paren):
        node = node.this
    return node


def without_final(source: exp.Expr) -> exp.Expr:
    inner: exp.Expr = source.this if isinstance(source, exp.Final) else source
    return inner


def first_select(query: exp.Expr) -> exp.Expr:
    """The leftmost branch of a UNION, whose WITH holds for the others too."""
    while isinstance(query, exp.SetOperation | exp.Subquery):
        query = query.this
    return query


def written_name(table: exp.Expr) -> str:
    """`table` or `database.table`, as the query has it."""
    return ".".join(filter(None, (table.text("db"), table.name)))


# Whether each is GLOBAL, whether it is negated, and whether it takes NULL for a value.
IN_FUNCTIONS = {
    "in": (False, False, False),
    "notIn": (False, True, False),
    "nullIn": (False, False, True),
    "notNullIn": (False, True, True),
    "globalIn": (True, False, False),
    "globalNotIn": (True, True, False),
    "globalNullIn": (True, False, True),
    "globalNotNullIn": (True, True, True),
}


def in_function(node: exp.Expr, negated: bool) -> str:
    """The name of the function that an IN stands for."""
    wanted = bool(node.args.get("is_global")), negated, bool(node.meta.get("null_in"))
    return next(name for name, form in IN_FUNCTIONS.items() if form == wanted)


def number(text: str) -> int | float:
    """The value of a numeric literal. Past 64 bits it is a float, as in ClickHouse."""
    if text[:2].lower() in ("0x", "0b"):
        value = int(text, 0)
        return value if value < 1 << 64 else float(min(value, 1 << 1023))
    if text.isdecimal() and len(digits := text.lstrip("0")) <= 20 and int(digits or 0) < 1 << 64:
        return int(digits or 0)
    return float(text)


def setting_value(node: exp.Expr) -> SettingValue:
    if isinstance(node, exp.Boolean):
        return bool(node.this)
    if isinstance(node, exp.Neg):
        return -number(node.this.name)
    if isinstance(node, exp.Literal):
        return node.name if node.is_string else number(node.name)
    return None if node.name.upper() in ("DEFAULT", "NULL") else node.name


def setting_values(assignments: list[exp.Expr] | None) -> dict[str, SettingValue]:
    return {item.this.name: setting_value(item.expression) for item in assignments or ()}


def settings_of(query: exp.Expr) -> dict[str, SettingValue]:
    """What a query's SETTINGS clause says. That of a UNION follows its last SELECT."""
    while not isinstance(query, exp.Select):
        query = query.this if isinstance(query, exp.Subquery) else query.expression
    return setting_values(query.args.get("settings"))
