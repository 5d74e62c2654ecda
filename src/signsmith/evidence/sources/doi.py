"""doi.org: the one service that can say that a DOI of any agency does not exist."""

import json
from urllib.parse import quote

from signsmith.boundary.fetch import Fetcher, HttpResponse
from signsmith.evidence.document import CouldNotCheck, Document
from signsmith.evidence.readers.bibtex import read_bibtex
from signsmith.evidence.settings import SourceSettings
from signsmith.evidence.sources.service import Answer, Service, body

_FOUND, _NO_SUCH_HANDLE, _FOUND_WITHOUT_VALUES = 1, 100, 200


class DoiOrg(Service):
    def __init__(self, settings: SourceSettings, fetcher: Fetcher) -> None:
        super().__init__("doi", fetcher, settings, "https://doi.org", interval=0.1)

    def exists(self, identifier: str) -> bool:
        return bool(self.ask(self.url(f"api/handles/{_path(identifier)}"), _read_handle).leads)

    def describe(self, identifier: str) -> Document:
        """The registering agency's metadata, which says nothing of retraction."""
        answer = self.ask(self.url(_path(identifier)), _read_entry, accept="application/x-bibtex")
        names = {"id": identifier, "doi": identifier.removeprefix("doi:"), "origin": "doi"}
        return answer.documents[0].model_copy(update=names)


def _path(identifier: str) -> str:
    prefix, _, suffix = identifier.removeprefix("doi:").partition("/")
    return f"{prefix}/{quote(suffix, safe='')}"


def _read_handle(reply: HttpResponse) -> Answer:
    if reply.status == 404 and json.loads(reply.content)["responseCode"] == _NO_SUCH_HANDLE:
        return Answer()
    record = json.loads(body(reply))
    if record["responseCode"] not in (_FOUND, _FOUND_WITHOUT_VALUES):
        raise CouldNotCheck("it reported an error")
    return Answer(leads=(record["handle"],))


def _read_entry(reply: HttpResponse) -> Answer:
    text = body(reply).decode().lstrip()
    if not text.startswith("@"):
        raise CouldNotCheck("the DOI exists, but its agency gives no metadata")
    return Answer(documents=(read_bibtex(text, "")[0],))
