"""Two real ClickHouse servers on free loopback ports, as the shards of two clusters."""

import shutil
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection

from tests.support.ports import reserved_port

SERVER = shutil.which("clickhouse-server") or shutil.which("clickhouse-server", path="/usr/sbin")
CLUSTERS = {"even": (1, 1), "uneven": (3, 4)}

CONFIG = """\
<yandex>
  <listen_host>127.0.0.1</listen_host><http_port>{http}</http_port><tcp_port>{tcp}</tcp_port>
  <path>{folder}/data/</path><tmp_path>{folder}/tmp/</tmp_path>
  <logger><level>warning</level><log>{folder}/log</log></logger>
  <users_config>users.xml</users_config>
  <timezone>UTC</timezone><mark_cache_size>5368709120</mark_cache_size>
  <remote_servers>{clusters}</remote_servers>
  <macros><cluster>even</cluster></macros>
</yandex>
"""
USERS = """\
<yandex>
  <users><default>
    <password/><profile>default</profile><quota>default</quota><networks><ip>127.0.0.1</ip></networks>
  </default></users>
  <profiles><default><insert_distributed_sync>1</insert_distributed_sync></default></profiles>
  <quotas><default/></quotas>
</yandex>
"""


class ServerError(Exception):
    pass


class Server:
    def __init__(self, port, config):
        self.port, self.config = port, config

    def run(self, sql, mode="deny"):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request("POST", f"/?distributed_product_mode={mode}", sql.encode())
            response = connection.getresponse()
            text = response.read().decode()
        if response.status != 200:
            raise ServerError(text)
        return text


@contextmanager
def two_servers(folder):
    with ExitStack() as stack:
        http, tcp = ([stack.enter_context(reserved_port()) for _ in (0, 1)] for _ in range(2))
        clusters = "".join(
            f"<{name}>{''.join(map(_shard, tcp, weights))}</{name}>"
            for name, weights in CLUSTERS.items()
        )
        started = []
        for number in (0, 1):
            home = folder / f"server{number}"
            (home / "data").mkdir(parents=True)
            (home / "users.xml").write_text(USERS)
            config = home / "config.xml"
            config.write_text(
                CONFIG.format(http=http[number], tcp=tcp[number], folder=home, clusters=clusters)
            )
            output = stack.enter_context((home / "output").open("wb"))
            command = [SERVER, f"--config-file={config}"]
            process = stack.enter_context(
                subprocess.Popen(command, stdout=output, stderr=output, cwd=home)
            )
            stack.callback(process.kill)
            started.append((Server(http[number], config), process))
        for server, process in started:
            _wait_for(server, process)
        yield [server for server, _ in started]


def _shard(port, weight):
    replica = f"<replica><host>127.0.0.1</host><port>{port}</port></replica>"
    return f"<shard><weight>{weight}</weight>{replica}</shard>"


def _wait_for(server, process):
    deadline = time.monotonic() + 60
    while process.poll() is None and time.monotonic() < deadline:
        try:
            return server.run("SELECT 1")
        except ConnectionError:
            time.sleep(0.05)
    raise ServerError(server.config.with_name("output").read_text())
