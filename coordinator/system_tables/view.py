"""What the system tables may see of the server."""

from __future__ import annotations

from dataclasses import dataclass

from shardjoin.coordinator.processes import Processes
from shardjoin.coordinator.runtime.health import Health
from shardjoin.coordinator.session_state import SessionState
from shardjoin.coordinator.storage.snapshot import Snapshot
from shardjoin.plan.topology import Topology
from shardjoin.semantics.settings import Settings


@dataclass(frozen=True)
class ServerView:
    snapshot: Snapshot
    topology: Topology
    health: Health
    processes: Processes
    session: SessionState
    settings: Settings  # of the statement that reads the table
