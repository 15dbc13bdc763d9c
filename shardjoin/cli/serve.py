"""`shardjoin serve`: a cluster behind ClickHouse's HTTP interface and its native protocol."""

from __future__ import annotations

import argparse
import logging
import os
import sys
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from shardjoin.cli import common, gateway

if TYPE_CHECKING:
    from shardjoin.server.listener import Listener
    from shardjoin.server.options import Options

TCP_PORT = 9000
_Serving: TypeAlias = tuple[Future[None], list[str]]  # and what to tell the user


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--host",
        default="127.0.0.1",
        help=f"the address to listen on; any but loopback needs {common.PASSWORD_VARIABLE} "
        "or the config's server.password (default: %(default)s)",
    )
    add_port_flag(parser)
    native = parser.add_mutually_exclusive_group()
    native.add_argument(
        "--tcp-port",
        type=_port,
        help=f"for the native protocol; 0 takes a free one (default: {TCP_PORT}, if it is free)",
    )
    native.add_argument("--no-tcp", action="store_true", help="serve HTTP only")
    parser.add_argument(
        "--allow-host",
        metavar="NAME",
        action="append",
        default=[],
        help="another name by which clients may call this server; may be repeated",
    )
    parser.add_argument("--tls-certificate", metavar="FILE", type=Path, help="PEM; serves with TLS")
    parser.add_argument(
        "--tls-key", metavar="FILE", type=Path, help="PEM, unless the certificate's file holds it"
    )
    common.add_cluster_flags(parser)
    gateway.add_gateway_flags(parser)


def add_port_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--port", type=_port, default=8123, help="0 takes a free one (default: %(default)s)"
    )


def run(args: argparse.Namespace) -> int:
    from shardjoin.server.listener import bind

    with bind(_options(args)) as listener:
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")  # faults, lost nodes
        if not listener.is_loopback and not listener.tls:
            _say("Warning: without --tls-certificate, the password and data travel unencrypted.")
        serve = _serving_upstream if listener.options.has_upstream else _serving_own
        with common.stopping_cleanly(), serve(args, listener) as (stopped, notes):
            _say(f"Serving {listener.url}, and a page at {listener.url}/play")
            if listener.tcp_address:
                _say(f"The native protocol is on {listener.tcp_address}")
            elif failure := listener.tcp_failure:
                _say(f"{failure.message}. Going on without the native protocol; see --tcp-port.")
            _say("\n".join(notes))
            wait_for_signal(stopped)
    return 0


@contextmanager
def _serving_own(args: argparse.Namespace, listener: Listener) -> Iterator[_Serving]:
    from shardjoin.server.local import ClusterBackend
    from shardjoin.server.running import serving

    if args.observe_only or args.strict or args.query_log:
        raise common.UsageError("--observe-only, --strict and --query-log need --upstream")
    with (
        common.connect(args) as db,
        serving(ClusterBackend(db._coordinator, listener.options), listener) as stopped,
    ):
        yield stopped, [common.where_tables_are(db)]


@contextmanager
def _serving_upstream(args: argparse.Namespace, listener: Listener) -> Iterator[_Serving]:
    from shardjoin.server.gateway import GatewayBackend
    from shardjoin.server.running import serving

    with gateway.running_gateway(args) as running:
        backend = GatewayBackend(running, loopback=listener.is_loopback)
        with serving(backend, listener, routes=backend.routes) as stopped:
            yield stopped, list(gateway.described(running))


def wait_for_signal(stopped: Future[None]) -> None:
    """Ctrl-C and SIGTERM are how a server is meant to end, so they are no failure."""
    with suppress(KeyboardInterrupt, SystemExit), common.stopping_cleanly():
        while not wait([stopped], timeout=0.5).done:  # another thread may be the one signalled
            pass
    if stopped.done():
        stopped.result()


def _options(args: argparse.Namespace) -> Options:
    from shardjoin.coordinator.config.cluster_file import load_config
    from shardjoin.server.options import Options

    configured: dict[str, Any] = dict(load_config(args.config).server) if args.config else {}
    given = {
        "password": os.environ.pop(common.PASSWORD_VARIABLE, None),  # no node inherits it
        "tls_certificate": args.tls_certificate,
        "tls_key": args.tls_key,
    }
    configured |= {name: value for name, value in given.items() if value}
    configured["has_upstream"] = bool(gateway.upstream_of(args))
    if not args.no_tcp:
        configured["needs_tcp"] = args.tcp_port is not None
        configured["tcp_port"] = TCP_PORT if args.tcp_port is None else args.tcp_port
    return Options(args.host, args.port, tuple(args.allow_host), **configured)


def _port(text: str) -> int:
    if (port := common.at_least(0)(text)) > 65535:
        raise argparse.ArgumentTypeError(f"a port is at most 65535, not {port}")
    return port


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
