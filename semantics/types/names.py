"""The grammar of type names. Each descriptor's module says which names are its own."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias, TypeVar

from shardjoin.semantics.errors import Code, Error, near
from shardjoin.semantics.quoting import backquote
from shardjoin.semantics.scanner import Scanner
from shardjoin.semantics.types.base import DataType

_Item = TypeVar("_Item")
Reader: TypeAlias = Callable[["TypeText"], DataType]

PLAIN_TYPES: list[DataType] = []  # those that take no arguments
_READERS: dict[str, Reader] = {}
_ALIASES: dict[str, str] = {}  # in upper case, and written in any
_LATER_WORDS: set[str] = set()  # of aliases such as INT UNSIGNED
_KEYWORDS = frozenset(
    (
        *("all", "as", "distinct", "false", "from", "inf", "interval", "nan", "not", "select"),
        *("some", "table", "top", "true", "values"),
    )
)


def family(name: str, reader: Reader, aliases: str = "") -> None:
    """`reader` reads what follows the name. The aliases have commas between them."""
    assert name not in _READERS, f"Type {name} is named twice"
    _READERS[name] = reader
    for alias in filter(None, aliases.split(", ")):
        _ALIASES[alias] = name
        _LATER_WORDS.update(alias.split()[1:])


def named(type_: DataType, aliases: str = "") -> DataType:
    """Registers a type that takes no arguments."""

    def read(text: TypeText) -> DataType:
        text.arguments(text.integer)  # VARCHAR(255), INT(11): the width means nothing
        text.later_words()
        return type_

    family(str(type_), read, aliases)
    PLAIN_TYPES.append(type_)
    return type_


def type_families() -> list[tuple[str, bool, str]]:
    """Each name, whether it may be written in any case, and what it is an alias of."""
    own = [(name, _ALIASES.get(name.upper()) == name, "") for name in _READERS]
    return own + [(alias, True, name) for alias, name in _ALIASES.items() if alias != name.upper()]


def element_name_text(name: str) -> str:
    """As a type's name shows an element's."""
    is_bare = name.isascii() and name.isidentifier() and name.lower() not in _KEYWORDS
    return name if is_bare else backquote(name)


class TypeText(Scanner):
    def __init__(self, text: str) -> None:
        super().__init__(text, Code.SYNTAX_ERROR, "data type")
        self._depth = 0

    def type(self) -> DataType:
        self.check_depth(self._depth)
        name = self._name()
        if name not in _READERS:
            hint = near(name, [*_ALIASES, *_READERS])
            raise Error(Code.UNKNOWN_TYPE, f"Unknown data type family: {name}{hint}")
        self._depth += 1
        type_ = _READERS[name](self)
        self._depth -= 1
        return type_

    def inner_type(self) -> DataType:
        return self.arguments(self.type, range(1, 2))[0]

    def field(self) -> tuple[str, DataType]:
        """A type, and the name before it if there is one."""
        if (quote := self.peek()) in ("`", '"'):
            return self.quoted(quote), self.type()
        start = self.at
        name, following = self.word(), self.word()
        is_named = bool(following) and f"{name} {following}".upper() not in _ALIASES
        self.at = start + len(name) * is_named
        return name if is_named else "", self.type()

    def arguments(self, read: Callable[[], _Item], counts: range | None = None) -> list[_Item]:
        """Those in parentheses, if there are any."""
        items = []
        if self.take("(") and not self.take(")"):
            items.append(read())
            while self.take(","):
                items.append(read())
            self.expect(")")
        if counts is not None and len(items) not in counts:
            message = f"Wrong number of arguments in data type {self.text[:100]}"
            raise Error(Code.NUMBER_OF_ARGUMENTS_DOESNT_MATCH, message)
        return items

    def skipped_arguments(self) -> str:
        """The text of the parentheses that follow, if any do."""
        if self.peek() != "(":
            return ""
        start, depth = self.at, 0
        while depth or self.at == start:
            character = self.peek()
            if not character:
                raise self.error("expected )")
            if character == "'":
                self.quoted()
            else:
                depth += (character == "(") - (character == ")")
                self.at += 1
        return self.text[start : self.at]

    def integer(self) -> int:
        try:
            return int(self.word())
        except ValueError:
            raise self.error("expected an integer") from None

    def later_words(self) -> list[str]:
        words, end = [], self.at
        while (word := self.word()).upper() in _LATER_WORDS:
            words.append(word)
            end = self.at
        self.at = end
        return words

    def _name(self) -> str:
        name = self.word()
        if not name:
            raise self.error("expected a type")
        start = self.at
        width = self.skipped_arguments() if name.upper() in _ALIASES else ""
        words = self.later_words()
        if width:  # INT(11) UNSIGNED: the width is read later
            self.at = start
        name = " ".join([name, *words])
        return _ALIASES.get(name.upper(), name)
