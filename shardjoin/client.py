"""`connect`, and the cluster and sessions that it gives."""

from __future__ import annotations

import atexit
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from shardjoin.coordinator import session
from shardjoin.coordinator.config.cluster_file import Config, ConfigSource, load_config
from shardjoin.coordinator.coordinator import Coordinator
from shardjoin.coordinator.gateway.statement import ClientStatement
from shardjoin.formats.files import Files
from shardjoin.formats.frames import as_rows
from shardjoin.formats.result import Output
from shardjoin.plan.topology import Topology
from shardjoin.result import Result, Stream
from shardjoin.rewriter.sql import StatementSource, quote_identifier, split
from shardjoin.semantics.errors import Code, Error, not_implemented

if TYPE_CHECKING:
    from shardjoin.coordinator.gateway.gateway import Gateway

DEFAULT_SHARDS = 2
MAX_NODES = 1024


@dataclass(frozen=True)
class NodeStatus:
    name: str
    pid: int | None  # on its own machine; None if it has never answered
    alive: bool  # after a restart, only once it has caught up


class Session:
    """A client with its own SET and USE. Several threads may share one."""

    def __init__(self, inner: session.EngineSession) -> None:
        self._session = inner

    def query(
        self,
        sql: str,
        settings: Mapping[str, object] | None = None,
        parameters: Mapping[str, object] | None = None,
        *,
        query_id: str | None = None,
    ) -> Result:
        """Run one statement. `parameters` gives the values of its `{name:Type}` places."""
        return Result(self._execute(_text(sql), settings, parameters, query_id))

    def stream(
        self,
        sql: str,
        settings: Mapping[str, object] | None = None,
        parameters: Mapping[str, object] | None = None,
        *,
        query_id: str | None = None,
    ) -> Stream:
        """Run one statement, and take its rows as Arrow batches while it runs."""
        return Stream(self._execute(_text(sql), settings, parameters, query_id, streaming=True))

    def script(
        self,
        text: str,
        settings: Mapping[str, object] | None = None,
        parameters: Mapping[str, object] | None = None,
    ) -> list[Result]:
        """Run statements separated by `;`, up to the first that fails."""
        return [Result(self._execute(one, settings, parameters)) for one in split(_text(text))]

    def insert(self, table: str, data: Any, settings: Mapping[str, object] | None = None) -> Result:
        """Store an Arrow table or stream, a pandas or Polars frame, or a dict of columns.

        Columns are matched by name. `table` is `name` or `database.name`.
        """
        sql = f"INSERT INTO {self._quoted(_text(table))} FORMAT Native"
        return Result(self._session.execute(sql, _named(settings), data=as_rows(data)))

    def _execute(
        self,
        source: StatementSource | str,
        settings: Mapping[str, object] | None,
        parameters: Mapping[str, object] | None,
        query_id: str | None = None,
        *,
        streaming: bool = False,
    ) -> Output:
        settings, parameters, query_id = _named(settings), _named(parameters), _text(query_id or "")
        return self._session.execute(source, settings, parameters, query_id, streaming=streaming)

    def _quoted(self, table: str) -> str:
        """A name is never read as SQL. A dot ends the database's, unless a table has that name."""
        with self._session.coordinator.metastore.snapshot() as snapshot:
            whole = (self._session.state.database, table) in snapshot.catalog.tables
        return ".".join(map(quote_identifier, [table] if whole else table.split(".", 1)))


