"""The assistant's settings. The defaults send nothing and need no torch."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import Field, ValidationError, field_validator

from signsmith.agents.providers.settings import AuthorSettings
from signsmith.boundary.gateway import NetworkSettings
from signsmith.cores import usable_cores
from signsmith.errors import InputError
from signsmith.storage import Record


class ServiceSettings(Record):
    url: str
    key_variable: str | None = None  # the variable's name, never the key

    @field_validator("url")
    @classmethod
    def _plain_address(cls, url: str) -> str | None:
        return AuthorSettings(base_url=url).base_url

    @field_validator("key_variable")
    @classmethod
    def _names_a_variable(cls, name: str | None) -> str | None:
        return AuthorSettings(key_variable=name).key_variable


class CohereSettings(ServiceSettings):
    url: str = "https://api.cohere.com"
    model: str = "rerank-v3.5"


class LlamaParseSettings(ServiceSettings):
    url: str = "https://api.cloud.llamaindex.ai"
    tier: str = "cost_effective"


class AssistantSettings(Record):
    """A local model is a name on the Hugging Face hub, or a folder."""

    models: tuple[AuthorSettings, ...] = Field(default=(), max_length=8)  # none quotes; several are an ensemble
    embedder: str | None = None  # None keeps an index's own, and gives a new index the default
    reranker: str = "cross-encoder/ms-marco-MiniLM-L6-v2"
    checker: str = "cross-encoder/nli-MiniLM2-L6-H768"
    pair_ranker: str | None = None  # the paper's is llm-blender/PairRM-hf
    fuser: str | None = None  # the paper's is llm-blender/gen_fuser_3b
    qdrant: ServiceSettings | None = None  # None keeps the vectors in the index's folder
    cohere: CohereSettings | None = None
    llamaparse: LlamaParseSettings | None = None
    trusted: tuple[str, ...] = ()  # addresses inside your own walls, which need no consent
    network: NetworkSettings = NetworkSettings()
    threads: int = Field(default_factory=lambda: min(4, usable_cores()), ge=1, le=64)

    @field_validator("models", mode="before")
    @classmethod
    def _by_name(cls, models: object) -> object:
        listed = [models] if isinstance(models, str) else models
        if not isinstance(listed, list | tuple):
            return models
        return [{"name": model} if isinstance(model, str) else model for model in listed]

    @field_validator("models")
    @classmethod
    def _language_models(cls, models: tuple[AuthorSettings, ...]) -> tuple[AuthorSettings, ...]:
        if any(model.kind == "catalogue" for model in models):
            raise ValueError("the catalogue cannot write answers; name no model to get quoted passages")
        return models

    @field_validator("trusted")
    @classmethod
    def _as_destinations(cls, addresses: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(url if url == "exchange" else ServiceSettings(url=url).url for url in addresses)


DEFAULTS = AssistantSettings()


def assistant_settings(authors: Sequence[str], named: Mapping[str, Any]) -> AssistantSettings:
    """Settings are named as in `network.offline`. Those under `author.` hold for each of `authors`."""
    tables: dict[str, Any] = {}
    for name, value in named.items():
        table, dot, inner = name.partition(".")
        earlier = tables.get(table)
        tables[table] = (earlier if isinstance(earlier, dict) else {}) | {inner: value} if dot else value
    shared = tables.pop("author", {})
    if not isinstance(shared, dict) or (shared and not authors) or (authors and "models" in tables):
        raise InputError("Name language models either with --author and --set author.NAME=…, or with --set models=….")
    if isinstance(tables.get("trusted"), str):
        tables["trusted"] = [tables["trusted"]]
    writers = [shared | {"name": name} for name in authors if name != "catalogue"]
    try:
        return AssistantSettings.model_validate({"models": writers} | tables)
    except ValidationError as error:
        first = error.errors()[0]
        cause = "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"]
        name = ".".join(map(str, first["loc"]))
        raise InputError(f"The assistant's setting {name}: {cause.removeprefix('Value error, ')}.") from None
