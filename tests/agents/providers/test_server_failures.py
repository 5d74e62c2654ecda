import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Lock, Timer

import pytest
from support.model_servers import Answer, Failure, Raw, Silence

from signsmith.agents.providers.server import ATTEMPTS, COSTLY_ATTEMPTS, FIRST_PAUSE_SECONDS
from signsmith.errors import InputError, RunFailure

PASSING = [
    Failure(429),
    Failure(500, headers={}),
    Failure(529, "Overloaded", "overloaded_error"),
    Raw(b"<html>Bad gateway</html>" * 100_000, "text/html", 502),
    Silence(drop=True),
    Answer("half a rep", then="drop"),
    Answer("half a rep", then="overloaded"),
]


@pytest.mark.parametrize("failure", PASSING)
def test_a_passing_failure_is_retried_and_each_attempt_recorded(bench, kind, failure):
    server = bench.serve(kind, failure, failure, "whole")
    completion = bench.ask(bench.open(server))
    assert (completion.text, completion.stop, len(server.requests)) == ("whole", "complete", 3)
    assert [call["feedback_bits"] for call in bench.recorded()] == [40, 0, 0]


@pytest.mark.parametrize(
    ("failure", "cause"),
    [(Failure(429), "rate limit"), (Failure(503, "down\x1b[2J"), r"503: down \[2J"), (Silence(), "timed out")],
)
def test_a_lasting_failure_ends_the_run_resumably(bench, kind, failure, cause):
    server = bench.serve(kind, failure)
    with pytest.raises(RunFailure, match=rf"{cause}.*same command resumes"):
        bench.ask(bench.open(server, timeout_seconds=0.05 if failure == Silence() else 60))
    assert len(bench.recorded()) == (COSTLY_ATTEMPTS if failure == Silence() else ATTEMPTS)


def gemini(quota):
    details = [{"violations": [{"quotaId": f"GenerateRequests{quota}PerProjectPerModel"}]}, {"retryDelay": "47s"}]
    error = {"code": 429, "message": "You exceeded your current quota, please check your plan.", "details": details}
    return Raw(json.dumps([{"error": error}]).encode(), "application/json", 429)


@pytest.fixture
def pauses(bench, monkeypatch):
    """The real back-off, on a clock that only adds up."""
    waited = []
    monkeypatch.setattr("signsmith.agents.providers.server.FIRST_PAUSE_SECONDS", FIRST_PAUSE_SECONDS)
    monkeypatch.setattr("signsmith.agents.providers.server.pause", lambda stop, seconds: waited.append(seconds))
    return waited


@pytest.mark.parametrize(
    ("refusal", "seconds"),
    [
        (Failure(429, headers={}), 120),
        (Failure(429, headers={"Retry-After": "1"}), 120),
        (Failure(429, headers={"Retry-After": "soon"}), 120),
        (gemini("PerMinute"), 120),
    ],
)
def test_backing_off_outlasts_a_minutes_quota(bench, kind, pauses, refusal, seconds):
    server = bench.serve(kind, lambda _: "ok" if sum(pauses) > seconds else refusal)
    assert bench.ask(bench.open(server)).text == "ok"


@pytest.mark.parametrize(
    ("refusal", "seconds"), [(Failure(429, headers={"Retry-After": "300"}), 300), (gemini("PerMinute"), 47)]
)
def test_the_wait_that_a_server_asks_for_is_kept(bench, kind, pauses, refusal, seconds):
    bench.ask(bench.open(bench.serve(kind, refusal, "ok")))
    assert sum(pauses) == pytest.approx(seconds)


def test_an_address_where_nothing_listens_is_given_up_sooner(bench, pauses):
    with socket.socket() as unheard, pytest.raises(RunFailure, match=r"author\.base_url"):
        unheard.bind(("127.0.0.1", 0))
        bench.ask(bench.open(name="openai:any", base_url=f"http://127.0.0.1:{unheard.getsockname()[1]}"))
    assert sum(pauses) < 60


@pytest.mark.parametrize("queues", [True, False])
def test_a_server_that_takes_one_request_at_a_time_answers_twelve(bench, kind, queues, monkeypatch):
    """The last in line waits for longer than the time-out, or is turned away more often than there are attempts."""
    monkeypatch.setattr("signsmith.agents.providers.server.FIRST_PAUSE_SECONDS", 0.005)
    slot = Lock()

    def one_at_a_time(prompt):
        if not slot.acquire(blocking=queues):
            return Failure(503, "busy", headers={})
        time.sleep(0.25)
        slot.release()
        return prompt

    server = bench.serve(kind, one_at_a_time)
    provider, prompts = bench.open(server, timeout_seconds=2), [f"fold {number}" for number in range(12)]
    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(lambda prompt: bench.ask(provider, prompt).text, prompts)) == prompts
    assert len(server.requests) == 12 if queues else len(server.requests) > 12


def test_a_request_that_is_given_up_frees_the_server(bench, kind):
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        provider = bench.open(name=f"{kind}:any", base_url=f"http://127.0.0.1:{listener.getsockname()[1]}")
        asked = pool.submit(bench.ask, provider)
        with listener.accept()[0] as connection:
            connection.settimeout(60)
            bench.stop.set()
            while connection.recv(1 << 16):  # raises if the client never hangs up
                pass
        assert isinstance(asked.exception(), RunFailure)


def test_nothing_is_sent_again_once_the_run_is_winding_down(bench, kind):
    server = bench.serve(kind, lambda _: provider.winding_down.set() or Failure(429, headers={"Retry-After": "60"}))
    provider = bench.open(server)
    with pytest.raises(RunFailure, match="run stopped"):
        bench.ask(provider)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("failure", "error", "message"),
    [
        (Failure(401), InputError, "wants a key.*key_variable"),
        (Failure(404, "no such model", "model_not_found"), InputError, "does not know the model some-model"),
        (Failure(400, "temperature is unsupported"), InputError, "temperature is unsupported"),
        (Failure(429, "You exceeded your quota", "insufficient_quota"), RunFailure, "no quota or credit"),
        (Failure(400, "Your credit balance is too low"), RunFailure, "no quota or credit"),
        (Failure(402, "Use fewer max_tokens: you can only afford 3919."), RunFailure, "no quota or credit"),
        (gemini("PerDay"), RunFailure, "no quota left for today"),
        (Failure(429, headers={"Retry-After": "86400"}), RunFailure, "wait of 1,440 minutes"),
        (Failure(429, headers={"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}), RunFailure, "asks for a wait"),
        (Failure(402), RunFailure, "no quota or credit"),
    ],
)
def test_what_a_retry_cannot_mend_is_named_at_once(bench, kind, failure, error, message):
    server = bench.serve(kind, failure)
    with pytest.raises(error, match=message):
        bench.ask(bench.open(server))
    assert len(server.requests) == 1


@pytest.mark.parametrize("reply", [Silence(), Answer("def", then="stall"), Failure(429, headers={"Retry-After": "60"})])
def test_stopping_ends_waiting_streaming_and_backing_off(bench, kind, reply):
    server = bench.serve(kind, lambda prompt: Timer(0.1, bench.stop.set).start() or reply)
    provider = bench.open(server)
    for _ in range(2):
        with pytest.raises(RunFailure, match="run stopped"):
            bench.ask(provider)
    assert len(server.requests) == len(bench.recorded()) == 1
