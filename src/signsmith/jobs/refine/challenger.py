"""Makes and runs the models of a refinement. This is all that depends on their kind."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from signsmith.agents.gate import Decision
from signsmith.boundary.ledger import Ledger
from signsmith.cache import Cache
from signsmith.classifiers.stacknet.encoding import Encodings
from signsmith.cohort.words import spelling_key
from signsmith.cores import working_in_threads
from signsmith.jobs.refine.withdrawal import Barred, retained_signs
from signsmith.models.interface import FrozenModel, examine_rows
from signsmith.models.signs import RetainedSign, SignModel
from signsmith.models.stack import STACK, StackModel
from signsmith.progress import Progress
from signsmith.sandbox.cluster import open_trainers
from signsmith.sandbox.worker import ProgramFault
from signsmith.search.backbone import Basis
from signsmith.search.development import Development
from signsmith.search.inputs import judged_by_signs, judged_by_stack
from signsmith.search.measured_cohort import MeasuredCohort
from signsmith.search.selection import Candidate, build_model
from signsmith.search.stacks import develop_stacks
from signsmith.storage import sha256
from signsmith.study.settings import Study

ENCODINGS = "encodings.sqlite"  # apart from the lab's cache, which each night prunes
MOST_CARRIED = 300  # signs; the least important make room, or a year's search would be measured on every image


@dataclass(frozen=True)
class ChallengerFitter:
    """It fits on tonight's development `rows`. `private` lasts, and `scratch` goes when the night ends."""

    study: Study
    measured: MeasuredCohort
    rows: np.ndarray
    barred: Barred
    private: Path
    scratch: Path
    progress: Progress

    def fit(self, parents: Sequence[FrozenModel], programs: Sequence[Candidate], stacked: bool) -> FrozenModel | None:
        """From the signs of its `parents`, the first of which has precedence, and of new `programs`."""
        signs = self._signs(parents, programs) if not stacked or self.study.stack.has_signs(self.study.recipe) else None
        return self._stack(parents, signs) if stacked else signs

    def calls_rightly(self, model: FrozenModel, rows: np.ndarray) -> np.ndarray:
        """For any rows. Classes are matched by name, since a model need not know those of tonight's cohort."""
        measured = self.measured
        if isinstance(model, SignModel):
            calls = judged_by_signs(model, measured, rows)[1]
        elif isinstance(model, StackModel) and model.backbone:
            with open_trainers(self.study) as trainers:
                encodings = Encodings(model.backbone, measured.cohort.pixels, trainers, Cache(self.private / ENCODINGS))
                calls = judged_by_stack(model, measured, encodings, rows)[1][list(model.manifest.judges).index(STACK)]
        else:
            calls = examine_rows(model, None, measured.cohort, rows).calls
        known, true = (np.array(list(map(spelling_key, each.classes))) for each in (model.manifest, measured.cohort))
        return known[calls] == true[measured.cohort.labels[rows]]

    def _signs(self, parents: Sequence[FrozenModel], programs: Sequence[Candidate]) -> SignModel | None:
        study, last_round = self.study, programs[-1].round if programs else 0
        data = Development(self.measured, self.rows, study.method, study.seed)
        inherited = _inherited(each for parent in parents for each in _by_importance(parent) if each not in self.barred)
        candidates = [Candidate(name, last_round, decisions) for name, decisions in inherited.items()]
        for each in programs:
            candidates.append(replace(each, decisions=[one for one in each.decisions if one not in self.barred]))
        with working_in_threads():
            model = build_model(study, data, _still_running(data, [each for each in candidates if each.decisions]))
        written = next((each.manifest for each in parents if each.manifest.uses_language_model), None)
        if model and written and not study.uses_language_model:
            credit = written.model_dump(include={"author", "uses_language_model"})
            return replace(model, manifest=model.manifest.model_copy(update=credit))
        return model

    def _stack(self, parents: Sequence[FrozenModel], signs: SignModel | None) -> FrozenModel:
        """On the networks of a parent that is a stack, unless the study names others."""
        stacks = (each for each in parents if isinstance(each, StackModel) and not self.study.stack.base)
        basis = next((Basis(each.backbone, each.manifest.base) for each in stacks if each.backbone), None)
        name = sha256(self.measured.cohort.fingerprint(self.rows) + (signs.fingerprint if signs else ""))[:16]
        return develop_stacks(
            self.study,
            self.measured,
            Ledger(self.scratch / "stacks"),
            {name: self.rows},
            lambda line: self.progress(line.replace(name, "stack")),
            cache=Cache(self.private / ENCODINGS),
            signs={name: signs} if signs else {},
            basis=basis,
        )[name]


def _by_importance(model: FrozenModel) -> list[RetainedSign]:
    return sorted(retained_signs(model), key=lambda each: -each.importance)


def _inherited(signs: Iterable[RetainedSign]) -> dict[str, list[Decision]]:
    """By the program that each came from, in an order that does not change from night to night."""
    distinct: dict[str, RetainedSign] = {}
    for each in signs:
        if len(distinct) < MOST_CARRIED:
            distinct.setdefault(each.sign.digest, each)
    by_program = defaultdict(list)
    for each in sorted(distinct.values(), key=lambda each: (each.program, each.sign.name)):
        by_program[each.program].append(Decision(sign=each.sign, verdict=each.verdict))
    return by_program


def _still_running(data: Development, candidates: list[Candidate]) -> list[Candidate]:
    """Less any program that gives out on a new image. Together first, so that what they share is computed once."""
    if not candidates:
        return []
    try:
        data.defects([each.sign for candidate in candidates for each in candidate.decisions])
    except ProgramFault:
        return [] if len(candidates) == 1 else [one for each in candidates for one in _still_running(data, [each])]
    return candidates
