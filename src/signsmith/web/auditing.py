"""The auditors' pages: from a sign to its code to its quote in the source; all that left; the audit; decisions."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Query
from starlette.responses import HTMLResponse, RedirectResponse, Response

from signsmith.auditing.audit import audit
from signsmith.auditing.integrity import listed
from signsmith.boundary.ledger import FILE_NAME as LEDGER
from signsmith.boundary.ledger import read_entries
from signsmith.errors import InputError
from signsmith.evidence.archive import read_archived
from signsmith.jobs.review import review
from signsmith.models.signs import RetainedSign
from signsmith.web.rendering import link, marked, page
from signsmith.web.run_views import NotFound, Run, RunView
from signsmith.web.state import State

MESSAGES_A_PAGE = 50
PageNumber = Annotated[int, Query(alias="page", ge=1)]

router = APIRouter(include_in_schema=False)


@router.get("/run/signs")
def signs(run: Run) -> HTMLResponse:
    latest = {each["sign"]: each for each in listed(run.log.entries, "review")}
    return page("signs.html", run=run, decisions=latest)


@router.get("/run/sign")
def one_sign(run: Run, sign: str) -> HTMLResponse:
    reviews = [each for each in listed(run.log.entries, "review") if each["sign"] == sign]
    return page("sign.html", run=run, retained=_retained(run, sign), reviews=reviews)


@router.post("/run/sign")
def decide(
    run: Run,
    sign: str,
    decision: Annotated[Literal["accept", "reject"], Form()],
    reason: Annotated[str, Form()] = "",
    reviewer: Annotated[str, Form()] = "",
) -> Response:
    if not reviewer.strip():
        raise InputError("Give your name: the ledger records who decided.")
    review(run.folder, sign, accept=decision == "accept", reason=reason, reviewer=reviewer.strip())
    return RedirectResponse(link("/run/sign", name=run.name, sign=sign) + "#decisions", 303)


@router.get("/run/source")
def source(run: Run, sign: str) -> HTMLResponse:
    retained = _retained(run, sign)
    if not (retained.verdict and (cited := retained.verdict.source)):
        raise InputError("This sign is ungrounded, so it has no source.")
    # A refinement's copy lies with the night that retrieved it.
    keeping = (part.folder for part in run.parts if any(cited.sha256 in each.files.values() for each in part.entries))
    document = read_archived(next(keeping, run.folder), cited)
    pieces = marked([section.text for section in document.sections], [retained.verdict.quote])
    sections = zip(document.sections, pieces, strict=True)
    return page("source.html", run=run, retained=retained, source=cited, sections=sections)


@router.get("/run/audit")
def audited(run: Run) -> HTMLResponse:
    return page("audit.html", run=run, audit=audit(run.folder))


@router.get("/run/sent")
def sent(run: Run, number: PageNumber = 1) -> HTMLResponse:
    return _sent_page(run, run.recorded("outbound"), number)


@router.get("/sent")
def sent_by_assistant(state: State, number: PageNumber = 1) -> HTMLResponse:
    if state.index is None:
        raise NotFound("index")
    entries = read_entries(state.index / LEDGER) if (state.index / LEDGER).exists() else []
    return _sent_page(None, listed(entries, "outbound"), number)


def _retained(run: RunView, name: str) -> RetainedSign:
    for each in run.signs.signs if run.signs else ():
        if each.sign.name == name:
            return each
    raise NotFound("sign")


def _sent_page(run: RunView | None, sent: list[dict[str, Any]], number: int) -> HTMLResponse:
    shown, pages = sent[(number - 1) * MESSAGES_A_PAGE : number * MESSAGES_A_PAGE], -(-len(sent) // MESSAGES_A_PAGE)
    return page("sent.html", run=run, messages=shown, total=len(sent), number=number, pages=pages)
