"""`serve`."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from signsmith.cli import options
from signsmith.cli.assistant import Authors, Model, Settings, chosen_settings
from signsmith.cli.output import answer, progress


def serve(
    runs: Annotated[Path, typer.Argument(metavar="FOLDER_OF_RUNS", help="Runs are found in and below it.")] = Path(),
    model: Model = None,
    index: Annotated[Path | None, typer.Option(help="An index, for the assistant.")] = None,
    data: Annotated[
        Path | None, typer.Option(help="The folder whose cohorts and studies may be run. By default that of the runs.")
    ] = None,
    authors: Authors = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any that is free.")] = 8765,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    url: Annotated[str | None, typer.Option(help="What users type, if they come from other machines.")] = None,
    sandbox: options.SandboxKind = None,
    settings: Settings = None,
    as_json: options.Json = False,
) -> None:
    """Serve the web app and its JSON API until interrupted."""
    from signsmith.sandbox.settings import sandbox_settings
    from signsmith.web.server import Server
    from signsmith.web.state import AppState

    assistant, boxed = chosen_settings(authors, settings, False), sandbox_settings(sandbox)
    server = Server(port, host, url)
    with AppState(runs, data=data, model=model, index=index, assistant=assistant, sandbox=boxed) as state:
        if url and not server.url.startswith("https:"):
            progress("Warning: photographs and the token will cross the network unencrypted. Put an HTTPS proxy first.")
        lines = [f"Open {server.sign_in_url}", f"For the API, send Authorization: Bearer {server.token}"]
        answer({"url": server.url, "token": server.token, "sign_in": server.sign_in_url}, as_json, lines)
        sys.stdout.flush()
        with suppress(KeyboardInterrupt):
            server.run(state)
