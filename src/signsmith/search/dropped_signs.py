"""Why each sign that a search wrote is not in its model."""

from collections.abc import Iterator

from signsmith.agents.gate import read_admission
from signsmith.agents.turns import Trial
from signsmith.boundary.feedback import FailedSign
from signsmith.boundary.ledger import Ledger
from signsmith.models.signs import SignModel
from signsmith.search.tools import read_trial

UNUSABLE = {
    "constant": "It has the same value for every image.",
    "not_repeatable": "It gave other values when it was measured again.",
}


def left_out(ledger: Ledger, search: str, model: SignModel, pooled: bool) -> dict[str, str]:
    """By name, with the reason for its last version. All of it was already in the author's feedback."""
    working = "It nearly repeats an earlier sign, or changes beside the others." if pooled else "Another program won."
    reasons: dict[str, str] = {}
    for entry in (each for each in ledger.of_kind("program") if each.data["search"] == search):
        admission = read_admission(ledger.folder, entry.key)
        reasons |= {each.sign.name: each.refusal for each in admission.decisions}
        trial = read_trial(ledger, entry.key) if ledger.find("trial", entry.key) else Trial()
        names = [each.sign.name for each in admission.admitted]
        reasons |= dict.fromkeys(names, "Its program did not run.") | dict(
            zip(names, _fates(trial, working), strict=False)
        )
    kept = {name for sign in model.signs for name in (sign.name, sign.function)}
    return {name: reason for name, reason in reasons.items() if name not in kept}


def _fates(trial: Trial, working: str) -> Iterator[str]:
    for told, rehearsed in zip(trial.feedback.signs if trial.feedback else (), trial.rehearsed, strict=False):
        if isinstance(told, FailedSign):
            yield f"It failed on about {told.percent_of_images}% of the images: {rehearsed.error or told.error}."
        else:
            yield UNUSABLE.get(told.state, working)
