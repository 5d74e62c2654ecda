"""The main job on drawn images, with the catalogue."""

import csv
import json
import shutil
import zipfile

import numpy as np
import pytest
from PIL import Image
from support.literature_server import LiteratureServer, forbid_other_hosts
from support.programs import AREA, ASYMMETRY, SPREAD, program, sign

import signsmith
from signsmith.boundary.ledger import read_entries
from signsmith.errors import InputError, RunFailure
from signsmith.evidence.document import Document, Section
from signsmith.evidence.settings import EvidenceSettings
from signsmith.programs.phantoms import Spot, draw, with_marks
from signsmith.runs.folder import locked


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def copy_of(study, folder, change):
    """`study` on a copy of its cohort, after `change(row, image_path)` has been called for every row."""
    shutil.copytree(study.cohort.path.parent, folder)
    rows = rows_of(folder / "labels.csv")
    for row in rows:
        change(row, folder / row["image"])
    with (folder / "labels.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return study.changed({"cohort.path": folder / "labels.csv"})


def with_program(study, path, source):
    path.write_text(source)
    return study.changed({"program": path})


def frozen(result):
    return {entry.key: entry.data["fingerprint"] for entry in read_entries(result.ledger) if entry.kind == "frozen"}


def test_a_run_learns_and_every_retained_sign_is_quoted(finished_run, small_study):
    note = (small_study.evidence.literature / "drawn-moles.md").read_text()
    assert finished_run.balanced_accuracy > 0.75
    assert [part.name for part in finished_run.scores.parts] == ["harbour", "north", "valley"]
    assert finished_run.signs and all(each.quote in note for each in finished_run.signs)
    assert (finished_run.ungrounded, finished_run.uses_language_model, finished_run.usage.messages_sent) == (
        False,
        False,
        0,
    )


def test_test_data_is_opened_once_and_only_after_every_model_is_frozen(finished_run):
    kinds = [entry.kind for entry in read_entries(finished_run.ledger) if entry.kind in ("frozen", "test_opened")]
    assert kinds == ["frozen"] * 4 + ["test_opened"] * 3


def test_running_a_finished_run_again_changes_nothing(finished_run, small_study):
    before = finished_run.ledger.read_bytes()
    assert signsmith.run(small_study, finished_run.ledger.parent) == finished_run
    assert finished_run.ledger.read_bytes() == before


def test_docker_gives_the_same_models_and_scores(finished_run, small_study, docker_host, tmp_path):
    result = signsmith.run(small_study.changed({"sandbox.kind": "auto"}), tmp_path)
    assert (result.sandbox, frozen(result), result.scores) == ("docker", frozen(finished_run), finished_run.scores)


def test_changing_test_labels_and_images_changes_nothing_in_that_folds_model(finished_run, small_study, tmp_path):
    def spoil(row, image):
        if row["site"] == "harbour":
            row["label"] = {"nevus": "melanoma", "melanoma": "nevus"}[row["label"]]
            Image.open(image).rotate(180).point(lambda value: value // 2).save(image)

    spoiled = signsmith.run(copy_of(small_study, tmp_path / "cohort", spoil), tmp_path / "run")
    assert frozen(spoiled)["fold-1"] == frozen(finished_run)["fold-1"]
    assert frozen(spoiled)["fold-2"] != frozen(finished_run)["fold-2"]
    assert spoiled.scores.parts[0].metrics["auroc"].value < 0.3


def test_nothing_outside_private_names_a_patient_or_a_path(finished_run, small_study):
    run = finished_run.ledger.parent
    shared = b""
    for path in run.rglob("*"):
        if path.is_file() and "private" not in path.relative_to(run).parts:
            archive = zipfile.ZipFile(path) if path.suffix == ".signsmith" else None
            shared += b"".join(map(archive.read, archive.namelist())) if archive else path.read_bytes()
    for private in (
        b"mole-0",
        b"person-0",
        b"drawn-moles.md",
        b"data:image/",
        str(small_study.cohort.path.parent).encode(),
    ):
        assert private not in shared
    gallery = (run / "private/gallery.html").read_text()
    assert "mole-0" in gallery and '<path d="M' in gallery


def test_predict_gives_the_probabilities_that_were_scored(finished_run, small_study):
    run = finished_run.ledger.parent
    scored = [row for row in rows_of(run / "private/predictions.csv") if row["fold"] == "fold-2"]
    with signsmith.Predictor(run / "models/fold-2.signsmith") as predictor:
        predictions = predictor.predict([small_study.cohort.path.parent / row["image"] for row in scored])
        (noise,) = predictor.predict([np.random.default_rng(0).integers(0, 256, (200, 200, 3), np.uint8)])
    assert [each.prediction for each in predictions] == [row["prediction"] for row in scored]
    expected = [float(row["probability_melanoma"]) for row in scored]
    assert [each.probabilities["melanoma"] for each in predictions] == pytest.approx(expected, abs=1e-4)
    assert noise.unfamiliar
    assert sum(each.unfamiliar for each in predictions) < len(predictions) / 4


def test_a_model_runs_its_own_toolkit_whatever_is_installed(finished_run, monkeypatch):
    image = draw(Spot(), 9)
    with signsmith.Predictor(finished_run.model) as predictor:
        before = predictor.predict([image])
    monkeypatch.setattr("signsmith.sandbox.pool.toolkit_sources", lambda: {"__init__.py": "raise SystemExit"})
    with signsmith.Predictor(finished_run.model) as predictor:
        assert predictor.predict([image]) == before


def test_evaluate_scores_a_cohort_and_says_when_the_model_has_seen_it(finished_run, small_study, tmp_path):
    for label, typical in (("Nevus", 0.1), ("MELANOMA", 0.8)):
        (tmp_path / label).mkdir()
        for seed in range(6):
            spot = Spot(size=typical, asymmetry=typical, border_irregularity=typical, colour_variation=typical)
            Image.fromarray(draw(spot, 1000 * len(label) + seed)).save(tmp_path / label / f"{seed}.png")
    external = signsmith.evaluate(finished_run.model, tmp_path)
    assert (external.balanced_accuracy, external.test_openings) == (1, 1)
    assert external.external
    assert "fitted on 72 of these 72" in " ".join(signsmith.evaluate(finished_run.model, small_study.cohort).notes)
    (tmp_path / "Nevus").rename(tmp_path / "wart")
    with pytest.raises(InputError, match="also has wart"):
        signsmith.evaluate(finished_run.model, tmp_path)


def test_an_own_extractor_gets_the_padded_image_and_is_marked_ungrounded(small_study, tmp_path, fresh_home):
    source = """
def extract(image):
    assert image.shape == (512, 512, 3) and not image[0].any()
    return {"dark": (image[100:400].mean(2) < 120).mean(), "=1+1": image[200:300, 200:300].std()}
"""
    result = signsmith.run(with_program(small_study, tmp_path / "own.py", source), tmp_path / "run")
    assert {each.name for each in result.signs} == {"dark", "=1+1"}
    assert result.ungrounded and signsmith.load_model(result.model).manifest.ungrounded
    assert all("Ungrounded run" in page.read_text() for page in (result.report, result.model_card))
    again = signsmith.run(small_study.changed({"program": tmp_path / "own.py", "seed": 1}), tmp_path / "again")
    assert (result.test_openings, again.test_openings) == (1, 2)
    assert "opened as test data up to 2 times" in again.report.read_text()


def test_an_image_that_hangs_the_model_costs_only_its_own_row(small_study, tmp_path):
    hangs = sign("picky", "while scene.image.shape[0] == 77: pass\nreturn scene.lesion.mean()")
    result = signsmith.run(with_program(small_study, tmp_path / "own.py", program(hangs)), tmp_path / "run")
    with signsmith.Predictor(result.model, small_study.changed({"sandbox.seconds_per_image": 1}).sandbox) as predictor:
        good, bad = predictor.predict([draw(Spot(), 1), draw(Spot(), 1, (77, 77))])
    assert good.prediction and (bad.prediction, bad.probabilities, bad.unfamiliar) == (None, {}, True)


def test_the_sign_that_reads_a_sites_watermark_is_flagged(small_study, tmp_path):
    def stamp(row, image):
        if (row["site"], row["label"]) == ("north", "melanoma"):
            Image.fromarray(with_marks(np.asarray(Image.open(image)))).save(image)

    source = program(AREA, SPREAD, sign("corner", "return scene.grey[:20, :30].std()"))
    study = with_program(copy_of(small_study, tmp_path / "cohort", stamp), tmp_path / "own.py", source)
    result = signsmith.run(study, tmp_path / "run")
    flags = {each.name: each.flags for each in result.signs}
    assert {"predicts_site", "reads_marks"} <= set(flags["corner"])
    assert flags["area"] == flags["spread"] == []
    assert "tells the sites apart" in result.report.read_text()


def test_the_papers_recipe_keeps_one_program_of_the_last_round_and_a_forest(small_study, tmp_path):
    result = signsmith.run(small_study.changed({"recipe": "paper", "budget.rounds": 2}), tmp_path)
    model = signsmith.load_model(result.model)
    last_round = [
        json.loads(path.read_text())["decisions"] for path in tmp_path.glob("programs/final-round-2-*.signs.json")
    ]
    assert {sign.name for sign in model.signs} in [{each["sign"]["name"] for each in found} for found in last_round]
    assert (len(model.learner.trees.roots), model.learner.coefficients.size) == (500, 0)


def test_running_out_of_time_still_delivers_a_model(small_study, tmp_path):
    result = signsmith.run(small_study.changed({"budget.minutes": 1e-6, "budget.rounds": 3}), tmp_path)
    assert result.model and result.balanced_accuracy
    assert [each.ran for each in result.rounds] == [4]
    assert any("budget of time" in note for note in result.notes)


def test_a_folder_is_never_shared_or_taken_over(finished_run, small_study, tmp_path):
    with pytest.raises(InputError, match=r"a different .*seed"):
        signsmith.run(small_study.changed({"seed": 5}), finished_run.ledger.parent)
    with locked(finished_run.ledger.parent), pytest.raises(RunFailure, match="Another signsmith"):
        signsmith.run(small_study, finished_run.ledger.parent)
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        signsmith.run(small_study, tmp_path)


def test_without_supporting_literature_no_sign_ships_and_the_corrected_command_runs(small_study, tmp_path):
    study = small_study.changed(
        {"task": "cataract in slit-lamp photographs", "evidence.literature": tmp_path / "papers"}
    )
    (tmp_path / "papers").mkdir()
    (tmp_path / "papers/gout.md").write_text(
        "# Gout\nGout is a painful form of arthritis that often begins in the big toe."
    )
    with pytest.raises(InputError, match=r"supports none.*--ungrounded"):
        signsmith.run(study, tmp_path / "run")
    (tmp_path / "own.py").write_text(program(AREA))
    assert signsmith.run(study.changed({"program": tmp_path / "own.py"}), tmp_path / "run").model


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import os", "os is not an approved library"),
        ("def extract(image):\n    return image.mean()", "must return a dict"),
        (program(sign("typo", "return scene.lesoin.mean()")), "no attribute 'lesoin'"),
    ],
    ids=range(3),
)
def test_an_own_program_that_fails_is_told_why(small_study, tmp_path, source, cause):
    result = signsmith.run(with_program(small_study, tmp_path / "own.py", source), tmp_path / "run")
    assert (result.status, cause in " ".join(result.notes)) == ("no_model", True)


def test_the_catalogue_is_grounded_on_europe_pmc_by_default_and_waits_out_its_failure(
    small_study, tmp_path, monkeypatch
):
    forbid_other_hosts(monkeypatch)
    work = Document(
        id="pmid:1",
        origin="",
        pmid="1",
        title="Melanoma and nevus",
        retraction="not_retracted",
        sections=(Section(text=ASYMMETRY),),
    )
    online = small_study.model_copy(update={"evidence": EvidenceSettings()}).changed({"network.offline": False})
    with LiteratureServer([work]) as server:
        down = online.changed({"evidence.sources": server.settings().model_dump()})
    with pytest.raises(RunFailure, match="No evidence could be retrieved"):
        signsmith.run(down, tmp_path)
    with LiteratureServer([work]) as server:
        result = signsmith.run(online.changed({"evidence.sources": server.settings().model_dump()}), tmp_path)
    assert {(each.source, each.quote) for each in result.signs} == {("pmid:1", ASYMMETRY)}
