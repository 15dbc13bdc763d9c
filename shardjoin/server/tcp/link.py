"""One client's socket, on which no wait is endless and none outlasts a cancelled statement."""

from __future__ import annotations

import socket
import ssl
import threading
import time
from contextlib import suppress

from shardjoin.formats.wire import ByteReader
from shardjoin.server import limits
from shardjoin.server.limits import gone

_LINGER_SECONDS = 2
_SEND_BYTES = 1 << 20


class ClientLink:
    def __init__(self, client: socket.socket) -> None:
        self.reader = ByteReader(self._receive, "a packet")
        self.is_broken = False  # nothing more can be sent
        self.patience: float = limits.IDLE_SECONDS  # for each read
        self.deadline = float("inf")  # for all reads
        self.cancelled: threading.Event | None = None  # of the statement under way
        self._socket = client
        self._turn = threading.Lock()  # a TLS socket cannot be used by two threads at once
        self._is_polling = False

    def send(self, data: bytes) -> None:
        with self._turn:
            if self.is_broken:
                raise gone("hung up")
            self.is_broken = True  # until the packet is whole
            rest = memoryview(data)
            try:
                self._socket.settimeout(limits.WAKE_SECONDS)
                while rest:
                    rest = rest[self._send_some(rest[:_SEND_BYTES]) :]
            except OSError:
                raise gone("hung up") from None
            self.is_broken = False

    def peek(self) -> bytes | None:
        """The next byte, without waiting: None if there is none yet, and empty at the end."""
        with self._turn:
            self._is_polling = True
            try:
                return bytes(self.reader.held[:1]) if self.reader.fill(1) else b""
            except BlockingIOError:
                return None
            finally:
                self._is_polling = False

    def interrupt(self) -> None:
        """From any thread: a read that is waiting finds the end."""
        with suppress(OSError):
            socket.socket.shutdown(self._socket, socket.SHUT_RD)  # below TLS

    def close(self) -> None:
        """Closing on unread data would reset the connection, and lose the error just sent."""
        deadline = time.monotonic() + _LINGER_SECONDS
        with self._socket, suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)
            self._socket.settimeout(_LINGER_SECONDS)
            while self._socket.recv(1 << 16) and time.monotonic() < deadline:
                pass

    def _send_some(self, data: memoryview) -> int:
        deadline = time.monotonic() + limits.IDLE_SECONDS
        while time.monotonic() < deadline:
            with suppress(TimeoutError):
                return self._socket.send(data)
            if self.cancelled and self.cancelled.is_set():
                deadline = min(deadline, time.monotonic() + limits.CANCELLED_SECONDS)
        raise gone("has stopped reading")

    def _receive(self, size: int) -> bytes:
        deadline = min(time.monotonic() + self.patience, self.deadline)
        while (left := deadline - time.monotonic()) > 0:
            wait = min(left, limits.WAKE_SECONDS) if self.cancelled else left
            try:
                self._socket.settimeout(0 if self._is_polling else wait)
                return self._socket.recv(size)
            except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
                raise BlockingIOError from None
            except TimeoutError:
                if self.cancelled and self.cancelled.is_set():
                    break
            except OSError:
                return b""
        raise gone(f"sent nothing for {self.patience:g} seconds")
