"""Starts a worker of the private Ray: `python -m …worker SCRIPT ARGUMENT…` runs Ray's own script.

Ray and Arrow import libraries that a node never calls. Each node would hold its own copy of them,
a quarter of its idle memory.
"""

from __future__ import annotations

import importlib
import runpy
import sys
from types import ModuleType

# Their importers do without them. Arrow wants pandas only to see that a list is no Series.
OPTIONAL = frozenset({"pandas", "starlette", "wcwidth"})


class _WithoutOptional:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in OPTIONAL:
            raise ModuleNotFoundError(f"A node does without {name}", name=name)


class _Deferred(ModuleType):
    """Imported when it is first used. With importlib's LazyLoader, `import` itself is a use."""

    def __getattr__(self, name: str) -> object:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(importlib.import_module(self.__name__), name)


def main() -> None:
    sys.meta_path.insert(0, _WithoutOptional())
    sys.modules.setdefault("requests", _Deferred("requests"))
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
