import subprocess
import sys
from typing import get_args

import pytest
from pydantic import ValidationError

from signsmith.agents.providers import provider_class
from signsmith.agents.providers.prices import dollars
from signsmith.agents.providers.settings import AuthorSettings

DEFAULT_MODELS = {kind: provider_class(kind).default_model for kind in ("openai", "anthropic")}


@pytest.mark.parametrize(
    ("name", "kind", "target"),
    [
        ("catalogue", "catalogue", ""),
        ("anthropic", "anthropic", DEFAULT_MODELS["anthropic"]),
        ("OpenAI: qwen3:32b", "openai", "qwen3:32b"),
        (r"exchange:C:\messages", "exchange", r"C:\messages"),
    ],
)
def test_a_name_gives_a_kind_and_a_target(name, kind, target):
    settings = AuthorSettings(name=name)
    assert (settings.kind, settings.target) == (kind, target)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"name": "ollama:llama3"}, "use openai:MODEL and set base_url"),
        ({"name": "exchange"}, "needs a folder"),
        ({"name": "catalogue:gpt"}, "no language model"),
        ({"base_url": "localhost:11434"}, "whole address"),
        ({"base_url": "http://localhost:port"}, "Port"),
        ({"base_url": "http://me:sk-secret@localhost/v1"}, "no password"),
        ({"base_url": "http://localhost/v1?key=sk-secret"}, "no password"),
        ({"key_variable": "sk-secret"}, "not the key"),
        ({"dollars_per_million_input": 1}, "both"),
        ({"azure_api_version": "2024-10-21"}, "needs base_url"),
    ],
)
def test_a_mistake_is_explained_without_quoting_a_secret(fields, message):
    with pytest.raises(ValidationError, match=message) as caught:
        AuthorSettings(**fields)
    assert "sk-secret" not in str(caught.value)


def test_a_pasted_endpoint_becomes_its_base():
    assert AuthorSettings(base_url="http://localhost/v1/chat/completions/").base_url == "http://localhost/v1"


def test_default_models_are_in_the_sdks_lists_and_have_prices():
    from anthropic.types import Model
    from openai.types import ChatModel

    assert DEFAULT_MODELS["openai"] in get_args(ChatModel)
    assert DEFAULT_MODELS["anthropic"] in get_args(get_args(Model)[0])
    for kind in DEFAULT_MODELS:
        settings = AuthorSettings(name=kind)
        assert 0 < dollars(settings, 10_000, 0) < dollars(settings, 0, 10_000) < 1


@pytest.mark.parametrize(
    ("fields", "price"),
    [
        ({"name": "catalogue"}, 0),
        ({"name": "exchange:messages"}, 0),
        ({"name": "openai", "base_url": "http://localhost:11434/v1"}, 0),
        ({"name": "openai:unheard-of"}, None),
        ({"name": "openai", "base_url": "https://models.invalid/v1"}, None),
        ({"name": "openai", "dollars_per_million_input": 3, "dollars_per_million_output": 20}, 7),
    ],
)
def test_prices(fields, price):
    assert dollars(AuthorSettings(**fields), 1_000_000, 200_000) == price


def test_settings_import_nothing_heavy():
    code = "import sys, signsmith.agents.providers.settings; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"openai", "anthropic", "httpx2", "genai_prices", "charset_normalizer"}


def test_listing_providers_imports_none_and_describing_them_imports_no_sdk():
    code = """
import sys
from signsmith.agents import providers
assert {"openai", "anthropic", "exchange"} <= set(providers.kinds()) and "openai:MODEL" in providers.usage()
assert not {"pydantic", "signsmith.agents.providers.openai"} & set(sys.modules)
assert "OPENAI_API_KEY" in [providers.provider_class(kind).key_variable for kind in providers.kinds()]
assert not {"openai", "anthropic"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
