from concurrent.futures import ThreadPoolExecutor
from typing import get_args

import pytest
from support.model_servers import Answer, Failure, Raw, event

from signsmith.agents.providers.base import MAX_REPLY_BYTES, estimate_tokens
from signsmith.agents.providers.openai import OpenAIProvider
from signsmith.errors import InputError

PROGRAM = "def extract(image):\n    return {'größe_µm': 1.0}  # 皮膚 🙂\n"


def test_a_reply_arrives_whole_and_its_call_is_recorded_first(bench, kind):
    seen = []
    server = bench.serve(kind, lambda prompt: seen.extend(bench.recorded()) or Answer(PROGRAM, usage=(31, 17)))
    provider = bench.open(server)
    assert bench.ask(provider).model_dump() == {
        "text": PROGRAM,
        "stop": "complete",
        "input_tokens": 31,
        "output_tokens": 17,
        "tokens_estimated": False,
        "model": "some-model-served",
    }
    assert [(call["destination"], call["prompt"]) for call in seen] == [(server.url, "Write signs.")]
    body = server.requests[0].json
    assert body.get("system", body["messages"][0]["content"]) == "Be brief."
    assert body["max_tokens"] == 500 and body["stream"] is True
    assert not {"temperature", "store", "max_completion_tokens"} & set(body)
    assert not provider.paid


def test_a_temperature_of_zero_is_sent(bench, kind):
    server = bench.serve(kind, "ok")
    bench.ask(bench.open(server, temperature=0))
    assert server.requests[0].json["temperature"] == 0


def test_openai_is_told_not_to_store(bench, monkeypatch):
    server = bench.serve("openai", "ok")
    monkeypatch.setattr(OpenAIProvider, "default_url", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789")
    bench.ask(bench.open(server))
    body = server.requests[0].json
    assert body["store"] is False and body["max_completion_tokens"] == 500 and "max_tokens" not in body


def test_azure_gets_its_version_and_key_header(bench, monkeypatch):
    server = bench.serve("openai", "ok", key="azure-0123456789")
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-0123456789")
    url = server.url.replace("/v1", "/openai/deployments/signs")
    bench.ask(bench.open(server, base_url=url, azure_api_version="2024-10-21", key_variable="AZURE_OPENAI_API_KEY"))
    (request,) = server.requests
    assert request.path == "/openai/deployments/signs/chat/completions?api-version=2024-10-21"
    assert "authorization" not in request.headers and request.json["max_completion_tokens"] == 500


@pytest.mark.parametrize(
    ("answer", "stop"),
    [
        (Answer("def ex", "cut"), "cut"),
        (Answer("", "cut"), "cut"),
        (Answer("I cannot.", "refused"), "refused"),
        (Answer("def ex", None), "malformed"),
        (Answer("def ex", "a_new_reason"), "malformed"),
        (Answer(" \n"), "malformed"),
    ],
)
def test_an_unfinished_reply_is_never_complete(bench, kind, answer, stop):
    server = bench.serve(kind, answer)
    completion = bench.ask(bench.open(server))
    assert (completion.stop, completion.text, len(server.requests)) == (stop, answer.text, 1)


def test_only_the_end_of_a_turn_completes_among_anthropics_stop_reasons(bench):
    from anthropic.types import StopReason

    from signsmith.agents.providers.anthropic import STOPS

    assert set(STOPS) == set(get_args(StopReason))
    provider = bench.open(bench.serve("anthropic", lambda reason: Answer("text", reason)))
    assert [reason for reason in STOPS if bench.ask(provider, reason).stop == "complete"] == ["end_turn"]


def test_openais_other_refusals(bench):
    in_reply = event({"choices": [{"delta": {"refusal": "No."}, "finish_reason": "stop"}]})
    provider = bench.open(bench.serve("openai", Raw(in_reply), Failure(400, "filtered", "content_filter")))
    assert [bench.ask(provider).stop, bench.ask(provider).stop] == ["refused", "refused"]


def test_garbage_is_malformed(bench, kind):
    shapes = [[], 7, None, {}, {"type": "content_block_delta", "delta": 3, "choices": [3]}, {"choices": {"a": 1}}]
    shapes.append({"type": "message_delta", "delta": {"stop_reason": []}, "choices": [{"delta": {"content": 3}}]})
    replies = [Raw(event(shape, "content_block_delta")) for shape in shapes] + [
        Raw(b"<html>Sign in</html>", "text/html"),
        Raw(b""),
        Raw(b"\xff\xfe\x00\n\n"),
        Raw(b'event: message_start\ndata: {"cut\n\n'),
        Raw(b"event: message_start\ndata: " + b"[" * 100_000 + b"\n\n"),
    ]
    provider = bench.open(bench.serve(kind, *replies))
    assert [bench.ask(provider).stop for _ in replies] == ["malformed"] * len(replies)


@pytest.mark.parametrize("usage", [False, (0, 0), (-5, -5)])
def test_missing_counts_are_estimated_and_marked(bench, kind, usage):
    completion = bench.ask(bench.open(bench.serve(kind, Answer(PROGRAM, usage=usage))))
    assert completion.stop == "complete" and completion.tokens_estimated
    assert completion.output_tokens == estimate_tokens(PROGRAM) and completion.input_tokens > 0


def test_thinking_that_only_the_total_shows_counts_as_output(bench):
    usage = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 112}
    reply = Raw(event({"choices": [{"delta": {"content": "ok"}, "finish_reason": "stop"}], "usage": usage}))
    assert bench.ask(bench.open(bench.serve("openai", reply))).output_tokens == 102


def test_reasoning_in_a_field_or_a_part_of_its_own_is_not_read(bench):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "a draft"}]}
    deltas = [{"reasoning_content": "a draft"}, {"reasoning": "a draft"}, {"content": [thought]}]
    deltas += [{"content": [thought, {"type": "text", "text": "the "}]}, {"content": "answer"}]
    events = b"".join(event({"choices": [{"delta": delta, "finish_reason": "stop"}]}) for delta in deltas)
    assert bench.ask(bench.open(bench.serve("openai", Raw(events)))).text == "the answer"


def test_a_reply_is_capped(bench, kind):
    at_limit, endless_line = "é" * (MAX_REPLY_BYTES // 2), Raw(b"data: " + b"x" * 3 * MAX_REPLY_BYTES)
    provider = bench.open(bench.serve(kind, at_limit, "x" + at_limit, endless_line))
    completions = [bench.ask(provider) for _ in range(3)]
    assert [completion.stop for completion in completions] == ["complete", "cut", "cut"]
    assert len(completions[1].text.encode()) <= MAX_REPLY_BYTES


def test_a_silently_shortened_prompt_fails_with_the_fix(bench):
    prompt = "Measure the asymmetry of pigmentation. " * 600  # 3,000 words
    provider = bench.open(bench.serve("openai", *(Answer("ok", usage=(read, 1)) for read in (1500, 4096, 4300))))
    for read in (1500, 4096):
        with pytest.raises(InputError, match=rf"only {read} tokens.*OLLAMA_CONTEXT_LENGTH"):
            bench.ask(provider, prompt)
    assert bench.ask(provider, prompt).stop == "complete"


def test_threads_get_their_own_replies(bench, kind):
    provider = bench.open(bench.serve(kind, lambda prompt: prompt * 20))
    prompts = [f"fold {number} " for number in range(16)]
    with ThreadPoolExecutor(8) as pool:
        texts = list(pool.map(lambda prompt: bench.ask(provider, prompt).text, prompts))
    assert texts == [prompt * 20 for prompt in prompts]
    assert len(bench.recorded()) == 16
