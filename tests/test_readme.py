"""The README's examples run, and give what it shows."""

import re
from pathlib import Path

import shardjoin

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text("utf-8")


def test_the_rewrite():
    schema = (ROOT / "examples" / "shop.sql").read_text("utf-8")
    preview = shardjoin.rewrite(re.search(r' -q "(.*)"', README)[1], schema=schema)
    assert schema in README
    assert f"\n{preview.sql}\n" in README
    assert preview.decisions[0].reason in README


def test_the_python_example(monkeypatch):
    monkeypatch.chdir(ROOT)
    names = {}
    exec(re.search(r"```python\n(.*?)```", README, re.DOTALL)[1], names)
    assert len(names["result"].rows()) == 2
