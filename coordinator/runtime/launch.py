"""Starts Ray. Nothing else may: a plain `ray.init()` listens on every interface, and asks the
cloud providers' metadata addresses where it is running.
"""

from __future__ import annotations

import atexit
import logging
import os
import secrets
import site
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from shardjoin.coordinator.runtime.ray_internals import (
    quiet_and_local,
    ray_connection,
    session_folder_option,
    without_helpers,
)
from shardjoin.coordinator.runtime.sweeper import Sweeper
from shardjoin.semantics.errors import Code, Error

PACKAGE_ROOT = Path(__file__).parents[3]
# Starting takes seconds, so Ray outlives its last cluster just long enough for the next to come.
LINGER_SECONDS = 3
# Ray's control store is asked only when nodes start, yet sets memory aside for hundreds of calls of
# each kind, on a thread for every four cores. Calls past this number wait their turn.
_IDLE_CONTROL_PLANE = {
    "RAY_gcs_server_rpc_server_thread_num": "1",
    "RAY_gcs_max_active_rpcs_per_handler": "16",
    "RAY_enable_metrics_collection": "0",
}

_changed = threading.Condition()
_current: _Keeper | None = None


@contextmanager
def running_ray(address: str | None) -> Iterator[bool]:
    """Share this process's Ray, starting it if need be. Gives whether it is our private one."""
    global _current
    address = _checked(address)
    with _changed:
        if _current and _current.was_shut_down():
            _current.dismiss()
        if _current and _current.address != address:
            if _current.users:
                message = "A process can use one Ray at a time, and a cluster is open on another"
                raise Error(Code.INVALID_CONFIG_PARAMETER, message)
            _current.dismiss()
        if _current is None and ray_connection() is None:
            _current = _Keeper(address)
        if keeper := _current:
            keeper.users += 1
    if keeper is None:
        yield False
        return
    try:
        keeper.started.result()
        yield address is None
    finally:
        with _changed:
            keeper.users -= 1
            _changed.notify_all()


def _checked(address: str | None) -> str | None:
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS") or address  # as Ray reads it
    if address and "://" in address:
        message = f"Ray Client ({address}) is not supported: run on a machine of the Ray cluster"
        raise Error(Code.INVALID_CONFIG_PARAMETER, f"{message}, with the head's host:port")
    return None if address == "local" else address  # Ray would start one, with no precautions


class _Keeper:
    """Holds Ray on a thread of its own, since Ray's processes die with the one that made them."""

    def __init__(self, address: str | None) -> None:
        self.address = address
        self.users = 0
        self.started: Future[None] = Future()
        self._connection: object | None = None
        self._dismissed = False
        self._owner = os.getpid()
        threading.Thread(target=self._keep, name="ray", daemon=True).start()

    def was_shut_down(self) -> bool:
        """By the caller, who may since have started another."""
        return self.started.done() and ray_connection() is not self._connection

    def dismiss(self) -> None:
        if os.getpid() == self._owner:
            with _changed:
                self._dismissed = True
                _changed.notify_all()
                _changed.wait_for(lambda: _current is not self)

    def _keep(self) -> None:
        global _current
        with ExitStack() as held:
            try:
                start_ray(self.address, held, is_ours=lambda: not self.was_shut_down())
            except Exception as error:
                where = f"reach Ray at {self.address}" if self.address else "start Ray"
                failure = Error(Code.NETWORK_ERROR, f"Cannot {where}: {error}")
                held.callback(self.started.set_exception, failure)
            else:
                self._connection = ray_connection()
                atexit.register(self.dismiss)
                held.callback(atexit.unregister, self.dismiss)
                self.started.set_result(None)
            with _changed:
                if self.started.done():
                    self._wait_until_unused()
                try:
                    held.close()
                finally:
                    _current = None
                    _changed.notify_all()

    def _wait_until_unused(self) -> None:
        while not self._dismissed:
            _changed.wait_for(lambda: self._dismissed or not self.users)
            if not _changed.wait_for(lambda: self._dismissed or self.users, LINGER_SECONDS):
                return


def start_ray(address: str | None, held: ExitStack, is_ours: Callable[[], bool]) -> None:
    """Join the Ray at `address`, or start a private one on loopback, until `held` is closed."""
    variables: dict[str, str | None] = {"RAY_USAGE_STATS_ENABLED": "0"}
    variables["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "0"
    variables["PYTHONBREAKPOINT"] = os.environ.get("PYTHONBREAKPOINT", "")  # to undo Ray's change
    options: dict[str, Any] = {"address": address}
    if address is None:
        # Not under TMPDIR: Ray makes sockets here, and their paths must be short.
        home = Path(tempfile.mkdtemp(prefix="shardjoin-ray-", dir="/tmp"))
        held.enter_context(Sweeper(home))
        _write_token(home)
        variables |= private_home(home) | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        variables |= _IDLE_CONTROL_PLANE
        # Inside another Ray's job, these would ask for a runtime environment, which ours lacks.
        variables |= dict.fromkeys(("RAY_JOB_CONFIG_JSON_ENV_VAR", "RAY_RUNTIME_ENV_HOOK"))
        options = {"address": "local", "include_dashboard": False, **session_folder_option(home)}
        options["num_cpus"] = 2  # nodes ask for none; this is how many workers start at once
    with _environment(variables):
        import ray

        held.enter_context(quiet_and_local())
        held.callback(lambda: ray.shutdown(wait_for_processes=True) if is_ours() else None)
        with without_helpers() if address is None else nullcontext():
            ray.init(**options, log_to_driver=False, logging_level=logging.ERROR)


def private_home(home: Path) -> dict[str, str]:
    """Variables for Ray's processes. With this file in HOME they look for no cloud provider."""
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    return {
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        # For numba. Unlike Path.home(), this does not raise for a user with no home.
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"),  # noqa: PTH111
        "PYTHONPATH": python_path(),
        # Below this size a message rides in the answer, which is cheaper than a trip to the store.
        "RAY_max_direct_call_object_size": str(1 << 20),
        # By default a used message stays for a second, so the next ones touch new pages.
        "RAY_free_objects_period_milliseconds": "0",
        # glibc would keep up to 64 MB of freed memory for each thread, even when told to return it.
        "MALLOC_ARENA_MAX": "1",
        "RAY_worker_niceness": "0",  # by default any other busy process starves the nodes
    }


def _write_token(home: Path) -> None:
    """Ray would make one itself, and say so on stderr."""
    token = home / ".ray" / "auth_token"
    token.parent.mkdir(mode=0o700)
    token.touch(mode=0o600)
    token.write_text(secrets.token_hex(32))


def python_path() -> str:
    """Where nodes find our packages, installed or not. An installed one must not hide others."""
    installed = str(PACKAGE_ROOT) in (*site.getsitepackages(), site.getusersitepackages())
    folders = (os.environ.get("PYTHONPATH"), None if installed else str(PACKAGE_ROOT))
    return os.pathsep.join(filter(None, folders))


@contextmanager
def _environment(variables: Mapping[str, str | None]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    _set_variables(variables)
    try:
        yield
    finally:
        _set_variables(before)


def _set_variables(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
