"""The JSON API."""

from typing import Any

from fastapi import APIRouter, Security
from fastapi.security import HTTPBearer
from pydantic import Field

from signsmith.assistant.answer import CitedAnswer
from signsmith.assistant.consent import Outgoing
from signsmith.assistant.conversation import ChatTurn
from signsmith.assistant.finding import Finding
from signsmith.models.predictor import Prediction
from signsmith.reports.finding import finding_of
from signsmith.storage import Record
from signsmith.web.live_model import ModelFacts
from signsmith.web.state import State
from signsmith.web.uploads import Upload

PATHS = ("/predict", "/ask", "/openapi.json")
_FILE = {"type": "string", "format": "binary"}
_UPLOAD = {
    "application/octet-stream": {"schema": _FILE},
    "multipart/form-data": {"schema": {"type": "object", "properties": {"image": _FILE}, "required": ["image"]}},
}


class Refusal(Record):
    error: str


class ConsentNeeded(Refusal):
    outgoing: list[Outgoing]


class Predicted(Prediction):
    model: ModelFacts
    finding: Finding | None = Field(description="The prediction in words, for /ask.")


class Question(Record, defer_build=False):
    question: str = Field(default="", description="With a finding, an empty one asks what that means.")
    finding: Finding | None = None
    symptoms: str = ""
    history: tuple[ChatTurn, ...] = Field(default=(), description="Earlier questions and answers, oldest first.")
    consent: tuple[str, ...] = Field(default=(), description="The digests of the messages that the user agreed to.")


_REFUSALS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Refusal, "description": "Bad input, no token, a foreign Host or Origin, or too large a body."},
    503: {"model": Refusal, "description": "There is no model or index, or something that it needs gave out."},
}
# The guard checks the token. This only tells OpenAPI of it.
router = APIRouter(dependencies=[Security(HTTPBearer(auto_error=False))], responses=_REFUSALS)


@router.post("/predict", operation_id="predict", openapi_extra={"requestBody": {"required": True, "content": _UPLOAD}})
def predict(state: State, upload: Upload) -> Predicted:
    """One photograph's probabilities, with the signs or concepts behind them. The photograph is not kept."""
    with state.model() as loaded:
        prediction = loaded.predict(upload)[1]
        return Predicted(**dict(prediction), model=loaded.facts, finding=finding_of(prediction, loaded.model))


@router.post(
    "/ask",
    operation_id="ask",
    responses={428: {"model": ConsentNeeded, "description": "Show the user `outgoing`; if they agree, ask again."}},
)
def ask(state: State, asked: Question) -> CitedAnswer:
    """An answer from the indexed literature, with each claim cited and checked."""
    return state.assistant.ask(**dict(asked))
