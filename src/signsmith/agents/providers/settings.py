"""Who writes the programs, and how to reach them. Nothing here imports an SDK."""

import re
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, field_validator, model_validator

from signsmith.agents.providers import kinds, provider_class, usage
from signsmith.storage import Record


def plain_address(url: str) -> str:
    url = url.strip().rstrip("/")
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or re.search(r"\s", url):
        raise ValueError("give the whole address, as in http://localhost:11434/v1")
    if "@" in parts.netloc or "?" in url or "#" in url:
        raise ValueError(
            "the address goes into the ledger, so it may hold no password or query; "
            "use key_variable for a key and azure_api_version for Azure's api-version"
        )
    return re.sub(r"/(chat/completions|v1/messages)$", "", url)  # consoles show the endpoint; the SDKs append it


def _variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
        raise ValueError("give an environment variable's name in capitals, such as GEMINI_API_KEY, not the key")
    return name


Address = Annotated[str, AfterValidator(plain_address)]
VariableName = Annotated[str, AfterValidator(_variable_name)]  # settings are stored, so they never hold a key


class AuthorSettings(Record):
    name: str = "catalogue"
    base_url: Address | None = None
    key_variable: VariableName | None = None
    azure_api_version: str | None = None
    temperature: float | None = Field(default=None, ge=0, le=2)  # None is not sent, since some models reject any
    max_output_tokens: int = Field(default=128_000, gt=0)  # lowered to what the server and the budget allow
    timeout_seconds: float = Field(default=600, gt=0, le=86_400)  # of silence to all of a run's calls
    dollars_per_million_input: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    dollars_per_million_output: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    wait: bool = True  # for a reply in the exchange folder

    @property
    def kind(self) -> str:
        """`catalogue`, or a provider's module."""
        return self.name.partition(":")[0]

    @property
    def target(self) -> str:
        """The model, or the exchange's folder; empty for the catalogue."""
        named = self.name.partition(":")[2]
        return named if named or self.kind == "catalogue" else provider_class(self.kind).default_model

    @property
    def server(self) -> str | None:
        """The base URL that requests go to; None for an author that has no server."""
        default = None if self.kind == "catalogue" else provider_class(self.kind).default_url
        return default and (self.base_url or default)

    @property
    def key_source(self) -> str | None:
        """The variable to read the key from. A vendor's own key goes to that vendor alone, unless the user names it."""
        vendor = provider_class(self.kind)
        return self.key_variable or (vendor.key_variable if self.server == vendor.default_url else None)

    @field_validator("name")
    @classmethod
    def _known_author(cls, name: str) -> str:
        kind, colon, target = (part.strip() for part in name.partition(":"))
        kind = kind.lower()
        if kind == "exchange" and not target:
            raise ValueError("exchange needs a folder for its requests and replies, as in exchange:messages")
        if kind == "catalogue" and colon:
            raise ValueError("the catalogue uses no language model, so nothing follows its name")
        if kind != "catalogue" and kind not in kinds():
            raise ValueError(
                f"{kind!r} is not an author. Use catalogue, {usage()}; "
                "for Azure, Ollama, vLLM or Gemini, use openai:MODEL and set base_url"
            )
        return f"{kind}:{target}" if target else kind

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.dollars_per_million_input is None) != (self.dollars_per_million_output is None):
            raise ValueError("give both dollars_per_million_input and dollars_per_million_output, or neither")
        if self.azure_api_version and not self.base_url:
            raise ValueError("azure_api_version needs base_url, the address of the Azure deployment")
        return self
