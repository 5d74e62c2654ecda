"""Reads a study from its TOML file, as people type it."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from signsmith.cohort.settings import CohortSettings
from signsmith.errors import InputError
from signsmith.storage import read_text, require_version
from signsmith.study.settings import FORMAT_VERSION, Study, overridden, validated
from signsmith.validation import merged

MAX_STUDY_BYTES = 64 << 10
MAX_DEPTH = 4
PATH_SETTINGS = (
    "program",
    "cohort.path",
    "cohort.images",
    "evidence.literature",
    "network.ca_bundle",
    "evolve.stack",
    "stack.base",
    "training.weights",
)


def load_study(source: Path | str, settings: Mapping[str, Any] | None = None) -> Study:
    """Read a study.

    Parameters
    ----------
    source : path
        A TOML file, whose paths are relative to it; or a cohort, with a `task` among the settings.
    settings : dict, optional
        Named as in `budget.rounds`, they outrank the file's. Paths are relative to the working directory.

    Returns
    -------
    Study

    Examples
    --------
    >>> signsmith.load_study("moles/labels.csv", {"task": "melanoma versus nevus", "seed": 3}).seed
    3
    """
    source, given = Path(source).expanduser(), merged({}, settings or {})
    if source.suffix.lower() == ".toml":
        stored = _anchored(_read_toml(source), source.parent)
    elif "task" in given or not source.exists():
        stored = _anchored({"cohort": {"path": str(source)}}, Path())
        if not source.exists():
            raise InputError(f"{source} does not exist. Give a study, a table of labels or a folder of images.")
    else:
        raise InputError(f'{source} is a cohort, so say what to tell apart in it: --task "melanoma versus nevus".')
    return validated(
        overridden(stored, _flattened(_anchored(given, Path()))),
        str(source) if source.suffix.lower() == ".toml" else "The command",
    )


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        fields = _in_lower_case(tomllib.loads(read_text(path, MAX_STUDY_BYTES)), path)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Text goes in straight quotes, and a Windows path in single ones."
        ) from None
    require_version(fields.get("version", FORMAT_VERSION), FORMAT_VERSION, str(path))
    if isinstance(fields.get("cohort"), str):
        fields["cohort"] = {"path": fields["cohort"]}
    if isinstance(fields.get("author"), str):
        fields["author"] = {"name": fields["author"]}
    return fields


def _in_lower_case(fields: Mapping[str, Any], path: Path, depth: int = 0) -> dict[str, Any]:
    if depth > MAX_DEPTH:
        raise InputError(f"{path} has tables that are nested too deeply.")
    lowered: dict[str, Any] = {}
    for typed, value in fields.items():
        if (name := typed.strip().lower().replace("-", "_")) in lowered:
            raise InputError(f"In {path}, the setting {name} is given twice.")
        lowered[name] = _in_lower_case(value, path, depth + 1) if isinstance(value, dict) else value
    return lowered


def _flattened(fields: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in fields.items():
        flat |= _flattened(value, f"{prefix}{name}.") if isinstance(value, dict) else {f"{prefix}{name}": value}
    return flat


def _anchored(fields: dict[str, Any], folder: Path) -> dict[str, Any]:
    def absolute(path: str | Path) -> str:
        if "\0" in str(path):
            raise InputError(f"{path!r} is not a path.")
        return str((folder / os.path.expanduser(str(path).replace("\\", "/"))).absolute())  # noqa: PTH111 (never raises)

    flat = _flattened(fields)
    paths = {name: absolute(flat[name]) for name in PATH_SETTINGS if isinstance(flat.get(name), str | Path)}
    kind, _, target = str(flat.get("author.name")).partition(":")
    if kind.strip().lower() == "exchange" and target.strip():
        paths["author.name"] = f"exchange:{absolute(target.strip())}"
    return merged(fields, paths)


def cohort_of(source: CohortSettings | Path | str) -> CohortSettings:
    """From a study's file, a table or a folder, for a job that needs no task."""
    return source if isinstance(source, CohortSettings) else load_study(source, {"task": "unused"}).cohort
