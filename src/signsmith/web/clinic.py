"""The clinicians' pages. The server keeps nothing of a visit: the page carries the finding and the conversation."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any

import numpy as np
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
from signsmith.models.predictor import Prediction, Predictor
from signsmith.programs.toolkit.field import without_padding
from signsmith.reports.finding import finding_of
from signsmith.reports.gallery import data_url, outline_path, region_of
from signsmith.sandbox.worker import ProgramFault
from signsmith.web.rendering import page, render
from signsmith.web.state import AppState, State
from signsmith.web.uploads import Upload

MAIN_REGION = "lesion"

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
            **_explain(loaded.predictor, pixels, prediction),
        )


def _explain(predictor: Predictor, pixels: np.ndarray, prediction: Prediction) -> dict[str, Any]:
    """The measured regions of one photograph, and each sign beside its range in each class."""
    model, shown = predictor.model.sign_model, without_padding(pixels)  # signs see no padding
    retained = model.manifest.signs if model else ()
    leading = [each.sign for each in prediction.reasons if each.contribution > 0]
    order = sorted(retained, key=lambda each: ([*leading, each.sign.name].index(each.sign.name), -each.importance))
    regions = {region_of(each.sign): each.sign for each in order if each.sign.region}
    if order:
        regions[MAIN_REGION] = order[0].sign.model_copy(update={"region": MAIN_REGION})
    outlines = {}
    if predictor.sandbox and regions:
        with suppress(ProgramFault):
            (masks,) = predictor.sandbox.outline(list(regions.values()), [pixels], np.asarray)
            outlines = dict(zip(regions, map(outline_path, masks), strict=True))
    signs = [
        {"retained": each, "value": prediction.signs[each.sign.name], "outline": outlines.get(region_of(each.sign))}
        for each in order
    ]
    return {
        "picture": {"url": data_url(shown), "width": shown.shape[1], "height": shown.shape[0]},
        "outline": outlines.get(MAIN_REGION),
        "leading": signs[: len(leading)],
        "others": signs[len(leading) :],
        "classes": predictor.classes,
    }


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
