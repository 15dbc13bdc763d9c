"""One statement, from its Query packet to the end of its stream."""

from __future__ import annotations

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

from shardjoin.formats.result import Output
from shardjoin.formats.wire import varint
from shardjoin.rewriter.resolve.literals import Escaped
from shardjoin.semantics.errors import Error
from shardjoin.semantics.quoting import unquote
from shardjoin.server.backend import ClientSession, RunningStatement, Submission
from shardjoin.server.errors import reported
from shardjoin.server.limits import Slots, checked_id, gone, is_kill
from shardjoin.server.tcp import client_side, packets
from shardjoin.server.tcp.blocks import BlockChannel, SentRows
from shardjoin.server.tcp.link import ClientLink
from shardjoin.server.tcp.packets import FromClient, FromServer, Hello, QueryPacket, Since

_PROGRESS_SECONDS = 0.1


class NativeStatement:
    """While it runs, a second thread sends its progress and listens for Cancel."""

    def __init__(self, link: ClientLink, hello: Hello, query: QueryPacket, max_bytes: int) -> None:
        self._link, self._hello, self._query = link, hello, query
        self._settings = dict(query.settings)
        dictionaries = self._settings.pop("low_cardinality_allow_in_native_format", "1")
        self._channel = BlockChannel(
            link,
            hello.revision,
            max_bytes,
            is_compressed=query.is_compressed,
            dictionaries=dictionaries.lower() not in ("0", "false"),
        )
        self._rows: SentRows | None = None
        self._running: RunningStatement | None = None
        self._reason: Error | None = None
        self._was_called_off = self._has_result = False
        self._attending = threading.Lock()
        self._started = self._attended = time.monotonic()
        self._reported: tuple[int, ...] = (0,) * 6

    def run(self, session: ClientSession, slots: Slots) -> None:
        """It raises only where the connection cannot go on, with what the client is to be told."""
        tables = self._channel.external_tables()
        try:
            with self._slot(slots), self._watched():
                submission = replace(self._submission(session), tables=tables)
                with closing(session.execute(submission, self._attach)) as output:
                    ending = self._send_result(output) if output.names else b""
                if self._rows and self._rows.has_begun:
                    self._rows.discard_rest()
        except Exception as exception:
            if self._rows and self._rows.has_begun and not self._rows.has_ended:
                raise  # in the middle of the client's data
            if not (self._was_called_off and self._has_result):
                self._link.send(packets.exception(reported(exception)))
                return
            ending = b""  # a client that has seen enough expects no error
        finally:
            self._link.cancelled = None
        acknowledgement = self._channel.acknowledgement() if self._rows else b""
        self._link.send(
            ending + self._progress() + acknowledgement + varint(FromServer.END_OF_STREAM)
        )

    def cancel(self, reason: Error) -> None:
        self._reason = self._reason or reason
        if self._running:
            self._running.cancel(self._reason)

    def _submission(self, session: ClientSession) -> Submission:
        query, is_command_line = self._query, client_side.is_command_line(self._hello.client)
        sql = client_side.without_file_clause(query.sql) if is_command_line else query.sql
        sends_blocks = client_side.awaits_blocks(sql)
        submission = Submission(
            sql,
            checked_id("query_id", query.query_id) or str(uuid.uuid4()),
            settings=client_side.server_settings(self._settings, sends_blocks=sends_blocks),
            parameters={name: _parameter(value) for name, value in query.parameters.items()},
        )
        if not sends_blocks:
            return submission
        fills_defaults = is_command_line and self._hello.revision >= Since.TABLE_COLUMNS
        defaults = client_side.column_defaults(submission, session) if fills_defaults else ""
        self._rows = SentRows(self._channel, packets.table_columns(defaults) if defaults else b"")
        return replace(submission, data=self._rows)

    def _send_result(self, output: Output) -> bytes:
        """Gives the packets that follow the rows."""
        channel, header = self._channel, tuple(zip(output.names, output.types, strict=True))
        self._link.send(channel.packet(header))
        self._has_result = True
        rows = blocks = size = 0
        for batch in output.batches:
            if batch.rows:
                self._link.send(channel.packet(header, batch))
                rows, blocks, size = rows + batch.rows, blocks + 1, size + batch.nbytes
            self._attend()
        totals = output.totals
        ending = b"" if totals is None else channel.packet(header, totals, FromServer.TOTALS)
        before_limit = output.rows_before_limit() if output.rows_before_limit else None
        return ending + packets.profile_info(rows, blocks, size, before_limit) + channel.packet(())

    def _attach(self, running: RunningStatement) -> None:
        self._running, self._link.cancelled = running, running.cancelled
        if self._reason:
            running.cancel(self._reason)

    @contextmanager
    def _slot(self, slots: Slots) -> Iterator[None]:
        has_slot = slots.take()
        if not has_slot and not is_kill(self._query.sql):
            raise slots.refusal()
        try:
            yield
        finally:
            if has_slot:
                slots.release()

    @contextmanager
    def _watched(self) -> Iterator[None]:
        ended = threading.Event()

        def watch() -> None:
            while not ended.wait(_PROGRESS_SECONDS):
                self._attend()

        watcher = threading.Thread(target=watch, name="native progress", daemon=True)
        watcher.start()
        try:
            yield
        finally:
            ended.set()
            watcher.join()

    def _attend(self) -> None:
        """Until an INSERT has all its blocks, the socket is their reader's alone."""
        if self._running is None or (self._rows and not self._rows.has_ended):
            return
        with self._attending, suppress(Error):  # the statement's own thread finds a broken link
            if time.monotonic() - self._attended < _PROGRESS_SECONDS / 2:
                return
            self._attended, heard = time.monotonic(), self._link.peek()
            if heard == bytes([FromClient.CANCEL]):
                self._was_called_off = True
                self.cancel(gone("asked for it"))
            elif heard == b"":
                self.cancel(gone("hung up"))
            else:
                self._link.send(self._progress())

    def _progress(self) -> bytes:
        """What has been gained since the last."""
        is_old_insert = self._rows and self._hello.revision < Since.EVENTS_IN_INSERT
        if self._running is None or is_old_insert:  # whose client takes it for a mistake
            return b""
        stats, elapsed = self._running.stats, round((time.monotonic() - self._started) * 1e9)
        now = stats.rows_read, stats.bytes_read, stats.total_rows, stats.rows_written, 0, elapsed
        before, self._reported = self._reported, tuple(map(max, now, self._reported))
        gains = [after - earlier for after, earlier in zip(self._reported, before, strict=True)]
        return packets.progress(gains, self._hello.revision)


def _parameter(literal: str) -> Escaped:
    if len(literal) > 1 and literal[0] == literal[-1] == "'":
        return Escaped(unquote(literal))
    return Escaped(literal)
