"""The services together, and what they share: pacing, retries, giving up and the cache."""

import logging
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest
from pydantic import ValidationError
from support.literature_server import Response

from signsmith.boundary.gateway import Gateway, NetworkSettings
from signsmith.evidence.document import CouldNotCheck, Document, Section
from signsmith.evidence.settings import SourceSettings
from signsmith.evidence.sources.live import LiveSources


def paper(number, **fields):
    sections = (Section(text="Melanoma has a border."), Section(text="The rim is ragged.", heading="Results"))
    names = {"id": f"doi:10.1000/{number}", "doi": f"10.1000/{number}", "pmid": str(number)}
    return Document(**names | {"origin": "test", "title": f"Paper {number}", "sections": sections} | fields)


@pytest.fixture(autouse=True)
def papers(server):
    server.documents = [
        paper(1, retraction="retracted"),
        paper(2, kind="preprint"),
        paper(3, pmcid="PMC30"),
        paper(4, kind="guideline"),
    ]


def failing_once(server, response):
    server.routes["/europepmc/search"] = [response, server.routes["/europepmc/search"]]


def test_search_merges_and_ranks(live, server):
    twin = {"DOI": "10.1000/3", "author": [{"family": "Ames"}]}
    server.routes["/crossref/works"] = Response({"message-type": "work-list", "message": {"items": [twin]}})
    sources = live("europepmc", "crossref", "pubmed")
    found = sources.search("melanoma", 10)
    assert [work.pmid for work in found] == ["4", "3", "2", "1"]
    assert (found[1].authors, found[1].text) == (("Ames",), "Melanoma has a border.")
    assert sources.failures == {"pubmed: it answered HTTP 404"}
    assert sources.search("zebra", 5)[0].doi == "10.1000/3"
    assert sources.search("?!", 5) == []


@pytest.mark.parametrize("identifier", ["https://doi.org/10.1000/3", "PMID: 3", "PMC30"])
def test_resolving_brings_full_text(live, identifier):
    work = live().resolve(identifier)
    assert (work.id, work.retraction) == ("doi:10.1000/3", "not_retracted")
    assert work.text == "Melanoma has a border.\n\nThe rim is ragged."


@pytest.mark.parametrize("identifier", ["10.1000/invented", "pmid:99", "PMC99", "not an identifier"])
def test_an_invented_work_is_none(live, identifier):
    assert live().resolve(identifier) is None


@pytest.mark.parametrize(
    "route, status, identifier",
    [
        ("/europepmc/search", 503, "pmid:99"),
        ("/europepmc/search", 503, "10.1000/3"),  # Crossref has the work, but none of its text
        ("/europepmc/PMC", 503, "10.1000/3"),
        ("/crossref/works/", 503, "10.1000/2"),  # only Crossref would know that a preprint was withdrawn
        ("/doi/api/handles/", 500, "10.1000/invented"),
        ("/doi/api/handles/", 404, "10.1000/invented"),  # a wrongly configured mirror
    ],
)
def test_a_failure_is_never_an_absence(live, server, route, status, identifier):
    server.routes[route] = Response("Trouble", status)
    with pytest.raises(CouldNotCheck):
        live().resolve(identifier)


def test_only_a_complete_index_can_deny_a_pmid(live):
    with pytest.raises(CouldNotCheck, match="no service in use"):
        live("openalex").resolve("pmid:99")


def test_retraction(live, server):
    sources, local = live(), Document(id="file:0123456789abcdef", origin="file", title="Mine")
    assert sources.retraction(local) == "unchecked"
    assert not server.requests
    assert sources.retraction(local.model_copy(update={"pmid": "1"})) == "retracted"
    assert sources.retraction(local.model_copy(update={"doi": "10.1000/3"})) == "not_retracted"
    assert sources.resolve("10.1000/1").retraction == "retracted"


def test_crossref_may_know_of_a_retraction_first(live, server):
    record = {"DOI": "10.1000/3", "updated-by": [{"type": "retraction"}]}
    server.routes["/crossref/works/"] = Response({"message-type": "work", "message": record})
    assert live().resolve("pmid:3").retraction == "retracted"


def test_retraction_needs_one_service_to_answer(live, server):
    server.routes["/crossref/works/"] = Response(status=503)
    sources = live()
    assert sources.retraction(paper(3)) == "not_retracted"
    assert sources.failures == {"crossref: it answered HTTP 503"}
    server.routes["/europepmc/search"] = Response(status=503)
    with pytest.raises(CouldNotCheck):
        sources.retraction(paper(4, retraction="not_retracted"))


@pytest.mark.parametrize(
    "headers, wait",
    [
        ({}, 0.5),
        ({"retry-after": "7"}, 7),
        ({"retry-after": "Fri, 01 Jan 99999999999999 00:00:00 GMT"}, 0.5),
        ({"x-rate-limit-limit": "1", "x-rate-limit-interval": "4s"}, 4),
        ({"ratelimit-remaining": "0", "ratelimit-reset": "3"}, 3),
    ],
)
def test_a_429_is_retried_when_its_headers_allow(live, server, gateway, clock, headers, wait):
    failing_once(server, Response(status=429, headers=headers))
    assert len(live().search("melanoma", 10)) == 4
    assert clock.waits == [wait]
    assert len(gateway.ledger.entries) == len(server.requests) == 2


