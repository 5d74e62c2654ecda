"""The manual's example of a new provider, from a study's setting to a recorded reply."""

import json

import pytest
from support.dropping import dropped_in
from support.literature_server import forbid_other_hosts
from support.model_servers import Failure, Raw

from signsmith.agents.budget import Budget
from signsmith.agents.providers import provider_class
from signsmith.agents.providers.settings import AuthorSettings
from signsmith.agents.spending import Caller
from signsmith.boundary.ledger import Ledger
from signsmith.errors import InputError, RunFailure

ANSWER = Raw(json.dumps({"text": "Signs.", "finished": True}).encode(), "application/json")


@pytest.fixture
def server(bench, tmp_path, monkeypatch):
    forbid_other_hosts(monkeypatch)
    server, replies = bench.serve("openai", ""), iter([Failure(503), ANSWER])
    server.reply_to = lambda request: next(replies)
    with dropped_in("signsmith.agents.providers", "authors.md", "acme", tmp_path):
        monkeypatch.setattr(provider_class("acme"), "default_url", server.url)
        monkeypatch.setenv("ACME_API_KEY", "acme-0123456789")
        yield server


def test_it_is_named_retried_and_recorded(bench, server):
    provider = bench.open(name="Acme")
    caller = Caller(provider, provider.settings, Ledger(bench.folder / "replies"), Budget(), "final", 1)
    reply = caller.ask("round-1", "Be brief.", "Write signs.", 0)
    assert (reply.text, reply.stop, reply.model) == ("Signs.", "complete", "acme-1")
    assert [call["prompt"] for call in bench.recorded()] == [each.json["prompt"] for each in server.requests]
    assert [each.headers["authorization"] for each in server.requests] == ["Bearer acme-0123456789"] * 2


def test_mistakes_name_it(bench, server, monkeypatch):
    with pytest.raises(ValueError, match="acme:MODEL"):
        AuthorSettings(name="acne")
    monkeypatch.delenv("ACME_API_KEY")
    with pytest.raises(InputError, match="ACME_API_KEY is not set"):
        bench.open(name="acme")


def test_the_gateway_stops_what_it_has_not_recorded(bench, server):
    with pytest.raises(RunFailure, match="unrecorded"):
        bench.open(name="acme").http.post(server.url)
    assert not server.requests
