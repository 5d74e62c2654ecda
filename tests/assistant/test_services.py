import json

import pytest
from support.assistant_library import pdf
from support.assistant_servers import JsonServer, qdrant_script
from support.model_servers import OpenAIServer

from signsmith.assistant.assistant import Assistant
from signsmith.assistant.consent import ConsentRequired
from signsmith.assistant.indexing import build_index
from signsmith.assistant.settings import AssistantSettings
from signsmith.boundary.ledger import read_entries
from signsmith.errors import InputError, RunFailure

pytestmark = pytest.mark.usefixtures("models")
QUESTION = "How is scabies treated?"


def reversing(method, request):
    return {"results": [{"index": at, "relevance_score": at / 100} for at in range(len(request.json["documents"]))]}


def agreeing(call):
    """What a user interface does: show each preview, and go on with its digests."""
    shown = []
    while True:
        try:
            return call(consent=[message.digest for message in shown]), shown
        except ConsentRequired as need:
            shown += need.outgoing


def test_cohere_and_then_the_model_each_need_consent(index, monkeypatch):
    monkeypatch.setenv("RANK_KEY", "private-key")
    with JsonServer(reversing) as cohere, OpenAIServer(lambda prompt: "NOT COVERED") as model:
        settings = AssistantSettings(
            cohere={"url": cohere.url, "key_variable": "RANK_KEY"}, models=[{"name": "openai:m", "base_url": model.url}]
        )
        with Assistant(index, settings) as assistant:
            previewed = assistant.preview(QUESTION)
            assert not cohere.requests
            _, shown = agreeing(lambda consent: assistant.ask(QUESTION, consent=consent))
    (request,) = cohere.requests
    assert [message.destination for message in shown] == [cohere.url, model.url] and shown[:1] == previewed
    assert request.path == "/v2/rerank" and request.json == json.loads(shown[0].text)
    assert request.headers["authorization"] == "Bearer private-key" and b"secret" not in request.body
    first = json.loads(model.requests[0].prompt)["passages"][0]["text"]
    assert first in " ".join(request.json["documents"][-1].split())
    assert [entry.data["type"] for entry in read_entries(index / "ledger.jsonl")] == ["service_call", "model_call"]
    assert "private-key" not in (index / "ledger.jsonl").read_text()


@pytest.mark.parametrize(
    ("reply", "error", "words"),
    [
        (401, InputError, "refused the key"),
        (429, RunFailure, "busy"),
        (b"<html>", RunFailure, "documented form"),
        ({"results": [{"index": 99, "relevance_score": 1}]}, RunFailure, "documented form"),
    ],
)
def test_a_services_failure_is_named_and_its_vendors_key_stays_home(index, monkeypatch, reply, error, words):
    monkeypatch.setenv("COHERE_API_KEY", "vendor-key")
    with JsonServer(lambda method, request: reply) as cohere, pytest.raises(error, match=words):
        Assistant(index, AssistantSettings(cohere={"url": cohere.url}, trusted=[cohere.url])).ask(QUESTION)
    assert "authorization" not in cohere.requests[0].headers


def test_llamaparse_gets_a_pdf_once_without_its_name(library, index, monkeypatch):
    monkeypatch.setattr("signsmith.assistant.services.POLL_SECONDS", 0)
    pages = ["# Skin atlas\n## Vitiligo\nVitiligo causes white patches.", "Tacrolimus ointment may restore colour."]
    markdown = {"pages": [{"page_number": at, "markdown": text} for at, text in enumerate(pages, 1)]}
    replies = [
        {"id": "job-1"},
        {"job": {"status": "FAILED"}},
        {"id": "job-2"},
        {"job": {"status": "RUNNING"}},
        {"job": {"status": "COMPLETED"}, "markdown": markdown},
    ]
    (library / "secret-1.pdf").write_bytes(pdf("unreadable"))
    (library / "secret-2.pdf").write_bytes(pdf("scanned"))
    with JsonServer(lambda method, request: replies.pop(0)) as parser:
        settings = AssistantSettings(llamaparse={"url": parser.url})
        summary, shown = agreeing(lambda consent: build_index(library, index, settings, consent=consent))
        (library / "secret-1.pdf").unlink()
        build_index(library, index, settings)
    assert len(shown) == 2 and summary.skipped == {"secret-1.pdf": "LlamaParse could not read it."}
    assert len(parser.requests) == 5 and pdf("scanned") in parser.requests[2].body
    assert not any(b"secret" in request.body for request in parser.requests)
    passage = Assistant(index).retrieve("tacrolimus")[0]
    assert (passage.title, passage.section, passage.page) == ("Skin atlas", "Skin atlas > Vitiligo", 2)


def test_a_qdrant_server_holds_the_passages_and_every_request_is_recorded(library, tmp_path):
    index = tmp_path / "index"
    with JsonServer(qdrant_script()) as qdrant:
        settings = AssistantSettings(qdrant={"url": qdrant.url}, network={"offline": True})
        build_index(library, index, settings)
        (library / "secret-warts.md").unlink()
        assert build_index(library, index, settings).embedded == 0
        with Assistant(index, settings) as assistant:
            assert assistant.ask(QUESTION).sources[0].title == "Scabies"
    assert sum("points/delete" in request.path for request in qdrant.requests) == 1
    assert len(read_entries(index / "ledger.jsonl")) == len(qdrant.requests)
    assert not any(b"secret" in request.body for request in qdrant.requests)
    with pytest.raises(InputError, match="on the Qdrant server"):
        Assistant(index)


def test_a_qdrant_server_elsewhere_needs_consent(library, tmp_path, monkeypatch):
    monkeypatch.setattr("signsmith.assistant.qdrant.is_loopback", lambda url: False)
    with JsonServer(qdrant_script()) as qdrant:
        settings = AssistantSettings(qdrant={"url": qdrant.url})
        with pytest.raises(ConsentRequired) as need:
            build_index(library, tmp_path / "index", settings)
        assert not qdrant.requests
        build_index(library, tmp_path / "index", settings, consent=need.value.outgoing[0].digest)
        sent = len(qdrant.requests)
        assert [message.text for message in Assistant(tmp_path / "index", settings).preview(QUESTION)] == [QUESTION]
        assert len(qdrant.requests) == sent
