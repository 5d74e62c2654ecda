"""What providers with a server share: a guarded client, recorded attempts, retries and a prompt stop."""

import logging
import random
import threading
from abc import abstractmethod
from concurrent.futures import Future, wait

import httpx2

from signsmith.agents.providers.base import Completion, Provider, pause
from signsmith.agents.providers.environment import read_key, variables_hidden
from signsmith.agents.providers.failures import RESUME, Transient, diagnose, is_refusal
from signsmith.agents.providers.reply import BoundedStream, StreamedReply, TooLong
from signsmith.agents.providers.settings import AuthorSettings
from signsmith.boundary.fetch import causes
from signsmith.boundary.gateway import Gateway, is_loopback
from signsmith.boundary.messages import ModelCall
from signsmith.errors import RunFailure, SignsmithError

ATTEMPTS = 5
FIRST_PAUSE_SECONDS = 2.0
LONGEST_PAUSE_SECONDS = 60.0
CONNECT_SECONDS = 15.0
SHORTEST_SECRET = 8  # anything shorter is a stand-in, such as "ollama", and may be an ordinary word in a reply
SDK_KEY = "set-on-sending"  # the SDKs insist on a key, but never hold the real one
PLAIN_HEADERS = ("host", "accept", "content-type", "content-length")
UNREADABLE = (ValueError, TypeError, AttributeError, LookupError, RecursionError, httpx2.DecodingError)

Outcome = Completion | Transient | SignsmithError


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
        timeout = httpx2.Timeout(settings.timeout_seconds, connect=min(CONNECT_SECONDS, settings.timeout_seconds))
        with variables_hidden("SSLKEYLOGFILE", f"{settings.kind.upper()}_", *self.sdk_variables):
            # A proxy would carry a local server's prompts off this machine.
            self.http = gateway.http_client(timeout=timeout, mounts=None if self.paid else {"all://": None})
            self.http.event_hooks["request"].append(self._set_headers)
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

    def complete(self, call: ModelCall, max_output_tokens: int) -> Completion:
        if (call.destination, call.model) != (self.destination, self.model):
            raise ValueError("A call must name its provider's destination and model, since the ledger records them.")
        pause(self._stop, 0)
        for attempt in range(1, ATTEMPTS + 1):
            outcome = self._until_stopped(call, max_output_tokens)
            if isinstance(outcome, Completion):
                return outcome
            if isinstance(outcome, SignsmithError):
                raise outcome
            if attempt < ATTEMPTS:
                back_off = FIRST_PAUSE_SECONDS * 2 ** (attempt - 1) * random.uniform(0.75, 1.25)
                asked = back_off if outcome.retry_after is None else outcome.retry_after
                pause(self._stop, min(asked, LONGEST_PAUSE_SECONDS))
                call = call.model_copy(update={"feedback_bits": 0})  # the same text again reveals nothing new
            cause = outcome.cause
        raise RunFailure(f"{self.destination} failed {ATTEMPTS} times in a row: {cause.rstrip('.')}. {RESUME}")

    def _until_stopped(self, call: ModelCall, max_output_tokens: int) -> Outcome:
        """A read from a silent server cannot be interrupted, so it runs in a thread that can be left behind."""
        future: Future[Outcome] = Future()

        def work() -> None:
            try:
                future.set_result(self._attempt(call, max_output_tokens))
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=work, name=f"author-{call.step}", daemon=True).start()
        while not wait([future], timeout=0.1).done:
            pause(self._stop, 0)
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

    def _set_headers(self, request: httpx2.Request) -> None:
        """Keep what the protocol needs: the SDKs' other headers describe this machine."""
        kept = {name: value for name, value in request.headers.items() if name in PLAIN_HEADERS + self.sdk_headers}
        # Uncompressed, so that the limits count the bytes that will be held.
        request.headers = httpx2.Headers({**kept, "user-agent": "signsmith", "accept-encoding": "identity"})
        if self._key:
            request.headers.update(self.key_header(self._key.get_secret_value()))

    def _bound(self, response: httpx2.Response) -> None:
        response.stream = BoundedStream(response, lambda: pause(self._stop, 0))

    def _redact(self, text: str) -> str:
        return text.replace(self._key.get_secret_value(), "[key]") if len(self._key) >= SHORTEST_SECRET else text
