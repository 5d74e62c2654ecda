import csv
import io

import openpyxl
import pytest

from signsmith.assistant.agreement import agreement_table, export_results, ordinal_alpha
from signsmith.assistant.answer import CitedAnswer, CitedClaim, Notice
from signsmith.assistant.expert_study import QUESTIONS, Item, Rating, prepare_study, read_ratings
from signsmith.assistant.finding import Finding
from signsmith.errors import InputError

FINDINGS = [Finding(diagnosis="psoriasis", confidence=0.9), Finding(diagnosis="warts", confidence=0.9)]


def saying(text, name):
    notices = (Notice(kind="model", text=f"{name} was slow."),)
    claims = (CitedClaim(text=text, citations=()),)
    return lambda question, finding: CitedAnswer(
        question=question, answered=True, answer="", claims=claims, notices=notices
    )


@pytest.fixture
def study(tmp_path):
    backends = {"gemini": saying("Good, café.", "gemini"), "llama": saying("=1+1", "llama")}
    prepare_study(backends, FINDINGS, tmp_path / "study", seed=1)
    return tmp_path / "study"


def table(path):
    return list(csv.reader(io.StringIO(path.read_text(encoding="utf-8-sig"))))


def filled(study, good="5", poor="2"):
    header, *rows = table(study / "sheet.csv")
    return [header, *(row[:5] + [good if "Good" in row[4] else poor] * 6 for row in rows)]


def save(path, rows, delimiter=",", encoding="utf-8"):
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    else:
        with path.open("w", encoding=encoding, newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows(rows)
    return path


def test_the_sheet_is_blind_shuffled_empty_and_inert(study):
    header, *rows = table(study / "sheet.csv")
    assert len(rows) == 2 * 2 * 5 and len(header) == 11 and {row[3] for row in rows} == set(QUESTIONS)
    assert "gemini" not in str(rows) and "llama" not in str(rows)
    assert {row[4].strip() for row in rows[::2]} == {"Good, café.", "'=1+1"}
    assert not any(cell for row in rows for cell in row[5:])
    with pytest.raises(InputError, match="already holds a study"):
        prepare_study({"other": saying("", "")}, FINDINGS, study)


def test_an_assistant_is_a_back_end(assistant, tmp_path):
    items = prepare_study({"quotes": assistant.ask}, FINDINGS[:1], tmp_path).items
    assert "steroid creams" in items[1].answer and "secret" not in (tmp_path / "sheet.csv").read_text()


@pytest.mark.parametrize(
    ("name", "marks", "options"),
    [
        ("ana.csv", ("5", "2"), {"encoding": "utf-8-sig"}),
        ("ana.csv", ("5,0", " 2 "), {"delimiter": ";", "encoding": "cp1252"}),
        ("ana.txt", ("Strongly  Agree", "2 - disagree"), {"delimiter": "\t", "encoding": "utf-16"}),
        ("ana.xlsx", (5, 2), {}),
    ],
)
def test_sheets_are_read_as_people_save_them(study, tmp_path, name, marks, options):
    header, *rows = filled(study, *marks)
    sheet = save(tmp_path / name, [["Rated by Ana"], header[::-1], *(row[::-1] for row in sorted(rows)), []], **options)
    good, poor = agreement_table(read_ratings(study, [sheet]))
    assert (good.backend, good.ratings, good.agreement, good.percent["strongly agree"]) == ("gemini", 60, 100, 100)
    assert (poor.backend, poor.agreement, poor.percent["disagree"], poor.alpha) == ("llama", 0, 100, None)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda rows: [*rows, rows[1]], "row 22.*rated twice"),
        (lambda rows: [*rows, ["R1", *rows[1][1:]]], "not one of this study's"),
        (lambda rows: [rows[0], [*rows[1][:-1], "6"]], "row 2.*“6” is not a rating"),
        (lambda rows: [rows[0], [*rows[1][:-1], "1 strongly agree"]], "is not a rating"),
        (lambda rows: [rows[0], [*rows[1][:-1], "4.5"]], "is not a rating"),
        (lambda rows: [row[:-1] for row in rows], "Willingness"),
        (lambda rows: rows[:1], "no ratings"),
    ],
)
def test_a_faulty_sheet_is_named(study, tmp_path, change, words):
    with pytest.raises(InputError, match=words):
        read_ratings(study, [save(tmp_path / "ana.csv", change(filled(study)))])


def test_results_are_exported(study, tmp_path):
    sheets = [save(tmp_path / "ana.csv", filled(study)), save(tmp_path / "=ben.csv", filled(study, "3", "4"))]
    ratings, agreement = map(table, export_results(read_ratings(study, sheets), tmp_path / "results"))
    assert len(ratings) == 1 + 2 * 20 * 6 and ratings[-1][0] == "'=ben"
    assert agreement[1][:10] == ["overall", "gemini", "all", "120", "50.0", "0.0", "50.0", "0.0", "0.0", "50.0"]


def test_alpha_matches_krippendorffs_worked_example():
    """Four observers and twelve units, from "Computing Krippendorff's Alpha-Reliability" (2011)."""
    observers = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    blank = {"backend": "", "case": 1, "diagnosis": "", "question": "", "answer": ""}
    ratings = [
        Rating(rater=row, item=Item(code=str(unit), **blank), criterion="", score=int(score))
        for row in observers
        for unit, score in enumerate(row)
        if score != "."
    ]
    assert ordinal_alpha(ratings) == 0.815
