"""What providers with a server share: a guarded client, recorded attempts, retries and a prompt stop."""

import logging
import random
import threading
import time
from abc import abstractmethod
from concurrent.futures import Future, wait
from contextlib import closing

import httpx2

from signsmith.agents.providers.base import Completion, Provider, estimate_tokens, pause, whole_text
from signsmith.agents.providers.connection import Connection
from signsmith.agents.providers.environment import read_key, variables_hidden
from signsmith.agents.providers.failures import RESUME, Transient, diagnose, is_refusal
from signsmith.agents.providers.limits import SHORTEST_USEFUL_REPLY, TooHigh
from signsmith.agents.providers.reply import BoundedStream, StreamedReply, TooLong
from signsmith.agents.providers.settings import AuthorSettings
from signsmith.boundary.fetch import causes
from signsmith.boundary.gateway import Gateway, is_loopback
from signsmith.boundary.messages import ModelCall
from signsmith.errors import RunFailure, SignsmithError

ATTEMPTS = 8  # their pauses add up to over two minutes, and so outlast a minute's quota
COSTLY_ATTEMPTS = 5  # where each was paid for or timed out, or where nothing listens
FIRST_PAUSE_SECONDS = 2.0
LONGEST_PAUSE_SECONDS = 60.0
CONNECT_SECONDS = 15.0
POLL_SECONDS = 0.1
SHORTEST_SECRET = 8  # anything shorter is a stand-in, such as "ollama", and may be an ordinary word in a reply
SDK_KEY = "set-on-sending"  # the SDKs insist on a key, but never hold the real one
PLAIN_HEADERS = ("host", "accept", "content-type", "content-length")
UNREADABLE = (ValueError, TypeError, AttributeError, LookupError, RecursionError, httpx2.DecodingError)

Outcome = Completion | Transient | TooHigh | SignsmithError


