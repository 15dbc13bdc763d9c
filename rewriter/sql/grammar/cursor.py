"""Matching words, naming mistakes and noting where each node stands."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Collection, Mapping
from itertools import accumulate
from typing import NoReturn, TypeVar

from sqlglot import exp
from sqlglot.parsers.clickhouse import ClickHouseParser
from sqlglot.tokenizer_core import Token, TokenType

from shardjoin.rewriter.sql import limits
from shardjoin.rewriter.sql.dialect import DIALECT, tokenize
from shardjoin.rewriter.sql.source import Source
from shardjoin.rewriter.sql.strings import WORD_CHARACTERS, quote_identifier
from shardjoin.rewriter.statements import Place
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.quoting import quote

T = TypeVar("T")
NodeT = TypeVar("NodeT", bound=exp.Expr)

STRINGS = (TokenType.STRING, TokenType.HEREDOC_STRING)

# These end an expression or a table, where any other word would be its alias.
CLAUSE_WORDS = frozenset(
    {"FROM", "FINAL", "SAMPLE", "ARRAY", "LEFT", "RIGHT", "INNER", "FULL", "CROSS", "PASTE", "JOIN"}
    | {"GLOBAL", "ANY", "ALL", "ASOF", "SEMI", "ANTI", "ONLY", "NATURAL", "ON", "USING", "PREWHERE"}
    | {"WHERE", "GROUP", "WITH", "HAVING", "WINDOW", "QUALIFY", "ORDER", "LIMIT", "OFFSET", "FETCH"}
    | {"SETTINGS", "FORMAT", "UNION", "INTERSECT", "EXCEPT", "INTO", "NOT", "BETWEEN", "LIKE"}
    | {"ILIKE", "SELECT", "AS", "IN", "IS", "AND", "OR"}
)
_TYPE_WORDS = frozenset(
    {"PRECISION", "VARYING", "SIGNED", "UNSIGNED", "LARGE", "OBJECT", "CHAR", "CHARACTER"}
)


class Cursor(ClickHouseParser):
    def __init__(self, source: Source, parameters: Mapping[str, object]) -> None:
        super().__init__(dialect=DIALECT)
        self.source = source
        self.parameters = parameters
        self._tokens = tokenize(source)
        self._tokens_size = len(self._tokens)
        unquoted = self.TEXT_MATCH_EXCLUDED_TOKENS
        self._words = ["" if t.token_type in unquoted else t.text.upper() for t in self._tokens]
        lengths = (len(line) + 1 for line in source.text.split("\n")[:-1])
        self._line_starts = list(accumulate(lengths, initial=source.start))
        self._line_starts[0] -= source.column - 1
        self._nesting = 0
        self.setting_places: dict[str, Place] = {}
        self.not_intervals: set[int] = set()  # the tokens where `interval` proved to be a name
        self._advance(0)

    def word(self, ahead: int = 0) -> str:
        """A bare word in capitals, or a sign. Nothing for quoted text and at the end."""
        index = self._index + ahead
        return self._words[index] if index < self._tokens_size else ""

    def sees(self, *words: str) -> bool:
        return tuple(self._words[self._index : self._index + len(words)]) == words

    def take(self, *words: str) -> bool:
        if self.word() != words[0] or not self.sees(*words):
            return False
        self._advance(len(words))
        return True

    def take_one(self, words: Collection[str]) -> str:
        word = self.word()
        if word not in words:
            return ""
        self._advance()
        return word

    def expect(self, *words: str) -> None:
        for word in words:
            if not self.take(word):
                self.fail(word)

    def expect_one(self, words: Collection[str]) -> str:
        return self.take_one(words) or self.fail(" or ".join(words))

    def expect_end(self) -> None:
        if self._curr:
            self.fail("the end of the statement")

    def fail(self, expected: str) -> NoReturn:
        token = self._curr
        found = repr(self.raw(token)[:40]) if token else "the end of the statement"
        raise self.error(f"Syntax error at {found}: expected {expected}")

    def error(self, message: str, code: Code = Code.SYNTAX_ERROR) -> Error:
        return Error(code, message, *self.here())

    def here(self) -> Place:
        if self._curr:
            return self._place(self._curr.start)
        return self._place(self._prev.end + 1 if self._prev else self.source.start)

    def _place(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self._line_starts, offset) - 1
        return self.source.line + line, offset - self._line_starts[line] + 1

    def raw(self, token: Token) -> str:
        return self.source.script[token.start : token.end + 1]

    def mark(self, node: NodeT, start: int) -> NodeT:
        """Note that the node runs from `start` to the last token taken."""
        line, column = self._place(start)
        node.meta.update(start=start, end=self._prev.end, line=line, column=column)
        self._node_count += 1
        if self._node_count > limits.MAX_NODES:
            raise limits.too_big("nodes", limits.MAX_NODES).at(line, column)
        return node

    def nested(self, rule: Callable[..., T], *args: object) -> T:
        """Every cycle of rules passes through here."""
        if self._nesting >= limits.MAX_NESTING:
            error = limits.too_deep("The statement", limits.MAX_NESTING, Code.TOO_DEEP_RECURSION)
            raise error.at(*self.here())
        self._nesting += 1
        try:
            return rule(*args)
        finally:
            self._nesting -= 1

    def listed(self, rule: Callable[[], T]) -> list[T]:
        return self._parse_csv(rule)

    def enclosed(self, rule: Callable[[], T], close: str = ")") -> list[T]:
        """The rest of a bracketed list, which may be empty or end in a comma."""
        items = []
        while not self.take(close):
            items.append(rule())
            if not self.take(",") and self.word() != close:
                self.fail(f"a comma or {close}")
        return items

    def bracketed(self, rule: Callable[[], T]) -> list[T]:
        self.expect("(")
        return self.enclosed(rule)

    def sees_name(self, ahead: int = 0) -> bool:
        if self._index + ahead >= self._tokens_size:
            return False
        if self.word(ahead) == "{":
            return self.word(ahead + 3) == "IDENTIFIER"
        return self._tokens[self._index + ahead].token_type in (TokenType.VAR, TokenType.IDENTIFIER)

    def identifier(self) -> exp.Identifier:
        token = self._curr
        if not self.sees_name():
            self.fail("a name")
        quoted, name = token.token_type is not TokenType.VAR, token.text
        if self.take("{"):
            name = self._identifier_parameter()
        elif quoted or WORD_CHARACTERS.issuperset(name) or name.isidentifier():
            self._advance()
        else:
            self.fail("a name")
        if not name or any("\ud800" <= char <= "\udfff" or char == "\0" for char in name):
            message = "Syntax error: a name must be UTF-8 text, and not empty"
            raise Error(Code.SYNTAX_ERROR, message, *self._place(token.start))
        return self.mark(exp.Identifier(this=name, quoted=quoted), token.start)

    def _identifier_parameter(self) -> str:
        name = self._curr.text
        if name not in self.parameters:
            raise self.error(f"Substitution {name} is not set", Code.UNKNOWN_QUERY_PARAMETER)
        self._advance()
        self.expect(":", "IDENTIFIER", "}")
        return str(self.parameters[name])

    def name(self) -> str:
        return self.identifier().name

    def dotted_name(self) -> str:
        return ".".join(self._parse_csv(self.name, TokenType.DOT))

    def string(self) -> str:
        return self._prev.text if self._match_set(STRINGS) else self.fail("a string")

    def name_or_string(self) -> str:
        return self.name() if self.sees_name() else self.string()

    def alias(self, *, bare: bool) -> exp.Identifier | None:
        is_clause = self.word() in CLAUSE_WORDS or self.sees("PARALLEL", "WITH")
        if self.take("AS") or (bare and self.sees_name() and not is_clause):
            return self.identifier()
        return None

    def type_text(self) -> str:
        """A type, evenly spaced. What it means is for semantics.type_parser to say."""
        first = self._index
        if not self.sees_name():
            self.fail("a type")
        self._advance()
        while self.take_one(_TYPE_WORDS):
            pass
        if self.word() == "(":
            self.skip_one()
            self.take_one(("SIGNED", "UNSIGNED"))
        return self.text_since(first)

    def text_until(self, stops: Collection[str]) -> str:
        """Pass over a clause that we keep as text: to a stop, a closing bracket or the end."""
        first = self._index
        while self._curr and self.word() not in stops and self.word() not in (")", "]"):
            self.skip_one()
        return self.text_since(first)

    def skip_one(self) -> None:
        depth = 0
        while self._curr:
            depth += (self.word() in ("(", "[")) - (self.word() in (")", "]"))
            self._advance()
            if depth <= 0:
                return
        self.fail(")")

    def text_since(self, first: int) -> str:
        """Tokens as one line without comments."""
        parts: list[str] = []
        for index in range(first, self._index):
            token, word = self._tokens[index], self._words[index]
            if index > first and self._is_spaced(index):
                parts.append(" ")
            if token.token_type is TokenType.IDENTIFIER:
                parts.append(quote_identifier(token.text))
            else:
                is_string = not word and token.token_type in STRINGS
                parts.append(quote(token.text) if is_string else self.raw(token))
        return "".join(parts)

    def _is_spaced(self, index: int) -> bool:
        before, word = self._words[index - 1], self._words[index]
        if before == "(" or word in (")", ","):
            return False
        return before == "," or self._tokens[index].start > self._tokens[index - 1].end + 1
