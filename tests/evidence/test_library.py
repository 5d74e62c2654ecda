import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.literature_server import LiteratureServer, Response, forbid_other_hosts

from signsmith.agents.catalogue_author import CatalogueAuthor
from signsmith.agents.turns import Brief, Turn
from signsmith.auditing.integrity import recheck
from signsmith.boundary.gateway import Gateway, NetworkSettings
from signsmith.boundary.ledger import Ledger
from signsmith.errors import EvidenceLacking, EvidenceUnreachable
from signsmith.evidence.document import CouldNotCheck, Document, Section
from signsmith.evidence.library import Library
from signsmith.evidence.settings import EvidenceSettings
from signsmith.evidence.sources.live import LiveSources
from signsmith.evidence.support.checker import SupportChecker
from signsmith.programs.sign import Citation, Claim

TASK = {"task": "melanoma versus nevus", "classes": ["melanoma", "nevus"]}
BORDER = Claim(name="border_irregularity", definition="Perimeter over area.", rationale="")
VEIL = Claim(name="blue_white_veil", definition="Share of the lesion under a veil.", rationale="")
QUOTE = "The border is often ragged or notched."
VEIL_QUOTE = "A blue-white veil is typical of melanoma."
FRONT = "title: 'Melanoma: a guide'\nauthors: [Ana Núñez, Bo Li]\nyear: 2020\ndoi: 10.5555/guide"
BODY = f"# Edges\n{QUOTE} It is not true that the colour is usually even.\n# Size\nMost are larger than a pea is."
GUIDE = Document(id="doi:10.5555/guide", doi="10.5555/guide", origin="x", title="Melanoma: a guide")
PAPER = Document(
    id="doi:10.5555/veil", doi="10.5555/veil", pmid="5", origin="x", title="Veils", sections=[Section(text=VEIL_QUOTE)]
)


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "secret-folder"
    folder.mkdir()
    (folder / "secret-guide.md").write_text(f"---\n{FRONT}\n---\n{BODY}", encoding="utf-8")
    return folder


@pytest.fixture
def server(monkeypatch):
    forbid_other_hosts(monkeypatch)
    with LiteratureServer([GUIDE, PAPER]) as server:
        yield server


@pytest.fixture
def open_library(tmp_path, folder):
    def opened(server=None, run="run"):
        settings = EvidenceSettings(literature=folder, **({"sources": server.settings()} if server else {}))
        return Library(settings, Gateway(Ledger(tmp_path / run), NetworkSettings(offline=not server)), **TASK)

    return opened


def cite(**changes):
    return Citation(**{"source": "10.5555/GUIDE", "quote": QUOTE} | changes)


def retracted(document):
    return document.model_copy(update={"retraction": "retracted"})


def fail(server):
    server.routes = {"/": Response("Forbidden", 403)}


def test_a_local_file_verifies_offline_and_is_archived_once(open_library, tmp_path):
    citation = cite(quote=QUOTE.upper(), title="MELANOMA", authors=["Nunez A", "Li, B.", "et al."], year=2021)
    verdict = open_library().verify(BORDER, citation)
    assert (verdict.status, verdict.reason, verdict.quote) == ("verified", "", QUOTE)
    assert [name for name, outcome in verdict.checks.items() if outcome != "pass"] == ["retraction"]
    assert open_library().verify(BORDER, cite(source=verdict.source.id)) == verdict  # as a resumed run does
    (entry,) = Ledger(tmp_path / "run").entries
    assert entry.files == {verdict.source.archive: verdict.source.sha256}
    assert json.loads((tmp_path / "run" / verdict.source.archive).read_bytes())["version"] == 1


@pytest.mark.parametrize(
    ("citation", "check"),
    [
        (None, "resolves"),
        (cite(source="Smith 2020"), "resolves"),
        (cite(source="file:0123456789abcdef"), "resolves"),
        (cite(title="Melanoma in children"), "metadata"),
        (cite(year=2015), "metadata"),
        (cite(authors=["Ana Smith"]), "metadata"),
        (cite(quote="The border is always ragged or notched."), "quote"),
        (cite(quote="ragged or notched"), "quote"),
        (cite(quote="the colour is usually even"), "quote"),
        (cite(quote="Most are larger than a pea is."), "support"),
    ],
)
def test_each_fault_is_refused_by_its_own_check(open_library, tmp_path, citation, check):
    verdict = open_library().verify(BORDER, citation)
    assert verdict.status == "refused" and verdict.reason
    assert [name for name, outcome in verdict.checks.items() if outcome == "fail"] == [check]
    assert not (tmp_path / "run/evidence").exists()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.md", "---\ntitle: 'RETRACTED: Melanoma'\ndoi: 10.5555/guide\n---\nText."),
        ("a.md", "---\nretracted: true\ndoi: 10.5555/guide\n---\nText."),
        ("a.nbib", "PMID- 1\nTI  - Melanoma\nPT  - Retracted Publication\nAID - 10.5555/guide [doi]\n"),
    ],
)
def test_a_retraction_on_any_local_record_covers_the_work(open_library, folder, name, text):
    (folder / name).write_text(text)
    library = open_library()
    assert library.verify(BORDER, cite()).checks["retraction"] == "fail"
    assert library.search(["melanoma border"]) == [] and library.find_support(BORDER) is None


def test_libraries_share_their_reading_until_a_file_changes(open_library, folder):
    first, second = open_library(), open_library(run="second")
    assert first._corpus is second._corpus
    assert first.verify(BORDER, cite()).status == "verified"
    assert second.verify(BORDER, cite()).source.archive in Ledger(folder.parent / "second").entries[0].files
    (path := folder / "secret-guide.md").write_bytes(path.read_bytes().replace(b"often", b"seldom"))
    assert open_library().verify(BORDER, cite()).checks["quote"] == "fail"


