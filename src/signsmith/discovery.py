"""Finds the literature sources, file readers, providers and baselines: each is one module in its own folder."""

import functools
import pkgutil
import re
from importlib import import_module
from pathlib import Path


def modules_defining(package: str, name: str) -> list[str]:
    """The modules of a package that assign or define `name`, sorted. None is imported, so `--help` may ask."""
    return [module for folder in import_module(package).__path__ for module in _in_folder(folder, name)]


@functools.cache
def _in_folder(folder: str, name: str) -> list[str]:
    definition = re.compile(rf"^(?:def {name}\(|{name} *[:=])".encode(), re.MULTILINE)
    files = (Path(folder, f"{module.name}.py") for module in pkgutil.iter_modules([folder]))
    return [file.stem for file in files if file.is_file() and definition.search(file.read_bytes())]
