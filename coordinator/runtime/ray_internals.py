"""All that touches Ray's private names, for what its public interface cannot do.

tests/runtime/test_ray_internals.py fails when a release of Ray changes one of them.
"""

from __future__ import annotations

import logging
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from subprocess import list2cmdline
from typing import Any

log = logging.getLogger("shardjoin.cluster")

# Of the autoscaler, the reader of workers' logs, and the dashboard, which runs even when it is off.
HELPER_STARTERS = ("start_monitor", "start_log_monitor", "start_api_server")
# The raylet insists on its two agents, and ends when one does. A shell stands in for each: it lives
# until the raylet's end closes its input. -1 is what Ray's own agent gives for a port not in use.
_NO_AGENT = "/bin/sh -c 'read _' agent"
AGENT_OPTIONS = {
    "--dashboard_agent_command": _NO_AGENT,
    "--runtime_env_agent_command": _NO_AGENT,
    "--metrics-agent-port": "-1",
    "--metrics_export_port": "-1",
    "--dashboard_agent_listen_port": "-1",
    "--runtime_env_agent_port": "-1",
}
AGENT_VARIABLES = {"RAY_enable_pipe_based_agent_to_parent_health_check": "1"}


def ray_connection() -> object | None:
    """What stands for this process's present Ray, whoever started it. Imports nothing."""
    return getattr(sys.modules.get("ray._private.worker"), "_global_node", None)


def session_folder_option(folder: Path) -> dict[str, str]:
    """The argument of `ray.init` that puts its sockets and logs in `folder`."""
    return {"_temp_dir": str(folder)}


@contextmanager
def quiet_and_local() -> Iterator[None]:
    """From before `ray.init` until after `ray.shutdown`."""
    from ray._private import ray_constants, worker
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

    with ExitStack() as held:
        # Ray reads these two variables when it is first imported, which may have been earlier.
        # A client that joins a cluster takes its machine's address from there, and with the first
        # one off it does not look for a route to the internet instead.
        _set_until_closed(held, ray_constants, "ENABLE_RAY_CLUSTER", False)
        _set_until_closed(held, ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False)
        # Its handler would print a stack at a SIGTERM that the program handles itself.
        _set_until_closed(held, ray_constants, "RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True)
        # Ray would announce a node's death on stdout, amid the results.
        _set_until_closed(held, worker, "print_to_stdstream", _log_announcement)
        held.callback(AuthenticationTokenLoader.instance().reset_cache)  # the next Ray has its own
        yield


@contextmanager
def without_helpers() -> Iterator[None]:
    """Around `ray.init`. One machine that shows no logs or metrics, and installs no runtime
    environment, needs none of these five Python processes, of about 50 MB each."""
    from ray._private import services
    from ray._private.node import Node

    start = services.start_ray_process

    def start_lean(command: list[str], process_type: str, **options: Any) -> object:
        if process_type == "raylet":
            command = _lean(command)
            options["env_updates"] = (options["env_updates"] or {}) | AGENT_VARIABLES
        return start(command, process_type, **options)

    with ExitStack() as held:
        _set_until_closed(held, services, "start_ray_process", start_lean)
        for name in HELPER_STARTERS:
            _set_until_closed(held, Node, name, lambda *_, **__: None)
        yield


def _lean(raylet: list[str]) -> list[str]:
    """Its command with no agents, and with worker.py around Ray's script for a worker."""
    from ray._private import services

    script = list2cmdline([str(Path(services.RAY_PATH, "_private/workers/default_worker.py"))])
    wrapped = f"-P -m {__package__}.worker {script}"
    # Of two values for an option, the last counts.
    return [
        *(word.replace(script, wrapped) for word in raylet),
        *map("=".join, AGENT_OPTIONS.items()),
    ]


def _set_until_closed(held: ExitStack, module: object, name: str, value: object) -> None:
    held.callback(setattr, module, name, getattr(module, name))
    setattr(module, name, value)


def _log_announcement(data: Mapping[str, list[str]], ignore_prefix: bool) -> None:
    log.warning("Ray: %s", " ".join(data["lines"]))
