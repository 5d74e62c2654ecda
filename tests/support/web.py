"""A real server on loopback, and a real browser for it."""

import json
import shutil
import threading
from contextlib import contextmanager

import httpx2
import pytest

from signsmith.assistant.settings import AssistantSettings
from signsmith.sandbox.settings import SandboxSettings
from signsmith.web.server import Server
from signsmith.web.state import AppState

KERNEL = SandboxSettings(kind="kernel", workers=2)
QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync"]


@contextmanager
def serving(runs, **options):
    """Gives a client that sends the token. Its `server` and `state` are what it talks to."""
    server = Server(0)
    with AppState(runs, sandbox=KERNEL, **options) as state:
        (thread := threading.Thread(target=server.run, args=[state])).start()
        headers = {"authorization": f"Bearer {server.token}"}
        with httpx2.Client(base_url=server.url, headers=headers, timeout=300, trust_env=False) as client:
            client.server, client.state = server, state
            try:
                client.get("/sign-in")
                yield client
            finally:
                server.stop()
                thread.join()


def writing(*claims, about):
    """A language model's script: these claims, citing the passage that has the word `about`."""

    def script(prompt):
        number = next(each["number"] for each in json.loads(prompt)["passages"] if about in each["text"])
        return "\n".join(f"{claim} [{number}]" for claim in claims)

    return script


def written_by(server):
    return AssistantSettings(models=[{"name": "openai:any", "base_url": server.url}], threads=1)


def stranger(client):
    return httpx2.Client(base_url=client.base_url, timeout=300, trust_env=False)


@contextmanager
def chromium():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@contextmanager
def visit(browser, client, **options):
    """A signed-in page. It fails if a script errs, the content policy blocks anything, or another host is asked."""
    faults, home = [], client.server.url
    with browser.new_context(**options) as context:
        page = context.new_page()
        page.set_default_timeout(300_000)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append("a script ran"), dialog.dismiss()))
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda asked: asked.url.startswith((home, "data:")) or faults.append(asked.url))
        page.goto(client.server.sign_in_url)
        yield page
    assert not faults
