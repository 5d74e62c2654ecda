"""Runs a study's searches side by side and freezes a model from each. They share no program or feedback."""

import importlib
import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from signsmith.agents.catalogue_author import CatalogueAuthor
from signsmith.agents.gate import Gate
from signsmith.agents.graph import Search
from signsmith.agents.language_model import LanguageModelAuthor
from signsmith.agents.own_program import OwnProgram
from signsmith.agents.turns import Author, Brief
from signsmith.boundary.gateway import Gateway
from signsmith.boundary.ledger import Ledger
from signsmith.cache import Cache
from signsmith.cores import meanwhile
from signsmith.errors import EvidenceLacking
from signsmith.evidence.library import Library
from signsmith.evidence.support.checker import SupportChecker
from signsmith.models.loading import load_signs
from signsmith.models.signs import SignModel
from signsmith.programs.catalogue import chapters_for, misfit
from signsmith.programs.checks import MAX_PROGRAM_CHARACTERS
from signsmith.programs.contract import Sign
from signsmith.programs.parsing import parse_program
from signsmith.programs.phantoms import known_answer_images
from signsmith.progress import Progress
from signsmith.runs import registry
from signsmith.runs.folder import FINAL, PRIVATE, model_path
from signsmith.sandbox.worker import ProgramFault
from signsmith.search.development import Development
from signsmith.search.dropped_signs import left_out
from signsmith.search.measured_cohort import MeasuredCohort
from signsmith.search.parallel import ParallelSearches
from signsmith.search.selection import build_model, working_candidates
from signsmith.search.tools import SignTools
from signsmith.storage import read_text
from signsmith.study.settings import Study


def brief_for(study: Study, classes: tuple[str, ...], search: str) -> Brief:
    return Brief(
        search=search,
        task=study.task,
        classes=classes,
        rounds=1 if study.program else study.budget.rounds,
        programs=1 if study.program else study.budget.programs,
        grounded=not study.ungrounded,
        pooled=study.method.pool,
        toolkit=study.method.toolkit,
        feedback=study.feedback,
        seed=study.seed,
    )


def require_evidence(study: Study) -> None:
    if study.network.offline and study.evidence.literature is None and not study.ungrounded:
        raise EvidenceLacking(
            "An offline run needs evidence on this machine: give --literature DIR, or pass --ungrounded."
        )


def open_library(
    study: Study,
    gateway: Gateway,
    classes: tuple[str, ...],
    checker: SupportChecker | None = None,
    cache: Cache | None = None,
) -> Library | None:
    if study.ungrounded:
        return None
    require_evidence(study)
    return Library(
        study.evidence,
        gateway,
        task=study.task,
        classes=classes,
        checker=checker,
        remember=cache.one if cache else None,
    )


def read_ahead(study: Study) -> None:
    """What a search starts with that needs no image, for the time in which images are decoded."""
    importlib.import_module("langgraph.graph")
    known_answer_images(False)
    if study.uses_catalogue:
        for chapter in chapters_for(study.task, (), grounded=True):
            parse_program(chapter.source)


class Searches(ParallelSearches):
    def __init__(
        self,
        study: Study,
        measured: MeasuredCohort,
        ledger: Ledger,
        rows: Mapping[str, np.ndarray],
        progress: Progress,
        stop: threading.Event | None = None,
    ) -> None:
        super().__init__(study, ledger, measured.cohort.digests, rows, stop)
        self._measured, self._progress = measured, progress
        self.library = open_library(study, self._gateway, measured.cohort.classes, cache=measured.cache)
        self._rejected = registry.rejected(study.task, measured.cohort.classes)
        self._gate = Gate(ledger, self.library, self._is_rejected, own_program=study.program is not None)
        self._keyless: Author = (
            OwnProgram(read_text(study.program, MAX_PROGRAM_CHARACTERS))
            if study.program
            else CatalogueAuthor(self.library)
        )

    @property
    def warnings(self) -> list[str]:
        """What is known to be amiss before any search begins."""
        study = self._study
        if isinstance(self._keyless, OwnProgram):
            return self._keyless.warnings if study.ungrounded and not study.evidence.ungrounded else []
        return [] if study.uses_language_model else misfit(study.task, self._measured.cohort.classes)

    def develop(self) -> dict[str, SignModel]:
        """The frozen models, by search. One that found no usable sign has none."""
        models = self._each(self._search_and_freeze, self._measured.sandbox.close)
        return {name: model for name, model in models.items() if model}

    def _search_and_freeze(self, name: str) -> SignModel | None:
        study, ledger, path = self._study, self._ledger, model_path(self._ledger.folder, name)
        if ledger.find("frozen", name):
            return load_signs(path)
        data = Development(self._measured, self._rows[name], study.method, study.seed)
        search = Search(
            brief=brief_for(study, data.classes, name),
            author=self._author(name),
            library=self.library,
            gate=self._gate,
            tools=SignTools(name, data, ledger),
            ledger=ledger,
            check_time=lambda: self._check_time(name),
            progress=self._progress,
        )
        with meanwhile(partial(self._rehearse_the_catalogue, data)):
            search.run(ledger.folder / PRIVATE / "checkpoints" / f"{name}.sqlite")
        return self._freeze(name, data, path)

    def _rehearse_the_catalogue(self, data: Development) -> None:
        """On drawn images, for the time in which its evidence is sought and only one core has work."""
        study = self._study
        if self.library and study.uses_catalogue:
            with suppress(ProgramFault):  # the search meets it again, and reports it
                data.rehearsals.of(
                    [sign for each in chapters_for(study.task, data.classes, True) for sign in each.signs]
                )

    def _freeze(self, name: str, data: Development, path: Path) -> SignModel | None:
        study, ledger = self._study, self._ledger
        if model := build_model(study, data, working_candidates(ledger.folder, ledger.entries, name)):
            model.save(path)
            registry.count("development", model.fingerprint, (self._measured.cohort.digests[row] for row in data.rows))
            facts = {"fingerprint": model.fingerprint, "signs": len(model.signs)}
            dropped = {"left_out": left_out(ledger, name, model, study.method.pool)} if name == FINAL else {}
            ledger.append("frozen", facts | dropped, key=name, files=[path])
            self._progress(f"{name}: frozen with {len(model.signs)} signs")
        return model

    def _author(self, search: str) -> Author:
        caller = self._caller(search)
        return LanguageModelAuthor(caller, self._study.sandbox.seconds_per_image) if caller else self._keyless

    def _is_rejected(self, sign: Sign) -> bool:
        return bool({sign.name.casefold(), sign.digest} & self._rejected)

    def _check_time(self, search: str) -> None:
        """Past the deadline no model is called, but the catalogue goes on until it has one program to deliver."""
        trials = (entry.data for entry in self._ledger.of_kind("trial") if entry.data["search"] == search)
        self._check(lambda: self._provider is not None or any(trial["status"] == "ok" for trial in trials))
