"""What every request passes first: its Host, its Origin, its token and its size.

Starlette's own middleware would not do: its host check ignores the port, and it and the body limit refuse in plain
text, where the API promises JSON.
"""

import secrets
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from signsmith.web.uploads import MAX_UPLOAD_BYTES, UPLOAD_PATHS

MAX_FORM_BYTES = 1 << 20  # no more than Starlette keeps in memory
SIGN_IN = "/sign-in"


@dataclass(frozen=True, repr=False)
class Access:
    origins: Collection[str]  # as browsers spell them
    token: str
    # A browser shows a cookie to every port of a host, so it is not the token, and ends with this process.
    session: str = field(default_factory=secrets.token_urlsafe)
    cookie: str = field(default_factory=lambda: f"signsmith-{secrets.token_hex(4)}")

    def is_token(self, offered: str) -> bool:
        return secrets.compare_digest(offered.strip().encode(), self.token.encode())

    def has_session(self, request: Request) -> bool:
        return secrets.compare_digest(request.cookies.get(self.cookie, "").encode(), self.session.encode())

    def origin_of(self, request: Request) -> str | None:
        """The one that the request is addressed to, if it is ours."""
        host = request.headers.get("host", "").lower()
        return next((origin for origin in self.origins if urlsplit(origin).netloc == host), None)


class Guard:
    def __init__(
        self, app: ASGIApp, access: Access, policy: str, refuse: Callable[[Request, HTTPException], Response]
    ) -> None:
        self._app, self._access, self._refuse = app, access, refuse
        self._headers = {
            "content-security-policy": policy,
            "cache-control": "no-store",  # pages hold photographs and questions
            "cross-origin-opener-policy": "same-origin",
            "cross-origin-resource-policy": "same-origin",
            "referrer-policy": "same-origin",  # with no-referrer, browsers would send forms without their Origin
            "x-content-type-options": "nosniff",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        request, received = Request(scope), 0
        limit = MAX_UPLOAD_BYTES if scope["path"] in UPLOAD_PATHS else MAX_FORM_BYTES
        too_large = HTTPException(413, f"That is larger than the limit of {limit >> 20} MB. Send something smaller.")

        async def limited() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise too_large
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in self._headers.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        is_too_large = int(request.headers.get("content-length", 0)) > limit
        refusal = self._objection(request) or (too_large if is_too_large else None)
        await (self._refuse(request, refusal) if refusal else self._app)(scope, limited, with_headers)

    def _objection(self, request: Request) -> HTTPException | None:
        own, origin = self._access.origin_of(request), request.headers.get("origin")
        if own is None:
            return HTTPException(421, "This server does not answer to that name. Use the address that it printed.")
        if origin not in (None, own):
            return HTTPException(403, "Requests from other sites are refused.")
        scheme, _, offered = request.headers.get("authorization", "").partition(" ")
        if request.scope["path"] == SIGN_IN or (scheme.lower() == "bearer" and self._access.is_token(offered)):
            return None
        if not self._access.has_session(request):
            advice = "Send the token that `signsmith serve` printed, as Authorization: Bearer TOKEN."
            return HTTPException(401, advice, {"www-authenticate": "Bearer"})
        if origin is None and request.method not in ("GET", "HEAD"):
            return HTTPException(403, "A form must come from this app's own pages.")
        return None
