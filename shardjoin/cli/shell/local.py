"""Statements on a cluster that this process started."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace

from shardjoin.cli.shell.backend import ShellRequest
from shardjoin.coordinator.session import EngineSession
from shardjoin.formats.output import write
from shardjoin.formats.stats import Stats
from shardjoin.result import warn_of_skipped_shards
from shardjoin.shard.batch import Batch


@dataclass(frozen=True)
class LocalBackend:
    session: EngineSession
    parameters: Mapping[str, str]

    def run(self, request: ShellRequest) -> Generator[bytes, None, None]:
        output = self.session.execute(
            request.source, None, self.parameters, request.query_id, request.data
        )
        request.stats = output.stats
        with closing(output):
            counted = replace(output, batches=_counting(output.batches, request))
            yield from write(output.format or request.format, counted)
        if not output.names:
            request.result_rows = None
        warn_of_skipped_shards(output.stats)

    def progress(self, request: ShellRequest) -> Stats | None:
        process = self.session.coordinator.processes.find(request.query_id)
        return process.stats if process else None


def _counting(batches: Iterator[Batch], request: ShellRequest) -> Iterator[Batch]:
    request.result_rows = count = 0
    for batch in batches:
        request.result_rows = count = count + batch.rows
        yield batch
