"""What a statement's words tell without a parse. They serve for SQL that we cannot parse, too."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from shardjoin.rewriter.modes.edits import Edit, apply_edits
from shardjoin.rewriter.sql.source import sources
from shardjoin.rewriter.sql.strings import OPENERS, skip, skip_blank, word_end
from shardjoin.semantics.errors import Error
from shardjoin.semantics.quoting import unquote

STRING, NAME, NUMBER = "<string>", "<name>", "<number>"

# A list of numbers is one lexeme, so that a long IN costs little.
_LEXEME = re.compile(
    r"\s*+(?:([^\W\d][\w$]*)|(\d[\w.]*+(?:\s*+,\s*+-?\d[\w.]*+)*+)|(.))", re.DOTALL
)
_QUOTED = re.compile(r"(?<!\w)'(?:[^'\\]|\\.)*+(?:'|$)", re.DOTALL)
_QUERIES = frozenset({"SELECT", "WITH", "FROM", "("})
_OTHER_READS = frozenset({"SHOW", "DESC", "DESCRIBE", "EXISTS", "EXPLAIN"})
_INS = frozenset({"IN", "NOTIN", "GLOBALIN", "GLOBALNOTIN", "NULLIN", "NOTNULLIN"})
_CLAUSES = frozenset(
    {"WHERE", "PREWHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "SETTINGS", "FORMAT", ";", ""}
)
_GENERATORS = frozenset({"NUMBERS", "NUMBERS_MT", "ZEROS", "ZEROS_MT", "GENERATE_SERIES"})
_AFTER_A_SETTING = frozenset({",", ")", ";", "", "FORMAT"})
BRACKETS = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)
_BEFORE_A_NAME = frozenset({"SELECT", "FROM", "JOIN", "BY", "AS", "DISTINCT", ",", "."})
_BEFORE_A_CALL = frozenset({"SELECT", "WHERE", "HAVING", "AND", "OR", "BY", "(", ","})
_SECRETIVE = re.compile(
    r"PASSWORD|SECRET|IDENTIFIED|CRYPT|HMAC|REMOTE|MYSQL|POSTGRES|MONGO|REDIS|[JO]DBC|AZURE|ICEBERG"
    r"|DELTALAKE|HUDI|PAIMON|YTSAURUS|ARROWFLIGHT|^(S3|GCS|OSS|COSN|URL|HDFS)(CLUSTER)?$"
)


class Lexeme(NamedTuple):
    word: str  # a bare word in capitals, a sign, or STRING, NAME or NUMBER
    start: int
    end: int


class Assignment(NamedTuple):
    """One of a SETTINGS clause."""

    name: str
    value: str
    at: int  # the place of its name among the lexemes
    last: int  # and of its value's end


@dataclass(frozen=True)
class Glance:
    sql: str

    @cached_property
    def lexemes(self) -> list[Lexeme]:
        """Up to an INSERT's data."""
        start = skip_blank(self.sql, 0)
        is_insert = self.sql[start : word_end(self.sql, start)].upper() == "INSERT"
        data_start = next(sources(self.sql, data_to_end=True)).data_start if is_insert else None
        return list(_lexemes(self.sql[:data_start], start))

    @cached_property
    def words(self) -> list[str]:
        return [lexeme.word for lexeme in self.lexemes]

    @cached_property
    def names(self) -> frozenset[str]:
        """All that might name a table. cluster() and a Distributed table take strings for that."""
        found = set()
        for at, word in enumerate(self.words):
            if word == STRING and self.word(at - 1) in ("(", ",") and self.word(at + 1) != "(":
                found |= (
                    {self.text(at), self.text(at).rpartition(".")[2]}
                    if self._in_call(at)
                    else set()
                )
            elif word == NAME or word[0].isalpha() or word[0] == "_":
                found.add(self.text(at))
        return frozenset(found)

    @property
    def is_query(self) -> bool:
        return self.word(0) in _QUERIES and ("INSERT", "INTO") not in self.pairs

    @property
    def is_read(self) -> bool:
        return self.is_query or self.word(0) in _OTHER_READS

    @property
    def runs_a_query(self) -> bool:
        """A view's query is kept for later, when what is true of the tables now may not be."""
        if self.word(0) in ("CREATE", "REPLACE"):
            kind = next((w for w in self.words[1:5] if w in ("TABLE", "VIEW", "FUNCTION")), "")
            return kind == "TABLE" and "SELECT" in self.words
        is_held = self.word(0) in ("INSERT", "EXPLAIN") and "SELECT" in self.words
        return is_held or self.word(0) in _QUERIES

    @property
    def only_types_a_query(self) -> bool:
        """The server works out its columns, and reads no row."""
        is_view = self.words[:2] == ["CREATE", "VIEW"] or self.words[1:4] == [
            "OR",
            "REPLACE",
            "VIEW",
        ]
        return (is_view or self.word(0) in ("DESC", "DESCRIBE")) and "SELECT" in self.words

    @cached_property
    def pairs(self) -> frozenset[tuple[str, str]]:
        return frozenset(zip(self.words, self.words[1:], strict=False))

    @cached_property
    def only_source(self) -> tuple[str | None, str] | None:
        """The database and table of a SELECT that reads one and no more; "" if it reads none."""
        words = self.words
        if self.word(0) != "SELECT" or words.count("SELECT") > 1 or {"JOIN", "FINAL"} & {*words}:
            return None
        for at in (at for at, word in enumerate(words) if word in _INS):
            if self.word(at + 2) in (STRING, NUMBER) and self.word(at - 1) in _BEFORE_A_CALL:
                return None  # in(1, table)
            if self.word(at + 1) not in ("(", "[") or self.word(at + 2) not in (
                STRING,
                NUMBER,
                "-",
            ):
                return None
        if words.count("FROM") != 1:
            return None if "FROM" in words else (None, "")
        at = words.index("FROM") + 1
        if self.word(at) in _GENERATORS and self.word(at + 1) == "(":
            return (
                (None, "") if self.word(at + 3) == ")" and self.word(at + 4) in _CLAUSES else None
            )
        database, at = (self.text(at), at + 2) if self.word(at + 1) == "." else (None, at)
        after = at + 1 + (self.word(at + 1) == "AS")
        is_alone = self.word(at + 1) in _CLAUSES or (
            self.word(after) not in ("(", ",") and self.word(after + 1) in _CLAUSES
        )
        return (database, self.text(at)) if is_alone and self.word(at) != "(" else None

    @cached_property
    def format_at(self) -> int | None:
        """The place of the name in a last FORMAT clause."""
        for at in range(len(self.words) - 2, 0, -1):
            if self.words[at] == "FORMAT" and self.word(at + 2) in ("", ";", "SETTINGS"):
                is_name = self.word(at + 1)[0].isalpha() or self.word(at + 1) == NAME
                if is_name and self.word(at - 1) not in _BEFORE_A_NAME:
                    return at + 1
        return None

    @property
    def format(self) -> str | None:
        return None if self.format_at is None else self.text(self.format_at)

    @property
    def bare(self) -> str:
        """Without its FORMAT clause and what follows that."""
        last = (
            len(self.words) - self.words.count(";")
            if self.format_at is None
            else self.format_at - 1
        )
        return self.sql[: self.lexemes[last - 1].end]

    def in_format(self, name: str) -> str:
        if self.format_at is None:
            return self.sql
        _, start, end = self.lexemes[self.format_at]
        return self.sql[:start] + name + self.sql[end:]

    @cached_property
    def assignments(self) -> list[Assignment]:
        found = []
        for at in (at for at, word in enumerate(self.words) if word == "SETTINGS"):
            while each := self._assignment(at + 1):
                found.append(each)
                if self.word(at := each.last + 1) != ",":
                    break
        return found

    def _assignment(self, at: int) -> Assignment | None:
        """A name alone turns its setting on. A value in brackets is given as its text."""
        if self.word(at + 1) != "=":
            is_name = self.word(at)[:1].isalpha() and self.word(at + 1) in _AFTER_A_SETTING
            return Assignment(self.text(at), "1", at, at) if is_name else None
        first, depth = at + 2 + (self.word(at + 2) == "-"), 0
        for last in range(first, len(self.words)):
            depth += BRACKETS.get(self.words[last], 0)
            if depth <= 0:
                text = self.sql[self.lexemes[first].start : self.lexemes[last].end]
                return Assignment(
                    self.text(at), text if last > first else self.text(last), at, last
                )
        return None

    def without(self, unwanted: Collection[Assignment]) -> Glance:
        """Settings that only the gateway knows must not reach a server."""
        if not unwanted:
            return self
        at, last = min((each.at, each.last) for each in unwanted)
        first, last = (at, last + 1) if self.word(last + 1) == "," else (at - 1, last)
        cut = Glance(
            apply_edits(self.sql, [Edit(self.lexemes[first].start, self.lexemes[last].end, "")])
        )
        pairs = {(each.name, each.value) for each in unwanted}
        return cut.without([each for each in cut.assignments if (each.name, each.value) in pairs])

    @property
    def masked(self) -> str:
        """With no string and no comment, since any of them may hold a password."""
        parts, at = [], self.lexemes[0].start if self.lexemes else 0
        for word, start, end in self.lexemes:
            parts.append(" " * (start > at) + ("'?'" if word == STRING else self.sql[start:end]))
            at = end
            if word == "IDENTIFIED" or (word == "PASSWORD" and not self.is_query):
                return "".join(parts) + " …"  # what follows need not be quoted
        return "".join(parts)

    @property
    def may_hold_secret(self) -> bool:
        return any(map(_SECRETIVE.search, set(self.words)))

    @property
    def shown(self) -> str:
        """For its own author."""
        return self.masked if self.may_hold_secret else self.sql

    @property
    def without_secrets(self) -> str:
        """Only the strings in such calls are masked, so the rest can still be analysed."""
        edits, calls = [], list[bool]()
        for at, (word, start, end) in enumerate(self.lexemes):
            if word == "(":
                calls.append(bool(_SECRETIVE.search(self.word(at - 1))))
            elif word == ")" and calls:
                calls.pop()
            elif word == STRING and any(calls):
                edits.append(Edit(start, end, "'?'"))
        return apply_edits(self.sql, edits)

    def word(self, at: int) -> str:
        return self.words[at] if 0 <= at < len(self.words) else ""

    def text(self, at: int) -> str:
        if at >= len(self.lexemes):
            return ""
        word, start, end = self.lexemes[at]
        try:
            return unquote(self.sql[start:end]) if word in (STRING, NAME) else self.sql[start:end]
        except Error:
            return ""

    def _in_call(self, at: int) -> bool:
        """Whether it is one of the first arguments of what reads another table."""
        return any(word in READING_CALLS for word in self.words[max(at - 10, 0) : at])


READING_CALLS = frozenset(
    {"CLUSTER", "CLUSTERALLREPLICAS", "REMOTE", "REMOTESECURE", "MERGE", "DISTRIBUTED", "BUFFER"}
)


def without_strings(text: str) -> str:
    """For a message or a plan, which may quote a statement."""
    return _QUOTED.sub("'?'", text)


def _lexemes(sql: str, at: int) -> Iterator[Lexeme]:
    while found := _LEXEME.match(sql, at):
        start, at = found.span(found.lastindex or 0)
        if found[1] or found[2]:
            yield Lexeme(found[1].upper() if found[1] else NUMBER, start, at)
        elif not sql.startswith(OPENERS, start):
            yield Lexeme(found[3], start, at)
        elif (after := skip_blank(sql, start)) > start:  # a comment
            at = after
        else:
            at = min(skip(sql, start), len(sql))
            yield Lexeme(NAME if found[3] in '`"“' else STRING, start, at)
