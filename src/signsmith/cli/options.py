"""Arguments that several commands take."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer

import signsmith
from signsmith.agents import providers
from signsmith.errors import InputError
from signsmith.study.options import SETTING_OF

Json = Annotated[bool, typer.Option("--json", help="Answer with one JSON object.")]
Source = Annotated[
    Path, typer.Argument(metavar="STUDY_OR_COHORT", help="A study's TOML file, a table of labels, or a folder.")
]
RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")]
Task = Annotated[str | None, typer.Option(help="What to tell apart, in a sentence.")]
Author = Annotated[str | None, typer.Option(help=f"catalogue, {providers.usage()}.")]
Literature = Annotated[Path | None, typer.Option(help="A folder of your own papers and guidelines.")]
Offline = Annotated[bool, typer.Option("--offline", help="Reach no other machine.")]
Ungrounded = Annotated[bool, typer.Option("--ungrounded", help="Skip the evidence gate; everything is marked so.")]
SandboxKind = Annotated[
    str | None, typer.Option("--sandbox", help="docker or kernel. By default Docker, if it answers.")
]
Ray = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Spread the work over a Ray cluster: HOST:PORT.")]
Positive = Annotated[str | None, typer.Option(help="The positive class.")]
LabelColumn = Annotated[str | None, typer.Option(help="The table's column of labels, if it is not the usual one.")]
PublicNames = Annotated[
    str | None,
    typer.Option(metavar="A,B", help="Classes, sites and subgroups that name no person: show and send them."),
]
Seed = Annotated[int | None, typer.Option(help="For splits and learners.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Any setting of a study, such as budget.rounds=5."),
]
Weights = Annotated[Path | None, typer.Option(help="A folder of pretrained models, in place of the hub.")]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask before paid calls.")]
NoWait = Annotated[bool, typer.Option("--no-wait", help="With exchange: exit with 3 when a reply is due.")]


def study_from(parameters: dict[str, Any]) -> "signsmith.Study":
    """From a command's `context.params`. An option that was given outranks `--set`, which outranks the file."""
    named = {setting: parameters.get(name) for name, setting in SETTING_OF.items()}
    given = {name: value for name, value in named.items() if value is not False and value is not None}
    if parameters.get("no_wait"):
        given["author.wait"] = False
    return signsmith.load_study(parameters["source"], named_settings(parameters["settings"]) | given)


def named_settings(settings: list[str] | None) -> dict[str, Any]:
    return dict(map(_setting, settings or ()))


def cohort_study(source: Path, settings: list[str] | None, **named: str | None) -> "signsmith.Study":
    """For a command that reads a cohort and needs no task."""
    task = None if source.suffix.lower() == ".toml" else "unused"
    return study_from({"source": source, "settings": settings, **named, "task": named.get("task") or task})


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"--set takes NAME=VALUE, as in budget.rounds=5, not {text!r}.")
    try:
        return name, tomllib.loads(f"value = {value}")["value"] if value.startswith(("[", "{", '"')) else value
    except tomllib.TOMLDecodeError:
        raise InputError(f'--set {name}: write a list as in ["age", "sex"].') from None
