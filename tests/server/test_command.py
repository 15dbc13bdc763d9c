"""`shardjoin serve` as a process, and the examples of its page in the docs."""

import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import psutil

import shardjoin
from shardjoin.cli import main, serve
from tests.runtime.support import all_gone, eventually
from tests.server.support import ENDLESS, TABLES, command
from tests.support.ports import reserved_port

PAGE = (Path(__file__).parents[2] / "docs/server.md").read_text(encoding="utf-8")


def test_sigterm_cancels_statements_keeps_the_data_and_leaves_no_process(tmp_path):
    password = {"password": "not-for-logs"}
    started = command("serve", "--path", "data", folder=tmp_path, SHARDJOIN_PASSWORD="not-for-logs")
    with started as (process, server, said):
        for sql in (*TABLES.split(";"), "INSERT INTO all_t VALUES (1, 'a'), (2, 'b')"):
            server.text(sql, **password)
        assert server.ask("SELECT nothing", **password).code == 47
        assert server.ask("SELECT 1", password="not-for-logs either").code == 516
        children = psutil.Process(process.pid).children(recursive=True)
        with server.begin(ENDLESS.encode(), query_id="long", **password) as client:
            running = "SELECT count() FROM system.processes WHERE query_id = 'long'"
            eventually(lambda: server.text(running, **password) == "1\n")
            process.send_signal(signal.SIGTERM)
            assert b"The server is shutting down" in client.makefile("rb").read()
        said += process.communicate(timeout=60)[0]
    assert process.returncode == 0
    assert "not-for-logs" not in said and "Traceback" not in said
    assert len(children) >= 2
    eventually(lambda: all_gone(children))
    with shardjoin.connect(path=tmp_path / "data", runtime="inline") as db:
        assert db.query("SELECT sum(id) FROM all_t").rows() == [(3,)]


def test_a_native_port_that_is_taken_stops_the_server_only_if_it_was_named(capsys, monkeypatch):
    monkeypatch.setattr(serve, "wait_for_signal", lambda _: None)
    line = ["serve", "--port", "0", "--temporary", "--runtime", "inline"]
    with reserved_port() as port:
        monkeypatch.setattr(serve, "TCP_PORT", port)
        with socket.create_server(("127.0.0.1", port)):
            assert main([*line, "--tcp-port", str(port)]) == 1
            assert f"Cannot listen on 127.0.0.1:{port}" in capsys.readouterr().err
            assert main(line) == 0
            assert "Going on without the native protocol" in capsys.readouterr().err
        assert main(line) == 0
        assert f"The native protocol is on 127.0.0.1:{port}" in capsys.readouterr().err
    assert main([*line, "--no-tcp"]) == 0
    assert "native" not in capsys.readouterr().err


def test_the_examples_in_the_docs(server, tmp_path):
    server.db.script("DROP TABLE all_t; DROP TABLE t")
    page = PAGE.replace("8123", str(server.port))
    console, python = (
        re.search(rf"```{kind}\n(.*?)```", page, re.DOTALL)[1] for kind in ("console", "python")
    )
    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", console, re.MULTILINE)
    assert steps
    for line, shown in steps:
        environment = {**os.environ, "no_proxy": "*"}
        done = subprocess.run(line, shell=True, env=environment, capture_output=True, text=True)
        assert done.stdout == shown, line
    exec(python, {})
    (config := tmp_path / "cluster.yaml").write_text(
        re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1]
    )
    shardjoin.connect(config, runtime="inline").close()
