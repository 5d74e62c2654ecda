"""The routes, the guard around them, and how a refusal is worded for a person or for a program."""

from importlib import metadata, resources
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Form, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse, RedirectResponse, Response

from signsmith.assistant.consent import ConsentRequired
from signsmith.errors import InputError, SignsmithError
from signsmith.web import api, auditing, clinic, research
from signsmith.web.guard import SIGN_IN, Access, Guard
from signsmith.web.rendering import content_policy, page
from signsmith.web.state import AppState

router = APIRouter(include_in_schema=False)


def create_app(state: AppState, access: Access) -> Guard:
    app = FastAPI(
        title="signsmith",
        version=metadata.version("signsmith"),
        docs_url=None,  # both would load from another host
        redoc_url=None,
        # Otherwise a variable in the environment could have requests and errors exported.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.shared, app.state.access = state, access
    for routes in (router, api.router, clinic.router, research.router, auditing.router):
        app.include_router(routes)
    for kind in (HTTPException, RequestValidationError, SignsmithError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, refuse)
    return Guard(app, access, content_policy(), refuse)


def refuse(request: Request, error: Exception) -> Response:
    status, message = _worded(error)
    if request.scope["path"] in api.PATHS or "text/html" not in request.headers.get("accept", ""):
        body: dict[str, Any] = {"error": message}
        if isinstance(error, ConsentRequired):
            body["outgoing"] = [each.model_dump() for each in error.outgoing]
        response: Response = JSONResponse(body, status)
    elif status == 401:
        response = page("sign-in.html", status, problem="")
    else:
        response = page("refusal.html", status, message=message)
    response.headers.update(getattr(error, "headers", None) or {})
    return response


def _worded(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, SignsmithError):
        status = 428 if isinstance(error, ConsentRequired) else 400 if isinstance(error, InputError) else 503
        return status, str(error).encode(errors="replace").decode()
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))[:200].encode(errors="replace").decode()
        return 400, f"The request is wrong at {place}: {first['msg']}."
    if isinstance(error, ClientDisconnect):
        return 400, "The upload was broken off."
    return 500, "Something went wrong in signsmith. The terminal in which it runs shows what."


@router.get(SIGN_IN)
async def sign_in_by_link(request: Request, token: str = "") -> Response:
    return await sign_in(request, token) if token else page("sign-in.html", problem="")


@router.post(SIGN_IN)
async def sign_in(request: Request, token: Annotated[str, Form()] = "") -> Response:
    access: Access = request.app.state.access
    if not access.is_token(token):
        return page("sign-in.html", 401, problem="That is not this server's token.")
    response, is_secure = RedirectResponse("/", 303), str(access.origin_of(request)).startswith("https:")
    response.set_cookie(access.cookie, access.session, httponly=True, samesite="strict", secure=is_secure)
    return response


@router.get("/streaming.js")
def script() -> Response:
    return Response((resources.files(__package__) / "static/streaming.js").read_bytes(), media_type="text/javascript")
