"""What a user meets on a task that the catalogue was not written for."""

import os
import pty
import subprocess

import numpy as np
import pytest
from PIL import Image
from support.commands import SIGNSMITH
from support.programs import AREA, ASYMMETRY, SPREAD, program, sign

import signsmith
from signsmith.errors import EvidenceLacking, InputError
from signsmith.programs.catalogue import chapters_for, misfit
from signsmith.storage import sha256


def with_column(study, folder, name, values):
    header, *rows = study.cohort.path.read_text(encoding="utf-8-sig").splitlines()
    rows = [f"{row},{value}" for row, value in zip(rows, values, strict=True)]
    (folder / "labels.csv").write_text("\n".join([f"{header},{name}", *rows]))
    return study.changed({"cohort.path": folder / "labels.csv", "cohort.images": study.cohort.path.parent})


def test_signs_of_other_diseases_are_not_grounded_on_a_chance_word(small_study, tmp_path):
    (tmp_path / "literature").mkdir()
    (tmp_path / "literature/note.md").write_text(
        "# Hard exudates\n\nIn the fundus, hard exudates are small yellow deposits with sharp borders.\n\n"
        "The normal fundus has a uniform orange-red colour, and its vessels are dark red branching lines.\n"
    )
    study = with_column(small_study, tmp_path, "exudates", np.random.default_rng(0).choice(["no", "yes"], 72))
    settings = {"task": "hard exudates in fundus photographs", "evidence.literature": tmp_path / "literature"}
    result = signsmith.run(study.changed(settings | {"cohort.label_column": "exudates"}), tmp_path / "run")
    (general,) = chapters_for("fundus", [], grounded=True)
    assert result.signs and {each.name for each in result.signs} <= {each.name for each in general.signs}
    for said in ("catalogue has no sign that was written for", "not clearly better than guessing"):
        assert said in " ".join(result.notes) and said in result.report.read_text()


@pytest.mark.parametrize(
    ("task", "classes", "fits"),
    [
        ("melanoma versus nevus in dermoscopy", ["0", "1"], True),
        ("breast masses in ultrasound", ["benign", "malignant"], True),
        ("keloid versus hypertrophic scar", ["KD", "HS"], True),
        ("does the dermoscopy photograph contain a ruler", ["0", "1"], False),
        ("malignant retinal tumours", ["benign", "malignant"], False),
    ],
)
def test_the_catalogue_says_when_it_does_not_fit(task, classes, fits):
    assert bool(misfit(task, classes)) != fits


def test_a_good_run_raises_no_doubt(finished_run):
    assert not [note for note in finished_run.notes if "catalogue" in note or "not clearly" in note]


def test_a_task_about_another_column_stops_before_anything_is_opened(small_study, tmp_path):
    study = with_column(small_study, tmp_path, "artefact_ruler", np.arange(72) % 2)
    with pytest.raises(InputError, match=r"'artefact_ruler'.*--label-column"):
        signsmith.run(study.changed({"task": "which photographs show rulers"}), tmp_path / "run")
    assert not (tmp_path / "run").exists()
    assert signsmith.run(study.changed({"task": "melanoma, with or without a ruler"}), tmp_path / "run").model


def test_a_lack_of_literature_is_told_before_an_image_is_read(small_study, tmp_path):
    study, lines = signsmith.load_study(small_study.cohort.path, {"task": "moles", "network.offline": True}), []
    with pytest.raises(EvidenceLacking):
        signsmith.run(study, tmp_path, lines.append)
    assert not lines


def test_each_sign_that_is_left_out_is_named_with_its_reason(small_study, tmp_path):
    faulty = (
        sign("typo", "return spot.mean()"),
        sign("flat", "return 1"),
        sign("twice", "return 2 * scene.lesion.mean()"),
    )
    (tmp_path / "own.py").write_text(program(AREA, SPREAD, *faulty))
    result = signsmith.run(small_study.changed({"program": tmp_path / "own.py"}), tmp_path / "run")
    causes = {"typo": "NameError: name", "flat": "same value", "twice": "repeats"}
    assert result.left_out.keys() == causes.keys()
    for name, cause in causes.items():
        assert any(name in note and cause in note for note in result.notes) and cause in result.report.read_text()


def test_a_users_own_citations_can_go_through_the_gate(small_study, tmp_path):
    (note,) = small_study.evidence.literature.iterdir()
    cited = {"source": f"file:{sha256(note.read_bytes())[:16]}", "quote": ASYMMETRY}
    body, definition = "return min(tk.mirror_asymmetry(scene.lesion))", "Asymmetry of the lesion's shape."
    (tmp_path / "own.py").write_text(program(sign("shape_asymmetry", body, definition=definition, **cited), AREA))
    study = small_study.changed({"program": tmp_path / "own.py"})
    plain = signsmith.run(study, tmp_path / "plain")
    assert plain.ungrounded and any("--verify-citations" in note for note in plain.notes)
    verified = signsmith.run(study.changed({"evidence.verify_citations": True}), tmp_path / "verified")
    assert not verified.ungrounded and [(each.name, each.quote) for each in verified.signs] == [
        ("shape_asymmetry", ASYMMETRY)
    ]
    assert list(verified.left_out) == ["area"] and signsmith.audit(tmp_path / "verified").status == "passed"


def test_one_image_is_not_taken_for_a_list_of_them(finished_run, small_study):
    path = small_study.cohort.path.parent / "images/mole-001.jpg"
    with signsmith.Predictor(finished_run.model) as predictor, Image.open(path) as image:
        for wrong in (path, str(path), path.read_bytes(), np.array(image), np.array(image.convert("L")), [image]):
            with pytest.raises(InputError, match=r"list of them|NumPy array"):
                predictor.predict(wrong)
        assert len(predictor.predict(np.stack([image] * 2))) == 2
    assert len(signsmith.predict(finished_run.model, str(path))) == 1


def test_on_a_terminal_a_prediction_is_a_line_in_words(finished_run, small_study):
    path, (screen, terminal) = small_study.cohort.path.parent / "images/mole-001.jpg", pty.openpty()
    subprocess.run([*SIGNSMITH, "predict", finished_run.model, path], stdout=terminal, check=True)
    (expected,), shown = signsmith.predict(finished_run.model, [path]), os.read(screen, 9999).decode()
    assert shown.startswith(f"{path}: {expected.prediction} ({expected.probabilities[expected.prediction]:.0%}")
    assert expected.reasons[0].sign in shown and len(shown.splitlines()) == 3
