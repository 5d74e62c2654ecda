"""The pages' templates, which extend the report's, and the policy that lets nothing else load or run in them."""

import base64
import functools
import hashlib
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

import jinja2
from starlette.responses import HTMLResponse

from signsmith.agents import providers
from signsmith.evidence.quotes import occurrences
from signsmith.reports import pages
from signsmith.web.run_views import KINDS


def link(path: str, **query: object) -> str:
    return f"{path}?{urlencode(query, errors='replace')}"


def chance(probability: float) -> str:
    """Never 0% or 100%, which no classifier knows."""
    return "<1%" if probability < 0.01 else ">99%" if probability > 0.99 else pages.percent(probability)


def reading(value: float) -> str:
    """Short, and with no exponent at the sizes that signs usually have."""
    return f"{value:.2g}" if abs(value) < 1 else f"{value:.3g}" if abs(value) < 100 else f"{value:,.0f}"


def when(time: str) -> str:
    return datetime.fromisoformat(time).astimezone().strftime("%Y-%m-%d %H:%M")


def marked(texts: Sequence[str], quotes: Iterable[str]) -> list[list[tuple[str, bool]]]:
    """Each text in pieces, with whether a piece is quoted. A quote may run on into the next text, as over a page."""
    whole = "\n\n".join(texts)
    flags, pieces, position = bytearray(len(whole)), [], 0
    for start, end in (span for quote in quotes for span in occurrences(quote, whole)):
        flags[start:end] = b"\1" * (end - start)
    for text in texts:
        stretches = re.finditer(rb"\x00+|\x01+", flags[position : position + len(text)])
        pieces.append([(text[each.start() : each.end()], bool(each[0][0])) for each in stretches])
        position += len(text) + 2
    return pieces


@functools.cache
def _templates() -> jinja2.Environment:
    report = pages.templates()
    assert report.loader
    environment = report.overlay(loader=jinja2.ChoiceLoader([jinja2.PackageLoader("signsmith.web"), report.loader]))
    environment.filters = report.filters | {"chance": chance, "reading": reading, "when": when, "marked": marked}
    environment.globals = report.globals | {"link": link, "kinds": KINDS, "providers": providers}
    return environment


def render(template: str, /, **facts: Any) -> str:
    return _templates().get_template(template).render(facts)


def page(template: str, status: int = 200, /, **facts: Any) -> HTMLResponse:
    return HTMLResponse(render(template, **facts).encode(errors="replace"), status)  # a file's name may not be Unicode


def content_policy() -> str:
    """Bars are sized by style attributes, which can load nothing under it."""
    sheet = render("layout.html").partition("<style>")[2].partition("</style>")[0]
    digest = base64.b64encode(hashlib.sha256(sheet.encode()).digest()).decode()
    return (
        f"default-src 'none'; style-src 'sha256-{digest}'; style-src-attr 'unsafe-inline'; script-src 'self'; "
        "img-src data:; connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    )
