"""Checks a closed folder, reading every byte of it and changing none."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from shardjoin.coordinator.storage.admission import ACCEPTED, Admission, Holdings
from shardjoin.coordinator.storage.database import DATABASE_FILE, Database
from shardjoin.coordinator.storage.layout import load_topology
from shardjoin.coordinator.storage.metastore import ENTRIES, NODES_FOLDER
from shardjoin.coordinator.storage.table import StoredPart
from shardjoin.rewriter.catalog import Catalog
from shardjoin.semantics.errors import Code, Error
from shardjoin.shard.storage.folder import VERSION_FILE, claim, disk_errors
from shardjoin.shard.storage.reader import DamagedPart, PartFile
from shardjoin.shard.storage.store import (
    OWNER_FILE,
    PART,
    PART_OF_VERSION_1,
    PARTS_FOLDER,
    SET_ASIDE_FOLDER,
)
from shardjoin.shard.storage.witness import Witness


@dataclass
class Verification:
    parts: int = 0
    rows: int = 0
    copies: int = 0  # that are whole
    faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def verify(folder: Path, paths: Mapping[str, Path]) -> Verification:
    """`paths` has the folders of any nodes that have moved. Raises for an unreadable metastore."""
    with _opened(folder) as database:
        state, found = database.first_state, Verification()
        nodes = {node: paths.get(node) or path for node, path in _folders(database, folder).items()}
        files = {node: _part_files(path / PARTS_FOLDER) for node, path in nodes.items()}
        listed = {stored.part.name for _, stored in state.parts()}
        holdings = {node: Holdings(Witness(nodes[node]).last, [*files[node]]) for node in nodes}
        try:
            Admission(database).admit(holdings, lambda names: sorted(set(names) - listed))
        except Error as error:
            found.faults.append(error.message)
        for node, path in nodes.items():
            aside = _part_files(path / SET_ASIDE_FOLDER)
            files[node] = aside | files[node]
            found.faults += _node_faults(node, path, database.get("id"))
            if extra := files[node].keys() - listed:
                size = sum(files[node][name].stat().st_size for name in extra)
                found.notes.append(
                    f"{node} has {len(extra)} parts ({size:,} bytes) that no table lists. Opening "
                    f"keeps them in {path / SET_ASIDE_FOLDER}, which you may delete"
                )
        for table, stored in state.parts():
            _check_copies(str(table.definition.name), stored, files, found)
        return found


def accept_metastore(folder: Path) -> None:
    """Let the next opening take the metastore, though later commits have been seen."""
    with _opened(folder), disk_errors(f"write to {folder}"):
        Witness(folder).write(ACCEPTED)


@contextmanager
def _opened(folder: Path) -> Iterator[Database]:
    if not (folder / VERSION_FILE).is_file():
        raise Error(
            Code.BAD_ARGUMENTS, f"{folder} is not a shardjoin folder: it has no {VERSION_FILE}"
        )
    with claim(folder, ENTRIES, durable=False):
        yield Database(folder.absolute() / DATABASE_FILE, Catalog())


def _folders(database: Database, folder: Path) -> dict[str, Path]:
    layout, own = database.get("layout"), folder / NODES_FOLDER
    nodes = load_topology(layout).nodes if layout else [path.name for path in own.glob("*")]
    return {node: Path(database.get(f"path of {node}") or own / node) for node in nodes}


def _part_files(folder: Path) -> dict[str, Path]:
    return {
        path.stem: path for path in folder.glob("*") if path.suffix in (PART, PART_OF_VERSION_1)
    }


def _node_faults(node: str, path: Path, owner: str) -> list[str]:
    if not (path / OWNER_FILE).is_file():
        return [f"{node} has no folder at {path}. If it is on another machine, mount it there"]
    if (path / OWNER_FILE).read_bytes().strip() != owner.encode():
        return [f"{path}, the folder of {node}, belongs to another metastore"]
    return []


def _check_copies(
    table: str, stored: StoredPart, files: Mapping[str, Mapping[str, Path]], found: Verification
) -> None:
    part, faults, whole = stored.part, [], 0
    for node in dict.fromkeys((*stored.home, *part.holders)):
        if (path := files.get(node, {}).get(part.name)) is None:
            faults += [f"Part {part.name} is missing on {node}"] * (node in part.holders)
            continue
        try:
            PartFile(path, part).check_all()
            whole += 1
        except DamagedPart as damage:
            faults.append(damage.message)
    outcome = "a replica has it whole" if whole else f"no copy of its {part.rows:,} rows is whole"
    found.faults += (f"{table}: {fault}; {outcome}" for fault in faults)
    found.parts, found.rows, found.copies = (
        found.parts + 1,
        found.rows + part.rows,
        found.copies + whole,
    )
