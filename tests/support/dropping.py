"""Adds the module that a page of the manual shows to a package, as a developer would."""

import re
import sys
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

DOCS = Path(__file__).resolve().parents[2] / "docs"


@contextmanager
def dropped_in(package, page, name, scratch):
    """The file goes to a scratch folder on the package's path, so that other tests and the source never see it."""
    code = re.search(rf"`{name}\.py`[^\n]*:\n\n```python\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)[1]
    (folder := scratch / "dropped").mkdir()
    (folder / f"{name}.py").write_text(code)
    parent = import_module(package)
    with patch.object(parent, "__path__", [*parent.__path__, str(folder)]):
        try:
            yield
        finally:
            sys.modules.pop(f"{package}.{name}", None)
