"""What every provider offers: a recorded prompt in, a text and the reason it ended out."""

import math
import re
import threading
from abc import ABC, abstractmethod
from typing import ClassVar, Literal

from signsmith.agents.providers import provider_class
from signsmith.agents.providers.limits import SHORTEST_USEFUL_REPLY, Limits
from signsmith.agents.providers.settings import AuthorSettings
from signsmith.boundary.gateway import Gateway
from signsmith.boundary.messages import ModelCall
from signsmith.errors import RunFailure
from signsmith.storage import Record

MAX_REPLY_BYTES = 1_000_000

Stop = Literal["complete", "cut", "refused", "malformed"]


class Completion(Record):
    text: str
    stop: Stop
    input_tokens: int
    output_tokens: int
    tokens_estimated: bool  # the exchange, or a server that reported no count
    model: str  # as the server names it


class Provider(ABC):
    default_url: ClassVar[str | None] = None  # None if it has no server
    default_model: ClassVar[str] = ""
    key_variable: ClassVar[str | None] = None  # of the key for `default_url`
    destination: str
    model: str
    paid: bool

    def __init__(self, settings: AuthorSettings, gateway: Gateway, stop: threading.Event) -> None:
        self.settings, self._gateway, self._stop = settings, gateway, stop
        self.limits = Limits()
        self.winding_down = threading.Event()  # once set, replies under way may end, but nothing is sent again

    @abstractmethod
    def complete(self, call: ModelCall, max_output_tokens: int, shortest: int = SHORTEST_USEFUL_REPLY) -> Completion:
        """Send `call` through the gateway, from any thread. A bad reply is a Completion, not an exception.

        Raises NoRoom if the model's context cannot hold a reply of `shortest` tokens.
        """


def estimate_tokens(text: str) -> int:
    """More than tokenizers usually count, so that a budget errs on the safe side."""
    # Digits and punctuation often take a token each; letters and spaces take one for every three or more.
    dense = len(re.findall(r"[0-9!-/:-@\[-`{-~\n]", text))
    return dense + math.ceil((len(text.encode(errors="replace")) - dense) / 3)


def whole_text(call: ModelCall) -> str:
    return f"{call.system}\n\n{call.prompt}" if call.system else call.prompt


def pause(stop: threading.Event, seconds: float) -> None:
    """Sleep, unless the run is stopping."""
    if stop.wait(seconds):
        raise RunFailure("The run stopped before the author replied. The same command resumes it.")


def open_provider(settings: AuthorSettings, gateway: Gateway, stop: threading.Event) -> Provider:
    """Check the key and the destination, and send nothing. Setting `stop` ends any call with RunFailure."""
    return provider_class(settings.kind)(settings, gateway, stop)
