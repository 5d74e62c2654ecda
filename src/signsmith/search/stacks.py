"""Fits and freezes stacks on given rows of a cohort, as `Searches.develop` does models of signs."""

import threading
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from signsmith.boundary.ledger import Ledger
from signsmith.cache import Cache
from signsmith.classifiers.stacknet.encoding import Encodings
from signsmith.classifiers.stacknet.grid import points
from signsmith.cores import working_in_threads
from signsmith.errors import NoEvidence, RunFailure
from signsmith.models.loading import load_model
from signsmith.models.signs import SignModel
from signsmith.models.stack import StackModel
from signsmith.progress import Progress, silent
from signsmith.runs import registry
from signsmith.runs.folder import PRIVATE, model_path
from signsmith.sandbox.cluster import open_trainers
from signsmith.search.backbone import Basis, load_basis
from signsmith.search.development import Development
from signsmith.search.measured_cohort import MeasuredCohort
from signsmith.search.signs import Searches
from signsmith.search.stack_builder import Builder
from signsmith.storage import write_atomically
from signsmith.study.settings import Study

TRAININGS = "trainings"  # under private/
SEARCH_SUFFIX = "-signs"


def develop_stacks(
    study: Study,
    measured: MeasuredCohort,
    ledger: Ledger,
    rows: Mapping[str, np.ndarray],
    progress: Progress = silent,
    stop: threading.Event | None = None,
    *,
    cache: Cache | None = None,
    signs: Mapping[str, SignModel] | None = None,
    basis: Basis | None = None,
    folds: Collection[str] = (),
) -> dict[str, StackModel]:
    """A stack for each name in `rows`, saved at `model_path` and recorded as `frozen`. A second call resumes.

    `cache` keeps the images' encodings; by default it is the lab's.
    `signs` are models of signs by the same names, developed on the same rows, in place of new searches.
    `basis` is by default `load_basis(study)`. `folds` names the stacks that are only to be tested: each also holds the
    classifiers that it is compared with, and its file leaves out the networks that all of them share.
    """
    basis, cohort, stacks = basis or load_basis(study), measured.cohort, {}
    if not (todo := [name for name in rows if not ledger.find("frozen", name)]):
        return {name: _frozen(ledger, name, basis) for name in rows}

    def check_stop() -> None:
        if stop and stop.is_set():
            raise RunFailure("The run was stopped. The same command resumes it.")

    def build(name: str) -> StackModel:
        return builder.build(
            Development(measured, rows[name], study.method, study.seed), models.get(name), name in folds
        )

    (private := ledger.folder / PRIVATE).mkdir(0o700, exist_ok=True)
    # The trainers close first, so that a search that fails does not wait for the encoding.
    with working_in_threads(), ThreadPoolExecutor(1) as meanwhile, open_trainers(study) as trainers:
        encodings = Encodings(basis.backbone, cohort.pixels, trainers, cache or measured.cache, progress, check_stop)
        encoding = meanwhile.submit(encodings.fill, np.concatenate([rows[name] for name in todo]))
        models = _search_signs(study, measured, ledger, rows, progress, stop) if signs is None else signs
        encoding.result()
        builder = Builder(study, basis, encodings, trainers, private / TRAININGS, check_stop)
        if is_paper := study.recipe == "paper":  # one of these keeps every worker busy
            trainings = len(cohort.classes) * sum(point.folds for point in points(study.stack))
            progress(f"Each of {len(todo)} stacks fine-tunes up to {trainings:,} ViTs for {study.stack.epochs} epochs")
        for name, stack in zip(todo, map(build, todo) if is_paper else trainers.each(build, todo), strict=True):
            check_stop()
            stacks[name] = stack
            (replace(stack, backbone=None) if name in folds else stack).save(path := model_path(ledger.folder, name))
            registry.count("development", stack.fingerprint, (cohort.digests[row] for row in rows[name]))
            count = len(stack.sign_model.signs) if stack.sign_model else 0
            ledger.append("frozen", {"fingerprint": stack.fingerprint, "signs": count}, key=name, files=[path])
            progress(f"{name}: frozen")
    return {name: stacks.get(name) or _frozen(ledger, name, basis) for name in rows}


class _Following(threading.Event):
    """Set when its leader is. A search that fails sets its own, which must not stop the stack."""

    def __init__(self, leader: threading.Event | None) -> None:
        super().__init__()
        self._leader = leader or threading.Event()

    def is_set(self) -> bool:
        return super().is_set() or self._leader.is_set()


def _frozen(ledger: Ledger, name: str, basis: Basis) -> StackModel:
    stack, entry = load_model(path := model_path(ledger.folder, name)), ledger.find("frozen", name)
    if not (isinstance(stack, StackModel) and entry and stack.fingerprint == entry.data["fingerprint"]):
        raise RunFailure(f"{path} is not the model that this run froze. Choose another --out.")
    return replace(stack, backbone=basis.backbone)


def _search_signs(
    study: Study,
    measured: MeasuredCohort,
    ledger: Ledger,
    rows: Mapping[str, np.ndarray],
    progress: Progress,
    stop: threading.Event | None,
) -> dict[str, SignModel]:
    """None at all where no evidence can be had: a stack can do without signs, and never ships unsourced ones."""
    if not study.stack.has_signs(study.recipe) or ledger.find("signs_left_out", "stack"):
        return {}
    named = {name + SEARCH_SUFFIX: each for name, each in rows.items()}
    try:
        searches = Searches(study, measured, ledger, named, progress, _Following(stop))
        models = searches.develop()
    except NoEvidence as reason:
        note = f"The stack has no signs. {reason}"
        ledger.append("signs_left_out", {"note": note}, key="stack")
        progress(note)
        return {}
    if library := searches.library:
        ledger.append("literature", {"notes": library.notes}, key="stack")
        write_atomically(ledger.folder / PRIVATE / "literature-notes.txt", "\n".join(library.private_notes))
    return {name.removesuffix(SEARCH_SUFFIX): model for name, model in models.items()}
