import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from support.model_servers import OpenAIServer
from support.web import KERNEL, serving, writing, written_by

from signsmith import Predictor, load_model


def test_twenty_clients_at_once_each_get_their_own_answer(app, finished_run, photographs):
    with Predictor(finished_run.model, KERNEL) as predictor:
        expected = predictor.predict(photographs[:20])
    with ThreadPoolExecutor(20) as threads:
        got = list(threads.map(lambda path: app.post("/predict", content=path.read_bytes()).json(), photographs[:20]))
    assert len({json.dumps(each["signs"]) for each in got}) == 20
    for served, alone in zip(got, expected, strict=True):
        assert (served["signs"], served["prediction"]) == (alone.signs, alone.prediction)
        assert served["probabilities"] == pytest.approx(alone.probabilities, abs=1e-5)
        assert served["model"]["fingerprint"] == finished_run.fingerprint and not served["model"]["uses_language_model"]


def test_bad_input_is_named(app):
    for reply, status, cause in (
        (app.post("/predict"), 400, "No photograph"),
        (app.post("/predict", content=b"%PDF-1.4"), 400, "Cannot read the image"),
        (app.post("/predict", files=[("a", ("a", b"1")), ("b", ("b", b"2"))]), 400, "one photograph"),
        (app.post("/predict", content=b"x", headers={"content-type": "multipart/form-data"}), 400, "cannot be read"),
        (app.post("/ask", json={"questoin": "secret"}), 400, "questoin"),
        (app.post("/ask", json={"question": "What is it?"}), 503, "--index"),
    ):
        assert reply.status_code == status and cause in reply.json()["error"] and "secret" not in reply.text


def test_openapi_describes_predict_and_ask(app):
    described = app.get("/openapi.json").json()
    assert set(described["paths"]) == {"/predict", "/ask"}
    assert {"answered", "answer", "sources"} <= set(described["components"]["schemas"]["CitedAnswer"]["properties"])
    assert "422" not in described["paths"]["/ask"]["post"]["responses"]


def test_it_follows_a_champion_that_is_crowned_replaced_and_withdrawn(finished_run, photographs, tmp_path):
    champion, upload = tmp_path / "model.signsmith", photographs[0].read_bytes()
    first, second = load_model(finished_run.model), load_model(finished_run.model.parent / "models/fold-1.signsmith")
    with serving(tmp_path, model=tmp_path) as client:

        def predict(_=None):
            reply = client.post("/predict", content=upload)
            return reply.json()["model"]["fingerprint"] if reply.is_success else reply.status_code

        assert predict() == 503
        first.save(champion)
        assert predict() == first.fingerprint
        with client.state.model() as in_use, ThreadPoolExecutor(4) as threads:
            during = threads.map(predict, range(8))
            second.save(champion)
            assert predict() == second.fingerprint != first.fingerprint
            assert set(during) <= {first.fingerprint, second.fingerprint}
            assert in_use.predict(upload)[1].prediction  # a request that is under way keeps its model
        champion.write_bytes(b"damaged")
        assert predict() == 503
        champion.unlink()
        assert predict() == 503 and "no model at present" in client.get("/clinic").text


def test_a_photograph_reaches_a_cited_answer_but_only_with_consent(app, melanoma, index, tmp_path):
    finding = app.post("/predict", content=melanoma.read_bytes()).json()["finding"]
    assert finding["diagnosis"] == "melanoma" and all(
        each.startswith(("high ", "low ")) for each in finding["observations"]
    )
    asked, claim = {"question": "How is it treated?", "finding": finding}, "Melanoma is treated with surgery."
    with (
        OpenAIServer(writing(claim, about="surgery")) as server,
        serving(tmp_path, index=index, assistant=written_by(server)) as client,
    ):
        refused = client.post("/ask", json=asked)
        (message,) = refused.json()["outgoing"]
        assert refused.status_code == 428
        other = asked | {"question": "How is it treated, then?", "consent": [message["digest"]]}
        assert client.post("/ask", json=other).status_code == 428 and not server.requests
        answer = client.post("/ask", json=asked | {"consent": [message["digest"]]}).json()
        (request,) = server.requests
        assert request.prompt in message["text"] and "How is it treated?" in client.get("/sent").text
    assert answer["answered"] and f"{claim} [" in answer["answer"] and answer["written_by"]
    assert answer["sources"][0]["path"].endswith("secret-melanoma.md")


def test_an_ungrounded_model_is_marked_so(finished_run, photographs, tmp_path):
    model = load_model(finished_run.model)
    signs = tuple(each.model_copy(update={"verdict": None}) for each in model.manifest.signs)
    replace(model, manifest=model.manifest.model_copy(update={"ungrounded": True, "signs": signs})).save(tmp_path / "m")
    with serving(tmp_path, model=tmp_path / "m") as client:
        predicted = client.post("/predict", content=photographs[0].read_bytes()).json()
        assert predicted["ungrounded"] and predicted["finding"]["ungrounded"]
        for page in (client.get("/clinic"), client.post("/clinic", content=photographs[0].read_bytes())):
            assert "<b>Ungrounded.</b>" in page.text and "no language model" in page.text
        assert "No source: ungrounded" in page.text


def test_the_server_starts_without_the_libraries_of_a_search():
    script = "import sys, signsmith.web.server; print({'langgraph', 'sklearn', 'scipy.stats'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