class Cluster(Session):
    """Running shards, and a first session on them. Close it, or use it in a `with`."""

    def __init__(self, coordinator: Coordinator) -> None:
        super().__init__(session.open_session(coordinator, Files()))
        self._coordinator = coordinator
        self._owner = os.getpid()
        atexit.register(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def session(
        self, settings: Mapping[str, object] | None = None, shard: int | None = None
    ) -> Session:
        """A new session. Given a `shard`, any plain table that it names is that shard's alone."""
        return Session(session.open_session(self._coordinator, Files(), _named(settings), shard))

    def nodes(self) -> list[NodeStatus]:
        runtime = self._coordinator.runtime
        answering = runtime.health.answering()
        return [NodeStatus(n, runtime.health.pid(n), n in answering) for n in runtime.nodes]

    def close(self) -> None:
        """Cancel what is running and stop the shards. Without a `path`, the tables go too."""
        if os.getpid() == self._owner:  # a forked child must not close its parent's
            atexit.unregister(self.close)
            self._coordinator.close()


class GatewayClient(Session):
    """Its statements run upstream as the user that the URLs name."""

    def __init__(self, gateway: Gateway, settings: Mapping[str, object] | None = None) -> None:
        from shardjoin.coordinator.gateway.session import GatewaySession

        self._gateway = gateway
        self._upstream = GatewaySession(gateway, gateway.login, settings)

    def insert(self, table: str, data: Any, settings: Mapping[str, object] | None = None) -> Result:
        is_whole = _text(table) in self._gateway.surveyor.recent().by_bare_name
        name = ".".join(map(quote_identifier, [table] if is_whole else table.split(".", 1)))
        sql = f"INSERT INTO {name} FORMAT Native"
        statement = ClientStatement(sql, "", settings=_named(settings), data=as_rows(data))
        return Result(self._upstream.execute(statement))

    def _execute(
        self,
        source: StatementSource | str,
        settings: Mapping[str, object] | None,
        parameters: Mapping[str, object] | None,
        query_id: str | None = None,
        *,
        streaming: bool = False,
    ) -> Output:
        sql = source if isinstance(source, str) else source.script[source.start : source.end]
        statement = ClientStatement(
            sql, _text(query_id or ""), settings=_named(settings), parameters=_named(parameters)
        )
        return self._upstream.execute(statement, streaming=streaming)


class UpstreamCluster(GatewayClient, Cluster):
    def __init__(self, gateway: Gateway) -> None:
        super().__init__(gateway)
        self._owner = os.getpid()
        atexit.register(self.close)

    def session(
        self, settings: Mapping[str, object] | None = None, shard: int | None = None
    ) -> Session:
        if shard is not None:
            raise not_implemented("A session on one shard, through the gateway,")
        return GatewayClient(self._gateway, _named(settings))

    def nodes(self) -> list[NodeStatus]:
        """One for each URL."""
        with suppress(Error):  # which the nodes will show
            self._gateway.surveyor.refresh()
        return [NodeStatus(str(url), None, is_up) for url, is_up in self._gateway.servers().items()]

    def query_log(self) -> list[dict[str, object]]:
        """The last statements with their routes, the oldest first."""
        return self._gateway.journal.entries(self._gateway.login.user)

    def close(self) -> None:
        """Cancel what is running, upstream too."""
        if os.getpid() == self._owner:
            atexit.unregister(self.close)
            self._upstream.close()
            self._gateway.close()


def connect(
    config: ConfigSource | None = None,
    *,
    shards: int | None = None,
    replicas: int | None = None,
    path: str | os.PathLike[str] | None = None,
    settings: Mapping[str, object] | None = None,
    runtime: str = "ray",
    upstream: str | Sequence[str] | None = None,
    observe_only: bool = False,
    strict: bool = False,
) -> Cluster:
    """Start a cluster: the one in `config`, a cluster.yaml, or else `shards` shards.

    A number left out stays as `path` last had it, or is two shards and one replica. `path` and
    `settings` override the file's. `runtime` is "ray", a process for each node, or "inline", all
    in this one.

    With `upstream`, the URLs of a real ClickHouse cluster, it is the gateway to that cluster, and
    stores nothing. `observe_only` and `strict` are the gateway's switches.
    """
    loaded = Config() if config is None else load_config(config)
    if upstream is not None or loaded.upstream:
        if (shards, replicas, path) != (None, None, None):
            raise Error(Code.BAD_ARGUMENTS, "upstream goes with none of shards, replicas and path")
        urls = loaded.upstream if upstream is None else upstream
        gateway = start_gateway(
            loaded, urls, _named(settings), runtime, observe_only=observe_only, strict=strict
        )
        return UpstreamCluster(gateway)
    if observe_only or strict:
        raise Error(Code.BAD_ARGUMENTS, "observe_only and strict need an upstream")
    loaded = replace(
        loaded,
        path=loaded.path if path is None else _folder(path),
        settings={**loaded.settings, **_named(settings)},
    )
    return start_cluster(loaded, shards, replicas, runtime)


def start_gateway(
    config: Config,
    urls: str | Sequence[str],
    settings: Mapping[str, object],
    runtime: str,
    **switches: bool,
) -> Gateway:
    from shardjoin.coordinator.gateway.gateway import Gateway  # which loads an HTTP client
    from shardjoin.coordinator.gateway.route import GatewayPolicy

    return Gateway(
        urls,
        GatewayPolicy(**switches),
        {**config.settings, **settings},
        runtime,
        config.ray_address,
    )


def start_cluster(
    config: Config,
    shards: int | None,
    replicas: int | None,
    runtime: str,
    *,
    defer_folder: bool = False,
) -> Cluster:
    if config.upstream:
        raise Error(
            Code.BAD_ARGUMENTS, "A config with an upstream is for `serve`, `check` and connect()"
        )
    counts = {} if config.topology.clusters else {"shards": shards, "replicas": replicas}
    left_out = [name for name, count in counts.items() if count is None]
    config = replace(config, topology=_topology(config, shards, replicas))
    return Cluster(Coordinator(config, runtime, left_out=left_out, defer_folder=defer_folder))


def _topology(config: Config, shards: int | None, replicas: int | None) -> Topology:
    if config.topology.clusters:
        if shards is not None or replicas is not None:
            message = "The config lists the shards and replicas: give it or their numbers, not both"
            raise Error(Code.BAD_ARGUMENTS, message)
        return config.topology
    shards, replicas = _count("shards", shards, DEFAULT_SHARDS), _count("replicas", replicas, 1)
    if shards * replicas > MAX_NODES:
        raise Error(Code.BAD_ARGUMENTS, f"A cluster may have at most {MAX_NODES} nodes")
    return replace(Topology.uniform(shards, replicas), macros=config.topology.macros)


def _count(name: str, value: object, default: int) -> int:
    if value is None:
        return default
    if not isinstance(value, int) or value < 1:
        raise Error(Code.BAD_ARGUMENTS, f"{name} must be a whole number from 1, not {value!r}")
    return value


def _folder(path: object) -> Path:
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise Error(Code.BAD_ARGUMENTS, f"path must name a folder, not {path!r}")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's raises for an unknown user)


def _named(values: object) -> Mapping[str, object]:
    """Settings or parameters."""
    if values is None:
        return {}
    if not isinstance(values, Mapping) or not all(isinstance(name, str) for name in values):
        raise Error(Code.BAD_ARGUMENTS, f"Expected a dict of values by name, not {values!r:.80}")
    return values


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise Error(Code.BAD_ARGUMENTS, f"Expected a str, not {type(value).__name__}")
    return value
