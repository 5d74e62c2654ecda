"""Calls to a language model that keep within the budget and are never paid for twice."""

from signsmith.agents.budget import Budget
from signsmith.agents.providers.base import Completion, Provider, estimate_tokens, whole_text
from signsmith.agents.providers.prices import dollars
from signsmith.agents.providers.settings import AuthorSettings
from signsmith.boundary.feedback import TIMING_BITS
from signsmith.boundary.ledger import Ledger
from signsmith.boundary.messages import ModelCall
from signsmith.errors import BudgetSpent

SHORTEST_USEFUL_REPLY = 1000  # tokens


class Caller:
    """One search's calls. Each search has an equal share of the budget, so none depends on how fast another runs."""

    def __init__(
        self, provider: Provider, settings: AuthorSettings, ledger: Ledger, budget: Budget, search: str, searches: int
    ) -> None:
        self._provider, self._settings, self._ledger, self._search = provider, settings, ledger, search
        self._tokens, self._dollars = budget.tokens / searches, budget.dollars / searches

    def ask(
        self, step: str, system: str, prompt: str, feedback_bits: int, longest_reply: int | None = None
    ) -> Completion:
        if recorded := self._ledger.find("reply", step):
            return Completion.model_validate(recorded.data["completion"])
        call = ModelCall(
            destination=self._provider.destination,
            model=self._provider.model,
            search=self._search,
            step=step,
            system=system,
            prompt=prompt,
            feedback_bits=feedback_bits + TIMING_BITS,
        )
        longest = min(longest_reply or self._settings.max_output_tokens, self._settings.max_output_tokens)
        completion = self._provider.complete(call, self._affordable(estimate_tokens(whole_text(call)), longest))
        price = dollars(self._settings, completion.input_tokens, completion.output_tokens)
        record = {"search": self._search, "completion": completion.model_dump(), "dollars": price}
        self._ledger.append("reply", record, key=step)
        return completion

    def _affordable(self, input_tokens: int, longest: int) -> int:
        """The longest reply that cannot overrun a budget."""
        replies = [entry.data for entry in self._ledger.of_kind("reply") if entry.data["search"] == self._search]
        used = sum(each["completion"]["input_tokens"] + each["completion"]["output_tokens"] for each in replies)
        money = self._dollars - sum(each["dollars"] or 0 for each in replies)
        shortest, reply = min(SHORTEST_USEFUL_REPLY, longest), min(longest, int(self._tokens - used - input_tokens))
        if reply < shortest:
            raise BudgetSpent("The budget of tokens is spent.")
        while (dollars(self._settings, input_tokens, reply) or 0) > money:
            reply = reply * 9 // 10
            if reply < shortest or not reply:
                raise BudgetSpent("The budget of money is spent.")
        return reply
