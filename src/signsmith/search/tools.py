"""The agents' tools on the images' side. Patient data goes in; only `Feedback` comes out."""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from signsmith.agents.gate import Gate
from signsmith.agents.turns import Outcome, Trial
from signsmith.boundary.feedback import SMALLEST_CLASS, Feedback, MeasuredSign, rounded
from signsmith.classifiers.training import Validation
from signsmith.metrics import scores
from signsmith.models.diagnostics import SignDiagnostics
from signsmith.programs.phantoms import Spot, draw
from signsmith.programs.sign import Sign
from signsmith.programs.static_checks import InvalidProgram
from signsmith.sandbox.pool import Sandbox
from signsmith.sandbox.worker import ProgramFault
from signsmith.search.candidates import Candidate, Candidates
from signsmith.search.development import Development

REPEATS = 0.95  # Spearman's correlation
REHEARSAL_FAULTS = {
    "timeout": "it ran past the time limit",
    "crash": "its process died, or ran out of memory",
    "flood": "it sent too much output",
    "load_error": "it failed while loading",
}


class SignTools:
    """One search's `agents.turns.Tools`. What the ledger already holds is not done again."""

    def __init__(self, gate: Gate, development: Development, candidates: Candidates) -> None:
        self._gate, self._data, self._candidates = gate, development, candidates

    def submit(self, name: str, round_number: int, source: str) -> Outcome:
        if name not in self._candidates:
            self._candidates.add(name, round_number, source, self._gate.admit(source))
        return self._candidates[name].outcome()

    def prepare(self, names: Sequence[str]) -> None:
        self._data.measure_together([self._candidates[name].signs for name in names])

    def evaluate(self, name: str) -> Trial:
        if not (candidate := self._candidates[name]).is_tried:
            self._candidates.add_trial(name, self._try(name, candidate.signs))
        return candidate.trial

    def _try(self, name: str, signs: Sequence[Sign]) -> Trial:
        try:
            rehearsed = tuple(self._data.rehearsals.of(signs))
        except ProgramFault as fault:
            return Trial(rehearsal_failure=_on_generated_images(fault))
        try:
            return Trial(rehearsed=rehearsed, feedback=self._feedback(name, signs))
        except ProgramFault as fault:
            return Trial(rehearsed=rehearsed, feedback=Feedback(status=fault.kind))

    def _feedback(self, name: str, signs: Sequence[Sign]) -> Feedback:
        data, defects = self._data, self._data.defects(signs)
        usable = [sign for sign, defect in zip(signs, defects, strict=True) if defect is None]
        if not usable:
            return Feedback(status="no_usable_sign", signs=tuple(filter(None, defects)))
        diagnostics, validation = data.diagnostics(usable), data.validation(usable)
        is_large = data.measured.cohort.patients_by_class(data.rows[validation.rows]) >= SMALLEST_CLASS
        repeats = self._repeats(name, [defect is None for defect in defects], signs)
        measured = (
            _measured(found, share if is_large.any() else None, repeat)
            for found, share, repeat in zip(diagnostics, validation.importance, repeats, strict=True)
        )
        return Feedback(
            status="ok",
            fit_images=rounded(np.mean([len(fit) for fit, _ in data.splits]).item()),
            validation_images=rounded(len(validation.rows)),
            balanced_accuracy=_balanced_accuracy(validation, is_large),
            confusion=tuple(
                tuple(map(rounded, row)) if large else None
                for row, large in zip(validation.confusion, is_large, strict=True)
            ),
            signs=tuple(defect or next(measured) for defect in defects),
        )

    def _repeats(self, name: str, is_usable: list[bool], signs: Sequence[Sign]) -> list[int | None]:
        """For each usable sign, the first one that it repeats, by its place among all that the search admitted."""
        earlier = takewhile(lambda each: each.name != name, self._candidates)
        written = [sign for each in earlier for sign in _measured_signs(each)]
        written += [sign if usable else None for sign, usable in zip(signs, is_usable, strict=True)]
        first_place: dict[str, tuple[int, Sign]] = {}
        for place, sign in enumerate(written):
            if sign:
                first_place.setdefault(sign.digest, (place, sign))
        places, distinct = zip(*first_place.values(), strict=True)
        alike = np.tril(self._data.alike(distinct, REPEATS), -1)
        repeated = {sign.digest: places[row.argmax()] for sign, row in zip(distinct, alike, strict=True) if row.any()}
        return [repeated.get(sign.digest) for sign, usable in zip(signs, is_usable, strict=True) if usable]


def extractor_outputs(sandbox: Sandbox, extractor: Sign) -> list[str]:
    """The keys that a user's own `extract` returns for a generated image."""
    try:
        return sandbox.outputs(extractor, draw(Spot(), 1))
    except ProgramFault as fault:
        raise InvalidProgram(_on_generated_images(fault)) from None


def _measured_signs(candidate: Candidate) -> list[Sign | None]:
    """Its admitted signs, with None for each that could not be used."""
    signs, feedback = candidate.signs, candidate.trial.feedback
    states = [told.state for told in feedback.signs] if feedback and feedback.signs else [""] * len(signs)
    return [sign if state == "measured" else None for sign, state in zip(signs, states, strict=True)]


def _on_generated_images(fault: ProgramFault) -> str:
    return f"on a generated image {REHEARSAL_FAULTS[fault.kind]}" + (f": {fault.text}" if fault.text else "")


def _balanced_accuracy(validation: Validation, is_large: np.ndarray) -> int | None:
    if is_large.all():
        return round(100 * validation.balanced_accuracy)
    return round(100 * scores.recalls(validation.confusion)[is_large].mean()) if is_large.sum() > 1 else None


def _measured(diagnostics: SignDiagnostics, importance: float | None, repeats: int | None) -> MeasuredSign:
    known = {label: auroc for label, auroc in enumerate(diagnostics.class_auroc) if auroc is not None}
    best = max(known, key=lambda label: (round(abs(known[label] - 0.5), 2), known[label]), default=None)
    return MeasuredSign(
        importance=None if importance is None else round(100 * importance),
        best_class=best,
        auroc=None if best is None else rounded(100 * known[best]),
        repeats=repeats,
        unstable_under=tuple(diagnostics.unstable_under),
        site_flags=diagnostics.site_flags,
    )
