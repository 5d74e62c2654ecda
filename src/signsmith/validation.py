"""Settings by their dotted names, as in `budget.rounds`: putting them in their tables, and naming the wrong ones."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import ValidationError


class Problem(NamedTuple):
    name: str  # empty if the fault is the whole record's
    message: str
    is_unknown: bool  # there is no such setting


def problems(error: ValidationError, *within: str) -> list[Problem]:
    """`within` names the table that was validated."""
    return [
        Problem(
            ".".join([*within, *map(str, each["loc"])]),
            each["msg"].removeprefix("Value error, "),
            each["type"] == "extra_forbidden",
        )
        for each in error.errors()
    ]


def merged(fields: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """With `settings` put into their tables. None is ignored."""
    result = dict(fields)
    for name, value in settings.items():
        table, dot, rest = name.partition(".")
        if value is not None:
            inner = result.get(table)
            result[table] = merged(inner if isinstance(inner, dict) else {}, {rest: value}) if dot else value
    return result
