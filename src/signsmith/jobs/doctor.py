"""What is installed and usable on this machine, and the command that fixes each lack. It asks no other machine."""

import os
from collections.abc import Iterator
from typing import Literal

from signsmith import extras
from signsmith.agents.providers import kinds, provider_class
from signsmith.errors import SignsmithError
from signsmith.programs.parsing import parse_program
from signsmith.programs.phantoms import Spot, draw
from signsmith.runs.folder import require_home
from signsmith.sandbox.backend import library_versions
from signsmith.sandbox.pool import Sandbox
from signsmith.sandbox.settings import SandboxSettings
from signsmith.sandbox.worker import ProgramFault
from signsmith.storage import Record, home_path

TRIAL = """
from signsmith.programs import toolkit as tk

@tk.sign(definition="Share of the image that is lesion.", rationale="Shows that the sandbox works.")
def area(scene):
    return scene.lesion.mean()
"""
SANDBOX_FIXES: dict[Literal["docker", "kernel"], str] = {
    "docker": "Install and start Docker, and let this user reach its socket.",
    "kernel": "Use Linux 5.13 or later with libseccomp (apt install libseccomp2), or use Docker.",
}


class Requirement(Record):
    name: str
    ok: bool
    detail: str
    fix: str = ""


class Diagnosis(Record):
    ready: bool  # whether the main job can run
    findings: list[Requirement]


def doctor() -> Diagnosis:
    sandboxes = [_sandbox(kind) for kind in SANDBOX_FIXES]
    home = _home()
    libraries = Requirement(
        name="libraries", ok=True, detail=", ".join(" ".join(each) for each in library_versions().items())
    )
    return Diagnosis(
        ready=home.ok and any(each.ok for each in sandboxes), findings=[*sandboxes, home, libraries, *_optional()]
    )


def _sandbox(kind: Literal["docker", "kernel"]) -> Requirement:
    try:
        with Sandbox(SandboxSettings(kind=kind)) as sandbox:
            problem = sandbox.rehearse(parse_program(TRIAL), [draw(Spot(), 1)])[1].get(0, "")
    except SignsmithError as error:
        problem = str(error)
    except ProgramFault as fault:
        problem = f"a test program failed ({fault.kind}) {fault.text}".strip()
    fix = SANDBOX_FIXES[kind] if problem else ""
    return Requirement(name=f"{kind} sandbox", ok=not problem, detail=problem or "ran a test program", fix=fix)


def _home() -> Requirement:
    try:
        require_home()
    except (SignsmithError, OSError) as error:
        fix = "Set SIGNSMITH_HOME to a folder that you can write to."
        return Requirement(name="home folder", ok=False, detail=str(error), fix=fix)
    return Requirement(name="home folder", ok=True, detail=str(home_path()))


def _optional() -> Iterator[Requirement]:
    for extra in extras.MODULES:
        ok = not extras.lacking(extra)
        fix = "" if ok else f'pip install ".[{extra}]"'
        yield Requirement(
            name=f"{extra} extra", ok=ok, detail="installed" if ok else "not installed (optional)", fix=fix
        )
    for variable in filter(None, (provider_class(kind).key_variable for kind in kinds())):
        ok = bool(os.environ.get(variable))
        yield Requirement(
            name=variable, ok=ok, detail="set" if ok else "not set (optional)", fix="" if ok else f"export {variable}=…"
        )
