"""Joins a Ray cluster that is already running on the user's own machines, and never starts one."""

import ipaddress
import logging
import os
import socket
from typing import Any

from signsmith.errors import InputError, RunFailure
from signsmith.extras import require_extra

CONNECT_SECONDS = 10


def checked_address(address: str, offline: bool) -> str:
    """As numbers. Other spellings would have Ray start a cluster of its own, or go through a proxy."""
    host, _, port = address.strip().rpartition(":")
    if not (host and port.isdecimal() and int(port) < 65536) or "/" in host:
        raise InputError(
            f"The cluster's address is that of its head as HOST:PORT, such as 10.0.0.5:6379, not {address!r}."
        )
    return f"{own_machine(host, offline)}:{port}"


def own_machine(host: str, offline: bool) -> str:
    try:
        number = ipaddress.ip_address(socket.gethostbyname(host))
    except (OSError, UnicodeError):
        raise InputError(f"The cluster's host {host!r} has no IPv4 address.") from None
    if number.is_global or number.is_link_local:
        raise InputError(f"{number} is not a private address, and images are only sent to your own machines.")
    if offline and not number.is_loopback:
        raise InputError("This run is offline, so it cannot use a cluster on other machines. Drop --offline.")
    return str(number)


def connect(address: str) -> Any:
    host, _, port = address.partition(":")
    try:
        with socket.create_connection((host, int(port)), CONNECT_SECONDS) as probe:
            own = probe.getsockname()[0]
    except OSError as error:
        raise RunFailure(f"No Ray cluster answers at {address} ({error.strerror or error}).") from None
    # With auto-connect, a call that comes after an interruption would start a cluster of its own.
    os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_AUTO_CONNECT": "0"}
    if ipaddress.ip_address(host).is_loopback:
        # Otherwise Ray swaps a loopback address for the one that has a route to a public DNS server.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    require_extra("ray")
    import ray

    try:
        ray.init(address, _node_ip_address=own, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise RunFailure(f"Cannot join the cluster at {address}. Run this on one of its nodes. {error}") from None
    return ray
