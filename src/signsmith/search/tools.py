"""The agents' tools on the images' side. Patient data goes in; only `Feedback` comes out."""

import functools
from collections.abc import Sequence

import numpy as np

from signsmith.agents.gate import program_path, read_admission
from signsmith.agents.turns import Trial
from signsmith.boundary.feedback import SMALLEST_CLASS, Feedback, MeasuredSign, rounded
from signsmith.boundary.ledger import Ledger
from signsmith.classifiers.training import Validation
from signsmith.metrics import scores
from signsmith.models.diagnostics import SignDiagnostics
from signsmith.programs.checks import InvalidProgram
from signsmith.programs.contract import Sign
from signsmith.programs.phantoms import Spot, draw
from signsmith.sandbox.worker import ProgramFault
from signsmith.search.development import Development
from signsmith.storage import Record, read_record, write_atomically

FORMAT_VERSION = 1
REPEATS = 0.95  # Spearman's correlation
REHEARSAL_FAULTS = {
    "timeout": "it ran past the time limit",
    "crash": "its process died, or ran out of memory",
    "flood": "it sent too much output",
    "load_error": "it failed while loading",
}


class StoredTrial(Record):
    version: int = FORMAT_VERSION
    trial: Trial


def read_trial(ledger: Ledger, name: str) -> Trial:
    return read_record(program_path(ledger.folder, name, ".trial.json"), StoredTrial, FORMAT_VERSION).trial


class SignTools:
    def __init__(self, search: str, development: Development, ledger: Ledger) -> None:
        self._search, self._data, self._ledger = search, development, ledger
        self._earlier = functools.cache(self._measured_signs)

    def outputs(self, extractor: Sign) -> list[str]:
        try:
            return self._data.measured.sandbox.outputs(extractor, draw(Spot(), 1))
        except ProgramFault as fault:
            raise InvalidProgram(_on_generated_images(fault)) from None

    def prepare(self, programs: Sequence[Sequence[Sign]]) -> None:
        self._data.measure_together(programs)

    def evaluate(self, name: str, signs: Sequence[Sign]) -> Trial:
        if self._ledger.find("trial", name):
            return read_trial(self._ledger, name)
        trial = self._try(name, signs)
        path = program_path(self._ledger.folder, name, ".trial.json")
        write_atomically(path, StoredTrial(trial=trial).model_dump_json(indent=1))
        feedback = trial.feedback
        summary = {
            "search": self._search,
            "status": feedback.status if feedback else "failed_rehearsal",
            "error": trial.rehearsal_failure or next((each.error for each in trial.rehearsed if each.error), ""),
            "balanced_accuracy": feedback and feedback.balanced_accuracy,
            "usable": sum(sign.state == "measured" for sign in feedback.signs) if feedback else 0,
        }
        self._ledger.append("trial", summary, key=name, files=[path])
        return trial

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
        findings, validation = data.findings(usable), data.validation(usable)
        is_large = data.patients_by_class(validation.rows) >= SMALLEST_CLASS
        repeats = self._repeats(name, [defect is None for defect in defects], signs)
        measured = (
            _measured(found, share if is_large.any() else None, repeat)
            for found, share, repeat in zip(findings, validation.importance, repeats, strict=True)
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
        names = [entry.key for entry in self._ledger.of_kind("program") if entry.data["search"] == self._search]
        written = [sign for earlier in names[: names.index(name)] for sign in self._earlier(earlier)]
        written += [sign if usable else None for sign, usable in zip(signs, is_usable, strict=True)]
        first_place: dict[str, tuple[int, Sign]] = {}
        for place, sign in enumerate(written):
            if sign:
                first_place.setdefault(sign.digest, (place, sign))
        places, distinct = zip(*first_place.values(), strict=True)
        alike = np.tril(self._data.alike(distinct, REPEATS), -1)
        repeated = {sign.digest: places[row.argmax()] for sign, row in zip(distinct, alike, strict=True) if row.any()}
        return [repeated.get(sign.digest) for sign, usable in zip(signs, is_usable, strict=True) if usable]

    def _measured_signs(self, program: str) -> list[Sign | None]:
        """An earlier program's admitted signs, with None for each that could not be used."""
        admitted = [each.sign for each in read_admission(self._ledger.folder, program).admitted]
        feedback = read_trial(self._ledger, program).feedback if admitted else None
        states = [told.state for told in feedback.signs] if feedback and feedback.signs else [""] * len(admitted)
        return [sign if state == "measured" else None for sign, state in zip(admitted, states, strict=True)]


def _on_generated_images(fault: ProgramFault) -> str:
    return f"on a generated image {REHEARSAL_FAULTS[fault.kind]}" + (f": {fault.text}" if fault.text else "")


def _balanced_accuracy(validation: Validation, is_large: np.ndarray) -> int | None:
    if is_large.all():
        return round(100 * validation.balanced_accuracy)
    return round(100 * scores.recalls(validation.confusion)[is_large].mean()) if is_large.sum() > 1 else None


def _measured(findings: SignDiagnostics, importance: float | None, repeats: int | None) -> MeasuredSign:
    known = {label: auroc for label, auroc in enumerate(findings.class_auroc) if auroc is not None}
    best = max(known, key=lambda label: (round(abs(known[label] - 0.5), 2), known[label]), default=None)
    return MeasuredSign(
        importance=None if importance is None else round(100 * importance),
        best_class=best,
        auroc=None if best is None else rounded(100 * known[best]),
        repeats=repeats,
        unstable_under=tuple(findings.unstable_under),
        site_flags=findings.site_flags,
    )
