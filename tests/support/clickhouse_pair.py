"""Real ClickHouse servers on free loopback ports, as the cluster `test`. Debian has 18.16."""

import subprocess
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from itertools import islice
from urllib.parse import urlencode

from tests.check.servers import CONFIG, SERVER, Server, ServerError, _wait_for
from tests.support.ports import reserved_port

PASSWORD = "k3ep-me-secret"
_USER = (
    "<{name}><password>{password}</password><profile>{profile}</profile><quota>{quota}</quota>"
    "<networks><ip>127.0.0.1</ip></networks>{more}</{name}>"
)
# Beside `default`, each has PASSWORD.
_USERS = {
    "reader": {"profile": "reader"},
    "nulls": {"profile": "nulls"},
    "limited": {"quota": "few_rows"},
    "outsider": {"more": "<allow_databases><database>front</database></allow_databases>"},
}
_PROFILES = """
    <default><insert_distributed_sync>1</insert_distributed_sync></default>
    <reader><readonly>1</readonly></reader>
    <nulls><join_use_nulls>1</join_use_nulls><max_result_rows>50</max_result_rows></nulls>
"""
_QUOTAS = """
    <default/>
    <few_rows><interval><duration>3600</duration><result_rows>100000</result_rows></interval></few_rows>
"""


class RealCluster(ExitStack):
    """`replicas` has a number for each shard. Servers are numbered from 0, shard by shard."""

    def __init__(self, folder, replicas=(1, 1), zone="UTC"):
        super().__init__()
        count = sum(replicas)
        ports = [self.enter_context(reserved_port()) for _ in range(2 * count)]
        self.ports, tcp = ports[:count], ports[count:]
        self.urls = [f"http://127.0.0.1:{port}" for port in self.ports]
        hosts = (f"<replica><host>127.0.0.1</host><port>{port}</port></replica>" for port in tcp)
        shards = "".join(f"<shard>{''.join(islice(hosts, n))}</shard>" for n in replicas)
        self._homes = [folder / f"server{number}" for number in range(count)]
        for home, http_port, tcp_port in zip(self._homes, self.ports, tcp, strict=True):
            (home / "data").mkdir(parents=True)
            (home / "users.xml").write_text(_users())
            config = CONFIG.format(
                http=http_port, tcp=tcp_port, folder=home, clusters=f"<test>{shards}</test>"
            )
            (home / "config.xml").write_text(config.replace(">UTC<", f">{zone}<"))
        self.processes = {}

    def __enter__(self):
        try:
            self.start(*range(len(self.ports)))
        except BaseException:
            self.close()
            raise
        return self

    def start(self, *nodes):
        for node in nodes:
            home = self._homes[node]
            output = self.enter_context((home / "output").open("wb"))
            command = [SERVER, f"--config-file={home / 'config.xml'}"]
            process = subprocess.Popen(command, stdout=output, stderr=output, cwd=home)
            self.processes[node] = self.enter_context(process)
            self.callback(process.kill)
        for node in nodes:
            server = Server(self.ports[node], self._homes[node] / "config.xml")
            _wait_for(server, self.processes[node])

    def kill(self, node):
        self.processes[node].kill()
        self.processes[node].wait()

    def query(self, sql, node=0, **options):
        with closing(HTTPConnection("127.0.0.1", self.ports[node], timeout=600)) as connection:
            connection.request("POST", f"/?{urlencode(options)}", sql.encode())
            response = connection.getresponse()
            text = response.read().decode()
        if response.status != 200:
            raise ServerError(text)
        return text

    def everywhere(self, sql, **options):
        return [self.query(sql, node, **options) for node in range(len(self.ports))]


def _users():
    plain = {"password": PASSWORD, "profile": "default", "quota": "default", "more": ""}
    users = {"default": {"password": ""}, **_USERS}
    listed = "".join(_USER.format(name=name, **plain | own) for name, own in users.items())
    parts = f"<users>{listed}</users><profiles>{_PROFILES}</profiles><quotas>{_QUOTAS}</quotas>"
    return f"<yandex>{parts}</yandex>"
