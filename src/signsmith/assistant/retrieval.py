"""Hybrid retrieval: BM25 and embeddings propose passages, and a cross-encoder reads the best of them."""

import threading
from collections import Counter
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from signsmith.assistant.answer import IndexedPassage
from signsmith.assistant.consent import Permission
from signsmith.assistant.encoders import DEFAULT_EMBEDDER, open_embedder
from signsmith.assistant.encoders.bert import CrossEncoder
from signsmith.assistant.qdrant import QdrantCollection
from signsmith.assistant.settings import AssistantSettings
from signsmith.assistant.store import IndexState, KeywordSearch, PassageStore
from signsmith.assistant.terms import Rarity, content
from signsmith.assistant.topics import Subjects, mentions, names_of, narrows
from signsmith.assistant.vectors import Matrix
from signsmith.boundary.gateway import Gateway
from signsmith.errors import InputError

DEPTH = 200  # passages from each first stage
RERANKED = 16
RANK_OFFSET = 20  # of reciprocal rank fusion
# In the reranker's logits.
DENSE_WEIGHT, BM25_WEIGHT, HEADING_BONUS, NARROWER_PENALTY, REPEAT_PENALTY = 7.0, 6.0, 4.0, 8.0, 3.0


class Hit(NamedTuple):
    passage: IndexedPassage
    relevance: float  # the reranker's logit
    similarity: float | None  # the default embedder's cosine; other embedders have other scales


class HybridRetriever:
    def __init__(self, index: Path, settings: AssistantSettings, gateway: Gateway | None = None) -> None:
        self._index, self._settings, self.store = index, settings, PassageStore(index)
        state = self._usable(self.store.state)
        self._embedder_name, self._embedder = state.embedder, open_embedder(state.embedder, settings)
        self.reranker = CrossEncoder(settings.reranker, settings)
        self.rarity = Rarity(self.reranker.tokenizer)
        qdrant = settings.qdrant
        self._server = QdrantCollection(state.collection, qdrant, gateway) if qdrant and gateway else None
        self._vectors: QdrantCollection | Matrix
        self._lock, self._revision = threading.Lock(), -1
        self._relevance = lru_cache(maxsize=64)(self._read)  # an answer follows its preview
        self.refresh()

    def _usable(self, state: IndexState) -> IndexState:
        server = self._settings.qdrant.url if self._settings.qdrant else None
        if not state.revision:
            raise InputError(f"The index {self._index} is unfinished. Run `signsmith index` again to resume it.")
        if state.server != server:
            place = f"on the Qdrant server {state.server}" if state.server else "in its own folder"
            raise InputError(f"The vectors of {self._index} are {place}. Make the qdrant setting agree.")
        if self._settings.embedder not in (None, state.embedder):
            raise InputError(f"{self._index} was embedded with {state.embedder}. Drop the setting, or index again.")
        return state

    def refresh(self) -> None:
        """Follow an index that was updated while it was open."""
        with self._lock:
            state = self.store.state
            if state.embedder != self._embedder_name:
                raise InputError(f"{self._index} now uses another embedder. Open it again.")
            if state.revision != self._revision:
                self._usable(state)
                self._vectors, self._keywords = self._server or Matrix(self._index), KeywordSearch(self.store)
                self.subjects, self._revision = Subjects(self.store.titles()), state.revision

    def close(self) -> None:
        if self._server:
            self._server.close()

    def first_stages(self, text: str, permission: Permission) -> tuple[dict[int, float], dict[int, float]]:
        """Scores by embedding and by BM25, each best first."""
        self.refresh()
        vector = self._embedder.embed([text], questions=True)[0]
        return self._vectors.search(text, vector, DEPTH, permission), self._keywords.search(content(text), DEPTH)

    def search(
        self, question: str, permission: Permission, *, limit: int = RERANKED, topic: str = "", hints: str = ""
    ) -> list[Hit]:
        """Best first. With a `topic`, only passages that name it; `hints` steer the first stages alone."""
        dense, lexical = self.first_stages(f"{question} {hints}".strip(), permission)
        by_name = [self._keywords.search(content(name), DEPTH // 10) for name in names_of(topic)]
        fused: dict[int, float] = {}
        for ranking in (dense, lexical, *by_name):
            for rank, number in enumerate(ranking, RANK_OFFSET):
                fused[number] = fused.get(number, 0) + 1 / rank
        passages = self.store.passages(list(fused))
        subject, titles = topic or self.subjects.named_in(question), {passage.title for passage in passages.values()}
        narrower = {title for title in titles if subject and narrows(title, subject, question)}
        kept = {
            number: fused[number] / (2 if passage.title in narrower else 1)
            for number, passage in passages.items()
            if mentions(passage.with_heading, topic)
        }
        # A fourth passage of one work must be much the better to take another work's place.
        candidates = _spread(kept, passages, max(limit, RERANKED), free=3, penalty=1 / RANK_OFFSET / 2)
        relevance = self._relevance(question, tuple(passages[number].with_heading for number in candidates))
        by_dense, by_bm25 = _scaled(dense), _scaled(lexical)
        scores = {
            number: logit
            + DENSE_WEIGHT * by_dense.get(number, 0)
            + BM25_WEIGHT * by_bm25.get(number, 0)
            + HEADING_BONUS * mentions(passages[number].heading, topic)
            - NARROWER_PENALTY * (passages[number].title in narrower)
            for number, logit in zip(candidates, relevance, strict=True)
        }
        calibrated = Path(self._embedder_name).name == Path(DEFAULT_EMBEDDER).name
        return [
            Hit(passages[number], relevance[candidates.index(number)], dense.get(number, 0) if calibrated else None)
            for number in _spread(scores, passages, len(scores), free=1, penalty=REPEAT_PENALTY)
        ]

    def _read(self, question: str, texts: tuple[str, ...]) -> list[float]:
        return self.reranker.logits([(question, text) for text in texts])[:, 0].tolist()


def _scaled(scores: dict[int, float]) -> dict[int, float]:
    """From 1 for the best to 0 for the last of a full list."""
    top, floor = max(scores.values(), default=0), min(scores.values()) if len(scores) == DEPTH else 0
    return {number: (score - floor) / (top - floor) for number, score in scores.items()} if top > floor else {}


def _spread(
    scores: dict[int, float], passages: dict[int, IndexedPassage], limit: int, *, free: int, penalty: float
) -> list[int]:
    """The best, where each passage of a work beyond its first `free` pays a penalty that grows."""
    seen: Counter[tuple[str, str]] = Counter()
    adjusted = {}
    for number in sorted(scores, key=lambda number: -scores[number]):
        work = passages[number].path, passages[number].title
        seen[work] += 1
        adjusted[number] = scores[number] - penalty * max(0, seen[work] - free)
    return sorted(adjusted, key=lambda number: -adjusted[number])[:limit]
