"""A small model-written library, and its index made with the real default models."""

import shutil
from functools import cache

import pytest
from support.assistant_library import SETTINGS, write_library

from signsmith.assistant.assistant import Assistant
from signsmith.assistant.encoders import DEFAULT_EMBEDDER, bert
from signsmith.assistant.encoders.bert import model_file
from signsmith.assistant.indexing import build_index
from signsmith.errors import InputError


@pytest.fixture(scope="session")
def models():
    """Fetches the default models, and loads each once for all the tests."""
    try:
        for model in (DEFAULT_EMBEDDER, SETTINGS.reranker, SETTINGS.checker):
            for name in ("config.json", "tokenizer.json", "model.safetensors"):
                model_file(model, name, offline=False)
        model_file(DEFAULT_EMBEDDER, "1_Pooling/config.json", offline=False)
    except InputError as error:
        pytest.skip(f"the assistant's models cannot be had: {error}")
    real = bert._Encoder
    load = cache(lambda model: real(model, SETTINGS))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bert, "_Encoder", lambda model, settings: load(model))
        yield


@pytest.fixture(scope="session")
def built(models, tmp_path_factory):
    root = tmp_path_factory.mktemp("assistant")
    build_index(write_library(root / "secret-folder"), root / "index", SETTINGS)
    return root / "index"


@pytest.fixture
def index(built, tmp_path):
    """A copy with its own ledger."""
    return shutil.copytree(built, tmp_path / "index")


@pytest.fixture
def library(tmp_path):
    return write_library(tmp_path / "library")


@pytest.fixture(scope="session")
def assistant(built):
    with Assistant(built, SETTINGS) as opened:
        yield opened
