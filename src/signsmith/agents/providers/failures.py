"""What a failed request means: try again, or tell the user what to change."""

import re
import ssl
from collections.abc import Callable
from dataclasses import dataclass

import httpx2

from signsmith.agents.providers.limits import TooHigh, is_too_high
from signsmith.agents.providers.reply import printable
from signsmith.agents.providers.settings import AuthorSettings
from signsmith.boundary.fetch import causes, retry_after
from signsmith.errors import InputError, RunFailure, SignsmithError

NO_CREDIT = re.compile(
    r"insufficient_quota|billing_error|billing_hard_limit|credit balance is too low|API usage limits"
)
# Gemini words a day's quota as it does a minute's, and asks for the same short wait.
DAYS_QUOTA = re.compile(r"PerDay|limit: 0\b")
AFFORDS_A_REPLY = re.compile(r"can only afford \d{5}")  # OpenRouter wants credit for the whole cap
RETRY_DELAY = re.compile(r"retryDelay\W+(\d+(?:\.\d+)?)s")
LONGEST_RETRY_AFTER_SECONDS = 900
REFUSAL_CODES = ("content_filter", "content_policy_violation", "invalid_prompt")
RESUME = "The same command resumes the run."


@dataclass
class Transient:
    """A failure that another attempt may not meet."""

    cause: str
    retry_after: float | None = None
    is_unreachable: bool = False  # nothing listens or answers there, which more waiting seldom mends


def is_refusal(error: Exception) -> bool:
    """OpenAI and Azure refuse some prompts with an error rather than with a reply."""
    return getattr(error, "code", None) in REFUSAL_CODES


def diagnose(
    error: Exception, settings: AuthorSettings, redact: Callable[[str], str]
) -> Transient | TooHigh | SignsmithError:
    """The meaning of an SDK's or a connection's error. The result refers to neither, since they hold the key."""
    server = settings.server
    for cause in causes(error):
        if isinstance(cause, SignsmithError):
            return type(cause)(str(cause))
        if isinstance(cause, ssl.SSLCertVerificationError):
            return InputError(
                f"The certificate of {server} is not trusted ({cause.verify_message}). "
                "If your network has its own certificate authority, name its PEM file in network.ca_bundle."
            )
    response, body = getattr(error, "response", None), getattr(error, "body", None)
    status = response.status_code if response is not None else 200
    said = printable(redact(_message(body) if body else str(error.__cause__ or error)), 400)
    is_about_size = status in (200, 400, 413, 422, 500) or "too large" in said or AFFORDS_A_REPLY.search(said)
    if body and is_about_size and is_too_high(said):
        return TooHigh(said)
    if status == 402 or NO_CREDIT.search(str(body)):
        return RunFailure(f"The account at {server} has no quota or credit left ({said}). Add some. {RESUME}")
    if status == 429 and DAYS_QUOTA.search(str(body)):
        return RunFailure(f"The account at {server} has no quota left for today ({said}). {RESUME}")
    if status == 200 and body:  # an error in the middle of a stream
        return Transient(said)
    if status == 200:  # no answer, or a dropped connection
        is_unreachable = any(isinstance(cause, httpx2.ConnectError) for cause in causes(error))
        return Transient(
            f"the connection failed ({said}); check author.base_url and network.proxy", None, is_unreachable
        )
    if response is not None and (status in (408, 409, 429) or status >= 500):
        cause_text = f"{'rate limit, ' if status == 429 else ''}HTTP {status}: {said}"
        asked = float(delay[1]) if (delay := RETRY_DELAY.search(str(body))) else retry_after(response.headers)
        if asked and asked > LONGEST_RETRY_AFTER_SECONDS:
            return RunFailure(f"{server} asks for a wait of {asked / 60:,.0f} minutes ({cause_text}). {RESUME}")
        return Transient(cause_text, asked)
    return InputError(_mistake(status, said, settings))


def _mistake(status: int, said: str, settings: AuthorSettings) -> str:
    server, variable = settings.server, settings.key_source
    if status in (401, 403) and variable is None:
        return f"{server} wants a key (HTTP {status}). Name the variable that holds it in author.key_variable."
    if status == 401:  # the server's words are left out: they often quote part of the key
        return f"{server} rejected the key in {variable} (HTTP 401). Put a valid key there."
    if status == 403:
        return f"{server} does not let the key in {variable} use {settings.target} (HTTP 403: {said})."
    if status == 404:
        return (
            f"{server} does not know the model {settings.target} (HTTP 404: {said}). "
            "Check the model in author.name, and the path of author.base_url."
        )
    if status < 400:
        return f"{server} redirects elsewhere (HTTP {status}), which is never followed. Correct author.base_url."
    return (
        f"{server} rejected the request for {settings.target} (HTTP {status}: {said}). "
        "Check the model in author.name, and that it accepts author.max_output_tokens and author.temperature."
    )


def _message(body: object) -> str:
    body = body[0] if isinstance(body, list) else body  # as Gemini's is
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message") or body.get("detail")):
        body = inner
    return str(body)
