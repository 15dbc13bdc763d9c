"""Column declarations, and the ALTER actions that change them."""

from __future__ import annotations

from dataclasses import replace

from shardjoin.rewriter import statements as s
from shardjoin.rewriter.sql.grammar.cursor import STRINGS
from shardjoin.rewriter.sql.grammar.queries import Queries

_DEFAULT_KINDS = ("DEFAULT", "MATERIALIZED", "ALIAS", "EPHEMERAL")
_ENDS = (",", "AFTER", "FIRST", "SETTINGS", "PRIMARY", "COMMENT", "CODEC", "TTL")
_NO_TYPE = frozenset((*_DEFAULT_KINDS, *_ENDS, "REMOVE", "MODIFY", "RESET", "ADD"))
_ACTION_WORDS = frozenset(
    {"ADD", "DROP", "MODIFY", "RENAME", "CLEAR", "COMMENT", "MATERIALIZE", "ATTACH", "DETACH"}
    | {"REPLACE", "MOVE", "FREEZE", "UNFREEZE", "FETCH", "UPDATE", "DELETE", "REMOVE", "RESET"}
    | {"APPLY", "ALTER", "FORGET", "REWRITE", "UNLOCK"}
)


class Columns(Queries):
    def column_declaration(self) -> s.ColumnDeclaration:
        place, name = self.here(), self.dotted_name()
        has_type = self.sees_name() and self.word() not in _NO_TYPE
        column = s.ColumnDeclaration(name, self.type_text() if has_type else None, place=place)
        while changed := self._column_property(column):
            column = changed
        return column

    def _column_property(self, column: s.ColumnDeclaration) -> s.ColumnDeclaration | None:
        if kind := self.take_one(_DEFAULT_KINDS):
            is_bare = kind == "EPHEMERAL" and (not self._curr or self.word() in (*_ENDS, ")"))
            return replace(column, default_kind=kind, default=None if is_bare else self.expr())
        if column.type and self.take("NULL"):
            return replace(column, type=f"Nullable({column.type})")
        if self.take("NOT", "NULL"):
            return column
        if self.take("COMMENT"):
            return replace(column, comment=self.string())
        if self.take("CODEC"):
            return replace(column, codec=self.bracketed_text())
        if self.take("TTL"):
            return replace(column, ttl=self.text_until(_ENDS) or self.fail("an expression"))
        if self.word() in ("STATISTICS", "SETTINGS") and self.word(1) == "(":
            self._advance()
            self.bracketed_text()  # these only tune how ClickHouse stores the column
            return column
        return None

    def bracketed_text(self) -> str:
        self.expect("(")
        text = self.text_until(())
        self.expect(")")
        return text

    def action(self) -> s.Action:
        is_wrapped = self.take("(")
        action = self._action()
        if is_wrapped:
            self.expect(")")
        return action

    def _action(self) -> s.Action:
        if self.take("ADD", "COLUMN"):
            if_not_exists = self.take("IF", "NOT", "EXISTS")
            return s.AddColumn(self.column_declaration(), *self._position_in_table(), if_not_exists)
        if self.take("DROP", "COLUMN"):
            if_exists = self.take("IF", "EXISTS")
            return s.DropColumn(self.dotted_name(), if_exists)
        if self.take("RENAME", "COLUMN"):
            if_exists, name = self.take("IF", "EXISTS"), self.dotted_name()
            self.expect("TO")
            return s.RenameColumn(name, self.dotted_name(), if_exists)
        if self.take("MODIFY", "COLUMN") or self.take("ALTER", "COLUMN"):
            return self._modify_column()
        if self.take("MODIFY", "QUERY"):
            return s.ModifyQuery(self.query())
        if self.word() not in _ACTION_WORDS:
            self.fail("an action, such as ADD COLUMN")
        return s.OtherAction(self._rest_of_action())

    def _modify_column(self) -> s.Action:
        if_exists = self.take("IF", "EXISTS")
        column = self.column_declaration()
        if column.type and column.type.upper() == "TYPE":
            column = replace(column, type=self.type_text())
            while changed := self._column_property(column):
                column = changed
        removed = self.name().upper() if self.take("REMOVE") else ""
        if self.word() in ("MODIFY", "RESET", "ADD"):
            self._rest_of_action()
        return s.ModifyColumn(column, *self._position_in_table(), if_exists, removed)

    def _position_in_table(self) -> tuple[str | None, bool]:
        return self.dotted_name() if self.take("AFTER") else None, self.take("FIRST")

    def _rest_of_action(self) -> str:
        """An action may hold commas of its own, as UPDATE and MODIFY SETTING do."""
        first = self._index
        self.text_until((",",))
        while self.word() == "," and not self._sees_action(1):
            self._advance()
            self.text_until((",",))
        return self.text_since(first)

    def _sees_action(self, ahead: int) -> bool:
        ahead += self.word(ahead) == "("
        return self.word(ahead) in _ACTION_WORDS and self.word(ahead + 1) != "="

    def comment(self) -> str:
        is_comment = self.word() == "COMMENT" and self._next.token_type in STRINGS
        return self.string() if is_comment and self.take("COMMENT") else ""
