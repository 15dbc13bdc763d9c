"""What a cluster does to the machine: its sockets, and the processes that it leaves."""

import ipaddress
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

import shardjoin
from tests.runtime.support import (
    ENDLESS,
    MOVING_JOIN,
    all_gone,
    eventually,
    moving_join_answer,
    named,
)

ROOT = Path(__file__).parents[2]
ADDRESS = re.compile(r'inet_(?:addr|pton)\((?:AF_INET6, )?"([^"]+)"')
# A network of its own, so that a fault could reach nobody, with an address that Ray might prefer.
WIRING = "ip link set lo up && ip link add lan type bridge && ip addr add 10.213.1.1/24 dev lan && ip link set lan up"
ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c", f'{WIRING} && exec "$@"', "sh"]


def works(command):
    return (
        bool(shutil.which(command[0]))
        and not subprocess.run([*command, "true"], capture_output=True).returncode
    )


@contextmanager
def client(tmp_path, shards, prefix=()):
    """Gives the program, and the processes that it has started."""
    command = [*prefix, sys.executable, "-m", "tests.runtime.client", str(shards)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        command, cwd=ROOT, env=environment, text=True, start_new_session=True, **pipes
    ) as program:
        try:
            first_line = program.stdout.readline()
            assert first_line, program.stderr.read()
            python = psutil.Process(int(first_line))
            yield program, python, python.children(recursive=True)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(program.pid, signal.SIGKILL)


def ask(program, sql):
    print(sql, file=program.stdin, flush=True)


def is_loopback(text):
    address = ipaddress.ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def ray_folder(children):
    [raylet] = named("raylet", children)
    return Path(raylet.environ()["HOME"])


def test_only_loopback_is_bound_or_connected_to(tmp_path):
    log = tmp_path / "calls"
    strace = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", "trace=bind,connect", "-o", str(log)]
    if not works([*ISOLATED, *strace]):
        pytest.skip("needs strace, iproute2 and user namespaces")
    with client(tmp_path, 2, [*ISOLATED, *strace]) as (program, _, children):
        folder = ray_folder(children)
        output, errors = program.communicate(MOVING_JOIN + "\n", timeout=120)
        assert (output, errors, program.returncode) == (f"{moving_join_answer(50_000)}\n", "", 0)
        assert all_gone(children) and not folder.exists()
    addresses = set(ADDRESS.findall(log.read_text()))
    assert "127.0.0.1" in addresses or "::ffff:127.0.0.1" in addresses
    assert not {address for address in addresses if not is_loopback(address)}


@pytest.mark.parametrize("last", [signal.SIGINT, signal.SIGKILL])
def test_ctrl_c_cancels_a_query_and_the_clients_death_ends_everything(tmp_path, last):
    with client(tmp_path, 1) as (program, python, children):
        folder = ray_folder(children)
        [node] = named("ShardActor", children)
        busy = node.cpu_times().user + 0.5
        ask(program, ENDLESS)
        eventually(lambda: node.cpu_times().user > busy)
        os.killpg(program.pid, signal.SIGINT)  # as a terminal does: to Ray's processes too
        assert program.stdout.readline() == "interrupted\n"
        ask(program, "SELECT count() FROM all_t")
        assert program.stdout.readline() == "[(50000,)]\n"

        python.send_signal(last)
        program.wait(timeout=60)
        eventually(lambda: all_gone(children), seconds=30)
        assert not folder.exists()
        assert not list(tmp_path.iterdir())


def test_clusters_share_one_ray_which_ends_after_the_last():
    def raylets():
        return named("raylet", psutil.Process().children())

    with shardjoin.connect(shards=1) as first:
        with shardjoin.connect(shards=1) as second:
            [node] = second.nodes()
            assert len(raylets()) == 1
        assert not psutil.pid_exists(node.pid)
        first.query("CREATE TABLE t ENGINE = Memory AS SELECT number FROM numbers(100000)")
        result = first.query("SELECT * FROM t")
        started = raylets()[0].children(recursive=True) + raylets()
    eventually(lambda: all_gone(started) and not raylets())
    assert (
        sum(number for (number,) in result.rows()) == 99_999 * 50_000
    )  # it came through Ray's store
