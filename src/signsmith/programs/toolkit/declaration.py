"""The decorators with which a program declares its signs and what they share."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])
Value = TypeVar("Value")


def sign(**description: Any) -> Callable[[Function], Function]:
    """Mark `function(scene) -> float` as a sign. The description is read from the text, never from this call."""
    return lambda function: function


def shared(function: Callable[..., Value]) -> Callable[..., Value]:
    """Compute `function(scene, *hashable_arguments)` once an image, however many signs use it."""

    @functools.wraps(function)
    def remembered(scene: Any, *arguments: Any, **options: Any) -> Value:
        memory = vars(scene).setdefault("_shared", {})
        key = (function, arguments, frozenset(options.items()) if options else None)
        if key not in memory:
            memory[key] = function(scene, *arguments, **options)
        return memory[key]

    return remembered
