"""Makes a definition mean the same later, and from any database, as ClickHouse does.

The functions of CREATE FUNCTION are written out, so a default, key or view does not change with
them. A dictionary or table that a function's argument names gets its database.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import is_dataclass, replace
from operator import is_
from typing import Any, TypeVar

from sqlglot import exp

from shardjoin.rewriter.resolve import Scope
from shardjoin.rewriter.resolve.constants import DICTIONARY_FUNCTIONS
from shardjoin.rewriter.sql import limits
from shardjoin.semantics.errors import Code, Error

_T = TypeVar("_T")
_SCALARS = (str, int, type(None))
_NAMING = frozenset({*DICTIONARY_FUNCTIONS, "dictionary", "merge", "cluster", "clusterAllReplicas"})


def inlined(statement: _T, scope: Scope) -> _T:
    result: _T = _Inliner(scope).within(statement)
    return result


class _Inliner:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._functions = scope.catalog.functions
        self._nodes = 0

    def within(self, value: Any) -> Any:
        """Each syntax tree in a statement, however deep it lies. What has no change is kept."""
        if isinstance(value, exp.Expr):
            calls = {call.name for call in value.find_all(exp.Anonymous)}
            is_settled = calls.isdisjoint(_NAMING) and self._functions.keys().isdisjoint(calls)
            return value if is_settled else self._tree(value.copy(), 0)
        if type(value) in (tuple, list):
            items = type(value)(map(self.within, value))
            return value if all(map(is_, items, value)) else items
        if is_dataclass(value) and not isinstance(value, type):
            own = (item for item in vars(value).items() if not isinstance(item[1], _SCALARS))
            changed = {name: new for name, old in own if (new := self.within(old)) is not old}
            return replace(value, **changed) if changed else value
        return value

    def _tree(self, root: exp.Expr, depth: int) -> exp.Expr:
        for call in reversed(list(root.find_all(exp.Anonymous))):  # arguments first
            if function := self._functions.get(call.name):
                body = call.replace(self._applied(call, function, depth))
                root = body if call is root else root
            elif call.name in _NAMING:
                _qualify(call, self._scope)
        return root

    def _applied(self, call: exp.Expr, function: exp.Expr, depth: int) -> exp.Expr:
        if depth > limits.MAX_NESTING:
            raise limits.too_deep(f"Function {call.name}", limits.MAX_NESTING)
        names, args = [parameter.name for parameter in function.expressions], call.expressions
        if len(names) != len(args):
            message = f"Function {call.name} takes {len(names)} arguments, not {len(args)}"
            raise Error(Code.BAD_ARGUMENTS, message)
        body = self._tree(exp.Paren(this=function.this.copy()), depth + 1)
        taken = {name.name for arg in args for name in arg.find_all(exp.Identifier)}
        for inner in reversed(list(body.find_all(exp.Lambda))):
            _rename_parameters(inner, {*taken, *names})
        _substitute(body, dict(zip(names, args, strict=True)))
        self._nodes += sum(1 for _ in body.walk())
        if self._nodes > limits.MAX_NODES:
            raise limits.too_big("nodes, once its functions are written out", limits.MAX_NODES)
        return body


def _qualify(call: exp.Expr, scope: Scope) -> None:
    args, database = call.expressions, exp.Literal.string(scope.database)
    for arg in args:
        if isinstance(arg, exp.Anonymous) and arg.name == "currentDatabase":
            arg.replace(database.copy())
    if call.name == "merge":
        call.set("expressions", [database, *args] if len(args) == 1 else args)
        return
    named = (args[1:] if len(args) == 2 else []) if call.name.startswith("cluster") else args[:1]
    for arg in named:
        is_bare = isinstance(arg, exp.Column) and not arg.table  # it might be an alias
        is_table = is_bare and (scope.database, arg.name) in scope.catalog.tables
        if (arg.is_string or is_table) and "." not in arg.name:
            arg.replace(exp.Literal.string(f"{scope.database}.{arg.name}"))


def _rename_parameters(function: exp.Lambda, taken: set[str]) -> None:
    """A lambda in the body must not capture a name that an argument brings."""
    used = taken | {name.name for name in function.find_all(exp.Identifier)}
    for parameter in function.expressions:
        old = new = parameter.name
        while old in taken and new in used:
            new += "_"
        used.add(new)
        for column in function.this.find_all(exp.Column):
            if column.parts[0].name == old:
                column.parts[0].set("this", new)
        parameter.set("this", new)


def _substitute(body: exp.Expr, values: Mapping[str, exp.Expr]) -> None:
    for column in list(body.find_all(exp.Column)):
        first, *members = column.parts
        if first.name in values:
            value: exp.Expr = exp.Paren(this=values[first.name].copy())
            for member in members:
                value = exp.Dot(this=value, expression=member.copy())
            column.replace(value)
