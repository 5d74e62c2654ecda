"""What a night did and why, as a record and as one page of text. Both are views of the refinement's ledger."""

from collections.abc import Iterator
from pathlib import Path

from signsmith.boundary.messages import AlertKind, NightStatus
from signsmith.cohort.words import counted, first_few
from signsmith.runs.folder import model_path
from signsmith.runs.refinement import Contender, History, Reason
from signsmith.storage import Record

FILE_NAME = "digest.txt"
REASONS: dict[Reason, str] = {
    "first": "it was the first",
    "won": "it won its test",
    "approved": "it won its test and was approved",
    "withdrawal": "signs were withdrawn from the one before",
    "rollback": "a person rolled back to it",
}


class Alert(Record):
    kind: AlertKind
    text: str

    def __str__(self) -> str:
        return f"ALERT ({self.kind.replace('_', ' ')}): {self.text}"


class Drift(Record):
    site: str
    sign: str
    auroc: float  # the chance that a newer image has the higher value, within a class; a half is no drift
    patients: int


class Images(Record):
    new: int = 0
    removed: int = 0
    relabelled: int = 0
    development: int = 0
    held_back: int = 0
    testable: int = 0  # held back, linked to no development image, and not used to choose a champion


class Test(Record):
    champion: float  # balanced accuracy
    challenger: float
    patients: int
    p: float  # 1 stands for any value over a half
    level: float
    worse_at: list[str]
    won: bool
    openings: int  # of the most opened image, over all runs on this machine


class Spending(Record):
    calls: int = 0
    tokens: int = 0
    dollars: float = 0


class NightResult(Record):
    status: NightStatus
    night: int
    date: str
    task: str
    ungrounded: bool
    champion_changed: bool
    champion: Contender | None
    champion_because: Reason | None
    challenger: Contender | None  # made tonight
    waiting: Contender | None  # for approval
    images: Images
    drift: list[Drift]
    test: Test | None
    alerts: list[Alert]
    notes: list[str]
    spent: Spending
    spent_this_month: Spending
    model: Path | None
    digest: Path


def spent_since(history: History, date_start: str) -> Spending:
    """By the nights that have ended on dates which start so: a day, or a month."""
    nights = [each["spent"] for each in history.all("night_ended") if each["date"].startswith(date_start)]
    return Spending(**{name: sum(each[name] for each in nights) for name in Spending.model_fields})


def test_on(history: History, night: int) -> Test | None:
    facts = history.last("comparison_opened", night) | (scored := history.last("comparison", night))
    return Test(**{name: facts[name] for name in Test.model_fields}) if scored else None


def night_result(
    history: History, night: int, date: str, spent: Spending, notes: list[str], status: NightStatus | None = None
) -> NightResult:
    """`status` is given only for a night that did not reach its end."""
    identity, intake = history.entries[0].data["identity"], history.last("intake")
    alerts = [Alert(kind=each["kind"], text=each["text"]) for each in history.all("alert", night)]
    changed, made = bool(history.all("champion", night)), history.last("model", night)
    images = {name: intake[name] for name in Images.model_fields if name in intake}
    if intake.get("night") != night:
        images |= {"new": 0, "removed": 0, "relabelled": 0}
    month = spent_since(history, date[:7])
    if not history.last("night_ended", night):
        month = Spending(**{name: before + getattr(spent, name) for name, before in month})
    return NightResult(
        status=status or ("needs_attention" if alerts else "promoted" if changed else "kept"),
        night=night,
        date=date,
        task=identity["task"],
        ungrounded=identity["ungrounded"],
        champion_changed=changed,
        champion=history.champion,
        champion_because=history.last("champion")["reason"] if history.champion else None,
        challenger=Contender.model_validate(made) if made.get("role") == "challenger" else None,
        waiting=history.waiting,
        images=Images(**images),
        drift=history.last("drift", night).get("signs", []),
        test=test_on(history, night),
        alerts=alerts,
        notes=notes,
        spent=spent,
        spent_this_month=month,
        model=model_path(history.folder) if history.deployed else None,
        digest=history.folder / FILE_NAME,
    )


def digest_lines(result: NightResult) -> Iterator[str]:
    images, champion = result.images, result.champion
    yield f"Night {result.night}, {result.date}: {result.status.replace('_', ' ').upper()}"
    yield result.task + ("; UNGROUNDED: no sign was checked against the literature" if result.ungrounded else "")
    yield from map(str, result.alerts)
    if champion and result.champion_because:
        about = f"{counted(champion.signs, 'sign')}, from night {champion.night}; {REASONS[result.champion_because]}"
        title = "Suspended champion" if not result.model else "New champion" if result.champion_changed else "Champion"
        yield f"{title}: {about}."
    yield (
        f"Images: {images.new:,} new, {images.removed:,} removed, {images.relabelled:,} relabelled; "
        f"{images.development:,} for development, {images.held_back:,} held back, {images.testable:,} of them testable."
    )
    if challenger := result.challenger:
        validation = f", {challenger.validation:.1%} in validation" if challenger.validation else ""
        yield f"Challenger: {counted(challenger.signs, 'sign')}{validation}."
    if result.test:
        yield test_in_words(result.test)
    if result.drift:
        yield f"Drift: {first_few([f'{each.sign} at {each.site} ({each.auroc:.2f})' for each in result.drift])}."
    yield from result.notes
    spent, month = result.spent, result.spent_this_month
    yield (
        f"Spent: {counted(spent.calls, 'call')}, {spent.tokens:,} tokens, ${spent.dollars:.2f}; "
        f"this month {month.tokens:,} tokens, ${month.dollars:.2f}."
    )


def test_in_words(test: Test) -> str:
    p = "over 0.5" if test.p > 0.5 else f"= {test.p:.2g}"
    verdict = "It won" if test.won else "It is not shown to be better"
    return (
        f"Test on {test.patients:,} held-back patients: challenger {test.challenger:.1%}, champion "
        f"{test.champion:.1%}; p {p} against {test.level:.2g}; opening {test.openings}. "
        f"{f'It is clearly worse at {first_few(test.worse_at)}' if test.worse_at else verdict}."
    )
