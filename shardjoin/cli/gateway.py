"""The flags that put a command in front of a real cluster, and `serve` with them."""

from __future__ import annotations

import argparse
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from shardjoin.cli.common import UsageError

if TYPE_CHECKING:
    from shardjoin.coordinator.gateway.gateway import Gateway


def add_upstream_flag(parser: argparse._ActionsContainer, purpose: str) -> None:
    parser.add_argument(
        "--upstream",
        metavar="URL",
        action="append",
        default=[],
        help=f"a ClickHouse server's HTTP address, {purpose}; list every server's. A password "
        "may be in it, or in SHARDJOIN_UPSTREAM_PASSWORD",
    )


def add_gateway_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("gateway")
    add_upstream_flag(group, "to stand in front of")
    how = group.add_mutually_exclusive_group()
    how.add_argument(
        "--observe-only",
        action="store_true",
        help="change no statement, and log what would have been done",
    )
    how.add_argument(
        "--strict", action="store_true", help="refuse a query over sharded tables that is unchecked"
    )
    group.add_argument(
        "--query-log",
        metavar="FILE",
        type=Path,
        help="append a line of JSON for each statement (default: print those that were analysed)",
    )


def upstream_of(args: argparse.Namespace) -> list[str]:
    """The flags' URLs, else the config's."""
    from shardjoin.coordinator.config.cluster_file import load_config

    return list(args.upstream or (load_config(args.config).upstream if args.config else ()))


@contextmanager
def running_gateway(args: argparse.Namespace) -> Iterator[Gateway]:
    from shardjoin.client import start_gateway
    from shardjoin.coordinator.config.cluster_file import Config, load_config
    from shardjoin.upstream.address import PASSWORD_VARIABLE

    if args.shards or args.path:
        raise UsageError("a gateway stores nothing, so it takes neither --shards nor --path")
    config = load_config(args.config) if args.config else Config()
    gateway = start_gateway(
        config,
        upstream_of(args),
        dict(args.settings),
        args.runtime or "ray",
        observe_only=args.observe_only,
        strict=args.strict,
    )
    os.environ.pop(PASSWORD_VARIABLE, None)  # no actor inherits it
    with closing(gateway), _logging_to(args.query_log):
        yield gateway


def described(gateway: Gateway) -> Iterator[str]:
    """What the user should know of the cluster that was found."""
    survey = gateway.surveyor.recent()
    how = "Observing" if gateway.policy.observe_only else "In front of"
    yield f"{how} ClickHouse {survey.facts.version}. Statements go to {survey.home[0]}."
    for failure in gateway.surveyor.failures.values():
        yield f"Warning: {failure.message}"
    tables = (table.distributed for table in survey.catalog.tables.values())
    used = {target.cluster for target in tables if target}
    for name, cluster in survey.layout.clusters.items():
        why = survey.layout.why_unreadable(cluster, every_replica=True)
        if why and len(cluster.sites) > 1 and {name, "{cluster}"} & used:
            yield f"No join on {name} will run in place: {why}."


@contextmanager
def _logging_to(path: Path | None) -> Iterator[None]:
    from logging.handlers import WatchedFileHandler

    log = logging.getLogger("shardjoin.gateway")
    try:
        handler = WatchedFileHandler(path) if path else logging.StreamHandler(sys.stderr)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
    log.setLevel(logging.DEBUG if path else logging.INFO)
    log.propagate = False
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        handler.close()
