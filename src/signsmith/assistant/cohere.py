"""The paper's hosted reranker."""

import json
from collections.abc import Sequence
from functools import lru_cache

from signsmith.assistant.answer import IndexedPassage
from signsmith.assistant.consent import Outgoing, Permission
from signsmith.assistant.services import JsonService
from signsmith.assistant.settings import CohereSettings
from signsmith.boundary.gateway import Gateway


class Cohere(JsonService):
    def __init__(self, settings: CohereSettings, gateway: Gateway) -> None:
        super().__init__("cohere", settings, "COHERE_API_KEY", gateway)
        self._model = settings.model
        self._order = lru_cache(maxsize=256)(self._ask)  # a call that stops for more consent is made again

    def rerank(self, question: str, passages: Sequence[IndexedPassage], permission: Permission) -> list[IndexedPassage]:
        url, model = self._url, self._model
        body = {"model": model, "query": question, "documents": [passage.with_heading for passage in passages]}
        text = json.dumps(body, indent=1, ensure_ascii=False)
        permission.require([Outgoing(destination=url, recipient=model, purpose="to rank the passages", text=text)])
        order = self._order(text)
        if sorted(order) != list(range(len(passages))):
            raise self.malformed()
        return [passages[position] for position in order]

    def _ask(self, text: str) -> list[int]:
        reply = self.request(text, "POST", "/v2/rerank", json=json.loads(text))
        try:
            return [int(hit["index"]) for hit in sorted(reply["results"], key=lambda hit: -hit["relevance_score"])]
        except (LookupError, TypeError, ValueError):
            raise self.malformed() from None
