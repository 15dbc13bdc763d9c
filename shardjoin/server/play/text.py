"""What the page reads off a statement's words, even of one that only an upstream can parse."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from shardjoin.coordinator.gateway.glance import Assignment, Glance
from shardjoin.rewriter.modes.text_edits import MODE_SETTING
from shardjoin.rewriter.sql import parse
from shardjoin.semantics.errors import Error
from shardjoin.semantics.settings import Settings
from shardjoin.semantics.settings.values import MODES


@dataclass(frozen=True)
class StatementText:
    sql: str

    @cached_property
    def glance(self) -> Glance:
        return Glance(self.sql)

    @property
    def is_query(self) -> bool:
        """A SELECT that changes nothing, so that it may be run again."""
        return self.glance.is_query and ("INTO", "OUTFILE") not in self.glance.pairs

    @property
    def changes_session(self) -> bool:
        return self.glance.word(0) in ("SET", "USE") or "TEMPORARY" in self.glance.words[1:4]

    @cached_property
    def own_mode(self) -> str | None:
        """The one that SETTINGS gives the whole statement."""
        if not self._assignments:
            return None
        with suppress(Error):
            settings = parse(self.sql).settings
            return (
                _mode(str(settings[MODE_SETTING] or "default"))
                if MODE_SETTING in settings
                else None
            )
        return _mode(self._assignments[-1].value)

    def modes(self, asked: str) -> set[str]:
        """All that bear on it: a subquery may have SETTINGS too."""
        inner = filter(None, (_mode(each.value) for each in self._assignments))
        return {self.own_mode or asked, *inner}

    def without_modes(self) -> StatementText:
        return StatementText(self.glance.without(self._assignments).sql)

    def sets(self, name: str) -> bool:
        return self.glance.word(0) == "SET" and name in self.glance.names

    @cached_property
    def _assignments(self) -> list[Assignment]:
        return [each for each in self.glance.assignments if each.name == MODE_SETTING]


def _mode(value: str) -> str | None:
    """None for a mistake, which the run reports."""
    name = Settings.distributed_product_mode if value.lower() == "default" else value.lower()
    return name if name in MODES else None
