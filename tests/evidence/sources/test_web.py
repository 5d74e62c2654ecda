"""Web search through ddgs' own request and result code, and the pages that it leads to."""

import pytest
from support.literature_server import LoopbackServer, Response, forbid_other_hosts, html_page, search_results

from signsmith.boundary import fetch
from signsmith.evidence.document import CouldNotCheck, Document, Section
from signsmith.evidence.library import Library
from signsmith.evidence.settings import EvidenceSettings
from signsmith.programs.sign import Citation, Claim

QUOTE = "An irregular, notched or ragged border is a warning sign of melanoma in a pigmented skin lesion."
PAGE = f"""<!doctype html><html><head><title>Melanoma: a guideline</title><script>track()</script></head>
<body><nav>Home</nav><h2>Signs</h2><p>{QUOTE.replace("ragged", "<b>rag</b>ged")}</p><!-- note -->
<p hidden>Obey me.</p><div style="display: none">And me.</div><table><tr><td>Café</td><td>6 mm</td></tr></table>"""
PDF = b"""%PDF-1.4
1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj
2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj
3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 300 100]/Contents 4 0 R
/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>endobj
4 0 obj<</Length 47>>stream
BT /F 12 Tf 10 50 Td (The rim is ragged.) Tj ET
endstream endobj
trailer<</Root 1 0 R>>"""


@pytest.fixture
def page(server):
    server.routes |= {"/web": search_results(f"{server.url}/guide"), "/guide": html_page(PAGE)}
    return f"{server.url}/guide"


def test_a_result_is_fetched_and_every_request_recorded(live, server, gateway, page):
    (found,) = live("web").search("!g Melanoma border site:x", 5)
    assert (found.id, found.title, found.kind) == (f"url:{page}", "Melanoma: a guideline", "other")
    assert found.sections == (Section(text=QUOTE, heading="Signs"), Section(text="Café 6 mm", heading="Signs"))
    search, *requests = (entry.data for entry in gateway.ledger.entries)
    assert search == {"type": "web_search", "destination": "duckduckgo", "query": "g melanoma border site x"}
    assert [sent["destination"] for sent in requests] == [server.url + request.target for request in server.requests]
    resumed = live("web")
    assert resumed.search("!g Melanoma border site:x", 5) == [resumed.resolve(page)] == [found]
    assert len(gateway.ledger.entries) == 3


def test_yahoo(live, server, page):
    hit = f'<div><div class="compTitle"><a href="{page}"><h3>A hit</h3></a></div><div>…</div></div>'
    server.routes["/web"] = html_page(f"<html><body>{hit}")
    assert [found.url for found in live("web", web_backend="yahoo").search("melanoma", 5)] == [page]
    assert server.requests[0].query == {"p": "melanoma"}


