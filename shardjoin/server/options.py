"""What a server is told: the `server` section of cluster.yaml, and its flags."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from shardjoin.semantics.errors import Code, Error


@dataclass(frozen=True)
class Options:
    host: str = "127.0.0.1"
    port: int = 8123
    allowed_hosts: tuple[str, ...] = ()  # other names by which clients may call this server
    password: str = field(default="", repr=False)
    has_upstream: bool = False  # whose users and passwords hold in place of ours
    files: Path | None = None
    tls_certificate: Path | None = None
    tls_key: Path | None = None
    tcp_port: int | None = None  # of the native protocol; None leaves it off
    needs_tcp: bool = True  # else a port that is taken is no failure
    max_body_bytes: int = 1 << 30  # after decompression
    max_sessions: int = 1000
    max_concurrent_queries: int = 100

    def __post_init__(self) -> None:
        if self.files and not self.files.is_dir():
            message = f"server.files is {self.files}, which is not a folder"
            raise Error(Code.INVALID_CONFIG_PARAMETER, message)
        if self.has_upstream and (self.password or self.files):
            message = "A gateway has no password or files of its own: those of its upstream hold"
            raise Error(Code.INVALID_CONFIG_PARAMETER, message)
        if self.tls_key and not self.tls_certificate:
            raise Error(Code.INVALID_CONFIG_PARAMETER, "A TLS key needs its certificate")
