"""Knows a SELECT that differs from a recent one only in constants, without parsing it.

The text is cut at all that looks like a number or a simple string. That is a guess, which the
first parse corrects: a piece becomes a blank only if the parser made one constant of exactly it,
in a place where a template may leave one open. Every other piece must come again unchanged.

    SELECT 1 FROM t WHERE id = 5 AND name = 'x' LIMIT 10
           ─ fixed             ─ blank      ─── blank ── fixed
"""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate

from sqlglot import exp

from shardjoin.coordinator.planner.cache import Recent
from shardjoin.rewriter.catalog import SettingValue
from shardjoin.rewriter.resolve.templates import constants_in_filters, with_blanks
from shardjoin.rewriter.sql import StatementSource, parse, span
from shardjoin.rewriter.statements import SelectStatement, Statement
from shardjoin.semantics.errors import Error
from shardjoin.semantics.settings import Settings

_SELECT = re.compile(r"\s*(SELECT|WITH)\b", re.IGNORECASE)
# Whatever takes the place of one of these, and begins alike, is read as the same kind of token.
_CONSTANT = re.compile(r"('[^'\\]*'|(?<![\w.$-])-?\d+(?:\.\d+)?(?![\w.$']))", re.ASCII)
_MOST_CHARACTERS = 4096  # a tree takes a hundred times the memory of its text
_MOST_SHAPES = 64


@dataclass(frozen=True, eq=False)
class Shape:
    """What its queries have in common. Resolution changes no tree, so they all share these."""

    first: SelectStatement
    pieces: list[str]  # of its text; every second one looks like a constant
    start: int  # of that text in its script

    @cached_property
    def _open(self) -> list[exp.Expr]:
        return constants_in_filters(self.first.ast)

    @cached_property
    def literals(self) -> dict[int, exp.Expr]:
        """The blanks, by the number of their piece."""
        offsets = list(accumulate(map(len, self.pieces), initial=self.start))
        numbers = {(offsets[n], offsets[n + 1]): n for n in range(1, len(self.pieces), 2)}
        typed = (node for node in self._open if "start" in node.meta)
        return {numbers[span(node)]: node for node in typed if span(node) in numbers}

    @cached_property
    def parameters(self) -> list[exp.Expr]:
        """The blanks of the form {name:Type}."""
        return [node for node in self._open if isinstance(node, exp.Placeholder)]

    @cached_property
    def blanked(self) -> exp.Expr:
        return with_blanks(self.first.ast, [*self.literals.values(), *self.parameters])

    @cached_property
    def fixed_parameters(self) -> frozenset[str]:
        return frozenset(node.name for node in self.blanked.find_all(exp.Placeholder))

    def without_blanks(self, pieces: list[str]) -> tuple[str, ...]:
        return tuple("" if n in self.literals else piece for n, piece in enumerate(pieces))


@dataclass(frozen=True)
class ShapedSelect(Statement):
    """A SELECT of a known shape. It is parsed only if need be, as for the place of an error."""

    shape: Shape
    pieces: list[str]
    parse: Callable[[], Statement]

    @property
    def constants(self) -> list[exp.Expr]:
        """One for each blank."""
        return [*(_node(self.pieces[n]) for n in self.shape.literals), *self.shape.parameters]

    @property
    def as_written(self) -> SelectStatement:
        statement = self.shape.first if self.pieces == self.shape.pieces else self.parse()
        assert isinstance(statement, SelectStatement)
        return statement

    def updated(self, settings: Settings, changes: Mapping[str, SettingValue]) -> Settings:
        try:
            return settings.updated(changes)
        except Error:
            return self.as_written.updated(settings, changes)


class Shapes:
    def __init__(self) -> None:
        # By outline, which is a text with only the kind of each constant. Most never come again.
        self._last = Recent[Shape](_MOST_SHAPES)
        self._shapes = Recent[Shape](_MOST_SHAPES)  # those whose outline has

    def parse(
        self, source: StatementSource | str, settings: Settings, parameters: Mapping[str, object]
    ) -> Statement:
        """As `sql.parse`, but a SELECT may come as a `ShapedSelect`."""
        parsed = partial(parse, source, settings, parameters)
        whole = StatementSource(source, 0, len(source)) if isinstance(source, str) else source
        if not _can_have_shape(whole, settings):
            return parsed()
        pieces = _CONSTANT.split(whole.text)
        kinds = "".join(text[0] if text[0] in "'-" else "0" for text in pieces[1::2])
        outline = (whole.line, whole.column, kinds, *pieces[::2])
        if shape := self._find(outline, pieces):
            first = shape.first
            return ShapedSelect(
                shape,
                pieces,
                parsed,
                settings=first.settings,
                format=first.format,
                place=first.place,
            )
        if isinstance(statement := parsed(), SelectStatement) and not statement.outfile:
            self._last.put(outline, Shape(statement, pieces, whole.start))
        return statement

    def _find(self, outline: Hashable, pieces: list[str]) -> Shape | None:
        if not (last := self._last.get(outline)):
            return None
        key, its_own = last.without_blanks(pieces), last.without_blanks(last.pieces)
        if key == its_own:
            return last
        self._shapes.put((outline, its_own), last)
        return self._shapes.get((outline, key))


def _can_have_shape(source: StatementSource, settings: Settings) -> bool:
    """Whether it is short, and its text alone decides how it parses."""
    size = source.end - source.start
    if size > _MOST_CHARACTERS or 0 < settings.max_query_size < 4 * size:
        return False
    is_select = _SELECT.match(source.script, source.start) is not None
    return is_select and not ("{" in source.text and "IDENTIFIER" in source.text.upper())


def _node(text: str) -> exp.Expr:
    if text.startswith("-"):
        return exp.Neg(this=_node(text[1:]))
    return exp.Literal(this=text.strip("'"), is_string=text.startswith("'"))
