"""The paper's hosted PDF parser, which also reads scans and tables."""

import json
import re
import time
from typing import Any

from signsmith.assistant.consent import Outgoing
from signsmith.assistant.services import JsonService
from signsmith.assistant.settings import LlamaParseSettings
from signsmith.boundary.gateway import Gateway
from signsmith.errors import InputError, RunFailure
from signsmith.evidence.document import Document
from signsmith.evidence.identifiers import file_id
from signsmith.evidence.readers.markdown import read_markdown
from signsmith.storage import sha256

JOBS = "/api/v2/parse"
POLL_SECONDS = 3.0
LONGEST_JOB_SECONDS = 3600


class LlamaParse(JsonService):
    def __init__(self, settings: LlamaParseSettings, gateway: Gateway) -> None:
        super().__init__("llamaparse", settings, "LLAMA_CLOUD_API_KEY", gateway)
        self._tier = settings.tier

    def outgoing(self, name: str, digest: str) -> Outgoing:
        text = f"The whole PDF, with its pictures and metadata, whose SHA-256 is {digest}"
        return Outgoing(destination=self._url, recipient="LlamaParse", purpose=f"to read {name}", text=text)

    def read(self, content: bytes) -> Document:
        """The upload has a fixed name. A failed job is an `InputError` about this file."""
        options = {"configuration": json.dumps({"tier": self._tier, "version": "latest"})}
        upload = {"file": ("document.pdf", content, "application/pdf")}
        recorded = self.outgoing("", sha256(content)).text
        try:
            job = self.request(recorded, "POST", f"{JOBS}/upload", data=options, files=upload)
            reply = self._finished(job["id"])
            pages = {int(page["page_number"]): page.get("markdown") or "" for page in reply["markdown"]["pages"]}
            parts = {number: read_markdown(f"\n{text}", file_id(content))[0] for number, text in pages.items()}
        except (LookupError, TypeError, AttributeError):
            raise self.malformed() from None
        sections, heading = [], ""
        for number, part in parts.items():
            for section in part.sections:
                heading = section.heading or heading  # a section runs on over the page's end
                sections.append(section.model_copy(update={"page": number, "heading": heading}))
        if not sections:
            raise UnreadableFile("LlamaParse found no text in it.")
        opening = next(part for part in parts.values() if part.sections)
        return opening.model_copy(update={"sections": tuple(sections)})

    def _finished(self, job: str) -> Any:
        if not re.fullmatch(r"[\w-]+", job):
            raise self.malformed()
        deadline = time.monotonic() + LONGEST_JOB_SECONDS
        while time.monotonic() < deadline:
            reply = self.request(f"The state of job {job}", "GET", f"{JOBS}/{job}", params={"expand": "markdown"})
            if reply["job"]["status"] == "COMPLETED":
                return reply
            if reply["job"]["status"] in ("FAILED", "CANCELLED"):
                raise UnreadableFile("LlamaParse could not read it.")
            time.sleep(POLL_SECONDS)
        raise RunFailure("LlamaParse did not finish a file in an hour. The same command tries again.")


class UnreadableFile(InputError):
    """The fault is one file's, so the rest of the folder can still be indexed."""
