"""The manual's examples of a new service and a new file format, from a search to an audited citation."""

import json

import pytest
from support.dropping import dropped_in
from support.literature_server import LiteratureServer, Response, forbid_other_hosts

from signsmith.auditing.integrity import recheck
from signsmith.boundary.gateway import Gateway, NetworkSettings
from signsmith.boundary.ledger import Ledger
from signsmith.errors import InputError
from signsmith.evidence.library import Library
from signsmith.evidence.readers import read_file
from signsmith.evidence.settings import EvidenceSettings
from signsmith.evidence.support.checker import SupportChecker
from signsmith.programs.sign import Citation, Claim

TASK = {"task": "melanoma versus nevus", "classes": ("melanoma", "nevus")}
BORDER = Claim(name="border_irregularity", definition="How ragged the outline is.", rationale="")
SENTENCE = "A melanoma often has an irregular, notched border."


def cited(library, run):
    assert [passage.text for passage in library.search(["melanoma border"])] == [SENTENCE]
    verdict = library.verify(BORDER, library.find_support(BORDER))
    assert (verdict.status, verdict.quote, recheck(run, BORDER, verdict, SupportChecker(**TASK), None)) == (
        "verified",
        SENTENCE,
        None,
    )
    return verdict.source


def test_a_service(tmp_path, monkeypatch):
    forbid_other_hosts(monkeypatch)
    ledger, package = Ledger(tmp_path / "run"), "signsmith.evidence.sources"
    with dropped_in(package, "literature-services.md", "guidelines", tmp_path), LiteratureServer() as server:
        server.routes["/guidelines/works"] = Response([{"title": "Moles", "text": SENTENCE, "url": f"{server.url}/7"}])
        settings = EvidenceSettings(sources=server.settings(use=["guidelines"]))
        library = Library(settings, Gateway(ledger, NetworkSettings()), **TASK)
        assert cited(library, ledger.folder).origin == "guidelines"
        unlisted = Citation(source=f"{server.url}/8", quote=SENTENCE)
        assert library.verify(BORDER, unlisted).status == "could_not_check"
        with pytest.raises(ValueError, match=r"choose from .*guidelines"):
            server.settings(use=["guideline"])
    assert {request.path for request in server.requests} == {"/guidelines/works"}
    recorded = [entry.data["destination"] for entry in ledger.of_kind("outbound")]
    assert recorded == [server.url + request.target for request in server.requests]


def test_a_file_format(tmp_path):
    (papers := tmp_path / "papers").mkdir()
    (papers / "export.jsonl").write_text(json.dumps({"title": "Moles", "abstract": SENTENCE}))
    gateway = Gateway(Ledger(tmp_path / "run"), NetworkSettings(offline=True))
    with dropped_in("signsmith.evidence.readers", "evidence.md", "jsonl", tmp_path):
        library = Library(EvidenceSettings(literature=papers), gateway, **TASK)
        with pytest.raises(InputError, match="JSON Lines"):
            read_file(papers / "notes.docx")
    assert cited(library, tmp_path / "run").title == "Moles"
