"""How long a reply a model can give. No list of models stays right, so this is learned from what its server says."""

import re
from dataclasses import dataclass

from signsmith.errors import BudgetSpent

SHORTEST_USEFUL_REPLY = 1000  # tokens
MARGIN = 64  # tokens that a chat template adds to a prompt
CONTEXT_STEP = 256  # llama.cpp pads its context to a multiple of this, and the usual sizes are multiples

_CAP = re.compile(r"(?i)max[_ ]?(?:completion|output|new)?[_ ]?tokens")
_TOO_HIGH = re.compile(r"(?i)too (?:large|high|big)|exceed|range|at most|less than|greater|maximum|fewer|[<>]")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_NUMBER = r"(?<![\w-])(?<!\d\.)(\d{3,9})(?![\w-])"
# A limit on the prompt and the reply together: the context, or a minute's tokens.
_SHARED = re.compile(
    r"(?i)(?:context (?:length|size|window)(?: is| of)?|max_model_len(?:=max_total_tokens)?|\d \+ \d+ >|tokens >"
    rf"|too large.*limit|`inputs` tokens.*<=)\W{{0,3}}{_NUMBER}"
)
_PROMPT = re.compile(
    rf"(?i)(?<!at least ){_NUMBER}(?: in the messages| input tokens| of text input| \+| `inputs`| tokens(?: >|\) exc))"
)


class NoRoom(BudgetSpent):
    """A reply would be cut, so none is asked for."""


@dataclass(frozen=True)
class TooHigh:
    """A server has refused a request for its size, which costs nothing."""

    said: str


def is_too_high(said: str) -> bool:
    return bool(_SHARED.search(_THOUSANDS.sub("", said)) or (_CAP.search(said) and _TOO_HIGH.search(said)))


@dataclass
class Limits:
    """Prompts are measured by `estimate_tokens`, and `scale` turns that into the server's count."""

    output: int | None = None
    context: int | None = None
    scale: float = 1.0

    def fitted(self, cap: int, prompt: int, shortest: int) -> int:
        """`cap`, within what is known. A model's own longest reply is used even if it is under `shortest`."""
        cap = min(cap, max(self.output or cap, SHORTEST_USEFUL_REPLY))
        if self.context is None:
            return cap
        read = round(prompt * self.scale)
        if (room := self.context - read - MARGIN) < min(shortest, cap):
            raise NoRoom(
                f"The server takes {self.context:,} tokens at once, which a prompt of about {read:,} and a whole reply "
                "would pass. Give the model a longer context (llama.cpp: --ctx-size; vLLM: --max-model-len; "
                "Ollama: OLLAMA_CONTEXT_LENGTH), or the account a higher limit."
            )
        return min(cap, room)

    def learn_from_refusal(self, said: str, cap: int, prompt: int, shortest: int) -> int:
        """Returns a lower cap to try."""
        said = _THOUSANDS.sub("", said)
        if shared := _SHARED.search(said):
            self.context = int(shared[1])
            if counted := _PROMPT.search(said):
                self.scale = int(counted[1]) / prompt
        elif lower := [number for number in map(int, re.findall(_NUMBER, said)) if number < cap]:
            self.output = max(lower) - ("exclusive" in said)
        if (fitted := self.fitted(cap, prompt, shortest)) == cap:  # it names no limit, or one that this request kept
            fitted = self.output = cap // 2
        if fitted < min(cap, max(shortest, SHORTEST_USEFUL_REPLY)):
            raise NoRoom(f"The server has no room for a whole reply ({said}).")
        return fitted

    def learn_from_reply(self, prompt: int, read: int, written: int, is_cut_early: bool) -> None:
        """llama.cpp and Ollama take any cap, and stop where the context ends."""
        self.scale = read / prompt
        beyond = (read + written + 2) % CONTEXT_STEP
        if is_cut_early and beyond <= 4 and written % CONTEXT_STEP:
            self.context = read + written + 2 - beyond
