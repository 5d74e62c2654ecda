"""The ways to reach a language model. Each module here that sets `PROVIDER` is one, imported only when it is chosen."""

from importlib import import_module
from typing import TYPE_CHECKING

from signsmith.discovery import modules_defining

if TYPE_CHECKING:
    import threading

    from signsmith.agents.providers.base import Provider
    from signsmith.agents.providers.settings import AuthorSettings
    from signsmith.boundary.gateway import Gateway


def kinds() -> list[str]:
    return modules_defining(__name__, "PROVIDER")


def usage() -> str:
    """How each is named, for help and errors."""
    return ", ".join(f"{kind}:MODEL" for kind in kinds() if kind != "exchange") + " or exchange:DIR"


def provider_class(kind: str) -> "type[Provider]":
    return import_module(f"{__name__}.{kind}").PROVIDER


def open_provider(settings: "AuthorSettings", gateway: "Gateway", stop: "threading.Event") -> "Provider":
    """Check the key and the destination, and send nothing. Setting `stop` ends any call with RunFailure."""
    return provider_class(settings.kind)(settings, gateway, stop)
