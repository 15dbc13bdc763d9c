"""Real clients, each in a process of its own. `make clients` installs them, and runs these."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import shardjoin
from tests.server.support import TABLES, server_for

HERE = Path(__file__).parent
INSTALLED = HERE.parents[1] / ".venv"


@pytest.fixture
def server():
    with shardjoin.connect(shards=2, runtime="inline") as db, server_for(db) as server:
        db.script(TABLES)
        yield server


@pytest.fixture
def run(server, tmp_path):
    """Runs a program from the PATH or from .venv, which finds the ports in its environment."""

    def run(program, *words, input=None, status=0):
        found = shutil.which(INSTALLED / program if "/" in program else program)
        if not found:
            pytest.skip(f"{program} is not installed")
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(tmp_path),
            "HTTP_PORT": str(server.port),
            "TCP_PORT": str(server.tcp_port),
            "NODE_PATH": str(INSTALLED / "node/node_modules"),
            "DO_NOT_TRACK": "1",
        }
        done = subprocess.run(
            [found, *words],
            cwd=tmp_path,
            env=environment,
            input=input,
            capture_output=True,
            text=True,
            timeout=170,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout if not status else done.stderr

    return run
