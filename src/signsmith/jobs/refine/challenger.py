"""Fits a night's models, from the signs that earlier ones hold and from new programs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from signsmith.agents.gate import Decision
from signsmith.cache import Cache
from signsmith.cores import working_in_threads
from signsmith.jobs.refine.night import Night
from signsmith.jobs.refine.withdrawal import Barred, retained_signs
from signsmith.models.interface import FrozenModel
from signsmith.models.signs import RetainedSign, SignModel
from signsmith.models.stack import StackModel
from signsmith.runs import registry
from signsmith.runs.folder import FINAL, PRIVATE
from signsmith.sandbox.worker import ProgramFault
from signsmith.search.backbone import Basis, load_basis
from signsmith.search.development import Development
from signsmith.search.measured_cohort import MeasuredCohort
from signsmith.search.selection import SignSet
from signsmith.search.sign_builder import build_model
from signsmith.search.stacks import StackSearches

ENCODINGS = "encodings.sqlite"  # apart from the signs' values, which each night prunes
MOST_CARRIED = 300  # signs; the least important make room, or a year's search would be measured on every image


def makes_stacks(night: Night) -> bool:
    kinds = (night.journal.load(each).manifest.kind for each in night.journal.in_use)
    return night.study.refine.stack or "stack" in kinds


class ChallengerFitter:
    """It fits on tonight's development `rows`."""

    def __init__(self, night: Night, measured: MeasuredCohort, rows: np.ndarray, barred: Barred) -> None:
        self.study, self.measured, self.rows, self.barred = night.study, measured, rows, barred
        cache = Cache(night.journal.folder / PRIVATE / ENCODINGS if makes_stacks(night) else None)
        self.stacks = StackSearches(night.study, measured, cache, night.ledger.folder / PRIVATE, night.progress)

    def fit(self, parents: Sequence[FrozenModel], programs: Sequence[SignSet], stacked: bool) -> FrozenModel | None:
        """From the signs of its `parents`, the first of which has precedence, and of new `programs`."""
        signs = self._signs(parents, programs) if not stacked or self.study.stack.has_signs(self.study.recipe) else None
        if model := self._stack(parents, signs) if stacked else signs:
            registry.count("development", model.fingerprint, (self.measured.cohort.digests[row] for row in self.rows))
        return model

    def _signs(self, parents: Sequence[FrozenModel], programs: Sequence[SignSet]) -> SignModel | None:
        study, last_round = self.study, programs[-1].round if programs else 0
        data = Development(self.measured, self.rows, study.method, study.seed)
        ranked = (sorted(retained_signs(parent), key=lambda each: -each.importance) for parent in parents)
        inherited = _inherited(each for signs in ranked for each in signs if each not in self.barred)
        candidates = [SignSet(name, last_round, decisions) for name, decisions in inherited.items()]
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
        inherited = next((Basis(each.backbone, each.manifest.base) for each in stacks if each.backbone), None)
        basis = inherited or load_basis(self.study)
        (result,) = self.stacks.models(basis, {FINAL: self.rows}, {FINAL: signs} if signs else {})
        return result.model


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


def _still_running(data: Development, candidates: list[SignSet]) -> list[SignSet]:
    """Less any program that gives out on a new image. Together first, so that what they share is computed once."""
    if not candidates:
        return []
    try:
        data.defects([each.sign for candidate in candidates for each in candidate.decisions])
    except ProgramFault:
        return [] if len(candidates) == 1 else [one for each in candidates for one in _still_running(data, [each])]
    return candidates
