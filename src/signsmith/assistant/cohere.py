"""The paper's hosted reranker."""

import json
from collections.abc import Sequence
from functools import lru_cache

from signsmith.assistant.answer import IndexedPassage
from signsmith.assistant.consent import Outgoing, Permission
from signsmith.assistant.services import JsonService
from signsmith.assistant.settings import CohereSettings
from signsmith.boundary.gateway import Gateway


class Cohere:
    def __init__(self, settings: CohereSettings, gateway: Gateway) -> None:
        self._settings, self._service = settings, JsonService("cohere", settings, "COHERE_API_KEY", gateway)
        self._order = lru_cache(maxsize=256)(self._ask)  # a call that stops for more consent is made again

    def rerank(self, question: str, passages: Sequence[IndexedPassage], permission: Permission) -> list[IndexedPassage]:
        url, model = self._settings.url, self._settings.model
        body = {"model": model, "query": question, "documents": [passage.with_heading for passage in passages]}
        text = json.dumps(body, indent=1, ensure_ascii=False)
        permission.require([Outgoing(destination=url, recipient=model, purpose="to rank the passages", text=text)])
        order = self._order(text)
        if sorted(order) != list(range(len(passages))):
            raise self._service.malformed()
        return [passages[position] for position in order]

    def _ask(self, text: str) -> list[int]:
        reply = self._service.request(text, "POST", "/v2/rerank", json=json.loads(text))
        try:
            return [int(hit["index"]) for hit in sorted(reply["results"], key=lambda hit: -hit["relevance_score"])]
        except (LookupError, TypeError, ValueError):
            raise self._service.malformed() from None
