"""Tells a webhook how a night ended. Its address is a secret, so only its origin is recorded or logged."""

import os

import httpx2

from signsmith.boundary.gateway import Gateway, is_loopback
from signsmith.boundary.messages import NightNotice
from signsmith.reports.digest import NightResult

SECONDS = 15


def notify(variable: str, gateway: Gateway, result: NightResult) -> str:
    """Empty if the notice was delivered; otherwise why not, in words that hold no part of the address."""
    try:
        address = httpx2.URL(os.environ.get(variable, "").strip())
    except httpx2.InvalidURL:
        return f"{variable} is not an address."
    if address.scheme not in ("http", "https") or not address.host or address.userinfo:
        return f"Set {variable} to an address that starts with https:// and has no user name."
    origin = f"{address.scheme}://{address.netloc.decode()}"
    if gateway.network.offline and not is_loopback(origin):
        return "The study is offline, so it reaches only a webhook on this machine."
    notice = NightNotice(
        destination=origin,
        night=result.night,
        status=result.status,
        champion_changed=result.champion_changed,
        alerts=tuple(sorted({alert.kind for alert in result.alerts})),
        gain_points=round(100 * (result.test.challenger - result.test.champion)) if result.test else None,
    )
    # Chat services show `text`.
    text = f"signsmith, night {notice.night}: {', '.join([notice.status, *notice.alerts]).replace('_', ' ')}"
    body = notice.model_dump(exclude={"type", "destination"}) | {"text": text}
    try:
        with (
            gateway.sending(notice),
            gateway.http_client(timeout=SECONDS, headers={"User-Agent": "signsmith"}) as client,
            client.stream("POST", origin, json=body, extensions={"target": address.raw_path}) as reply,
        ):
            return "" if reply.is_success else f"It answered with the status {reply.status_code}."
    except httpx2.HTTPError as error:
        return f"It could not be reached ({type(error).__name__})."
