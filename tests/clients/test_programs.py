"""Each program in programs/ uses one client as an application would, and checks what it gets."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.clients
PROGRAMS = Path(__file__).with_name("programs")


@pytest.mark.parametrize(
    "url",
    [
        "clickhousedb://default:@127.0.0.1:{port}/default",
        "clickhouse+http://default:@127.0.0.1:{port}/default",
        "clickhouse+native://default:@127.0.0.1:{tcp_port}/default",
    ],
)
def test_sqlalchemy(run, server, url):
    run("clients/bin/python", PROGRAMS / "with_sqlalchemy.py", url.format(**vars(server)))
    assert server.text("SELECT * FROM made ORDER BY id") == "1\tone\n2\tit\\'s\n"


def test_ibis(run, server):
    run("clients/bin/python", PROGRAMS / "with_ibis.py")
    assert server.text("SELECT sum(n) FROM kept") == "60\n"


def test_node(run, server):
    if not (Path(__file__).parents[2] / ".venv/node/ready").exists():
        pytest.skip("@clickhouse/client is not installed")
    run("node", PROGRAMS / "with_node.js")
    assert server.text("SELECT count() FROM all_t") == "1007\n"
