"""`shardjoin serve`: a cluster behind ClickHouse's HTTP interface and its native protocol."""

from __future__ import annotations

import argparse
import logging
import os
import sys
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shardjoin.cli import common

if TYPE_CHECKING:
    from shardjoin.server.options import Options

TCP_PORT = 9000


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


def add_port_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--port", type=_port, default=8123, help="0 takes a free one (default: %(default)s)"
    )


def run(args: argparse.Namespace) -> int:
    from shardjoin.server.listener import bind

    with bind(_options(args)) as listener:
        from shardjoin.server.local import ClusterBackend
        from shardjoin.server.running import serving

        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")  # faults, lost nodes
        if not listener.is_loopback and not listener.tls:
            _say("Warning: without --tls-certificate, the password and data travel unencrypted.")
        with (
            common.stopping_cleanly(),
            common.connect(args) as db,
            serving(ClusterBackend(db._coordinator, listener.options), listener) as stopped,
        ):
            _say(f"Serving {listener.url}, and a page at {listener.url}/play")
            if listener.tcp_address:
                _say(f"The native protocol is on {listener.tcp_address}")
            elif failure := listener.tcp_failure:
                _say(f"{failure.message}. Going on without the native protocol; see --tcp-port.")
            _say(common.where_tables_are(db))
            wait_for_signal(stopped)
    return 0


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
