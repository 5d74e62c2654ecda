"""The assistant's settings. The defaults send nothing and need no torch."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import Field, ValidationError, field_validator

from signsmith.agents.providers.settings import Address, AuthorSettings, VariableName, plain_address
from signsmith.boundary.gateway import NetworkSettings
from signsmith.cores import usable_cores
from signsmith.errors import InputError
from signsmith.storage import Record
from signsmith.validation import merged, problems


class ServiceSettings(Record):
    url: Address
    key_variable: VariableName | None = None


class CohereSettings(ServiceSettings):
    url: Address = "https://api.cohere.com"
    model: str = "rerank-v3.5"


class LlamaParseSettings(ServiceSettings):
    url: Address = "https://api.cloud.llamaindex.ai"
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
        return tuple(url if url == "exchange" else plain_address(url) for url in addresses)


DEFAULTS = AssistantSettings()


def assistant_settings(authors: Sequence[str], named: Mapping[str, Any]) -> AssistantSettings:
    """Settings are named as in `network.offline`. Those under `author.` hold for each of `authors`."""
    tables = merged({}, named)
    shared = tables.pop("author", {})
    if not isinstance(shared, dict) or (shared and not authors) or (authors and "models" in tables):
        raise InputError("Name language models either with --author and --set author.NAME=…, or with --set models=….")
    if isinstance(tables.get("trusted"), str):
        tables["trusted"] = [tables["trusted"]]
    writers = [shared | {"name": name} for name in authors if name != "catalogue"]
    try:
        return AssistantSettings.model_validate({"models": writers} | tables)
    except ValidationError as error:
        name, message, is_unknown = problems(error)[0]
        cause = "there is no such setting" if is_unknown else message
        raise InputError(f"The assistant's setting {name}: {cause}.") from None
