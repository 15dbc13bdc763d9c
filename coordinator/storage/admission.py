"""Whether a metastore is the one that the folder last had, and not an older copy of it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from shardjoin.coordinator.storage.database import Database
from shardjoin.coordinator.storage.records import log_of
from shardjoin.semantics.errors import Code, Error
from shardjoin.shard.storage.witness import Witness

ACCEPTED = -1  # in the folder's witness: the user has chosen this metastore, however old it is


class Holdings(NamedTuple):
    """What a node has."""

    last_commit: int
    parts: list[str]


class Admission:
    def __init__(self, database: Database) -> None:
        """Raises if the coordinator's own folder has seen a later commit."""
        assert database.path
        self.witness = Witness(database.path.parent)
        self._database = database
        self._has_log = log_of(database.path).exists()
        self._require_seen(self.witness.number, "its folder")

    def admit(
        self, nodes: Mapping[str, Holdings], unlisted: Callable[[Iterable[str]], list[str]]
    ) -> int:
        """Raises if a node has. Gives the number from which commits go on."""
        database = self._database
        for node, holdings in nodes.items():
            self._require_seen(holdings.last_commit, node)
            # Format 1 counted no commits. But only a crash left parts over, and it left a log too.
            if database.version == 1 and not self._has_log and (extra := unlisted(holdings.parts)):
                self._refuse(f"{node} has {len(extra)} parts that it does not list")
        return max([database.commit_number, *(each.last_commit for each in nodes.values())])

    def _require_seen(self, number: int, witness: str) -> None:
        if number > (own := self._database.commit_number):
            self._refuse(f"it ends at commit {own}, and {witness} has seen commit {number}")

    def _refuse(self, reason: str) -> None:
        if self.witness.number == ACCEPTED:
            return
        path = self._database.path
        assert path
        state = "missing or empty" if self._database.version is None else "behind"
        raise Error(
            Code.CORRUPTED_DATA,
            f"The metastore {path} is {state}: {reason}. No part was touched. Put the newest "
            f"{path.name} back, with its {log_of(path).name} if it had one. To go on without the "
            f"later commits, run: shardjoin verify --path {path.parent} --accept-metastore",
        )