@pytest.mark.parametrize("retry_after", ["3600", formatdate(time.time() + 86400, usegmt=True)], ids=["seconds", "date"])
def test_a_long_wait_is_neither_slept_nor_ignored(live, server, clock, retry_after):
    failing_once(server, Response(status=429, headers={"retry-after": retry_after}))
    sources = live()
    assert sources.search("melanoma", 10) == sources.search("rim", 10) == clock.waits == []
    assert len(server.requests) == 1
    clock.now += 86401
    assert sources.search("melanoma", 10)


@pytest.mark.parametrize("key, interval", [("", 0.34), ("k3y", 0.1)])
def test_pubmed_s_pace_depends_on_a_key(live, clock, monkeypatch, key, interval):
    monkeypatch.setenv("NCBI_API_KEY", key)
    sources = live("pubmed")
    for query in ("one", "two", "three"):
        sources.search(query, 1)
    assert clock.waits == [interval] * 2  # and the 404s were not retried


def test_an_unreachable_service_is_given_up(gateway, server):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        endpoints = server.endpoints | {"europepmc": f"http://127.0.0.1:{deaf.getsockname()[1]}"}
        sources = LiveSources(SourceSettings(endpoints=endpoints), gateway)
        assert not any(sources.search(f"query {number}", 5) for number in range(20))
    assert len(gateway.ledger.entries) == 2
    assert len(sources.failures) == 1


def test_a_service_that_keeps_failing_is_given_up(live, server):
    server.routes["/europepmc/search"] = Response(status=503)
    sources = live()
    assert not any(sources.search(f"query {number}", 5) for number in range(20))
    assert len(server.requests) == 9


def test_a_resumed_run_asks_only_what_failed(live, server, gateway):
    def work(sources):
        return sources.search("melanoma", 10), sources.resolve("PMC30"), sources.resolve("10.1000/invented")

    failing_once(server, Response("<html>Maintenance</html>"))
    assert live().search("melanoma", 10) == []
    first, asked = work(live()), len(server.requests)
    assert len(first[0]) == 4
    assert work(live()) == first
    offline = LiveSources(server.settings(), Gateway(gateway.ledger, NetworkSettings(offline=True)))
    assert work(offline) == first
    assert (offline.search("rim", 5), offline.failures) == ([], {"europepmc: this run is offline"})
    assert len(server.requests) == asked


@pytest.mark.parametrize("damage", ['{"version": 99}', '{"vers'])
def test_a_cache_entry_that_cannot_be_used_is_asked_again(live, gateway, damage):
    found = live().search("melanoma", 10)
    (entry,) = (gateway.ledger.folder / "private" / "literature-cache").iterdir()
    entry.write_text(damage)
    assert live().search("melanoma", 10) == found


def test_threads_share_one_request(live, server):
    sources = live()
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(sources.resolve, ["PMC30"] * 16))) == 1
    assert len({request.target for request in server.requests}) == len(server.requests)


def test_keys_and_email_are_sent_but_never_kept(live, server, gateway, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("MY_NCBI", "secret-ncbi\n")
    monkeypatch.setenv("OPENALEX_API_KEY", "secret-alex")
    server.routes["/pubmed/"] = lambda request: Response({"api-key": request.query["api_key"]}, 429)
    server.routes["/openalex/"] = lambda request: Response({"meta": request.query, "results": []})
    sources = live("europepmc", "pubmed", "openalex", "crossref", email="secret@x.test", ncbi_key_variable="MY_NCBI")
    sources.search("melanoma", 5)
    sent = {
        request.path.split("/")[1]: sorted(v for v in request.query.values() if "secret" in v)
        for request in server.requests
    }
    assert sent == {
        "europepmc": [],
        "pubmed": ["secret-ncbi", "secret@x.test"],
        "openalex": ["secret-alex", "secret@x.test"],
        "crossref": ["secret@x.test"],
    }
    kept = "".join(path.read_text() for path in gateway.ledger.folder.rglob("*.json*"))
    assert "pubmed: it answered HTTP 429" in sources.failures
    assert "secret" not in kept + caplog.text + str(sources.failures)


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"endpoints": {"pubmd": "http://127.0.0.1"}}, "not a service"),
        ({"endpoints": {"pubmed": "127.0.0.1"}}, "starts with https"),
        ({"endpoints": {"pubmed": "http://me:secret@127.0.0.1"}}, "cannot hold a password"),
        ({"ncbi_key_variable": "a1" * 18}, "not the key itself"),
        ({"use": ["live"]}, "choose from crossref, europepmc"),
        ({"web_backend": "auto"}, "duckduckgo"),
    ],
)
def test_bad_settings_name_the_cause(settings, message):
    with pytest.raises(ValidationError, match=message):
        SourceSettings(**settings)


def test_settings_load_no_client():
    code = "import sys, signsmith.evidence.settings; print({'httpx2', 'lxml', 'ddgs'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
