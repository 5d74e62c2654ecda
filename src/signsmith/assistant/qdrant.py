"""Passages and their embeddings on a Qdrant server, as in the paper."""

import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from signsmith.assistant.answer import IndexedPassage
from signsmith.assistant.consent import Outgoing, Permission
from signsmith.assistant.services import TIMEOUT_SECONDS, gateway_to, service_key, status_error
from signsmith.assistant.settings import ServiceSettings
from signsmith.boundary.gateway import Gateway, is_loopback
from signsmith.boundary.messages import ServiceCall
from signsmith.errors import RunFailure

PAGE = 2000


class QdrantCollection:
    """One index's collection. Every request is first written to the ledger."""

    def __init__(self, name: str, server: ServiceSettings, gateway: Gateway) -> None:
        from qdrant_client import QdrantClient

        self._name, self._url, self._gateway = f"signsmith-{name}", server.url, gateway_to(server, gateway)
        network = self._gateway.network
        self._client = QdrantClient(
            url=server.url,
            port=None,  # the address's own
            api_key=service_key(server) or None,
            timeout=TIMEOUT_SECONDS,
            check_compatibility=False,  # an unrecorded request
            trust_env=False,
            proxy=network.proxy,
            verify=ssl.create_default_context(cafile=network.ca_bundle) if network.ca_bundle else True,
        )

    @contextmanager
    def _calling(self, content: str) -> Iterator[None]:
        from qdrant_client.common.client_exceptions import ResourceExhaustedResponse
        from qdrant_client.http.exceptions import ResponseHandlingException, UnexpectedResponse

        url = self._url
        try:
            with self._gateway.sending(ServiceCall(destination=url, service="qdrant", content=content)):
                yield
        except UnexpectedResponse as error:
            raise status_error(url, error.status_code or 500) from None
        except ResourceExhaustedResponse:
            raise status_error(url, 429) from None
        except ResponseHandlingException as error:
            raise RunFailure(f"No usable reply came from Qdrant at {url} ({type(error.source).__name__}).") from None

    def require(self, permission: Permission, purpose: str, text: str) -> None:
        """An embedding gives away much of its text, so a server on another machine needs consent too."""
        if not is_loopback(self._url):
            permission.require([Outgoing(destination=self._url, recipient="Qdrant", purpose=purpose, text=text)])

    def _exists(self) -> bool:
        with self._calling("whether the collection exists"):
            return self._client.collection_exists(self._name)

    def start_afresh(self, width: int) -> None:
        from qdrant_client.models import Distance, VectorParams

        if self._exists():
            with self._calling("delete the collection"):
                self._client.delete_collection(self._name)
        with self._calling("create the collection"):
            self._client.create_collection(self._name, VectorParams(size=width, distance=Distance.DOT))

    def ids(self) -> set[int]:
        found, offset, has_more = set[int](), None, self._exists()
        while has_more:
            with self._calling("list the points"):
                page, offset = self._client.scroll(self._name, limit=PAGE, offset=offset, with_payload=False)
            found.update(int(point.id) for point in page)
            has_more = offset is not None
        return found

    def add(self, passages: Sequence[IndexedPassage], vectors: np.ndarray) -> None:
        from qdrant_client.models import Batch

        batch = Batch(
            ids=[int(passage.id, 16) for passage in passages],
            vectors=vectors.tolist(),
            payloads=[passage.model_dump(include={"title", "section", "page", "text"}) for passage in passages],
        )
        with self._calling(f"store the passages {' '.join(passage.id for passage in passages)}"):
            self._client.upsert(self._name, batch)

    def remove(self, numbers: set[int]) -> None:
        if numbers:
            with self._calling(f"delete {len(numbers)} points"):
                self._client.delete(self._name, sorted(numbers))

    def search(self, question: str, vector: np.ndarray, limit: int, permission: Permission) -> dict[int, float]:
        self.require(permission, "to search, as an embedding of this text", question)
        with self._calling(f"search with the embedding of: {question}"):
            found = self._client.query_points(self._name, vector.tolist(), limit=limit, with_payload=False)
        return {int(point.id): point.score for point in found.points}

    def close(self) -> None:
        self._client.close()