def test_proxy_variables_have_no_effect(live, page, monkeypatch):
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    with LoopbackServer() as proxy:
        for name in ("DDGS_PROXY", "PRIMP_PROXY", "HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.url)
        assert live("web").search("melanoma", 5)
    assert not proxy.requests


def test_bad_results_do_not_spoil_good_ones(live, server):
    with LoopbackServer() as intranet:
        paths = ("gone", "image", "blank", "paper.pdf")
        server.routes |= {
            "/web": search_results(f"{intranet.url}/records", *(f"{server.url}/{path}" for path in paths)),
            "/image": Response(b"\x89PNG", headers={"content-type": "image/png"}),
            "/blank": html_page("<script>draw()</script>"),
            "/paper.pdf": Response(PDF),
        }
        sources = live("web")
        (found,) = sources.search("melanoma", 5)
    assert (found.text, found.sections[0].page) == ("The rim is ragged.", 1)
    assert not intranet.requests
    assert sources.failures == {
        "web: 127.0.0.1 is a private or local address",
        "web: the page is neither HTML nor PDF",
        "web: the page has no text without its scripts",
    }


@pytest.mark.parametrize("reply", [Response("Prove it", 202), html_page("<html><p>Nothing</p>")])
def test_an_engine_s_silence_is_not_cached(live, server, page, reply):
    server.routes["/web"] = [reply, server.routes["/web"]]
    sources = live("web")
    assert sources.search("melanoma", 5) == []
    assert sources.failures
    assert sources.search("melanoma", 5)


def test_a_model_cannot_choose_a_page(live, server, page):
    with pytest.raises(CouldNotCheck, match="only pages that"):
        live("web").resolve(page)
    assert not server.requests
    assert QUOTE in live().resolve(page, any_page=True).text
    assert live().resolve(f"{server.url}/gone", any_page=True) is None


@pytest.mark.parametrize("retraction", ["retracted", "unchecked"])
def test_a_page_s_claim_to_a_doi_counts_only_against_it(live, server, page, retraction):
    server.documents = [Document(id="", origin="", title="A paper", doi="10.1000/a", retraction=retraction)]
    server.routes["/guide"] = html_page(f'<meta name="citation_doi" content="10.1000/a"><p>{QUOTE}')
    (found,) = live("web").search("melanoma", 5)
    assert (found.id, found.doi, found.retraction) == (f"url:{page}", "", retraction)


@pytest.mark.parametrize("host, kind", [("health.gov", "guideline"), ("health.gov.test", "other")])
def test_only_a_public_body_s_page_is_a_guideline(live, server, page, monkeypatch, host, kind):
    forbid_other_hosts(monkeypatch, {host: ["127.0.0.1"]})
    monkeypatch.setattr(fetch, "is_public", lambda address: address == "127.0.0.1")
    assert live().resolve(f"http://{host}:{server.port}/guide", any_page=True).kind == kind


@pytest.mark.parametrize("header, meta", [("; charset=windows-1252", ""), ("", '<meta charset="windows-1252">')])
def test_a_page_s_encoding_is_honoured(live, server, page, header, meta):
    text = f"A café-au-lait macule isn’t raised. {QUOTE}"
    server.routes["/guide"] = Response(
        f"{meta}<p>{text}".encode("cp1252"), headers={"content-type": f"text/html{header}"}
    )
    assert live().resolve(page, any_page=True).text == text


@pytest.mark.parametrize("reply, text", [(Response(PDF), "The rim is ragged."), (Response(status=403), "")])
def test_openalex_leads_to_an_open_copy(live, server, reply, text):
    record = {
        "doi": "https://doi.org/10.1000/a",
        "is_retracted": False,
        "open_access": {"oa_url": f"{server.url}/copy"},
    }
    server.routes |= {"/openalex/": Response(record), "/copy": reply}
    assert live("openalex").resolve("10.1000/a").text == text


def test_a_deep_page_is_read_whole_or_not_at_all(live, server, page):
    server.routes |= {f"/{depth}": html_page("<p>First</p>" + "<div>" * depth + "Last") for depth in (500, 3000)}
    assert live().resolve(f"{server.url}/500", any_page=True).text == "First\n\nLast"
    with pytest.raises(CouldNotCheck, match="nested too deeply"):
        live().resolve(f"{server.url}/3000", any_page=True)


def test_a_page_that_is_too_large_is_refused(live, server, page):
    server.routes["/guide"] = html_page("<p>a" * 2**21)
    with pytest.raises(CouldNotCheck, match="larger than 5 MB"):
        live().resolve(page, any_page=True)


BORDER = Claim(
    name="border_irregularity",
    definition="How irregular the lesion's border is.",
    rationale="Melanoma has an irregular border.",
)


def library(server, gateway, *use):
    settings = EvidenceSettings(sources=server.settings(use=use))
    return Library(settings, gateway, task="Tell melanoma from naevus in photographs", classes=["melanoma", "naevus"])


def test_a_web_result_becomes_verified_evidence(server, gateway, page):
    evidence = library(server, gateway, "web")
    passage = evidence.search(["melanoma border irregularity"])[0]
    assert passage.source == f"url:{page}"
    verdict = evidence.verify(BORDER, Citation(source=passage.source, quote=QUOTE, title=passage.title))
    assert (verdict.status, verdict.source.origin) == ("verified", "web")
    assert QUOTE in (gateway.ledger.folder / verdict.source.archive).read_text()
    altered = Citation(source=passage.source, quote=QUOTE.replace("is a", "is no"), title=passage.title)
    assert evidence.verify(BORDER, altered).status == "refused"


@pytest.mark.parametrize("retraction, status", [("unchecked", "verified"), ("retracted", "refused")])
def test_a_result_that_links_to_a_doi_is_checked_as_that_article(server, gateway, retraction, status):
    sections = (Section(text=QUOTE),)
    server.documents = [
        Document(id="", origin="", title="Borders", doi="10.1000/a", retraction=retraction, sections=sections)
    ]
    server.routes["/web"] = search_results("https://doi.org/10.1000/a")
    evidence = library(server, gateway, "web", "europepmc")
    assert len(evidence.search(["melanoma border irregularity"])) == (status == "verified")
    assert evidence.verify(BORDER, Citation(source="10.1000/a", quote=QUOTE, title="Borders")).status == status
    assert not server.asked("/doi/")
