"""What searches will send to a language model and what that may cost, worked out before anything leaves."""

from collections.abc import Sequence
from dataclasses import dataclass

from signsmith.agents import prompting
from signsmith.agents.graph_runner import MAX_PASSAGES
from signsmith.agents.language_model import PROGRAM_TOKENS
from signsmith.agents.providers.base import estimate_tokens
from signsmith.agents.providers.prices import dollars
from signsmith.agents.turns import Turn
from signsmith.cohort.concepts import Targets
from signsmith.evidence.support.design import DesignChecker
from signsmith.search.literature import own_passages
from signsmith.search.signs import brief_for
from signsmith.storage import Record
from signsmith.study.settings import Study

# Typical sizes, in tokens.
RESULTS_OF_A_PROGRAM, RESULT_OF_A_GENOME, PASSAGE, QUERIES = 900, 400, 220, 300


class Estimate(Record):
    """What a job would send to its author, and the most that it may spend."""

    author: str
    destination: str | None
    calls: int
    input_tokens: int
    output_tokens: int
    dollars: float | None  # None where the price is unknown
    dollars_limit: float
    tokens_limit: int
    messages: list[str]  # the first round's; later rounds add the author's own programs and their feedback


@dataclass(frozen=True)
class SearchCalls:
    """The calls of one search. Passages come from the user's own literature; a live search would add others."""

    author: str
    tokens: list[tuple[int, int]]  # in and out, for each call
    messages: list[str]


def estimate_cost(study: Study, searches: Sequence[SearchCalls], budgets: int = 1) -> Estimate:
    """For searches by the study's author that have this many of its `budgets` between them."""
    calls = [call for search in searches for call in search.tokens]
    prices = {call: dollars(study.author, *call) for call in set(calls)}
    return Estimate(
        author=searches[0].author,
        destination=study.author.server,
        calls=len(calls),
        input_tokens=sum(sent for sent, _ in calls),
        output_tokens=sum(received for _, received in calls),
        dollars=None if None in prices.values() else round(sum(prices[call] or 0 for call in calls), 2),
        dollars_limit=budgets * study.budget.dollars,
        tokens_limit=budgets * study.budget.tokens,
        messages=searches[0].messages,
    )


def sign_calls(study: Study, classes: tuple[str, ...]) -> SearchCalls:
    if not study.uses_language_model:
        return SearchCalls(study.author_label, [], [])
    brief, system, seconds = (
        brief_for(study, classes, "fold-1"),
        prompting.system_prompt(),
        study.sandbox.seconds_per_image,
    )
    turn = Turn(brief=brief, round=1)
    asking = estimate_tokens(system + prompting.queries_prompt(turn))
    writing = (
        estimate_tokens(system + prompting.programs_prompt(turn, seconds)) + brief.grounded * MAX_PASSAGES * PASSAGE
    )
    written, results, tokens = brief.programs * PROGRAM_TOKENS, brief.programs * RESULTS_OF_A_PROGRAM, []
    for earlier in range(brief.rounds):
        tokens += [(asking + bool(earlier) * results, QUERIES)] * brief.grounded
        tokens += [(writing + bool(earlier) * written + earlier * results, written)]
    turn = Turn(brief=brief, round=1, passages=tuple(own_passages(study, classes, lambda it: it.search([study.task]))))
    prompts = [prompting.queries_prompt(turn)] * brief.grounded + [prompting.programs_prompt(turn, seconds)]
    return SearchCalls(study.author_label, tokens, [f"{system}\n\n{prompt}" for prompt in prompts])


def genome_calls(study: Study, targets: Targets) -> SearchCalls:
    from signsmith.agents.genomes.graph import FIRST_QUERIES, PASSAGES, REPLY_TOKENS
    from signsmith.agents.genomes.prompting import genomes_prompt, system_prompt
    from signsmith.search import genomes

    if not study.uses_language_model:
        return SearchCalls(genomes.author_label(study), [], [])
    brief, system, queries = genomes.brief_for(study, targets, "fold-1"), system_prompt(), [*FIRST_QUERIES, study.task]
    fixed = estimate_tokens(system + genomes_prompt(brief, 1, [], [])) + brief.grounded * 2 * PASSAGES * PASSAGE
    tokens = [(fixed + earlier * brief.genomes * RESULT_OF_A_GENOME, REPLY_TOKENS) for earlier in range(brief.rounds)]
    found = own_passages(study, targets.names, lambda it: it.search(queries, PASSAGES), DesignChecker())
    prompt = genomes_prompt(brief, 1, [each.model_dump(mode="json") for each in found], [])
    return SearchCalls(genomes.author_label(study), tokens, [f"{system}\n\n{prompt}"])
