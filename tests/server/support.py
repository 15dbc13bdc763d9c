"""Servers on free loopback ports: in this process, or as the command."""

import os
import re
import socket
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from urllib.parse import urlencode

import shardjoin
from shardjoin.server.listener import bind
from shardjoin.server.local import ClusterBackend
from shardjoin.server.options import Options
from shardjoin.server.running import serving

TABLES = """
    CREATE TABLE t (id Int64, name String) ENGINE = MergeTree ORDER BY id;
    CREATE TABLE all_t AS t ENGINE = Distributed(test, default, t, id)
"""
ENDLESS = "SELECT count() FROM system.numbers WHERE NOT ignore(sleep(0.05))"


@dataclass
class Answer:
    status: int
    headers: object
    body: bytes

    @property
    def code(self):
        return int(self.headers.get("X-ClickHouse-Exception-Code", 0))


@dataclass
class Server:
    port: int
    db: shardjoin.Cluster = None
    tcp_port: int = None

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def ask(self, body=None, method="POST", path="/", headers=(), **fields):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            body = body.encode() if isinstance(body, str) else body
            connection.request(method, f"{path}?{urlencode(fields)}", body, dict(headers))
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())

    def text(self, sql=None, **more):
        answer = self.ask(sql, **more)
        assert answer.status == 200, answer.body
        return answer.body.decode()

    def begin(self, body=b"", length=None, **fields):
        """A socket on which a request has been sent, or with a greater `length` begun."""
        client = socket.create_connection(("127.0.0.1", self.port), timeout=60)
        head = f"POST /?{urlencode(fields)} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length or len(body)}\r\n\r\n"
        client.sendall(head.encode() + body)
        return client

    def is_running(self, query_id):
        return self.db._coordinator.processes.find(query_id) is not None

    def hold_ends(self, monkeypatch, sql):
        """Runs of this statement do not end until the event is set."""
        processes, released = self.db._coordinator.processes, threading.Event()
        retire = processes.retire

        def held(process):
            if process.record.query == sql:
                released.wait(60)
            retire(process)

        monkeypatch.setattr(processes, "retire", held)
        return released


@contextmanager
def server_for(db, examples=(), **options):
    options = Options(port=0, tcp_port=0, **options)
    backend = ClusterBackend(db._coordinator, options)
    with bind(options) as listener, serving(backend, listener, examples):
        yield Server(listener.port, db, listener.tcp_socket.getsockname()[1])


@contextmanager
def command(*words, folder, **variables):
    """`shardjoin WORDS…` once it has told its address, with all that it has said by then."""
    line = [sys.executable, "-m", "shardjoin", *words, "--port", "0"]
    line += ["--tcp-port", "0"] * (words[0] == "serve")
    environment = {**os.environ, **variables}
    with subprocess.Popen(
        line,
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            said = ""
            while not (found := re.search(r"://127\.0\.0\.1:(\d+)", said)):
                more = process.stdout.readline()
                assert more, said
                said += more
            yield process, Server(int(found[1])), said
        finally:
            process.terminate()


def curl(*words, **options):
    return subprocess.run(["curl", "-sS", "--noproxy", "*", *words], capture_output=True, **options)
