"""An image's result is its own. One without a result says why, changes the exit code, and is scored as wrong."""

import csv
import os
import random
import shutil
import tracemalloc

import numpy as np
import pytest
from PIL import Image
from support.commands import signsmith as command
from support.commands import signsmith_json
from support.programs import ESCAPE, program, sign

import signsmith
from signsmith.cli import app
from signsmith.metrics.no_result import counted_wrong
from signsmith.programs.phantoms import Spot, draw

# They fail on an image 65 pixels wide, and crash on one 63 high.
CHECKED = "SEEN.append(0)\nif len(scene.image) == 63: os._exit(1)\nassert scene.image.shape[1] != 65\nreturn "
PROGRAM = program(
    sign("area", f"{CHECKED}scene.lesion.mean() + (len(SEEN) > 60)"),
    sign("spread", f"{CHECKED}scene.grey[scene.lesion].std()"),
    preamble=f"{ESCAPE}SEEN = []\n",
)
FAILING, CRASHING = (64, 65), (63, 64)
ODD_ONE = "images/mole-020.jpg"


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def cohort(small_study, tmp_path_factory):
    folder = shutil.copytree(small_study.cohort.path.parent, tmp_path_factory.mktemp("batches") / "cohort")
    Image.open(folder / ODD_ONE).resize(FAILING[::-1]).save(folder / ODD_ONE)
    (folder / "program.py").write_text(PROGRAM)
    return folder


@pytest.fixture(scope="module")
def result(cohort, private_home):
    settings = {"sandbox.kind": "kernel", "program": cohort / "program.py"}
    return signsmith.run(signsmith.load_study(cohort / "study.toml", settings), cohort.parent / "run")


def test_any_batch_gives_each_image_what_it_gets_alone(result):
    images = [draw(Spot(size=seed / 6), seed, size) for seed, size in enumerate([(64, 64)] * 4 + [FAILING, CRASHING])]
    images.append(b"not an image")
    alone = []
    for image in images:
        with signsmith.Predictor(result.model, "kernel") as predictor:
            alone.append(predictor.predict([image])[0].model_dump(exclude={"image"}))
    assert [each["prediction"] is None for each in alone] == [False] * 4 + [True] * 3
    for each, cause in zip(alone[4:], ("gave a value", "crashed", "damaged"), strict=True):
        assert cause in each["problem"] and each["probabilities"] == {}
    chosen = random.Random(0).choices(range(len(images)), k=80)
    with signsmith.Predictor(result.model, "kernel") as predictor:
        together = predictor.predict([images[at] for at in chosen])
    assert [each.model_dump(exclude={"image"}) for each in together] == [alone[at] for at in chosen]


def test_predict_writes_every_row_and_exits_with_7(result, cohort, tmp_path):
    good = (cohort / "images/mole-001.jpg").read_bytes()
    (photos := tmp_path / "photos").mkdir()
    (photos / "a.jpg").write_bytes(good[:200])
    Image.fromarray(draw(Spot(), 1, CRASHING)).save(photos / "b.png")
    (photos / os.fsdecode(b"c\xff.jpg")).write_bytes(good)
    done = command("predict", result.model, "photos", "--out", "out.csv", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (7, "Wrote 1 prediction to out.csv.\n")
    assert "No result for photos/a.jpg" in done.stderr and "No result for 2 of 3 images" in done.stderr
    rows, answer = rows_of(tmp_path / "out.csv"), signsmith_json("predict", result.model, photos, exit_code=7)
    assert [(bool(row["prediction"]), bool(row["problem"])) for row in rows] == [(False, True)] * 2 + [(True, False)]
    assert rows[1]["problem"] == answer["predictions"][1]["problem"] and answer["no_result"] == 2
    assert float(rows[2]["sign_area"]) == answer["predictions"][2]["signs"]["area"]


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_predict_holds_no_more_for_more_images(result, tmp_path, monkeypatch, options):
    """With answers of 20 kB, so that holding them would show."""
    Image.fromarray(draw(Spot(), 1, (16, 16))).save(image := tmp_path / "tiny.png")
    monkeypatch.setattr("signsmith.models.predictor._values", lambda *_: {"a" * size: 1.0, "b": 1.0})
    monkeypatch.setattr("signsmith.cli.predict.JSON_IN_MEMORY", 1)
    peaks, size = [], 20_000
    with (tmp_path / "output").open("w") as output:
        monkeypatch.setattr("sys.stdout", output)
        for count in (1, 30, 150):
            monkeypatch.setattr("signsmith.models.predictor.find_images", lambda _, count=count: [image] * count)
            tracemalloc.start()
            app(["predict", str(result.model), str(image), "--sandbox", "kernel", *options], standalone_mode=False)
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    assert peaks[2] - peaks[1] < 1_000_000


def test_the_test_counts_it_as_wrong_and_says_so(result):
    rows = rows_of(result.ledger.parent / "private/predictions.csv")
    assert [(row["image"], row["prediction"]) for row in rows if row["problem"]] == [(ODD_ONE, "")]
    right = sum(row["prediction"] == row["label"] for row in rows)
    assert sum(np.trace(part.confusion) for part in result.scores.parts) == right
    assert sum(part.images for part in result.scores.parts) == len(rows)
    assert any(note.startswith("1 of the images scored got no result") for note in result.notes)
    assert signsmith.replay(result.ledger.parent, sandbox="kernel").reproduced


def test_evaluate_counts_it_as_wrong_and_exits_with_7(result, cohort, tmp_path, fresh_home):
    """Half of each class has no result, so a guess would be right for some."""
    folder = shutil.copytree(cohort, tmp_path / "cohort")
    rows = rows_of(folder / "labels.csv")
    for row in rows[::2]:
        Image.open(folder / row["image"]).resize(CRASHING[::-1]).save(folder / row["image"])
    made = signsmith.predict(result.model, folder / "images", "kernel")
    answer = signsmith_json("evaluate", result.model, folder / "labels.csv", exit_code=7)
    lost = {row["image"]: each.problem for row, each in zip(rows, made, strict=True) if each.problem}
    assert answer["no_result"] == lost and len(lost) == 37
    right = sum(each.prediction == row["label"] for row, each in zip(rows, made, strict=True))
    assert sum(np.trace(part["confusion"]) for part in answer["scores"]["parts"]) == right


def test_a_row_with_no_result_is_never_right_and_the_others_are_untouched():
    random = np.random.default_rng(0)
    for shape in [(30, 2), (30, 5), (3, 30, 4)]:
        probabilities, labels = random.dirichlet(np.ones(shape[-1]), shape[:-1]), random.integers(shape[-1], size=30)
        guesses = probabilities.argmax(-1)
        scored, calls = counted_wrong(probabilities, guesses, labels, range(20))
        assert (calls[..., :20] != labels[:20]).all() and (scored[..., :20, :] == 1 / shape[-1]).all()
        assert (calls[..., 20:] == guesses[..., 20:]).all() and (
            scored[..., 20:, :] == probabilities[..., 20:, :]
        ).all()
