"""Whether a night searches, and what it may spend."""

from importlib import metadata

from signsmith.agents.providers.prices import dollars
from signsmith.agents.spending import SHORTEST_USEFUL_REPLY
from signsmith.boundary.ledger import Ledger
from signsmith.jobs.refine.image_cache import file_stamp
from signsmith.jobs.refine.journal import History
from signsmith.programs.linking import toolkit_digest
from signsmith.reports.digest import Spending, spent_since
from signsmith.storage import canonical_json, sha256
from signsmith.study.settings import Study

SPENT = "The budget for the night or the month is spent, so no language model was asked."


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


def search_inputs(study: Study, history: History, date: str) -> str:
    """A search with the same inputs as the last would offer nothing new. What is online may change by the day."""
    literature = study.evidence.literature
    files = [*(sorted(literature.rglob("*")) if literature else []), *([study.program] if study.program else [])]
    changes_daily = study.uses_language_model or not (study.network.offline or study.ungrounded)
    known = [
        study.author_label,
        history.last("intake").get("classes"),
        len(history.all("retraction")),
        metadata.version("signsmith"),
    ]
    return sha256(canonical_json([known, toolkit_digest(), list(map(file_stamp, files)), changes_daily and date]))


def spent_in(ledger: Ledger) -> Spending:
    replies = [entry.data for entry in ledger.of_kind("reply")]
    return Spending(
        calls=len(replies),
        tokens=sum(each["completion"]["input_tokens"] + each["completion"]["output_tokens"] for each in replies),
        dollars=sum(each["dollars"] or 0 for each in replies),
    )
