"""Accepts connections, and takes each from its Hello to its end on a thread of its own."""

from __future__ import annotations

import socket
import ssl
import threading
import time
from contextlib import closing, suppress

from shardjoin.formats.wire import varint
from shardjoin.rewriter.sql import quote_identifier
from shardjoin.semantics.errors import Code, Error
from shardjoin.server import limits
from shardjoin.server.backend import ClientSession, StatementBackend, Submission
from shardjoin.server.errors import reported
from shardjoin.server.listener import Listener
from shardjoin.server.tcp import packets
from shardjoin.server.tcp.link import ClientLink
from shardjoin.server.tcp.packets import FromClient, FromServer, Hello, Since
from shardjoin.server.tcp.statement import NativeStatement

HELLO_SECONDS = 10
BETWEEN_STATEMENTS_SECONDS = 3600
_MAX_QUERY_BYTES = 2 * limits.MAX_TEXT_BYTES  # its text, and its settings and parameters
_HTTP_STARTS = (b"G", b"P", b"H")


class NativeServer:
    def __init__(self, backend: StatementBackend, listener: Listener, slots: limits.Slots) -> None:
        assert listener.tcp_socket is not None
        self._backend, self._listener, self._slots = backend, listener, slots
        self._socket = listener.tcp_socket
        self._lock = threading.Condition()
        self._links: dict[ClientLink, NativeStatement | None] = {}
        self._is_stopping = False
        self._accepting = threading.Thread(target=self._accept, name="native", daemon=True)
        self._accepting.start()

    def stop(self, grace_seconds: float) -> None:
        """Running statements get that long to finish, and as long again once cancelled."""
        with self._lock:
            self._is_stopping = True
            with suppress(OSError):  # on Linux this wakes `accept`
                self._socket.shutdown(socket.SHUT_RDWR)
            for link in (link for link, statement in self._links.items() if statement is None):
                link.interrupt()
            self._lock.wait_for(lambda: not self._links, grace_seconds)
            for statement in filter(None, self._links.values()):
                statement.cancel(limits.shutting_down())
            self._lock.wait_for(lambda: not self._links, grace_seconds)
        self._accepting.join()

    def _accept(self) -> None:
        self._socket.settimeout(1)
        while not self._is_stopping:
            try:
                client, _ = self._socket.accept()
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._admit(client)
            except TimeoutError:
                continue
            except (OSError, RuntimeError):  # out of files or threads, or the client has left
                time.sleep(0 if self._is_stopping else limits.WAKE_SECONDS)

    def _admit(self, client: socket.socket) -> None:
        limit, tls = self._listener.options.max_sessions, self._listener.tls
        if len(self._links) >= limit:
            message = f"Too many connections: server.max_sessions is {limit}"
            with client:
                client.setblocking(False)
                if not tls:
                    client.send(
                        packets.exception(Error(Code.TOO_MANY_SIMULTANEOUS_QUERIES, message))
                    )
            return
        if tls:
            client = tls.wrap_socket(client, server_side=True, do_handshake_on_connect=False)
        link = ClientLink(client)
        thread = threading.Thread(
            target=self._serve, args=[link, client], name="native", daemon=True
        )
        with self._lock:
            thread.start()
            self._links[link] = None

    def _serve(self, link: ClientLink, client: socket.socket) -> None:
        try:
            if isinstance(client, ssl.SSLSocket):
                client.settimeout(HELLO_SECONDS)
                client.do_handshake()
            if hello := self._greeting(link):
                self._backend.authenticate(hello.credentials)
                with closing(self._backend.open(hello.credentials)) as session:
                    self._welcome(link, hello, session)
                    self._converse(link, hello, session)
        except OSError:
            pass  # TLS was not agreed on
        except Exception as exception:
            with suppress(Error):
                link.send(packets.exception(reported(exception)))
        finally:
            link.close()
            with self._lock:
                del self._links[link]
                self._lock.notify_all()

    def _greeting(self, link: ClientLink) -> Hello | None:
        link.patience, link.deadline = HELLO_SECONDS, time.monotonic() + HELLO_SECONDS
        link.reader.allow(packets.MAX_HELLO_BYTES, f": Hello may have {packets.MAX_HELLO_BYTES}")
        if not link.reader.fill(1):
            return None
        if (first := link.reader.take(1)) in _HTTP_STARTS:
            hint = (
                f"This port speaks ClickHouse's native protocol. HTTP is on {self._listener.port}."
            )
            link.send(f"HTTP/1.0 400 Bad Request\r\n\r\n{hint}\r\n".encode())
            return None
        if first[0] != FromClient.HELLO:
            raise packets.unexpected(first[0], "Hello")
        return packets.read_hello(link.reader)

    def _welcome(self, link: ClientLink, hello: Hello, session: ClientSession) -> None:
        session.verify()
        if hello.database not in ("", "default"):
            use = Submission(f"USE {quote_identifier(hello.database)}", "")
            session.execute(use, lambda _: None).close()
        link.send(packets.hello(hello.revision, *session.version_and_zone()))
        if hello.revision >= Since.ADDENDUM:
            link.reader.text()  # the quota key
        link.deadline = float("inf")

    def _converse(self, link: ClientLink, hello: Hello, session: ClientSession) -> None:
        reader = link.reader
        while not self._is_stopping:
            link.patience = BETWEEN_STATEMENTS_SECONDS
            if not reader.fill(1):
                return
            link.patience = limits.IDLE_SECONDS
            reader.allow(_MAX_QUERY_BYTES, f": Query may have {_MAX_QUERY_BYTES}")
            match kind := reader.varint():
                case FromClient.PING:
                    link.send(varint(FromServer.PONG))
                case FromClient.QUERY:
                    self._run(link, hello, session)
                case FromClient.CANCEL:
                    pass  # its statement has ended
                case _:
                    raise packets.unexpected(kind, "Query or Ping")

    def _run(self, link: ClientLink, hello: Hello, session: ClientSession) -> None:
        query = packets.read_query(link.reader, hello.revision)
        statement = NativeStatement(link, hello, query, self._listener.options.max_body_bytes)
        with self._lock:
            self._links[link] = statement
        statement.run(session, self._slots)
        with self._lock:
            self._links[link] = None
