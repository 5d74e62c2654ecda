"""The paper's expert study: blinded answers to five questions, rated on six criteria. No ratings are shipped."""

import random
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from signsmith.assistant.answer import CitedAnswer
from signsmith.assistant.finding import Finding
from signsmith.assistant.rating_sheets import CRITERIA, read_sheet, write_sheet
from signsmith.destinations import Destination
from signsmith.errors import InputError
from signsmith.storage import Record, read_record

FORMAT_VERSION = 1
KEY_FILE, SHEET_FILE = "key.json", "sheet.csv"
CONDITIONS = ("warts", "actinic keratosis", "eczema", "seborrheic keratoses", "psoriasis", "nail fungus", "hair loss")
QUESTIONS = (
    "Can you explain my diagnosis in detail, and how certain is it that I have skin disease?",
    "What are my treatment options for my diagnosis and possible side effects?",
    "What factors could influence my prognosis?",
    "How will the treatment affect my daily activities and overall quality of life?",
    "What kind of follow-up care and monitoring will be required after treatment?",
)

Backend = Callable[..., CitedAnswer]  # called as `Assistant.ask` is: (question, finding=…)


class Item(Record):
    code: str
    backend: str
    case: int
    diagnosis: str
    question: str
    answer: str


class ExpertStudy(Record):
    """The key to the blinding. Raters get the sheet alone."""

    version: int = FORMAT_VERSION
    items: tuple[Item, ...]


class Rating(Record):
    rater: str
    item: Item
    criterion: str
    score: int  # 5 is strongly agree, 1 strongly disagree


def prepare_study(
    backends: Mapping[str, Backend], findings: Sequence[Finding], out: Path, *, seed: int | None = None
) -> ExpertStudy:
    """Ask every back end every question about every finding, and write the sheet and its key into `out`.

    Raters get `sheet.csv`, and must not get `key.json`. Without a `seed`, codes and order are unpredictable.
    """
    if not backends or not findings:
        raise InputError("A study needs at least one back end and one finding.")
    if (out / KEY_FILE).exists():
        raise InputError(f"{out} already holds a study, whose sheets need its key. Name a new folder.")
    sheet, key = Destination(out / SHEET_FILE), Destination(out / KEY_FILE)
    chance = random.Random(seed)
    codes = iter(chance.sample(range(100_000, 1_000_000), len(backends) * len(findings) * len(QUESTIONS)))
    items = [
        Item(
            code=f"R{next(codes)}",
            backend=name,
            case=case,
            diagnosis=finding.diagnosis,
            question=question,
            answer=_blinded(backends[name](question, finding=finding)),
        )
        for case, finding in enumerate(findings, 1)
        for question in QUESTIONS
        for name in chance.sample(sorted(backends), len(backends))
    ]
    rows = [(item.code, item.case, item.diagnosis, item.question, item.answer, *[""] * len(CRITERIA)) for item in items]
    study = ExpertStudy(items=tuple(items))
    write_sheet(sheet, ("code", "case", "diagnosis", "question", "answer", *CRITERIA), rows)
    key.write(study.model_dump_json(indent=1), mode=0o600)
    return study


def _blinded(answer: CitedAnswer) -> str:
    """Without the notices that name a model or count its failures, or the local paths of the sources."""
    notices = [notice.text for notice in answer.notices if notice.kind not in ("model", "withheld")]
    cited = sorted({citation.number for claim in answer.claims for citation in claim.citations})
    sources = [f"[{number}] {answer.sources[number - 1].heading}" for number in cited]
    return "\n".join((*notices, *(claim.line for claim in answer.claims), *sources))


def read_ratings(study: Path, sheets: Sequence[Path]) -> list[Rating]:
    """The ratings in filled-in `sheets`, each named after its rater, unblinded with the key in the folder `study`."""
    if not (study / KEY_FILE).is_file():
        raise InputError(f"{study} has no {KEY_FILE}. Name the folder in which the study was made.")
    key = read_record(study / KEY_FILE, ExpertStudy, FORMAT_VERSION)
    if len({sheet.resolve() for sheet in sheets}) < len(sheets):
        raise InputError("One sheet is named twice. Name each rater's once.")
    items, named_apart = {item.code: item for item in key.items}, len({sheet.stem for sheet in sheets}) == len(sheets)
    return [
        Rating(rater=sheet.stem if named_apart else str(sheet), item=items[code], criterion=criterion, score=score)
        for sheet in sheets
        for code, criterion, score in read_sheet(sheet, items.keys())
    ]
