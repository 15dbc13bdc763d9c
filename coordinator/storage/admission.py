"""Whether a metastore is the one that the folder last had, and not a copy of it.

An older copy ends before a commit that the folder or a node has seen. A copy that was written to
elsewhere may count further, but another opening made its commit of that number.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from shardjoin.coordinator.storage.database import Database
from shardjoin.coordinator.storage.records import log_of
from shardjoin.semantics.errors import Code, Error
from shardjoin.shard.storage.witness import Commit, Witness

ACCEPTED = Commit(-1)  # in the folder's witness: the user has chosen this metastore, whatever it is


class Holdings(NamedTuple):
    """What a node has."""

    last_commit: Commit
    parts: list[str]


class Admission:
    def __init__(self, database: Database) -> None:
        """Raises if the coordinator's own folder has seen a commit that the metastore lacks."""
        assert database.path
        self.witness = Witness(database.path.parent)
        self._database = database
        self._has_log = log_of(database.path).exists()
        self._require_seen(self.witness.last, "its folder")

    @property
    def is_accepted(self) -> bool:
        return self.witness.last == ACCEPTED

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
        return max([database.commit_number, *(each.last_commit.number for each in nodes.values())])

    def _require_seen(self, seen: Commit, witness: str) -> None:
        if seen.number > (own := self._database.commit_number):
            self._refuse(f"it ends at commit {own}, and {witness} has seen commit {seen.number}")
        elif seen.opening and self._database.commit(seen.number).opening not in (0, seen.opening):
            reason = f"its commit {seen.number} is not the one that {witness} has seen"
            self._refuse(reason, "from another copy of the folder")

    def _refuse(self, reason: str, state: str = "behind") -> None:
        if self.is_accepted:
            return
        path = self._database.path
        assert path
        state = "missing or empty" if self._database.version is None else state
        raise Error(
            Code.CORRUPTED_DATA,
            f"The metastore {path} is {state}: {reason}. No part was touched. Put this "
            f"folder's newest {path.name} back, with its {log_of(path).name} if it had one. To go "
            "on without the commits that it lacks, run: "
            f"shardjoin verify --path {path.parent} --accept-metastore",
        )
