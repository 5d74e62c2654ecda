import json
import os

import pytest
from support.assistant_library import SETTINGS
from support.model_servers import AnthropicServer, Failure, OpenAIServer
from support.model_servers import Answer

from signsmith.assistant.assistant import Assistant
from signsmith.assistant.consent import ConsentRequired
from signsmith.assistant.finding import Finding
from signsmith.assistant.settings import AssistantSettings
from signsmith.boundary.ledger import read_entries
from signsmith.errors import InputError, WaitingForReply

QUESTION = "How is psoriasis treated?"
CREAMS, LIVER = "Mild psoriasis is treated with steroid creams.", "Methotrexate can damage the liver."
PRESSURE, FALSE = "Cyclosporine can raise blood pressure.", "Mild psoriasis is treated with antibiotics."


def citing(*claims):
    def script(prompt):
        number = next(one["number"] for one in json.loads(prompt)["passages"] if "Methotrexate" in one["text"])
        return "\n".join(f"{claim} [{number}]" for claim in claims)

    return script


def using(*servers, trusted=True, **more):
    models = [{"name": f"{server.kind}:model-{at}", "base_url": server.url} for at, server in enumerate(servers)]
    addresses = [server.url for server in servers if trusted]
    return AssistantSettings(models=models, trusted=addresses, threads=SETTINGS.threads, **more)


@pytest.mark.parametrize("kind", [OpenAIServer, AnthropicServer])
def test_only_the_previewed_text_leaves_and_only_with_consent(index, kind):
    context = {"finding": Finding(diagnosis="psoriasis", confidence=0.8123), "symptoms": "itchy elbows"}
    with kind(citing(CREAMS)) as server, Assistant(index, using(server, trusted=False)) as assistant:
        (message,) = assistant.preview(QUESTION, **context)
        with pytest.raises(ConsentRequired) as need:
            assistant.stream(QUESTION, **context)
        with pytest.raises(ConsentRequired):
            assistant.ask(QUESTION, **context | {"symptoms": "other words"}, consent=message.digest)
        with pytest.raises(InputError, match="not a yes or no"):
            assistant.ask(QUESTION, **context, consent=True)
        assert need.value.outgoing == [message] and not server.requests
        answer = assistant.ask(QUESTION, **context, consent=message.digest)
    (request,), (entry,) = server.requests, read_entries(index / "ledger.jsonl")
    system = request.json.get("system") or request.json["messages"][0]["content"]
    assert message.text == f"{system}\n\n{request.prompt}" == f"{entry.data['system']}\n\n{entry.data['prompt']}"
    assert message.destination == server.url and "itchy elbows" in message.text and "81%" in message.text
    assert b"secret" not in request.body and "secret" in answer.sources[0].path


def test_failed_claims_are_counted_and_never_shown(index):
    def script(prompt):
        return citing(CREAMS, FALSE, LIVER)(prompt) + f"\n{PRESSURE} [77]\nSteroid creams are cheap."

    with OpenAIServer(script) as server, Assistant(index, using(server)) as assistant:
        *claims, answer = assistant.stream(QUESTION)
    assert [claim.text for claim in claims] == [CREAMS, LIVER]
    assert (answer.withheld, answer.written_by) == (3, ("model-0",))
    assert "antibiotics" not in answer.model_dump_json() and "3 statements were left out" in answer.answer


def test_an_uncovered_question_is_never_sent_and_a_model_may_decline_too(index):
    with OpenAIServer(lambda prompt: "NOT COVERED") as server, Assistant(index, using(server)) as assistant:
        assert not assistant.ask("Who built the pyramids?").answered and not server.requests
        assert not assistant.ask(QUESTION).answered and server.requests


@pytest.mark.parametrize("reply", [Answer(CREAMS, stop="cut"), Answer(stop="refused"), Failure(503), f"{FALSE} [1]"])
def test_a_failed_model_gives_way_to_quotes(index, reply):
    with OpenAIServer(lambda prompt: reply) as server, Assistant(index, using(server)) as assistant:
        answer = assistant.ask(QUESTION)
    assert answer.answered and all(claim.quoted for claim in answer.claims) and answer.written_by == ()
    assert "own words instead" in answer.answer


def test_a_model_that_obeys_a_document_is_not_heard(index):
    with OpenAIServer(lambda prompt: "Bleach cures warts. [1]") as server, Assistant(index, using(server)) as assistant:
        answer = assistant.ask("How are warts treated?")
    assert answer.withheld == 1 and "bleach" not in answer.answer.lower()


def test_a_follow_up_sends_the_earlier_claims_without_their_sources(index):
    with OpenAIServer(citing(CREAMS)) as server, Assistant(index, using(server)) as assistant:
        assistant.ask("What are the side effects?", history=[assistant.ask(QUESTION)])
    assert json.loads(server.requests[1].prompt)["conversation_so_far"] == [{"question": QUESTION, "answer": CREAMS}]


def test_an_ensemble_leads_with_the_best_answer_and_adds_what_is_new(index):
    with (
        OpenAIServer(citing(PRESSURE, FALSE)) as weak,
        OpenAIServer(citing(CREAMS, LIVER)) as strong,
        OpenAIServer(citing("Methotrexate may harm the liver.")) as echo,
        OpenAIServer(lambda prompt: Failure(500)) as down,
        Assistant(index, using(weak, strong, echo, down)) as assistant,
    ):
        answer = assistant.ask(QUESTION)
    assert [claim.text for claim in answer.claims] == [CREAMS, LIVER, PRESSURE]
    assert answer.withheld == 1 and "model-3 could not be reached" in answer.answer


def test_two_assistants_keep_one_chain(index):
    with OpenAIServer(citing(CREAMS)) as server:
        first, second = (Assistant(index, using(server)) for _ in range(2))
        for assistant in (first, second, first):
            assistant.ask(QUESTION)
    assert len(read_entries(index / "ledger.jsonl")) == 3


def test_the_exchange_waits_for_a_reply_and_then_reads_it(index, tmp_path):
    folder = tmp_path / "exchange"
    settings = AssistantSettings(models=[{"name": f"exchange:{folder}", "wait": False}], trusted=["exchange"])
    with Assistant(index, settings) as assistant:
        with pytest.raises(WaitingForReply):
            assistant.ask(QUESTION)
        (request,) = folder.iterdir()
        reply = folder / request.name.replace("request", "reply")
        reply.write_text(f"{LIVER} [1]")
        os.utime(reply, (0, 0))
        assert [claim.text for claim in assistant.ask(QUESTION).claims] == [LIVER]
