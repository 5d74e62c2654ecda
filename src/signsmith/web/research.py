"""The researchers' pages: check a cohort, launch, watch, stop and compare runs, and follow a search."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Query
from starlette.responses import HTMLResponse, RedirectResponse, Response

import signsmith
from signsmith.cohort.settings import as_one_line
from signsmith.errors import InputError
from signsmith.jobs.refine.approval import status
from signsmith.reports.digest import REASONS, digest_lines
from signsmith.reports.evolution import EvolutionLog
from signsmith.reports.run_log import REPORT
from signsmith.reports.stack import StackLog
from signsmith.runs.folder import FINAL, PRIVATE
from signsmith.storage import Record, read_record, sha256
from signsmith.study.settings import Study
from signsmith.web.folders import folders_under
from signsmith.web.launcher import RunForm
from signsmith.web.program_diff import changes, programs_of
from signsmith.web.rendering import link, page
from signsmith.web.run_views import NotFound, Run, RunSummary, RunView, list_runs
from signsmith.web.state import AppState, State

MAX_COMPARED, MAX_SUGGESTED = 6, 100
SOURCE_SUFFIXES = (".toml", ".csv", ".tsv", ".xlsx", ".npz")
DEMO_STUDY = f"{PRIVATE}/demo/study.toml"
# A run may have come from anywhere, so its stored report gets an origin of its own and can run nothing.
STORED_PAGE_POLICY = "sandbox allow-popups; default-src 'none'; style-src 'unsafe-inline'; img-src data:"

router = APIRouter(include_in_schema=False)


@router.get("/")
def home(state: State) -> HTMLResponse:
    runs, launched = list_runs(state.runs), state.launcher.launched
    known = {each.name for each in runs}
    starting = [RunSummary(name, job.form.task) for name, job in launched.items() if name not in known]
    return page("runs.html", runs=starting + runs, launched=launched, has_index=bool(state.index))


@router.get("/new")
def new(state: State, form: Annotated[RunForm, Query()]) -> HTMLResponse:
    return _form_page(state, form)


@router.post("/new")
def checked(state: State, form: Annotated[RunForm, Form()]) -> HTMLResponse:
    try:
        is_study = form.path(state.data).suffix.lower() == ".toml"
        asked = form if form.task or is_study else form.model_copy(update={"task": "unnamed"})
        study = asked.study(state.data, state.sandbox.kind)
        found = signsmith.check(study.cohort, study.seed, task=study.task)
        filled = {
            "task": study.task if asked is form else found.plain_task,
            "name": form.name or state.launcher.free_name(form.path(state.data)),
        }
        form = form.model_copy(update=filled)
        study = form.study(state.data, state.sandbox.kind)
        expected, digest = _terms(study)
    except InputError as error:
        return _form_page(state, form, str(error))
    confirming = form.model_copy(update={"public_names": as_one_line([*study.cohort.public_names, *found.unconfirmed])})
    return page(
        "checked.html", form=form, confirming=confirming, study=study, cohort=found, estimate=expected, digest=digest
    )


@router.post("/start")
def start(state: State, form: Annotated[RunForm, Form()]) -> Response:
    try:
        if form.agreed != _terms(form.study(state.data, state.sandbox.kind))[1]:
            raise InputError("The study is not the one that you were shown, so nothing was started. Check it again.")
        return RedirectResponse(link("/run", name=state.launcher.start(form)), 303)
    except InputError as error:
        return _form_page(state, form, str(error))


@router.post("/run/stop")
def stop(state: State, name: str) -> Response:
    if name not in state.launcher.launched:
        raise InputError("This app did not start that run. Stop it where it was started.")
    state.launcher.launched[name].stop()
    return RedirectResponse(link("/run", name=name), 303)


@router.get("/run")
def watch(state: State, name: str) -> HTMLResponse:
    job = state.launcher.launched.get(name)
    is_running = bool(job and job.is_running)  # read first: a run that ends meanwhile must not look broken off
    try:
        run = RunView(state.runs, name)
    except NotFound:
        if job is None:
            raise
        return page("run.html", run=None, summary=RunSummary(name, job.form.task), job=job, is_running=is_running)
    return page("run.html", run=run, summary=run.summary, job=job, is_running=is_running, **_overview(run))


@router.get("/run/report")
def report(run: Run) -> Response:
    return HTMLResponse(run.file(REPORT).read_bytes(), headers={"content-security-policy": STORED_PAGE_POLICY})


@router.get("/run/programs")
def programs(run: Run) -> HTMLResponse:
    return page("programs.html", run=run, programs=programs_of(run))


@router.get("/run/program")
def program(run: Run, program: str, against: str | None = None) -> HTMLResponse:
    return page("program.html", run=run, **changes(run, program, against))


@router.get("/run/lineage")
def lineage(run: Run) -> HTMLResponse:
    searches = sorted({each.data["search"] for each in run.log.of_kind("genome")}, key=lambda it: (it != FINAL, it))
    log = EvolutionLog(run.folder)
    return page("lineage.html", run=run, searches={name: log.plots(name) for name in searches})


@router.get("/compare")
def compare(state: State, name: Annotated[tuple[str, ...], Query()] = ()) -> HTMLResponse:
    if not 2 <= len(set(name)) <= MAX_COMPARED:
        raise InputError(f"Tick from 2 to {MAX_COMPARED} runs to compare.")
    runs = [RunView(state.runs, each) for each in dict.fromkeys(name)]
    weights: dict[str, dict[str, float]] = {}
    for run in runs:
        for each in run.signs.signs if run.signs else ():
            weights.setdefault(each.sign.name, {})[run.name] = each.importance
    splits = [run.log.identity.get("split") for run in runs]
    return page(
        "compare.html",
        runs=runs,
        weights=sorted(weights.items(), key=lambda item: -sum(item[1].values())),
        is_like_for_like=all(split and split == splits[0] for split in splits),
    )


def _overview(run: RunView) -> dict[str, Any]:
    """What the first page of each kind of run shows."""
    if run.summary.damage:
        return {}
    if run.summary.kind == "refine":
        state = status(run.folder)
        night = state.last_night
        digest, alerts = (list(digest_lines(night)), list(map(str, night.alerts))) if night else ([], [])
        return {"refinement": state, "digest": digest, "alerts": alerts, "reasons": REASONS}
    if run.summary.kind == "benchmark":
        return _benchmark(run)
    log = StackLog(run.folder) if run.summary.kind == "stack" else run.log
    return {"log": log, "notes": log.notes() if run.summary.is_finished else []}


def _benchmark(run: RunView) -> dict[str, Any]:
    from signsmith.evals.report import FORMAT_VERSION, SUMMARY, ArmResult  # brings all that a search needs

    class Shown(Record, extra="ignore"):
        arms: list[ArmResult]
        not_run: dict[str, str]
        notes: list[str]

    return {"benchmark": read_record(run.file(SUMMARY), Shown, FORMAT_VERSION)} if run.has(SUMMARY) else {}


def _terms(study: Study) -> tuple[Record | None, str]:
    """What a language model would cost and be sent, and a digest by which the user agrees to just this."""
    if not study.uses_language_model:
        return None, sha256(study.model_dump_json())
    expected = signsmith.estimate(study)  # imported only now: the agents' libraries would double the start-up
    return expected, sha256(study.model_dump_json() + expected.model_dump_json())


def _form_page(state: AppState, form: RunForm, problem: str = "") -> HTMLResponse:
    sources = [
        (folder / name).relative_to(state.data).as_posix()
        for folder, files in folders_under(state.data)
        for name in sorted(files) + [DEMO_STUDY] * (folder / DEMO_STUDY).is_file()
        if name.lower().endswith(SOURCE_SUFFIXES) and name != "pyproject.toml"
    ]
    code = 400 if problem else 200
    return page("new.html", code, form=form, problem=problem, data=state.data, sources=sources[:MAX_SUGGESTED])
