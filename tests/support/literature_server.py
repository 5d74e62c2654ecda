"""Loopback literature services.

    with LiteratureServer([paper, retracted_paper]) as server:
        sources = LiveSources(server.settings(), gateway)  # or `server.endpoints` for a study file

It plays Europe PMC, Crossref and doi.org for the given `Document`s, in model-written replies. Each needs a `doi` or a
`pmid`. One with a `pmcid` is open access: its first section is the abstract and the rest is full text. One with
`retraction="retracted"` is marked as MEDLINE and Crossref mark it.
"""

import json
import re
import socket
import threading
from dataclasses import dataclass, field
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from signsmith.evidence.settings import SourceSettings, services


@dataclass
class Response:
    content: object = b""  # bytes, text, or a value to send as JSON
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    target: str
    path: str
    query: dict
    headers: dict
    stream: object  # for a route that writes its own bytes, and returns None


def forbid_other_hosts(monkeypatch, names=None):
    """Fail the test before another host is looked up. Returns the look-ups of `names`, whose answers it fakes."""
    real, asked = socket.getaddrinfo, []
    names = {"localhost": ["127.0.0.1"]} | (names or {})

    def look_up(host, *arguments, **options):
        assert host == "127.0.0.1" or host in names, f"a test looked up {host}"
        if host in names:
            asked.append(host)
        return [found for address in names.get(host, [host]) for found in real(address, *arguments, **options)]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return asked


def html_page(markup):
    return Response(markup, headers={"content-type": "text/html; charset=utf-8"})


def search_results(*urls):
    """A page in the shape of DuckDuckGo's, with its redirecting links."""
    links = (f"//duckduckgo.com/l/?uddg={quote(url, safe='')}&amp;rut=1" for url in urls)
    return html_page("<html>" + "".join(f'<div class="body"><h2>A hit</h2><a href="{a}">…</a></div>' for a in links))


class LoopbackServer:
    """`routes` maps the start of a path to a `Response`, a list of them (the last repeats) or a function."""

    def __init__(self, tls=None):
        self.routes, self.requests = {}, []
        answer = self._answer

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                answer(self)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # clients hang up on purpose
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def asked(self, prefix):
        return [request for request in self.requests if request.path.startswith(prefix)]

    def _answer(self, handler):
        parts = urlsplit(handler.path)
        request = Request(
            handler.path, unquote(parts.path), dict(parse_qsl(parts.query)), dict(handler.headers), handler.wfile
        )
        self.requests.append(request)
        prefix = max((prefix for prefix in self.routes if request.path.startswith(prefix)), key=len, default=None)
        response = self.routes.get(prefix, Response("No such route", 404))
        if isinstance(response, list):
            response = response.pop(0) if len(response) > 1 else response[0]
        if callable(response) and (response := response(request)) is None:
            return
        content = response.content
        if not isinstance(content, bytes):
            content = (content if isinstance(content, str) else json.dumps(content)).encode()
        handler.send_response_only(response.status)
        for name, value in {**response.headers, "content-length": len(content)}.items():
            handler.send_header(name, str(value))
        handler.end_headers()
        handler.wfile.write(content)


class LiteratureServer(LoopbackServer):
    def __init__(self, documents=()):
        super().__init__()
        self.documents = list(documents)
        self.endpoints = {name: f"{self.url}/{name}" for name in services()}  # all, so that no real one is ever asked
        self.routes |= {
            "/europepmc/search": self._europepmc_search,
            "/europepmc/PMC": self._europepmc_full_text,
            "/crossref/works/": self._crossref_work,
            "/doi/api/handles/": self._handle,
        }

    def settings(self, **changes):
        return SourceSettings(endpoints=self.endpoints, **changes)

    def _with(self, name, value):
        return [document for document in self.documents if getattr(document, name).lower() == value.lower()]

    def _europepmc_search(self, request):
        query = request.query["query"]
        if named := re.fullmatch(r'DOI:"(?P<doi>.*)"|EXT_ID:(?P<pmid>\d+) AND SRC:MED|PMCID:(?P<pmcid>\w+)', query):
            hits = self._with(named.lastgroup, named[named.lastgroup])
        else:
            scored = [(sum(w in f"{d.title} {d.text}".lower() for w in query.split()), d) for d in self.documents]
            hits = [document for score, document in sorted(scored, key=lambda pair: -pair[0]) if score]
        start = int(request.query["cursorMark"].replace("*", "0"))
        end = start + int(request.query["pageSize"])
        page = {"hitCount": len(hits), "resultList": {"result": [_europepmc_record(hit) for hit in hits[start:end]]}}
        return Response(page | ({"nextCursorMark": str(end)} if end < len(hits) else {}))

    def _europepmc_full_text(self, request):
        for document in self._with("pmcid", request.path.split("/")[2]):
            body = "".join(
                f"<sec><title>{escape(section.heading)}</title><p>{escape(section.text)}</p></sec>"
                for section in document.sections[1:]
            )
            title = f"<title-group><article-title>{escape(document.title)}</article-title></title-group>"
            return Response(
                f"<article><front><article-meta>{title}</article-meta></front><body>{body}</body></article>"
            )
        return Response(status=404)

    def _crossref_work(self, request):
        for document in self._with("doi", request.path.removeprefix("/crossref/works/")):
            record = {"DOI": document.doi, "title": [escape(document.title)], "deposited": {}}
            if document.retraction == "retracted":
                record["updated-by"] = [{"type": "retraction"}]
            return Response({"message-type": "work", "message": record})
        return Response("Resource not found.", 404)

    def _handle(self, request):
        doi = request.path.removeprefix("/doi/api/handles/")
        exists = bool(self._with("doi", doi))
        return Response({"responseCode": 1 if exists else 100, "handle": doi}, 200 if exists else 404)


def _europepmc_record(document):
    types = ["Journal Article"]
    types += ["Practice Guideline"] * (document.kind == "guideline")
    types += ["Retracted Publication"] * (document.retraction == "retracted")
    abstract = document.sections[:1] if document.pmcid else document.sections
    record = {
        "id": document.pmid or quote(document.doi, safe=""),
        "source": "PPR" if document.kind == "preprint" else "MED",
        "doi": document.doi,
        "pmid": document.pmid,
        "pmcid": document.pmcid,
        "title": escape(document.title),
        "authorString": ", ".join(author.replace(",", "") for author in document.authors),
        "pubYear": str(document.year or ""),
        "journalInfo": {"journal": {"title": document.venue}},
        "abstractText": "".join(f"<p>{escape(section.text)}</p>" for section in abstract),
        "pubTypeList": {"pubType": types},
        "isOpenAccess": "Y" if document.pmcid else "N",
    }
    return {key: value for key, value in record.items() if value}
