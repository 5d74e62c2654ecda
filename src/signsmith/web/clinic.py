"""The clinicians' pages. The server keeps nothing of a visit: the page carries the finding and the conversation."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Form
from pydantic import BaseModel, Json
from starlette.responses import HTMLResponse, StreamingResponse

from signsmith.assistant.answer import CitedAnswer, CitedClaim, IndexedPassage
from signsmith.assistant.consent import ConsentRequired
from signsmith.assistant.conversation import ChatTurn, turn_of
from signsmith.assistant.enquiry import ABOUT_A_FINDING, MAX_CHARACTERS
from signsmith.assistant.finding import Finding
from signsmith.assistant.safety import warnings
from signsmith.errors import SignsmithError
from signsmith.reports.finding import finding_of
from signsmith.web.explanation import explain
from signsmith.web.rendering import page, render
from signsmith.web.state import AppState, State
from signsmith.web.uploads import Upload

router = APIRouter(include_in_schema=False)


class Chat(BaseModel):
    question: str = ""
    symptoms: str = ""
    finding: Json[Finding] | None = None
    turn: list[Json[ChatTurn]] = []
    consent: str = ""  # digests, with spaces between


@router.get("/clinic")
def start(state: State) -> HTMLResponse:
    facts, problem = None, ""
    try:
        with state.model() as loaded:
            facts = loaded.facts
    except SignsmithError as error:
        problem = str(error)
    return page("clinic.html", model=facts, problem=problem, has_index=bool(state.index))


@router.post("/clinic")
def examine(state: State, upload: Upload) -> HTMLResponse:
    with state.model() as loaded:
        pixels, prediction = loaded.predict(upload)
        finding = finding_of(prediction, loaded.model)
        return page(
            "examined.html",
            model=loaded.facts,
            prediction=prediction,
            finding=finding,
            notices=[each for each in warnings("", "", finding) if each.kind in ("urgent", "unsure", "unfamiliar")],
            has_index=bool(state.index),
            **explain(loaded.predictor, pixels, prediction),
        )


@router.post("/clinic/chat")
def chat(state: State, asked: Annotated[Chat, Form()]) -> StreamingResponse:
    """Each line is a JSON string: the whole exchange so far, as HTML."""
    blank: dict[str, Any] = {"claims": [], "passages": {}, "answer": None, "outgoing": [], "problem": "", "notices": []}
    question = asked.question.strip() or (ABOUT_A_FINDING if asked.finding else "")
    # The result above the conversation says these already. Repeated, they would bury a warning that is new.
    standing = list(warnings("", "", asked.finding))
    facts = blank | {"question": question, "asked": asked, "key": len(asked.turn), "standing": standing}
    lines = (json.dumps(render("exchange.html", **(facts | stage))) + "\n" for stage in _stages(state, asked))
    return StreamingResponse(lines, media_type="application/x-ndjson")


def _stages(state: AppState, asked: Chat) -> Iterator[dict[str, Any]]:
    # An emergency is named at once, not after a consent or a slow model.
    told = asked.question[:MAX_CHARACTERS], asked.symptoms[:MAX_CHARACTERS]
    so_far: dict[str, Any] = {"notices": list(warnings(*told, asked.finding))}
    yield so_far
    claims: list[CitedClaim] = []
    passages: dict[str, IndexedPassage] = {}
    try:
        for item in state.assistant.stream(
            asked.question,
            finding=asked.finding,
            symptoms=asked.symptoms,
            history=asked.turn,
            consent=asked.consent.split(),
        ):
            if isinstance(item, CitedAnswer):
                passages = {source.id: source for source in item.sources}
                so_far |= {"answer": item, "notices": item.notices, "turn": turn_of(item)}
            else:
                claims.append(item)
                with suppress(SignsmithError):  # the index is being updated; the answer brings its own passages
                    passages |= {each.passage: state.assistant.passage(each.passage) for each in item.citations}
            yield so_far | {"claims": claims, "passages": passages}
    except ConsentRequired as need:
        yield so_far | {"outgoing": need.outgoing}
    except SignsmithError as error:
        yield so_far | {"problem": str(error)}