def test_the_catalogue_tells_a_failed_service_from_a_lack_of_evidence(open_library, folder, server):
    (folder / "secret-guide.md").unlink()
    brief = Brief(search="final", **TASK, rounds=1, programs=1, grounded=True, pooled=True, toolkit=True)
    fail(server)
    for library, error in ((open_library(), EvidenceLacking), (open_library(server, "outage"), EvidenceUnreachable)):
        library.search(["melanoma border"])
        with pytest.raises(error):
            CatalogueAuthor(library).programs(Turn(brief=brief, round=1))


def test_offline_an_unknown_doi_is_neither_true_nor_false(open_library):
    assert open_library().verify(BORDER, cite(source="10.5555/other")).status == "could_not_check"


def test_online_retraction_is_checked_and_a_failed_check_is_not_a_verdict(open_library, server):
    assert open_library(server).verify(BORDER, cite()).checks["retraction"] == "pass"
    server.documents = [retracted(GUIDE)]
    library = open_library(server, "later")
    assert library.verify(BORDER, cite()).checks["retraction"] == "fail"
    assert library.search(["melanoma border"]) == []
    fail(server)
    library = open_library(server, "outage")
    assert library.verify(BORDER, cite()).status == "could_not_check"
    assert library.verify(VEIL, cite(source="PMID 5", quote=VEIL_QUOTE)).status == "could_not_check"
    assert library.search(["melanoma border"]) and "service failed" in library.notes[0]


def test_a_live_result_becomes_evidence_and_an_invented_id_does_not(open_library, server):
    library = open_library(server)
    assert library.search(["veil"])[0].text == VEIL_QUOTE
    assert open_library(server).find_support(VEIL) == library.find_support(VEIL)  # as a resumed run does
    verdict = library.verify(VEIL, library.find_support(VEIL))
    assert set(verdict.checks.values()) == {"pass"} and verdict.source.doi == PAPER.doi
    assert library.verify(VEIL, cite(source="10.5555/invented", quote=VEIL_QUOTE)).status == "refused"
    assert (
        library.verify(BORDER, cite(source="doi:10.5555/guide", quote="These words are not there.")).status == "refused"
    )


def test_no_name_of_a_file_is_sent_or_recorded(open_library, folder, server, tmp_path):
    (folder / "secret-notes.docx").write_bytes(b"PK")
    library = open_library(server)
    shown = [library.search(["melanoma border"]), library.verify(BORDER, library.find_support(BORDER)), library.notes]
    shown += [path.read_text() for path in (tmp_path / "run").rglob("*.json*")] + server.requests
    assert "secret" not in str(shown)
    assert "1 literature file(s) skipped" in library.notes[0] and "secret-notes.docx" in library.private_notes[0]


def test_queries_share_the_list_and_repeats_are_dropped(open_library, folder):
    for number, word in enumerate(["ragged", "notched", "blurred", "jagged"]):
        (folder / f"{number}.txt").write_text(f"Melanoma\n\nThe border of a melanoma is {word} as a rule, we find.")
    passages = open_library().search(["melanoma border", "pea"], limit=2)
    assert "border" in passages[0].text and "pea" in passages[1].text
    assert sum("as a rule" in passage.text for passage in open_library().search(["melanoma border"])) == 1


def test_threads_get_what_one_caller_would(open_library, server, tmp_path):
    def ask(library, query):
        return library.search([query]), library.verify(BORDER, cite())

    queries, shared_library = ["veil", "border", "pea", "melanoma"] * 2, open_library(server)
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda query: ask(shared_library, query), queries))
    assert together[:4] == together[4:] == [ask(open_library(server), query) for query in reversed(queries[:4])][::-1]
    assert len(list(Ledger(tmp_path / "run").of_kind("source_archived"))) == 1


def test_recheck_needs_only_the_archive_and_names_what_changed(open_library, folder, tmp_path):
    verdict, run = open_library().verify(BORDER, cite()), tmp_path / "run"
    (folder / "secret-guide.md").unlink()

    def fault(claim=BORDER, quote=QUOTE, **source):
        changed = verdict.model_copy(update={"quote": quote, "source": verdict.source.model_copy(update=source)})
        return recheck(run, claim, changed, SupportChecker(**TASK), None)

    assert fault() is None
    assert "veil" in fault(VEIL)
    earlier_release = verdict.model_copy(update={"rules": "other"})
    assert recheck(run, VEIL, earlier_release, SupportChecker(**TASK), None) is None
    misquoted = earlier_release.model_copy(update={"quote": "The border is never ragged or notched."})
    assert "not in the source" in recheck(run, BORDER, misquoted, SupportChecker(**TASK), None)
    assert "not in the source" in fault(quote="The border is never ragged or notched.")
    assert "differ" in fault(title="Another")
    assert "missing" in fault(archive="ledger.jsonl")
    (run / verdict.source.archive).write_text("{}")
    assert "hash" in fault()


def test_recheck_against_the_services(open_library, server, tmp_path, tmp_path_factory):
    verdict = open_library(server).verify(VEIL, cite(source="PMID 5", quote=VEIL_QUOTE))

    def fault():
        live = LiveSources(server.settings(), Gateway(Ledger(tmp_path_factory.mktemp("audit")), NetworkSettings()))
        return recheck(tmp_path / "run", VEIL, verdict, SupportChecker(**TASK), live)

    assert fault() is None
    server.documents = [retracted(PAPER)]
    assert "retracted" in fault()
    server.documents = []
    assert "no longer resolves" in fault()
    fail(server)
    with pytest.raises(CouldNotCheck):
        fault()
