"""The paper's GTE-Qwen2 embedder, and LLM-Blender's PairRM and GenFuser. No code from a model's files is run."""

import threading
from collections.abc import Sequence
from itertools import permutations
from typing import Any

import numpy as np
import torch
import transformers

from signsmith.assistant.settings import AssistantSettings
from signsmith.errors import InputError

GTE_QUERY = "Instruct: Given a web search query, retrieve relevant passages that answer the query\nQuery: "


class _Loaded:
    network: Any

    def __init__(self, name: str, settings: AssistantSettings) -> None:
        offline = settings.network.offline
        try:
            self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(
                name, local_files_only=offline, trust_remote_code=False
            )
            model, report = self.network.from_pretrained(name, local_files_only=offline, output_loading_info=True)
        except (OSError, ValueError, AttributeError, RuntimeError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"The model {name} cannot be loaded ({cause}). Check its name or folder.") from None
        if missing := sorted(report["missing_keys"]):  # transformers would fill them with noise
            raise InputError(f"{name} lacks the weights {missing[0]}, so it is the wrong kind for its setting.")
        self._model = model.to("cuda" if torch.cuda.is_available() else "cpu").eval()
        self._lock = threading.Lock()

    def _ids(self, text: str, limit: int, *, marked: bool = False) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=marked, truncation=True, max_length=limit))

    def _batch(self, ids: list[int]) -> torch.Tensor:
        return torch.tensor([ids], device=self._model.device)


class GteQwen(_Loaded):
    """Qwen2 attending in both directions, read at a closing end-of-text token."""

    network = transformers.Qwen2Model

    def __init__(self, name: str, settings: AssistantSettings) -> None:
        super().__init__(name, settings)
        self.width: int = self._model.config.hidden_size

    def embed(self, texts: Sequence[str], *, questions: bool = False) -> np.ndarray:
        vectors = np.zeros((len(texts), self.width), np.float32)
        with self._lock, torch.inference_mode():
            for row, text in enumerate(texts):
                ids = [*self._ids(GTE_QUERY * questions + text, 1023), self._tokenizer.eos_token_id]
                # A ready four-dimensional mask replaces the causal one.
                sees_all = torch.zeros(1, 1, len(ids), len(ids), dtype=self._model.dtype, device=self._model.device)
                states = self._model(self._batch(ids), attention_mask=sees_all, use_cache=False).last_hidden_state
                vectors[row] = torch.nn.functional.normalize(states[0, -1].float(), dim=0).cpu().numpy()
        return vectors


class PairNetwork(transformers.DebertaV2PreTrainedModel):
    """The layout of PairRM's weights; the attributes' names and the head's positions are the checkpoint's."""

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        width, nn = config.hidden_size, torch.nn
        self.pretrained_model = transformers.DebertaV2Model(config)
        self.head_layer = nn.Sequential(
            nn.Identity(), nn.Linear(2 * width, width), nn.Tanh(), nn.Identity(), nn.Linear(width, config.n_tasks)
        )
        self.post_init()


class PairRM(_Loaded):
    network = PairNetwork

    def scores(self, question: str, answers: Sequence[str]) -> list[float]:
        """Each answer's summed margin over the others, with every pair read in both orders."""
        totals = [0.0] * len(answers)
        with self._lock, torch.inference_mode():
            for first, second in permutations(range(len(answers)), 2):
                margin = self._margin(question, answers[first], answers[second])
                totals[first] += margin
                totals[second] -= margin
        return totals

    def _margin(self, question: str, first: str, second: str) -> float:
        config = self._model.config
        ids = self._ids(f"<|source|>{question}", 1224, marked=True)
        ids += self._ids(f"<|candidate1|>{first}", 412, marked=True)
        ids += self._ids(f"<|candidate2|>{second}", 412, marked=True)
        states = self._model.pretrained_model(self._batch(ids)).last_hidden_state[0]
        markers = (config.source_prefix_id, config.cand1_prefix_id, config.cand2_prefix_id)
        source, *candidates = (states[ids.index(marker)] for marker in markers)
        left, right = (self._model.head_layer(torch.cat([source, state])).mean() for state in candidates)
        return float(left - right)


class GenFuser(_Loaded):
    network = transformers.AutoModelForSeq2SeqLM

    def fuse(self, question: str, answers: Sequence[str]) -> str:
        """One text from the three best answers. The input's wording is what the checkpoint was trained on."""
        with self._lock, torch.inference_mode():
            shortened = (self._tokenizer.decode(self._ids(answer, 256)) for answer in answers[:3])
            parts = [
                "Instruction: ",
                f"Input: {self._tokenizer.decode(self._ids(question, 192))}",
                *(f"Candidate {rank}: <extra_id_{rank}>:{answer}" for rank, answer in enumerate(shortened)),
                "Summarize candidates into a better one for the given instruction:",
            ]
            written = self._model.generate(self._batch(self._ids("</s>".join(parts), 1024)), max_new_tokens=256)
            return str(self._tokenizer.decode(written[0], skip_special_tokens=True))
