import subprocess
import sys


def test_the_demo_shows_each_mode_and_the_lost_rows(tmp_path):
    command = [sys.executable, "-m", "shardjoin", "demo", "--rows", "20000", "--runtime", "inline"]
    out = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    for shown in ("from default.local_t t", "global inner join", "0 bytes moved"):
        assert shown in out.lower()
    assert "The answers agree: 100 groups." in out
    assert "auto finds 20,000 rows, and loses none." in out
    assert out.count("loses none") == 1
