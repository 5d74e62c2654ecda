"""The sandbox's command line: reads the other inside modules from standard input and starts the supervisor."""

import importlib.abc
import importlib.machinery
import json
import sys
from types import ModuleType
from typing import Any


class TextModules(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Imports from a dict of texts or code objects. Any of them may have submodules."""

    def __init__(self, sources: dict[str, Any]) -> None:
        self.sources = sources

    def find_spec(self, name: str, *_: Any, **__: Any) -> importlib.machinery.ModuleSpec | None:
        if name in self.sources:
            return importlib.machinery.ModuleSpec(name, self, is_package=False)
        if any(known.startswith(f"{name}.") for known in self.sources):
            return importlib.machinery.ModuleSpec(name, self, is_package=True)
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__ if module.__name__ in self.sources else f"{module.__name__}.__init__"
        code = self.sources.get(name, "")
        exec(compile(code, f"<{name}>", "exec") if isinstance(code, str) else code, vars(module))


if __name__ == "__main__":
    setup = json.loads(sys.stdin.buffer.readline())
    sys.path += setup["libraries"]
    sys.meta_path.insert(0, TextModules(setup["sources"]))
    importlib.import_module(f"signsmith.sandbox.inside.{setup['supervisor']}").serve(setup)
