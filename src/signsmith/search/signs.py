"""The searches for signs, each with its agent and its tools. They share no program or feedback."""

from collections.abc import Generator, Sequence
from functools import partial

from signsmith.agents.catalogue_author import CatalogueAuthor
from signsmith.agents.gate import Gate
from signsmith.agents.graph import SignAgent
from signsmith.agents.language_model import LanguageModelAuthor
from signsmith.agents.own_program import OwnProgram
from signsmith.agents.turns import Author, Brief, Outcome
from signsmith.programs.catalogue import misfit
from signsmith.programs.static_checks import MAX_PROGRAM_CHARACTERS
from signsmith.progress import Progress
from signsmith.runs import registry
from signsmith.runs.folder import FINAL, checkpoints_path
from signsmith.search.candidates import Candidates
from signsmith.search.development import Development
from signsmith.search.dropped_signs import left_out
from signsmith.search.freezing import SearchResult
from signsmith.search.literature import open_library
from signsmith.search.measured_cohort import MeasuredCohort
from signsmith.search.parallel import ParallelSearches
from signsmith.search.selection import working
from signsmith.search.sign_builder import build_model
from signsmith.search.tools import SignTools, extractor_outputs
from signsmith.storage import read_text
from signsmith.study.settings import Study


def brief_for(study: Study, classes: tuple[str, ...], search: str) -> Brief:
    return Brief(
        search=search,
        task=study.task,
        classes=classes,
        rounds=study.budget.rounds if study.searches else 1,
        programs=study.searches * study.budget.programs + bool(study.program),
        grounded=not study.ungrounded,
        pooled=study.method.pool,
        toolkit=study.method.toolkit,
        feedback=study.feedback,
        seed=study.seed,
    )


class SignSearches:
    def __init__(self, searches: ParallelSearches, measured: MeasuredCohort, progress: Progress) -> None:
        self._searches, self._measured, self._progress = searches, measured, progress
        study, classes = searches.study, measured.cohort.classes
        self.library = open_library(study, searches.gateway, classes, progress=progress)
        outputs = partial(extractor_outputs, measured.sandbox) if study.program else None
        self._gate = Gate(self.library, registry.rejected(study.task, classes), outputs)
        self._keyless: Author = CatalogueAuthor(self.library)
        if study.program:
            source = read_text(study.program, MAX_PROGRAM_CHARACTERS)
            self._keyless = OwnProgram(source, self._keyless if study.searches else None)

    @property
    def warnings(self) -> list[str]:
        """What is known to be amiss before any search begins."""
        study = self._searches.study
        warnings = []
        if isinstance(self._keyless, OwnProgram) and study.ungrounded and not study.evidence.ungrounded:
            warnings += self._keyless.warnings
        if study.searches and not study.uses_language_model:
            warnings += misfit(study.task, self._measured.cohort.classes)
        return warnings

    def models(self) -> Generator[SearchResult, None, None]:
        """A model from each search that is not yet frozen. One that found no usable sign has none."""
        return self._searches.run(self._search_and_select, self._measured.sandbox.close)

    def write_programs(self, remembered: Sequence[Outcome]) -> None:
        """The search alone, for a caller that builds its own model. The author is told what is `remembered`."""
        list(
            self._searches.run(
                partial(self._search, remembered=remembered, must_deliver=False), self._measured.sandbox.close
            )
        )

    def _search(
        self, name: str, remembered: Sequence[Outcome] = (), must_deliver: bool = True
    ) -> tuple[Development, Candidates]:
        searches, study, ledger = self._searches, self._searches.study, self._searches.ledger
        data = Development(self._measured, searches.rows[name], study.method, study.seed)
        candidates, caller = Candidates(ledger, name), searches.caller(name)
        seconds = study.sandbox.seconds_per_image
        SignAgent(
            brief=brief_for(study, data.classes, name),
            author=LanguageModelAuthor(caller, seconds, must_deliver) if caller else self._keyless,
            library=self.library,
            tools=SignTools(self._gate, data, candidates),
            ledger=ledger,
            # Past the deadline no model is called, but the catalogue goes on until it has one program to deliver.
            check_time=partial(searches.check, lambda: caller is not None or any(each.ran for each in candidates)),
            progress=self._progress,
            remembered=remembered,
        ).run(checkpoints_path(ledger.folder, name))
        return data, candidates

    def _search_and_select(self, name: str) -> SearchResult | None:
        study, (data, candidates) = self._searches.study, self._search(name)
        if (model := build_model(study, data, working(candidates))) is None:
            return None
        dropped = {"left_out": left_out(candidates, model, study.method.pool)} if name == FINAL else {}
        count = len(model.signs)
        return SearchResult(name, model, data.rows, {"signs": count, **dropped}, f" with {count} signs")
