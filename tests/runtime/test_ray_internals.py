"""Ray still has, and still uses, each private name that ray_internals.py relies on."""

import inspect
import sys
from pathlib import Path

import psutil
import ray
from ray._private import ray_constants, services, worker

import shardjoin
from shardjoin.coordinator.runtime import ray_internals


def test_a_started_ray_is_seen(ray_db):
    assert ray.is_initialized()
    assert ray_internals.ray_connection() is worker._global_node is not None


def test_a_private_ray_starts_no_helper(ray_db):
    assert set(worker._global_node.all_processes) - {"reaper"} == {"gcs_server", "raylet"}


def test_a_private_ray_runs_python_for_its_workers_alone(ray_db):
    [raylet] = worker._global_node.all_processes["raylet"]
    names = [child.name() for child in psutil.Process(raylet.process.pid).children()]
    assert names.count("sh") == 2
    assert not [name for name in names if "Agent" in name]


def test_a_worker_leaves_out_what_no_node_calls(ray_db):
    @ray.remote(num_cpus=0)
    def imported():
        import pyarrow as pa

        pa.array([1])
        unwanted = {"pandas", "starlette", "wcwidth", "urllib3"} & set(sys.modules)
        return unwanted, sys.modules["ray._private.state"].requests.codes.ok

    assert ray.get(imported.remote()) == (set(), 200)


def test_the_switches_are_read_where_we_set_them():
    assert "ray_constants.ENABLE_RAY_CLUSTER" in inspect.getsource(services)
    assert "ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV" in inspect.getsource(worker)


def test_announcements_pass_through_the_function_that_we_replace():
    assert "print_to_stdstream" in inspect.getsource(worker.connect)
    source = inspect.getsource(worker)
    assert "def print_to_stdstream(data, ignore_prefix: bool)" in source
    assert '"lines"' in source


def test_init_takes_a_session_folder():
    [option] = ray_internals.session_folder_option(Path("folder"))
    assert f'"{option}"' in inspect.getsource(worker.init)


def test_ray_gets_its_own_values_back(monkeypatch):
    monkeypatch.setattr(ray_constants, "ENABLE_RAY_CLUSTER", True)
    before = worker.print_to_stdstream
    monkeypatch.setattr(ray._raylet, "AuthenticationTokenLoader", _Loader)  # a Ray may be running
    with ray_internals.quiet_and_local():
        assert ray_constants.ENABLE_RAY_CLUSTER is False
    assert (ray_constants.ENABLE_RAY_CLUSTER, worker.print_to_stdstream) == (True, before)


class _Loader:
    @classmethod
    def instance(cls):
        return cls()

    def reset_cache(self):
        pass


def test_the_token_can_be_forgotten():
    assert callable(ray._raylet.AuthenticationTokenLoader.instance().reset_cache)


def test_no_other_module_touches_them():
    package = Path(shardjoin.__file__).parent
    files = [path for entry in package.iterdir() for path in (*entry.rglob("*.py"), entry)]
    texts = {
        path.name + str(n): path.read_text() for n, path in enumerate(files) if path.suffix == ".py"
    }
    [name] = [name for name, text in texts.items() if "ray._" in text or "_temp_dir" in text]
    assert name.startswith("ray_internals.py")
