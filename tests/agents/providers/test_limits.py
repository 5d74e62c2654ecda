"""The cap on a reply, against servers that word their limits as real ones do."""

import re

import pytest
from support.model_servers import Answer, Failure
from support.programs import PLAIN, reply

from signsmith.agents.budget import Budget
from signsmith.agents.language_model import LanguageModelAuthor
from signsmith.agents.providers.limits import NoRoom
from signsmith.agents.spending import Caller
from signsmith.agents.turns import Brief, Turn
from signsmith.boundary.ledger import Ledger
from signsmith.errors import RunFailure

PROMPT, READ = "Write signs for melanoma. " * 400, 2400
BRIEF = Brief(
    search="final", task="a or b", classes=("a", "b"), rounds=3, programs=4, grounded=False, pooled=True, toolkit=True
)
ON_OUTPUT = [
    (400, "max_tokens is too large: {cap}. This model supports at most 16384 completion tokens."),
    (400, "max_tokens: {cap} > 16384, which is the maximum allowed number of output tokens for claude-4-20250514"),
    (400, "Invalid max_tokens value, the valid range of max_tokens is [1, 16384]"),
    (400, "maxOutputTokens value of {cap} but the supported range is from 1 (inclusive) to 16385 (exclusive)"),
    (402, "This request requires more credits, or fewer max_tokens. You asked for {cap}, but can only afford 16384."),
    (422, "max_tokens is too high"),
]
ON_BOTH = [
    (400, "maximum context length is 16384 tokens. You requested {both} tokens (2400 in the messages, {cap} in the"),
    (400, "maximum context length is 16384 tokens. You requested {cap} output tokens and at least 1001 input tokens"),
    (400, "max_tokens={cap} cannot be greater than max_model_len=max_total_tokens=16384."),
    (400, "input length and `max_tokens` exceed context limit: 2400 + {cap} > 16384, decrease input length"),
    (429, "Request too large for gpt in organization org-1 on tokens per min (TPM): Limit 16384, Requested {both}."),
    (413, "Request too large for model `m` on tokens per minute (TPM): Limit 16,384, Requested {both}"),
]


def limited(bench, kind, status, message, highest, answer="ok"):
    def script(prompt):
        cap = server.requests[-1].json["max_tokens"]
        return answer if cap <= highest else Failure(status, message.format(cap=cap, both=cap + READ))

    server = bench.serve(kind, script)
    return server


def author_for(bench, server, budget=None, **settings):
    provider = bench.open(server, **settings)
    caller = Caller(provider, provider.settings, Ledger(bench.folder / "replies"), budget or Budget(), "final", 1)
    return LanguageModelAuthor(caller, 1)


def asked(server):
    return [int(re.search(r"Write (\d+) program", each.prompt)[1]) for each in server.requests]


@pytest.mark.parametrize(("status", "message"), ON_OUTPUT + ON_BOTH)
def test_a_cap_that_is_refused_is_lowered_to_near_the_limit_and_stays_there(bench, kind, status, message):
    highest = 16384 - READ * ((status, message) in ON_BOTH)
    server = limited(bench, kind, status, message, highest, Answer("ok", usage=(READ, 1)))
    provider = bench.open(server)
    assert bench.ask(provider, PROMPT, cap=128_000).text == "ok"
    assert 0.85 * highest < server.requests[-1].json["max_tokens"] and len(server.requests) <= 4
    server.requests.clear()
    assert bench.ask(provider, PROMPT, cap=128_000).text == "ok" and len(server.requests) == 1


@pytest.mark.parametrize(
    "message",
    [
        "request (2400 tokens) exceeds the available context size (2048 tokens), try increasing it",
        "prompt is too long: 2400 tokens > 2048 maximum",
    ],
)
def test_a_prompt_that_leaves_no_room_is_sent_once(bench, kind, message):
    server = bench.serve(kind, Failure(400, message))
    provider = bench.open(server)
    for _ in range(2):
        with pytest.raises(NoRoom, match=r"2,048 tokens.*about 2,400.*--ctx-size"):
            bench.ask(provider, PROMPT)
    assert len(server.requests) == 1


@pytest.mark.parametrize(("written", "context"), [(4096 - READ, 4096), (4095 - READ, 4096), (2048, None), (777, None)])
def test_the_context_is_learned_from_a_reply_that_stops_at_its_end(bench, written, context):
    provider = bench.open(bench.serve("openai", Answer("def", "cut", (READ, written))))
    bench.ask(provider, PROMPT, cap=128_000)
    assert provider.limits.context == context


@pytest.mark.parametrize(("highest", "counts"), [(16384, [4, 4]), (8192, [4, 2]), (2048, [4, 1])])
def test_a_model_is_asked_for_as_many_programs_as_it_can_write(bench, highest, counts):
    server = limited(bench, "openai", 400, f"max_tokens must be at most {highest}", highest, reply(PLAIN))
    assert author_for(bench, server).programs(Turn(brief=BRIEF, round=1))
    assert asked(server) == counts


def test_the_budget_must_cover_the_thinking_that_the_model_has_shown(bench):
    server = bench.serve("openai", Answer(reply(PLAIN), usage=(6000, 30_000)))
    author = author_for(bench, server, Budget(tokens=60_000))
    author.programs(Turn(brief=BRIEF, round=1))
    for step in (author.queries, author.programs):
        with pytest.raises(RunFailure, match=r"Raise budget\.tokens"):
            step(Turn(brief=BRIEF, round=2))
    assert len(server.requests) == 1


def test_a_reply_that_filled_its_cap_with_nothing_is_bought_again_only_with_a_higher_cap(bench):
    server = bench.serve("openai", Answer("<think>", "cut", (6000, 8000)), reply(PLAIN))
    for _ in range(2):
        with pytest.raises(RunFailure, match="max_output_tokens"):
            author_for(bench, server, max_output_tokens=8000).programs(Turn(brief=BRIEF, round=1))
    for _ in range(2):
        assert author_for(bench, server).programs(Turn(brief=BRIEF, round=1))
    assert [each.json["max_tokens"] for each in server.requests] == [8000, 128_000]


def test_a_draft_is_not_kept_where_the_chat_template_opens_the_reasoning(bench):
    server = bench.serve("openai", "Hmm.</think>melanoma border", Answer(f"Try {reply(PLAIN)} No, I", "cut"))
    author, turn = author_for(bench, server), Turn(brief=BRIEF, round=1)
    assert (author.queries(turn), author.programs(turn)) == (["melanoma border"], [])


def test_a_block_without_signs_takes_no_programs_place(bench):
    server = bench.serve("openai", reply("def usage():\n    pass", *[PLAIN] * 4))
    assert all("area" in each for each in author_for(bench, server).programs(Turn(brief=BRIEF, round=1))[:4])
