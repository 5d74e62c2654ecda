"""The local models: small BERT-family encoders on ONNX Runtime, and the paper's large ones on torch."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from signsmith.assistant.encoders.bert import BertEmbedder, read_config
from signsmith.assistant.settings import AssistantSettings
from signsmith.errors import InputError
from signsmith.extras import lacking

DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"


class Embedder(Protocol):
    width: int

    def embed(self, texts: Sequence[str], *, questions: bool = False) -> np.ndarray:
        """Unit vectors, shaped (texts, width)."""


def require_torch(model: str) -> None:
    if lacking("torch"):
        raise InputError(f'{model} runs on torch. Run: pip install ".[assistant,torch]"')


def open_embedder(model: str, settings: AssistantSettings) -> Embedder:
    if read_config(model, settings).get("model_type") != "qwen2":
        return BertEmbedder(model, settings)
    require_torch(model)
    from signsmith.assistant.encoders.large import GteQwen

    return GteQwen(model, settings)
