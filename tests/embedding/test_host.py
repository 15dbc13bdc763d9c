"""What the product does to, and needs of, the program and machine that host it."""

import os
import subprocess
import sys

DEEP = "SELECT " + "abs(" * 190 + "1" + ")" * 190


def run(code, folder, **variables):
    line, environment = [sys.executable, "-c", code], {**os.environ, **variables}
    done = subprocess.run(line, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_hosts_modules_and_recursion_limit_are_its_own(tmp_path):
    for name in ("semantics", "plan", "rewriter", "shard", "formats", "upstream", "coordinator"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the host has its own')")
    code = f"""
import sys
import shardjoin, shardjoin.client, shardjoin.cli, shardjoin.dbapi, shardjoin.testing
print(sys.getrecursionlimit())
assert shardjoin.rewrite({DEEP!r}).sql == {DEEP!r}
with shardjoin.connect(runtime="inline") as db:
    with shardjoin.connect(runtime="inline"):
        pass
    print(db.query({DEEP!r}).rows(), end=" ")
print(sys.getrecursionlimit())
"""
    assert run(code, tmp_path) == "1000\n[(1,)] 1000\n"


def test_kernels_run_with_nowhere_to_cache_them(tmp_path):
    (tmp_path / "file").touch()
    code = """
import shardjoin
with shardjoin.connect(runtime="inline") as db:
    print(db.query("SELECT cityHash64('a') = cityHash64(materialize('a'))").rows())
"""
    nowhere = {  # root may write anywhere, but not inside a file
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserWideCacheLocator",
        "HOME": str(tmp_path / "file"),
        "XDG_CACHE_HOME": str(tmp_path / "file"),
    }
    assert run(code, tmp_path, **nowhere) == "[(1,)]\n"
