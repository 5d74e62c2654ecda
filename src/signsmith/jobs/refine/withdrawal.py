"""Checks again what the signs in use rest on. A retraction or a reviewer bars a sign; "could not check" never does."""

from collections import defaultdict
from collections.abc import Iterable

from signsmith.agents.gate import Decision
from signsmith.evidence.library import Library
from signsmith.evidence.verdict import SourceRecord, Verdict
from signsmith.jobs.refine.journal import Journal
from signsmith.models.interface import FrozenModel
from signsmith.models.signs import RetainedSign
from signsmith.runs import registry

NIGHTS_UNCHECKED = 7  # in a row, before a person is told


def retained_signs(model: FrozenModel) -> tuple[RetainedSign, ...]:
    return model.sign_model.manifest.signs if model.sign_model else ()


class Barred:
    """The signs that no model may hold any longer."""

    def __init__(self, journal: Journal, task: str, classes: Iterable[str]) -> None:
        self.retracted = {each["source"] for each in journal.all("retraction")}
        self.rejected = registry.rejected(task, list(classes))

    def __contains__(self, each: RetainedSign | Decision) -> bool:
        return self.is_retracted(each) or self.is_rejected(each)

    def is_retracted(self, each: RetainedSign | Decision) -> bool:
        return bool(each.verdict and each.verdict.source and each.verdict.source.id in self.retracted)

    def is_rejected(self, each: RetainedSign | Decision) -> bool:
        return bool({each.sign.name.casefold(), each.sign.digest} & self.rejected)


def check_sources(journal: Journal, night: int, library: Library, models: Iterable[FrozenModel]) -> int:
    """Record retractions and raise alerts. Returns how many sources could not be checked."""
    signs = (each for model in models for each in retained_signs(model))
    cited = {(each.sign.claim, each.verdict.quote, each.verdict.source) for each in signs if each.verdict}
    verdicts: dict[SourceRecord, list[Verdict]] = defaultdict(list)
    for claim, quote, source in cited:
        if source:
            verdicts[source].append(library.reverify(claim, quote, source))
    unchecked = set()
    for source, found in sorted(verdicts.items(), key=lambda item: item[0].id):
        work = f"“{source.title}” ({source.id})"
        if any(each.checks["retraction"] == "fail" for each in found):
            journal.alert(night, "retraction", f"{work} is retracted.", source.id)
            journal.record("retraction", {"night": night, "source": source.id}, source.id)
        elif any(each.status == "refused" for each in found):
            advice = "Its signs stay on the archived copy. To withdraw one, reject it with signsmith review."
            journal.alert(night, "source", f"{work} is gone, or no longer bears out a quote. {advice}", source.id)
        elif any(each.status == "could_not_check" for each in found):
            unchecked.add(source.id)
    in_a_row = night - max((each["night"] for each in journal.all("night_ended") if not each["unchecked"]), default=0)
    if unchecked and in_a_row % NIGHTS_UNCHECKED == 0:
        journal.alert(night, "source", f"For {in_a_row} nights, some sources could not be checked for retraction.")
    return len(unchecked)
