"""The environment supplies the key, and nothing else about a request."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import SecretStr

from signsmith.agents.providers.settings import AuthorSettings
from signsmith.errors import InputError

_hiding = threading.Lock()


def read_key(settings: AuthorSettings) -> SecretStr:
    """The key, which is empty for a server that is given none."""
    variable = settings.key_source
    if variable is None:
        return SecretStr("")
    key = SecretStr(os.environ.get(variable, "").strip())
    if not key:
        raise InputError(
            f"The author {settings.name} needs a key, but {variable} is not set. "
            "Set it, or use the catalogue or exchange author, which need none."
        )
    if not re.fullmatch(r"[!-~]+", key.get_secret_value()):
        raise InputError(f"{variable} holds a space or another character that no key has. Copy the key again.")
    return key


@contextmanager
def variables_hidden(*prefixes: str) -> Iterator[None]:
    """The SDKs read addresses, headers, profiles and log levels as they are imported and as a client is built."""
    with _hiding:
        hidden = [(name, SecretStr(os.environ.pop(name))) for name in [*os.environ] if name.startswith(prefixes)]
        try:
            yield
        finally:
            os.environ.update((name, value.get_secret_value()) for name, value in hidden)
