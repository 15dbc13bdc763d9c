"""Matching words, naming mistakes and noting where each node stands."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Collection, Mapping
from itertools import accumulate
from typing import NamedTuple, NoReturn, TypeVar

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from shardjoin.rewriter.declarations import Place
from shardjoin.rewriter.sql import limits
from shardjoin.rewriter.sql.dialect import LONG_LIST, tokenize
from shardjoin.rewriter.sql.source import StatementSource
from shardjoin.rewriter.sql.strings import WORD_CHARACTERS
from shardjoin.semantics.cancellation import checkpoint
from shardjoin.semantics.errors import Code, Error

T = TypeVar("T")
NodeT = TypeVar("NodeT", bound=exp.Expr)

STRINGS = (TokenType.STRING, TokenType.HEREDOC_STRING)
_QUOTED = frozenset(
    {
        *STRINGS,
        LONG_LIST,
        TokenType.IDENTIFIER,
        TokenType.HEX_STRING,
        TokenType.BIT_STRING,
        TokenType.NATIONAL_STRING,
    }
)

# These end an expression or a table, where any other word would be its alias.
CLAUSE_WORDS = frozenset(
    {"FROM", "FINAL", "SAMPLE", "ARRAY", "LEFT", "RIGHT", "INNER", "FULL", "CROSS", "PASTE", "JOIN"}
    | {"GLOBAL", "ANY", "ALL", "ASOF", "SEMI", "ANTI", "ONLY", "NATURAL", "ON", "USING", "PREWHERE"}
    | {"WHERE", "GROUP", "WITH", "HAVING", "WINDOW", "QUALIFY", "ORDER", "LIMIT", "OFFSET", "FETCH"}
    | {"SETTINGS", "FORMAT", "UNION", "INTERSECT", "EXCEPT", "INTO", "NOT", "BETWEEN", "LIKE"}
    | {"ILIKE", "SELECT", "AS", "IN", "IS", "AND", "OR"}
)


class Recursion(NamedTuple):
    """The rules that are needed by rules which they need themselves."""

    operand: Callable[[TokenCursor], exp.Expr]
    query: Callable[[TokenCursor, exp.Expr | None], exp.Expr]


class TokenCursor:
    """A place among the tokens of one statement."""

    def __init__(
        self, source: StatementSource, parameters: Mapping[str, object], rules: Recursion
    ) -> None:
        self.source = source
        self.index = 0
        self.tokens = tokenize(source)
        self.words = ["" if t.token_type in _QUOTED else t.text.upper() for t in self.tokens]
        self.setting_places: dict[str, Place] = {}
        self.not_intervals: set[int] = set()  # the tokens where `interval` proved to be a name
        self._parameters = parameters
        self._rules = rules
        self._size = len(self.tokens)
        lengths = (len(line) + 1 for line in source.text.split("\n")[:-1])
        self._line_starts = list(accumulate(lengths, initial=source.start))
        self._line_starts[0] -= source.column - 1
        self._nesting = 0
        self._nodes = 0

    def operand(self) -> exp.Expr:
        return self._rules.operand(self)

    def query(self, first: exp.Expr | None = None) -> exp.Expr:
        """`first` is its first branch, if that has been read."""
        return self.nested(self._rules.query, first)

    @property
    def at_end(self) -> bool:
        return self.index >= self._size

    @property
    def token(self) -> Token:
        return self.tokens[self.index]

    @property
    def offset(self) -> int:
        """Where the next token starts, in the script."""
        return self.tokens[self.index].start if self.index < self._size else self.taken_end

    @property
    def taken_end(self) -> int:
        """Just past the last token taken."""
        return self.tokens[self.index - 1].end + 1 if self.index else self.source.start

    def advance(self, count: int = 1) -> None:
        self.index += count

    def rewind(self, index: int) -> None:
        self.index = index

    def kind(self, ahead: int = 0) -> TokenType | None:
        index = self.index + ahead
        return self.tokens[index].token_type if index < self._size else None

    def word(self, ahead: int = 0) -> str:
        """A bare word in capitals, or a sign. Nothing for quoted text and at the end."""
        index = self.index + ahead
        return self.words[index] if index < self._size else ""

    def sees(self, *words: str) -> bool:
        return tuple(self.words[self.index : self.index + len(words)]) == words

    def sees_query(self) -> bool:
        ahead = 0
        while self.word(ahead) == "(":
            ahead += 1
        return self.word(ahead) in ("SELECT", "WITH", "FROM")

    def sees_subquery(self, ahead: int = 0) -> bool:
        return self.word(ahead) == "(" and self.word(ahead + 1) in ("SELECT", "WITH")

    def take(self, *words: str) -> bool:
        if self.word() != words[0] or (len(words) > 1 and not self.sees(*words)):
            return False
        self.index += len(words)
        return True

    def take_one(self, words: Collection[str]) -> str:
        word = self.word()
        if word not in words:
            return ""
        self.advance()
        return word

    def expect(self, *words: str) -> None:
        for word in words:
            if not self.take(word):
                self.fail(word)

    def expect_one(self, words: Collection[str]) -> str:
        return self.take_one(words) or self.fail(" or ".join(words))

    def expect_end(self) -> None:
        if not self.at_end:
            self.fail("the end of the statement")

    def fail(self, expected: str) -> NoReturn:
        found = "the end of the statement" if self.at_end else repr(self.raw(self.token)[:40])
        raise self.error(f"Syntax error at {found}: expected {expected}")

    def error(self, message: str, code: Code = Code.SYNTAX_ERROR) -> Error:
        return Error(code, message, *self.here())

    def here(self) -> Place:
        return self._place(self.offset)

    def _place(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self._line_starts, offset) - 1
        return self.source.line + line, offset - self._line_starts[line] + 1

    def raw(self, token: Token) -> str:
        return self.source.script[token.start : token.end + 1]

    def mark(self, node: NodeT, start: int) -> NodeT:
        """Note that the node runs from `start` to the last token taken."""
        line, column = self._place(start)
        node.meta.update(start=start, end=self.taken_end - 1, line=line, column=column)
        self._nodes += 1
        if self._nodes > limits.MAX_NODES:
            raise limits.too_big("nodes", limits.MAX_NODES).at(line, column)
        return node

    def nested(self, rule: Callable[..., exp.Expr], *args: object) -> exp.Expr:
        """Every cycle of rules passes through here."""
        if self._nesting >= limits.MAX_NESTING:
            error = limits.too_deep("The statement", limits.MAX_NESTING, Code.TOO_DEEP_RECURSION)
            raise error.at(*self.here())
        checkpoint()
        first = self.index
        self._nesting += 1
        try:
            tree = rule(self, *args)
        finally:
            self._nesting -= 1
        # A chain such as `a + b + c` deepens the tree while nothing nests.
        if self._nesting == 0 and self.index - first > limits.MAX_DEPTH:
            limits.check_depth(tree)
        return tree

    def listed(self, rule: Callable[[TokenCursor], T], separator: str = ",") -> list[T]:
        items = [rule(self)]
        while self.take(separator):
            items.append(rule(self))
        return items

    def enclosed(self, rule: Callable[[TokenCursor], T], close: str = ")") -> list[T]:
        """The rest of a bracketed list, which may be empty or end in a comma."""
        items = []
        while not self.take(close):
            items.append(rule(self))
            if not self.take(",") and self.word() != close:
                self.fail(f"a comma or {close}")
        return items

    def bracketed(self, rule: Callable[[TokenCursor], T]) -> list[T]:
        self.expect("(")
        return self.enclosed(rule)

    def sees_name(self, ahead: int = 0) -> bool:
        if self.word(ahead) == "{":
            return self.word(ahead + 3) == "IDENTIFIER"
        return self.kind(ahead) in (TokenType.VAR, TokenType.IDENTIFIER)

    def identifier(self) -> exp.Identifier:
        start, quoted = self.offset, self.kind() is not TokenType.VAR
        return self.mark(exp.Identifier(this=self.name(), quoted=quoted), start)

    def name(self) -> str:
        if not self.sees_name():
            self.fail("a name")
        token = self.token
        quoted, name = token.token_type is not TokenType.VAR, token.text
        if self.take("{"):
            name = self._identifier_parameter()
        elif quoted or WORD_CHARACTERS.issuperset(name) or name.isidentifier():
            self.advance()
        else:
            self.fail("a name")
        if not name or "\0" in name or not (name.isascii() or _is_unicode(name)):
            message = "Syntax error: a name must be UTF-8 text, and not empty"
            raise Error(Code.SYNTAX_ERROR, message, *self._place(token.start))
        return name

    def _identifier_parameter(self) -> str:
        name = self.token.text
        if name not in self._parameters:
            raise self.error(f"Substitution {name} is not set", Code.UNKNOWN_QUERY_PARAMETER)
        self.advance()
        self.expect(":", "IDENTIFIER", "}")
        return str(self._parameters[name])

    def dotted_name(self) -> str:
        return ".".join(self.listed(TokenCursor.name, "."))

    def string(self) -> str:
        if self.kind() not in STRINGS:
            self.fail("a string")
        self.index += 1
        return self.tokens[self.index - 1].text

    def name_or_string(self) -> str:
        return self.name() if self.sees_name() else self.string()

    def alias(self, *, bare: bool) -> exp.Identifier | None:
        is_clause = self.word() in CLAUSE_WORDS or self.sees("PARALLEL", "WITH")
        is_clause = is_clause or (self.word() == "COMMENT" and self.kind(1) in STRINGS)
        if self.take("AS") or (bare and self.sees_name() and not is_clause):
            return self.identifier()
        return None


def _is_unicode(name: str) -> bool:
    return not any("\ud800" <= char <= "\udfff" for char in name)
