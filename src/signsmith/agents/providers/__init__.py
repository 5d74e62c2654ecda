"""The ways to reach a language model. Each module here that sets `PROVIDER` is one, imported only when it is chosen."""

from importlib import import_module
from typing import Any

from signsmith.discovery import modules_defining


def kinds() -> list[str]:
    return modules_defining(__name__, "PROVIDER")


def usage() -> str:
    """How each is named, for help and errors."""
    return ", ".join(f"{kind}:MODEL" for kind in kinds() if kind != "exchange") + " or exchange:DIR"


def provider_class(kind: str) -> Any:
    """A subclass of `base.Provider`."""
    return import_module(f"{__name__}.{kind}").PROVIDER
