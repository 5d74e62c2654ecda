"""When a service may next be asked: its own limit, or what its headers say."""

import re
import time

from signsmith.boundary.fetch import HttpResponse, retry_after
from signsmith.evidence.document import CouldNotCheck

MAX_WAIT_SECONDS = 30.0


class RateLimiter:
    def __init__(self, interval: float) -> None:
        self._interval = interval
        self._next_turn = 0.0

    def wait(self) -> None:
        seconds = self._next_turn - time.monotonic()
        if seconds > MAX_WAIT_SECONDS:
            raise CouldNotCheck("its rate limit is used up; try again later")
        if seconds > 0:
            time.sleep(seconds)

    def hold(self, seconds: float) -> None:
        self._next_turn = max(self._next_turn, time.monotonic() + seconds)

    def obey(self, reply: HttpResponse) -> None:
        headers = reply.headers
        limit, window = _number(headers.get("x-rate-limit-limit")), _number(headers.get("x-rate-limit-interval"))
        if limit and window:
            self._interval = window / limit
        self.hold(self._interval)
        for prefix in ("ratelimit", "x-ratelimit"):
            if _number(headers.get(f"{prefix}-remaining")) == 0:
                self.hold(_number(headers.get(f"{prefix}-reset")) or 0)
        self.hold(retry_after(headers) or 0)


def _number(header: str | None) -> float | None:
    match = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?)s?", header or "")
    return float(match[1]) if match else None
