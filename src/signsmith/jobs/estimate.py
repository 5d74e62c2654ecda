"""What a study will send and what it may cost, worked out before anything leaves."""

import tempfile
from pathlib import Path

from signsmith.agents import prompting
from signsmith.agents.graph import MAX_PASSAGES
from signsmith.agents.providers.base import estimate_tokens
from signsmith.agents.providers.prices import dollars
from signsmith.agents.turns import Turn
from signsmith.boundary.gateway import Gateway, NetworkSettings
from signsmith.boundary.ledger import Ledger
from signsmith.cohort.loading import load_cohort
from signsmith.cohort.splits import plan_folds
from signsmith.evidence.library import Library
from signsmith.search.signs import brief_for
from signsmith.storage import Record
from signsmith.study.settings import Study

# Typical sizes, in tokens.
PROGRAM, RESULTS_OF_A_PROGRAM, PASSAGE, QUERIES = 4000, 900, 220, 300


class Estimate(Record):
    author: str
    destination: str | None
    calls: int
    input_tokens: int
    output_tokens: int
    dollars: float | None  # None where the price is unknown
    dollars_limit: float
    tokens_limit: int
    messages: list[str]  # the first round's; later rounds add the author's own programs and their feedback


def estimate(study: Study) -> Estimate:
    """Sends nothing. Passages come from the user's own literature; a live search would add others like them."""
    cohort = load_cohort(study.cohort)
    searches = len(plan_folds(cohort, study.seed).folds) + 1
    turn = Turn(brief=brief_for(study, cohort.classes, "fold-1"), round=1)
    system, seconds = prompting.system_prompt(), study.sandbox.seconds_per_image
    asking = estimate_tokens(system + prompting.queries_prompt(turn))
    writing = (
        estimate_tokens(system + prompting.programs_prompt(turn, seconds))
        + turn.brief.grounded * MAX_PASSAGES * PASSAGE
    )
    written, results = turn.brief.programs * PROGRAM, turn.brief.programs * RESULTS_OF_A_PROGRAM
    calls = []
    for earlier in range(turn.brief.rounds * study.uses_language_model):
        calls += [(asking + bool(earlier) * results, QUERIES)] * turn.brief.grounded
        calls += [(writing + bool(earlier) * written + earlier * results, written)]
    prices = [dollars(study.author, *call) for call in calls]
    if calls and turn.brief.grounded and study.evidence.literature:
        with tempfile.TemporaryDirectory() as scratch:
            gateway = Gateway(Ledger(Path(scratch)), NetworkSettings(offline=True))
            passages = Library(study.evidence, gateway, task=study.task, classes=cohort.classes).search([study.task])
        turn = turn.model_copy(update={"passages": tuple(passages)})
    prompts = [prompting.queries_prompt(turn)] * turn.brief.grounded + [prompting.programs_prompt(turn, seconds)]
    return Estimate(
        author=study.author_label,
        destination=study.author.server,
        calls=searches * len(calls),
        input_tokens=searches * sum(call[0] for call in calls),
        output_tokens=searches * sum(call[1] for call in calls),
        dollars=None if None in prices else round(searches * sum(filter(None, prices)), 2),
        dollars_limit=study.budget.dollars,
        tokens_limit=study.budget.tokens,
        messages=[f"{system}\n\n{prompt}" for prompt in prompts if calls],
    )
