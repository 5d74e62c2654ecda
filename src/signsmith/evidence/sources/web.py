"""Web search, for guidelines that no index holds.

ddgs words the request and reads the results, but sends nothing: its own HTTP client obeys proxy variables and follows
redirects unrecorded, and `DDGS.text` falls back to every engine when it does not know the one that is named.
"""

import httpx2

from signsmith.boundary.fetch import Fetcher, HttpResponse
from signsmith.boundary.messages import WebSearch
from signsmith.errors import InputError
from signsmith.evidence.document import CouldNotCheck
from signsmith.evidence.identifiers import normalise_identifier
from signsmith.evidence.settings import SourceSettings
from signsmith.evidence.sources.records import plain_words
from signsmith.evidence.sources.service import Answer, Service, body


class WebEngine(Service):
    def __init__(self, settings: SourceSettings, fetcher: Fetcher) -> None:
        from ddgs.engines import ENGINES

        self._backend = settings.web_backend
        if self._backend not in ENGINES["text"]:
            raise InputError(f"The installed ddgs has switched {self._backend} off. Choose another web_backend.")
        engine = ENGINES["text"][self._backend]
        self._engine = object.__new__(engine)  # its constructor does nothing but open that client
        super().__init__("web", fetcher, settings, engine.search_url, interval=1.0)

    def search(self, query: str) -> list[str]:
        """The `doi:`, `pmid:`, `pmcid:` or `url:` of each result on the first page."""
        engine, words = self._engine, plain_words(query)
        payload = engine.build_payload(query=words, region="us-en", safesearch="moderate", timelimit=None, page=1)

        def read(reply: HttpResponse) -> Answer:
            results = engine.post_extract_results(engine.extract_results(body(reply).decode(errors="replace")))
            identifiers = dict.fromkeys(filter(None, (normalise_identifier(result.href) for result in results)))
            if not identifiers:
                raise CouldNotCheck(f"{self._backend} gave no results, which is also how it turns programs away")
            return Answer(leads=tuple(identifiers))

        url = httpx2.URL(self._base, params=payload)
        return list(self.ask(str(url), read, search=WebSearch(destination=self._backend, query=words)).leads)
