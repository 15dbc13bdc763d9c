"""What keeps the source easy to find one's way in. import-linter holds the layers themselves."""

import ast
from collections import defaultdict
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import shardjoin

PACKAGE = Path(shardjoin.__file__).parent


@cache
def modules():
    files = (file for entry in PACKAGE.iterdir() for file in (entry, *entry.rglob("*.py")))
    names = {
        file: ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts)
        for file in files
        if file.suffix == ".py"
    }
    return {
        name.removesuffix(".__init__"): ast.parse(file.read_bytes()) for file, name in names.items()
    }


def imports(tree):
    """Those inside functions and under TYPE_CHECKING too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            inner = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in modules() else node.module for name in inner)


def test_no_imports_run_in_a_circle():
    graph = {
        name: set(imports(tree)) & modules().keys() - {name} for name, tree in modules().items()
    }
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph) > 400


def test_no_two_classes_share_a_name():
    places = defaultdict(list)
    for name, tree in modules().items():
        for node in tree.body:
            if isinstance(node, ast.ClassDef) and not name.startswith(
                "shardjoin.dbapi"
            ):  # PEP 249's
                places[node.name.lstrip("_")].append(name)
    assert {name: found for name, found in places.items() if len(found) > 1} == {}


def test_every_module_says_what_it_is_for():
    assert [name for name, tree in modules().items() if not ast.get_docstring(tree)] == []
