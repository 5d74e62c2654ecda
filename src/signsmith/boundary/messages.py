"""The only kinds of message that the gateway sends."""

from typing import Literal

from signsmith.storage import Record


class ModelCall(Record):
    """A prompt for a language model, in full."""

    type: Literal["model_call"] = "model_call"
    destination: str  # the server's base URL, or `exchange` for a folder
    model: str
    search: str = ""  # whose images the feedback is about
    step: str  # such as `fold-1-round-2-programs`; unique within a run and safe as a file name
    system: str
    prompt: str
    feedback_bits: int = 0  # the most that this message newly reveals about the images


class WebRequest(Record):
    """A GET for literature. Credentials travel beside it, so they are never recorded."""

    type: Literal["web_request"] = "web_request"
    destination: str  # the whole URL, with its query


class WebSearch(Record):
    """A query for a web search engine."""

    type: Literal["web_search"] = "web_search"
    destination: str  # the engine's name
    query: str


ServiceName = Literal["cohere", "llamaparse", "qdrant"]


class ServiceCall(Record):
    """The assistant's request to a reranker, a document parser or a vector server. Keys travel beside it."""

    type: Literal["service_call"] = "service_call"
    destination: str  # the server's base URL
    service: ServiceName
    content: str  # the text in full; for a file or for passages being indexed, their hashes or ids


NightStatus = Literal["promoted", "kept", "needs_attention", "waiting", "failed"]
AlertKind = Literal["retraction", "rejection", "source", "drift", "cohort", "approval", "no_model", "worn", "webhook"]


class NightNotice(Record):
    """How a night of refinement ended, for a webhook. It has no free text, so no site, sign or file can be named."""

    type: Literal["night_notice"] = "night_notice"
    destination: str  # the webhook's scheme, host and port; the rest of its address is a secret
    night: int
    status: NightStatus
    champion_changed: bool
    alerts: tuple[AlertKind, ...]
    gain_points: int | None  # of balanced accuracy, if a challenger was tested


Message = ModelCall | WebRequest | WebSearch | ServiceCall | NightNotice
