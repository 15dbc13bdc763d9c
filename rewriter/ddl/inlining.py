"""Writes the functions of CREATE FUNCTION out in a definition, as ClickHouse does.

Defaults, keys and views then mean the same after the function is changed or dropped.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

from sqlglot import exp

from shardjoin.rewriter.sql import limits
from shardjoin.semantics.errors import Code, Error

_T = TypeVar("_T")


def inlined(statement: _T, functions: Mapping[str, exp.Expr]) -> _T:
    return _Inliner(functions).within(statement) if functions else statement


class _Inliner:
    def __init__(self, functions: Mapping[str, exp.Expr]) -> None:
        self._functions = functions
        self._nodes = 0

    def within(self, value: Any) -> Any:
        """Each syntax tree in a statement, however deep it lies in its fields."""
        if isinstance(value, exp.Expr):
            return self._tree(value.copy(), 0)
        if type(value) in (tuple, list):
            return type(value)(map(self.within, value))
        if is_dataclass(value) and not isinstance(value, type):
            own = (field.name for field in fields(value) if field.init)
            return replace(value, **{name: self.within(getattr(value, name)) for name in own})
        return value

    def _tree(self, root: exp.Expr, depth: int) -> exp.Expr:
        for call in reversed(list(root.find_all(exp.Anonymous))):  # arguments first
            if function := self._functions.get(call.name):
                body = call.replace(self._applied(call, function, depth))
                root = body if call is root else root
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
