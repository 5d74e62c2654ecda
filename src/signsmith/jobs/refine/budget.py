"""What a night may spend."""

from signsmith.agents.providers.prices import dollars
from signsmith.agents.spending import SHORTEST_USEFUL_REPLY
from signsmith.boundary.ledger import Ledger
from signsmith.reports.digest import Spending, spent_since
from signsmith.runs.refinement import History
from signsmith.study.settings import Study


def tonights_study(study: Study, history: History, date: str) -> Study:
    """With the rounds of a night, and with what is left of the day's and the month's budgets."""
    budget, limits = study.budget, study.refine
    today, month = spent_since(history, date), spent_since(history, date[:7])
    left = {
        "rounds": max(limits.rounds, 1) if history.champion else budget.rounds,
        "tokens": max(min(budget.tokens - today.tokens, limits.monthly_tokens - month.tokens), 0),
        "dollars": max(min(budget.dollars - today.dollars, limits.monthly_dollars - month.dollars), 0),
    }
    # Waiting for an exchange's reply would hold the lock through the nights to come.
    waits = study.author.wait and "wait" in study.author.model_fields_set
    author = study.author.model_copy(update={"wait": waits})
    return study.model_copy(update={"budget": budget.model_copy(update=left), "author": author})


def can_pay(study: Study) -> bool:
    is_affordable = (dollars(study.author, 0, SHORTEST_USEFUL_REPLY) or 0) <= study.budget.dollars
    return is_affordable and study.budget.tokens > SHORTEST_USEFUL_REPLY


def spent_in(ledger: Ledger) -> Spending:
    replies = [entry.data for entry in ledger.of_kind("reply")]
    return Spending(
        calls=len(replies),
        tokens=sum(each["completion"]["input_tokens"] + each["completion"]["output_tokens"] for each in replies),
        dollars=sum(each["dollars"] or 0 for each in replies),
    )