class ServerProvider(Provider):
    sdk_error: type[Exception] = httpx2.HTTPError
    sdk_headers: tuple[str, ...] = ()  # that its protocol needs
    sdk_variables: tuple[str, ...] = ()  # prefixes of what its SDK reads from the environment, besides KIND_

    def __init__(self, settings: AuthorSettings, gateway: Gateway, stop: threading.Event) -> None:
        super().__init__(settings, gateway, stop)
        assert settings.server is not None
        self.destination, self.model, self.paid = settings.server, settings.target, not is_loopback(settings.server)
        gateway.check_destination(self.destination)
        self._key = read_key(settings)
        # A server that takes one request at a time is silent to the rest, so only silence to every call is timed.
        self._last_heard, self._attempts = 0.0, threading.local()
        timeout = httpx2.Timeout(None, connect=min(CONNECT_SECONDS, settings.timeout_seconds))
        limits = httpx2.Limits(max_keepalive_connections=0)  # each attempt has a connection of its own
        with variables_hidden("SSLKEYLOGFILE", f"{settings.kind.upper()}_", *self.sdk_variables):
            # A proxy would carry a local server's prompts off this machine.
            self.http = gateway.http_client(
                timeout=timeout, limits=limits, mounts=None if self.paid else {"all://": None}
            )
            self.http.event_hooks["request"].append(self._prepare)
            self.http.event_hooks["response"].append(self._bound)
            self.open_sdk()
        logging.getLogger(settings.kind).setLevel(logging.WARNING)  # below this, an SDK logs whole prompts

    def open_sdk(self) -> None:
        """Import an SDK, if one is needed, and give it `self.http`: the gateway guards no other client."""

    @abstractmethod
    def stream(self, call: ModelCall, max_output_tokens: int, reply: StreamedReply) -> None:
        """Make one request, and put what arrives into `reply`."""

    def key_header(self, key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"}

    def complete(self, call: ModelCall, max_output_tokens: int, shortest: int = SHORTEST_USEFUL_REPLY) -> Completion:
        if (call.destination, call.model) != (self.destination, self.model):
            raise ValueError("A call must name its provider's destination and model, since the ledger records them.")
        prompt, failures, costly, heard = estimate_tokens(whole_text(call)), 0, 0, self._last_heard
        cap = self.limits.fitted(max_output_tokens, prompt, shortest)
        while True:
            pause(self._stop, 0)
            outcome = self._until_stopped(call, cap, connection := Connection())
            if isinstance(outcome, SignsmithError):
                raise outcome
            if isinstance(outcome, Completion):
                if not outcome.tokens_estimated:
                    is_cut_early = outcome.stop == "cut" and outcome.output_tokens < cap
                    self.limits.learn_from_reply(prompt, outcome.input_tokens, outcome.output_tokens, is_cut_early)
                return outcome
            call = call.model_copy(update={"feedback_bits": 0})  # the same text again reveals nothing new
            if isinstance(outcome, TooHigh):
                cap = self.limits.learn_from_refusal(outcome.said, cap, prompt, shortest)
                continue
            failures += 1
            costly += connection.was_answered or outcome.is_unreachable
            if not connection.was_answered and self._last_heard > heard:  # it is busy with this run's other calls
                failures = min(failures, ATTEMPTS - 2)
            heard = self._last_heard
            if failures == ATTEMPTS or costly == COSTLY_ATTEMPTS:
                raise RunFailure(f"{self.destination} keeps failing: {outcome.cause.rstrip('.')}. {RESUME}")
            self._back_off(failures, outcome.retry_after)

    def _back_off(self, failures: int, asked: float | None) -> None:
        """Never less than the server asks. Calls that were refused together do not come back together."""
        own = min(FIRST_PAUSE_SECONDS * 2 ** (failures - 1), LONGEST_PAUSE_SECONDS) * random.uniform(1, 1.25)
        left = 0 if asked == 0 else max(own, asked or 0)
        while left > 0:
            pause(self._stop, min(left, POLL_SECONDS))
            pause(self.winding_down, 0)
            left -= POLL_SECONDS

    def _until_stopped(self, call: ModelCall, max_output_tokens: int, connection: Connection) -> Outcome:
        """The request runs in a thread of its own, so that this one can give it up."""
        future: Future[Outcome] = Future()

        def work() -> None:
            self._attempts.connection = connection
            try:
                future.set_result(self._attempt(call, max_output_tokens))
            except BaseException as error:
                future.set_exception(error)

        started, longest = time.monotonic(), self.settings.timeout_seconds
        threading.Thread(target=work, name=f"author-{call.step}", daemon=True).start()
        with closing(connection):
            while not wait([future], timeout=POLL_SECONDS).done:
                pause(self._stop, 0)
                if time.monotonic() - max(started, self._last_heard) > longest:
                    cause = f"it timed out after {longest:g} s of silence; a slow one needs more author.timeout_seconds"
                    return Transient(cause, is_unreachable=True)
        return future.result()

    def _attempt(self, call: ModelCall, max_output_tokens: int) -> Outcome:
        reply = StreamedReply(self.model)
        with self._gateway.sending(call):
            try:
                self.stream(call, max_output_tokens, reply)
            except SignsmithError:
                raise
            except UNREADABLE:
                reply.stop = "malformed"
            except (self.sdk_error, httpx2.HTTPError, TooLong) as error:
                if any(isinstance(cause, TooLong) for cause in causes(error)):
                    reply.stop = "cut"
                elif is_refusal(error):
                    reply.stop = "refused"
                else:
                    return diagnose(error, self.settings, self._redact)
        return reply.completion(call, self._redact)

    def _prepare(self, request: httpx2.Request) -> None:
        """Keep what the protocol needs: the SDKs' other headers describe this machine."""
        kept = {name: value for name, value in request.headers.items() if name in PLAIN_HEADERS + self.sdk_headers}
        # Uncompressed, so that the limits count the bytes that will be held.
        request.headers = httpx2.Headers({**kept, "user-agent": "signsmith", "accept-encoding": "identity"})
        request.extensions["trace"] = self._attempts.connection.trace
        if self._key:
            request.headers.update(self.key_header(self._key.get_secret_value()))

    def _bound(self, response: httpx2.Response) -> None:
        response.stream = BoundedStream(response, self._hear)

    def _hear(self) -> None:
        self._last_heard, self._attempts.connection.was_answered = time.monotonic(), True

    def _redact(self, text: str) -> str:
        return text.replace(self._key.get_secret_value(), "[key]") if len(self._key) >= SHORTEST_SECRET else text
