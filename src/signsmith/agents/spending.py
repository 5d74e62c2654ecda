"""Calls to a language model that keep within the budget, and are never paid for twice or when sure to be cut."""

from typing import Any

from signsmith.agents.budget import Budget
from signsmith.agents.providers.base import Completion, Provider, estimate_tokens
from signsmith.agents.providers.limits import SHORTEST_USEFUL_REPLY, NoRoom
from signsmith.agents.providers.prices import dollars
from signsmith.agents.providers.settings import AuthorSettings
from signsmith.boundary.feedback import TIMING_BITS
from signsmith.boundary.ledger import Ledger
from signsmith.boundary.messages import ModelCall

FULL = 0.98  # of its cap; servers count a few tokens more or fewer


class Caller:
    """One search's calls. Each search has an equal share of the budget, so none depends on how fast another runs."""

    def __init__(
        self, provider: Provider, settings: AuthorSettings, ledger: Ledger, budget: Budget, search: str, searches: int
    ) -> None:
        self._provider, self._settings, self._ledger, self._search = provider, settings, ledger, search
        self._tokens, self._dollars = budget.tokens / searches, budget.dollars / searches

    def ask(
        self,
        step: str,
        system: str,
        prompt: str,
        feedback_bits: int,
        shortest: int = SHORTEST_USEFUL_REPLY,
        longest: int | None = None,
        again: bool = False,
    ) -> Completion:
        """The step's recorded reply, or a new one. Raises NoRoom if a reply of `shortest` tokens would be cut.

        `again` replaces a recorded reply, unless the cap that cut it would cut the next as well.
        """
        recorded = self.recorded(step)
        if recorded and not again:
            return recorded
        cap = self.room(system, prompt, shortest)
        cap, earlier = min(cap, longest or cap), self._replies(step)
        if recorded and self.filled_cap(step) and cap <= earlier[-1]["cap"]:
            return recorded
        call = ModelCall(
            destination=self._provider.destination,
            model=self._provider.model,
            search=self._search,
            step=_attempt(step, len(earlier)),
            system=system,
            prompt=prompt,
            feedback_bits=(0 if earlier else feedback_bits) + TIMING_BITS,
        )
        completion = self._provider.complete(call, cap, min(shortest, cap))
        price = dollars(self._settings, completion.input_tokens, completion.output_tokens)
        record = {"search": self._search, "completion": completion.model_dump(), "dollars": price, "cap": cap}
        self._ledger.append("reply", record, key=call.step)
        return completion

    def recorded(self, step: str) -> Completion | None:
        return Completion.model_validate(replies[-1]["completion"]) if (replies := self._replies(step)) else None

    def filled_cap(self, step: str) -> bool:
        """Whether the step's reply ended at the cap that it was given, and not at a limit of the server's."""
        reply = self._replies(step)[-1]
        return "cap" in reply and reply["completion"]["output_tokens"] >= FULL * reply["cap"]

    def remedy(self, step: str) -> str:
        """For a step whose reply was cut."""
        if not self.filled_cap(step):
            return "Give the model a longer context, or use one that thinks less or can write more."
        if self._replies(step)[-1]["cap"] >= self._settings.max_output_tokens:
            return "Raise author.max_output_tokens."
        return "Raise budget.dollars and budget.tokens, or give the model a longer context."

    def room(self, system: str, prompt: str, shortest: int) -> int:
        """The longest reply that overruns no budget or known limit. Raises NoRoom if that is under `shortest`."""
        replies = [entry.data for entry in self._ledger.of_kind("reply") if entry.data["search"] == self._search]
        used = sum(each["completion"]["input_tokens"] + each["completion"]["output_tokens"] for each in replies)
        money = self._dollars - sum(each["dollars"] or 0 for each in replies)
        sent, longest = estimate_tokens(f"{system}\n\n{prompt}"), self._settings.max_output_tokens
        shortest, reply = min(shortest, longest), min(longest, int(self._tokens - used - sent))
        if reply < shortest:
            raise NoRoom("The budget of tokens has too little left for a whole reply. Raise budget.tokens.")
        while (dollars(self._settings, sent, reply) or 0) > money:
            if reply == shortest:
                raise NoRoom("The budget of money has too little left for a whole reply. Raise budget.dollars.")
            reply = max(shortest, reply * 9 // 10)
        return self._provider.limits.fitted(reply, sent, shortest)

    def _replies(self, step: str) -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = []
        while entry := self._ledger.find("reply", _attempt(step, len(found))):
            found.append(entry.data)
        return found


def _attempt(step: str, earlier: int) -> str:
    return f"{step}-{earlier + 1}" if earlier else step
