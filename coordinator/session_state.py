"""What a session remembers from one statement to the next."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from shardjoin.coordinator.readonly import changed_settings
from shardjoin.coordinator.temporary import TemporaryTable
from shardjoin.formats.files import Files
from shardjoin.plan.topology import Site
from shardjoin.rewriter.statements import Set
from shardjoin.semantics.settings import Settings

PARAMETER_PREFIX = "param_"


@dataclass
class SessionState:
    settings: Settings
    initiator: Site  # a plain table that the session names is this shard's
    files: Files
    database: str = "default"
    user: str = "default"
    parameters: Mapping[str, object] = field(default_factory=dict)
    is_attached: bool = False  # whether the caller chose the initiator
    temporary: Mapping[str, TemporaryTable] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock, repr=False)

    @contextmanager
    def changing_temporary(self) -> Iterator[dict[str, TemporaryTable]]:
        """A copy to change, so that running statements keep the tables that they started with."""
        with self._lock:
            tables = dict(self.temporary)
            yield tables
            self.temporary = tables

    def set(self, statement: Set) -> None:
        """Change settings, and with `param_name` the value of a query parameter."""
        changes = statement.changes
        parameters = {
            name.removeprefix(PARAMETER_PREFIX): value
            for name, value in changes.items()
            if name.startswith(PARAMETER_PREFIX)
        }
        settings = {n: value for n, value in changes.items() if not n.startswith(PARAMETER_PREFIX)}
        with self._lock:
            self.settings = changed_settings(self.settings, settings, statement)
            self.parameters = {**self.parameters, **parameters}
