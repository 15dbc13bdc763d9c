"""Three machines of a Ray cluster, each a set of namespaces, on a bridge with no route out.

Nothing is made outside them, so ending their first processes removes everything.
"""

import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from shardjoin.coordinator.runtime.launch import private_home
from tests.runtime.support import eventually

HEAD, *WORKERS = HOSTS = ("10.213.0.1", "10.213.0.2", "10.213.0.3")
RAY_ADDRESS = f"{HEAD}:6379"
ROOT = Path(__file__).parents[2]


def link_of(host):
    """The bridge's end of a worker's cable. The bridge is in the head's namespace."""
    return f"to{HOSTS.index(host)}"


class Network:
    def __enter__(self):
        with ExitStack() as self._held:
            folder = Path(self._held.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
            self.data = folder / "private"
            self.data.mkdir()
            self._environment = (
                os.environ
                | private_home(folder)
                | {
                    "RAY_USAGE_STATS_ENABLED": "0",
                    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
                    "RAY_AUTH_MODE": "token",
                    "RAY_AUTH_TOKEN": secrets.token_hex(32),
                    "RAY_TMPDIR": str(self.data),
                }
            )
            self._machines = {host: self._boot() for host in HOSTS}
            self._wire()
            self._start_ray(HEAD, "--head", "--include-dashboard=false")
            for host in WORKERS:
                self._start_ray(host, f"--address={RAY_ADDRESS}")
            self._held = self._held.pop_all()
        return self

    def __exit__(self, *_):
        self._held.close()

    def run(self, host, command, **options):
        return subprocess.run(self._inside(host, command), env=self._environment, **options)

    def _boot(self):
        """A machine with its own network, its own processes and its own disk at `data`."""
        init = f"mount -t tmpfs none {self.data} && ip link set lo up && echo up && read _"
        unshare = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
        machine = subprocess.Popen(
            [*unshare, "sh", "-c", init], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._held.enter_context(machine)  # closing its input ends it, as does our own death
        assert machine.stdout.readline() == b"up\n"
        return machine

    def _wire(self):
        self._ip(
            HEAD,
            "link add bridge0 type bridge",
            f"addr add {HEAD}/24 dev bridge0",
            "link set bridge0 up",
        )
        for host in WORKERS:
            cable = f"link add {link_of(host)} type veth peer name eth0 netns {self._machines[host].pid}"
            self._ip(HEAD, cable, f"link set {link_of(host)} master bridge0 up")
            self._ip(host, f"addr add {host}/24 dev eth0", "link set eth0 up")

    def _ip(self, host, *commands):
        enter = ["nsenter", f"--target={self._machines[host].pid}", "--net"]
        for command in commands:
            subprocess.run([*enter, "ip", *command.split()], check=True)

    def _start_ray(self, host, *options):
        log = self._held.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        ray = [
            str(Path(sys.executable).with_name("ray")),
            "start",
            "--block",
            f"--node-ip-address={host}",
        ]
        command = [*ray, "--num-cpus=1", "--object-store-memory=500000000", *options]
        started = subprocess.Popen(
            self._inside(host, command),
            env=self._environment | {"PYTHONUNBUFFERED": "1"},
            stdout=log,
            stderr=log,
        )
        self._held.callback(started.wait)
        self._held.callback(self._machines[host].stdin.close)

        def is_up():
            said = os.pread(log.fileno(), 100_000, 0).decode()
            assert started.poll() is None, said
            return "Ray runtime started" in said

        eventually(is_up, seconds=180)

    def _inside(self, host, command):
        pid = self._machines[host].pid
        enter = [
            "nsenter",
            f"--target={pid}",
            "--net",
            "--mount",
            f"--pid=/proc/{pid}/ns/pid_for_children",
        ]
        return [*enter, f"--wd={ROOT}", *command]
