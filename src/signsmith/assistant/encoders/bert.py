"""BERT-family embedders and cross-encoders without torch. All are thread-safe."""

import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from safetensors import SafetensorError, safe_open

from signsmith.assistant.encoders.tokenizer import Text, Tokenizer
from signsmith.assistant.settings import AssistantSettings
from signsmith.errors import InputError
from signsmith.hub import NotFetched, hub_file
from signsmith.storage import canonical_json, sha256, write_atomically

MAX_TOKENS = 384
GRAPH_VERSION = 1  # of the cached graphs: raise it with any change to graph.py


def model_file(model: str, name: str, *, offline: bool) -> Path:
    """In a folder, in the hub's cache, or on the hub."""
    folder = Path(model).expanduser()
    if folder.is_dir():
        if not (folder / name).is_file():
            raise InputError(f"The model folder {folder} has no {name}. Copy the whole model there.")
        return folder / name
    try:
        return hub_file(model, name, offline)
    except NotFetched as cause:
        reason = "this run is offline" if offline else f"the hub did not supply it ({cause})"
        raise InputError(
            f"{name} of the model {model} is not on this machine, and {reason}. Check the name, or run "
            f"`hf download {model} --local-dir FOLDER` elsewhere and name that folder in the settings."
        ) from None


def read_config(model: str, settings: AssistantSettings, name: str = "config.json") -> dict[str, Any]:
    try:
        return dict(json.loads(model_file(model, name, offline=settings.network.offline).read_bytes()))
    except (json.JSONDecodeError, UnicodeDecodeError, TypeError):
        raise InputError(f"{name} of the model {model} is damaged. Download the model again.") from None


class _Encoder:
    def __init__(self, model: str, settings: AssistantSettings) -> None:
        self.config = read_config(model, settings)
        family = self.config.get("model_type")
        if family not in ("bert", "roberta") or self.config.get("hidden_act") != "gelu":
            raise InputError(f"{model} is a {family} model. Name a BERT or RoBERTa model with GELU activations.")
        vocabulary = model_file(model, "tokenizer.json", offline=settings.network.offline)
        weights = model_file(model, "model.safetensors", offline=settings.network.offline)
        try:
            self._file = safe_open(weights, "np")
        except SafetensorError:
            raise InputError(f"The weights of {model} are damaged. Download the model again.") from None
        self._names = {name.removeprefix(f"{family}."): name for name in self._file.keys()}  # noqa: SIM118
        self._words, self._types, positions = (
            self.weight(f"embeddings.{kind}_embeddings.weight") for kind in ("word", "token_type", "position")
        )
        self._positions = positions[self.config["pad_token_id"] + 1 :] if family == "roberta" else positions
        self.tokenizer = Tokenizer(vocabulary, min(MAX_TOKENS, len(self._positions)))
        self._session = self._open(weights)
        self._threads = ThreadPoolExecutor(settings.threads)  # shared, so that callers at once start no more

    def _open(self, weights: Path) -> Any:
        """The graph is kept in the user's cache, since building it takes longer than answering a question."""
        status = weights.stat()
        source = [GRAPH_VERSION, str(weights.resolve()), status.st_size, status.st_mtime_ns, self.config]
        cached = platformdirs.user_cache_path("signsmith") / f"{sha256(canonical_json(source))}.onnx"
        with suppress(Exception):  # missing or damaged; the runtime's errors have no narrower base
            return _session(cached)

        from signsmith.assistant.encoders.graph import build_graph

        graph = build_graph(self.config, self.weight)
        with suppress(OSError):
            write_atomically(cached, graph)
        return _session(graph)

    def weight(self, name: str) -> np.ndarray:
        if name not in self._names:
            raise InputError(f"A model lacks the weights {name}, so it is the wrong kind for its setting.")
        return np.asarray(self._file.get_tensor(self._names[name]), dtype=np.float32)

    def pooled(self, texts: Sequence[Text], pool: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        def encode(text: Text) -> np.ndarray:
            ids, type_ids = self.tokenizer.encode(text)
            types = np.minimum(type_ids, len(self._types) - 1)
            summed = self._words[ids] + self._types[types] + self._positions[: len(ids)]
            return pool(self._session.run(None, {"embeddings": summed[None]})[0][0])

        return np.array(list(self._threads.map(encode, texts)), np.float32).reshape(-1, self.config["hidden_size"])


def _session(graph: Path | bytes) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # whole texts are spread over threads instead
    slower = ["SkipLayerNormFusion"]  # the fused kernel takes several times as long as its parts
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"], disabled_optimizers=slower)


class BertEmbedder:
    def __init__(self, model: str, settings: AssistantSettings) -> None:
        self._encoder = _Encoder(model, settings)
        self.width: int = self._encoder.config["hidden_size"]
        self._first_token = read_config(model, settings, "1_Pooling/config.json").get("pooling_mode_cls_token", False)
        # These families were trained with a prefix that their files do not record.
        self._prefixes = ("", "")
        if "e5-" in model.lower():
            self._prefixes = ("query: ", "passage: ")
        elif "bge-" in model.lower():
            self._prefixes = ("Represent this sentence for searching relevant passages: ", "")

    def embed(self, texts: Sequence[str], *, questions: bool = False) -> np.ndarray:
        """Unit vectors, shaped (texts, width)."""
        prefixed = [self._prefixes[not questions] + text for text in texts]
        vectors = self._encoder.pooled(prefixed, lambda states: states[0] if self._first_token else states.mean(axis=0))
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


class CrossEncoder:
    def __init__(self, model: str, settings: AssistantSettings) -> None:
        encoder = self._encoder = _Encoder(model, settings)
        self.tokenizer = encoder.tokenizer
        self.labels = {name.lower(): int(index) for index, name in encoder.config.get("id2label", {}).items()}
        is_bert = encoder.config["model_type"] == "bert"
        layers = ("pooler.dense", "classifier") if is_bert else ("classifier.dense", "classifier.out_proj")
        self._head = [encoder.weight(f"{layer}.{part}") for layer in layers for part in ("weight", "bias")]

    def logits(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        """Shaped (pairs, labels)."""
        inner, inner_bias, outer, outer_bias = self._head
        # Not a matrix product: BLAS would wake its own threads, which then spin beside the encoder's.
        hidden = np.einsum("pi,oi->po", self._encoder.pooled(pairs, lambda states: states[0]), inner) + inner_bias
        return np.einsum("pi,oi->po", np.tanh(hidden), outer) + outer_bias
