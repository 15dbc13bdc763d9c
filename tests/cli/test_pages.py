"""Runs the console examples of the docs. `$ cat NAME` makes the file that it shows."""

import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


def steps(page):
    for block in re.findall(r"^```console\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            yield step.split("\n", 1)


@pytest.mark.parametrize("name", ["cli.md", "files.md"])
def test_the_examples_print_what_they_show(shardjoin, folder, name):
    examples = list(steps((DOCS / name).read_text()))
    assert examples
    for command, shown in examples:
        program, _, rest = command.partition(" ")
        if program == "cat":
            (folder / rest).write_text(shown)
            continue
        line, _, piped = rest.partition(" < ")
        done = shardjoin(
            f"{line} --runtime inline", (folder / piped).read_bytes() if piped else b""
        )
        assert (done.err if done.status else done.out) == shown, command
