import csv
import io
import json
import shutil
import subprocess
import sys
import threading
from dataclasses import replace

import numpy as np
import pytest
from support.evolving import needs_torch, tiny_study, write_concepts
from support.upgrades import upgraded_environment

from signsmith import (
    InputError,
    Predictor,
    RunFailure,
    audit,
    evaluate,
    evolve,
    load_model,
    predict,
    replay,
    review,
    stack,
)
from signsmith.boundary.ledger import read_entries
from signsmith.cohort.loading import load_cohort
from signsmith.cohort.pixels import PixelStore
from signsmith.jobs.fit import fit_signs
from signsmith.models.signs import SignModel
from signsmith.progress import silent
from signsmith.runs import registry
from signsmith.sandbox.pool import Sandbox
from signsmith.search.backbone import load_basis
from signsmith.search.freezing import load_frozen
from signsmith.search.measured_cohort import MeasuredCohort
from signsmith.search.stacks import StackSearches

pytestmark = needs_torch

SMALL_PAPER = {
    "recipe": "paper",
    "stack": {"folds": [2], "learning_rates": [0.02], "momentums": [0.9], "batch_sizes": [8]},
    "stack.epochs": 2,
    "stack.meta_epochs": 2,
}


def images_of(study):
    return sorted((study.cohort.path.parent / "images").iterdir())


def one_test_fold(study, folder):
    """The same cohort, with a split of its own, which takes two stacks and not four."""
    with study.cohort.path.open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    lines = [f"{row['image']},{row['label']},{'test' if row['site'] == 'north' else 'train'}" for row in rows]
    (folder / "split.csv").write_text("\n".join(["image,label,split", *lines]))
    return study.changed({"cohort.path": folder / "split.csv", "cohort.images": study.cohort.path.parent})


def held_out_rows(result):
    with (result.ledger.parent / "private/predictions.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def predictions_of_fold(result, study, fold):
    """With the fold's own file, and nothing cached."""
    rows = [row for row in held_out_rows(result) if row["fold"] == fold]
    record = load_model(result.ledger.parent / f"models/{fold}.signsmith")
    with Predictor(replace(record, backbone=load_model(result.model).backbone), study.sandbox) as predictor:
        found = predictor.predict([(study.cohort.images or study.cohort.path.parent) / row["image"] for row in rows])
    return [float(row["probability_melanoma"]) for row in rows], [each.probabilities["melanoma"] for each in found]


def test_a_stack_learns_and_is_compared_with_each_input_and_a_single_vit(finished_stack):
    inputs = ("vit", "resnet", "concepts", "signs")
    assert finished_stack.inputs == inputs
    assert set(finished_stack.comparisons) == {"stack", "single"} | {
        f"{how}-{name}" for how in ("only", "without") for name in inputs
    }
    assert finished_stack.balanced_accuracy > 0.65
    whole = finished_stack.comparisons["stack"].scores["balanced_accuracy"]
    assert (whole.value, whole.low, whole.high) == (finished_stack.balanced_accuracy, *finished_stack.interval)


def test_a_prediction_names_concepts_signs_and_a_diagnosis(finished_stack, stack_study):
    with Predictor(finished_stack.model, stack_study.sandbox) as predictor:
        noise = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
        *moles, strange = predictor.predict([*images_of(stack_study)[:8], noise])
    assert strange.unfamiliar and sum(each.unfamiliar for each in moles) <= 1
    for each in moles:
        assert each.prediction in ("melanoma", "nevus") and sum(each.probabilities.values()) == pytest.approx(1)
        assert each.concepts == ["network"] and set(each.concept_probabilities) == {"network", "<b>streaks"}
        assert list(each.signs) == finished_stack.signs and each.reasons[0].sign in each.signs


def test_its_concepts_are_those_of_the_model_that_it_came_from(finished_stack, stack_study):
    found = []
    for model in (finished_stack.model, stack_study.stack.base):
        with Predictor(model, stack_study.sandbox) as predictor:
            found.append(
                [each.concept_probabilities["network"] for each in predictor.predict(images_of(stack_study)[:6])]
            )
    assert found[0] == pytest.approx(found[1], abs=0.02)


def test_the_scores_are_those_of_the_frozen_files(finished_stack, stack_study):
    recorded, again = predictions_of_fold(finished_stack, stack_study, "fold-2")
    assert again == pytest.approx(recorded, abs=0.01)
    record = finished_stack.ledger.parent / "models/fold-2.signsmith"
    with Predictor(record, stack_study.sandbox) as predictor, pytest.raises(InputError, match="record of a held-out"):
        predictor.predict(images_of(stack_study)[:1])


def test_it_passes_its_audit_without_private_and_a_swapped_model_does_not(finished_stack, tmp_path):
    run = shutil.copytree(finished_stack.ledger.parent, tmp_path / "run", ignore=shutil.ignore_patterns("private"))
    checked = audit(run)
    assert (checked.status, len(checked.test_openings)) == ("passed", 3) and checked.quotes >= len(
        finished_stack.signs
    ) > 0
    shutil.copy(run / "models/fold-1.signsmith", run / "model.signsmith")
    assert [fault.name for fault in audit(run).faults] == ["model-swapped"]


def test_its_signs_can_be_reviewed_and_replay_says_what_it_covers(finished_stack, tmp_path, monkeypatch):
    home = shutil.copytree(finished_stack.anchor.parent.parent, tmp_path / "home")
    monkeypatch.setenv("SIGNSMITH_HOME", str(home))
    run = shutil.copytree(finished_stack.ledger.parent, tmp_path / "run")
    assert review(run, finished_stack.signs[0], accept=True, reason="Sound.", reviewer="A")["decision"] == "accept"
    with pytest.raises(InputError, match="stack"):
        replay(run)


def test_the_report_shows_the_comparisons_and_no_patient(finished_stack):
    page = finished_stack.report.read_text()
    for words in ("What each input adds", "Clinical signs", "ResNet-50 features", "Single ViT", "MCC", "Quote found"):
        assert words in page
    assert "&lt;b&gt;streaks" in page and "mole-0" not in page and "person-0" not in page


def test_evaluate_takes_a_stack(finished_stack, stack_study, tmp_path, monkeypatch):
    monkeypatch.setenv("SIGNSMITH_HOME", str(shutil.copytree(finished_stack.anchor.parent.parent, tmp_path / "home")))
    result = evaluate(finished_stack.model, stack_study.cohort, stack_study.sandbox)
    assert result.balanced_accuracy > 0.7 and "not an external test" in result.notes[-1]


def test_a_stopped_run_resumes_to_the_same_stack_and_encodes_nothing_twice(finished_stack, stack_study, tmp_path):
    stop, said = threading.Event(), []
    with pytest.raises(RunFailure, match="stopped"):
        stack(stack_study, tmp_path, lambda line: line == "fold-2: frozen" and stop.set(), stop)
    assert not any(entry.kind == "test_opened" for entry in read_entries(tmp_path / "ledger.jsonl"))
    resumed = stack(stack_study, tmp_path, said.append)
    assert (resumed.fingerprint, resumed.comparisons) == (finished_stack.fingerprint, finished_stack.comparisons)
    assert not any(line.startswith(("Encoded", "fold-1:")) for line in said)
    with pytest.raises(InputError, match="different stack"):
        stack(stack_study.changed({"stack.signs": False}), tmp_path)


def test_a_run_resumes_with_its_own_toolkit_after_an_upgrade(finished_stack, stack_study, tmp_path):
    stop, said = threading.Event(), []
    with pytest.raises(RunFailure, match="stopped"):
        stack(
            stack_study,
            tmp_path / "run",
            lambda line: said.append(line) or (line == "fold-1: frozen" and stop.set()),
            stop,
        )
    assert any(line.startswith("Encoded") for line in said)  # no run reads another's encodings
    script = (
        "import sys, signsmith as s; print(s.stack(s.Study.model_validate_json(sys.argv[1]), sys.argv[2]).fingerprint)"
    )
    command = [sys.executable, "-c", script, stack_study.model_dump_json(exclude_unset=True), tmp_path / "run"]
    resumed = subprocess.run(command, capture_output=True, text=True, env=upgraded_environment(tmp_path))
    assert resumed.stdout.strip() == finished_stack.fingerprint, resumed.stderr


def test_other_rows_change_nothing_in_a_stack(stack_study, tmp_path):
    study, cohort = stack_study.changed({"stack.signs": False}), load_cohort(stack_study.cohort)
    is_kept, pixels = cohort.sites != 0, PixelStore()
    for row, kept in enumerate(is_kept):
        pixels.add(cohort.pixels[row] if kept else 255 - cohort.pixels[row])
    altered = replace(cohort, pixels=pixels, labels=np.where(is_kept, cohort.labels, 1 - cohort.labels))
    rows, stacks = {"some": np.flatnonzero(is_kept), "all": np.arange(len(cohort))}, []
    with Sandbox(study.sandbox) as sandbox:
        for number, each in enumerate((cohort, altered)):
            measured, folder = MeasuredCohort(each, sandbox), tmp_path / str(number)
            ledger = fit_signs(study, measured, rows, folder, {}, silent)
            signs = {name: load_frozen(ledger, name, SignModel) for name in rows}
            found = StackSearches(study, measured, measured.cache, folder).models(load_basis(study), rows, signs)
            stacks.append({result.name: result.model for result in found})
    assert stacks[0]["some"].fingerprint == stacks[1]["some"].fingerprint
    assert stacks[0]["all"].fingerprint != stacks[1]["all"].fingerprint


@pytest.mark.parametrize("has_folder", [False, True])
def test_without_evidence_it_goes_on_without_signs(stack_study, tmp_path, fresh_home, has_folder):
    (folder := tmp_path / "literature").mkdir()
    (folder / "note.md").write_text("# Gardens\n\nRoses are pruned in winter, before their buds break.")
    study = one_test_fold(stack_study, tmp_path)
    evidence = study.evidence.model_copy(update={"literature": folder if has_folder else None})
    registry.count("development", load_basis(study).evolved, load_cohort(study.cohort).digests[:5])
    result = stack(study.model_copy(update={"evidence": evidence}), tmp_path / "run", stop=threading.Event())
    assert (result.signs, result.inputs, result.ungrounded) == ([], ("vit", "resnet", "concepts"), False)
    assert "fitted on 5 of these 72" in result.notes[0] and "The stack has no signs" in result.notes[1]
    assert "The stack has no signs" in result.report.read_text() and audit(tmp_path / "run").status == "passed"


@pytest.mark.slow
def test_both_of_the_papers_stages_run_end_to_end_from_one_cohort_to_another(stack_study, tmp_path):
    small = {"evolve.population": 2, "evolve.generations": 1}
    evolved = evolve(tiny_study(write_concepts(tmp_path / "concepts"), small), tmp_path / "evolved")
    study = one_test_fold(stack_study, tmp_path).changed(SMALL_PAPER | {"stack.base": evolved.model})
    result = stack(study, tmp_path / "run")
    (found,) = predict(result.model, images_of(stack_study)[:1])
    assert found.prediction in ("melanoma", "nevus") and list(found.concept_probabilities) == ["red", "blue", "rare"]
    model = load_model(result.model)
    assert set(result.comparisons) == {"stack", "single", "only-vit", "only-resnet"}
    assert len(model.manifest.networks["vit"]) == 2 and model.manifest.meta_classifiers["stack"].kind == "cnn"
    for index in range(2):  # whole ViTs, each trained down to its lowest layer
        name = "layers.0.query.weight"
        assert not np.array_equal(model.arrays[f"networks.vit.{index}.{name}"], model.backbone.weights[f"vit.{name}"])
    assert [len(model.arrays[f"judges.stack.dense.{index}.bias"]) for index in range(4)] == [1024, 512, 256, 2]
    recorded, again = predictions_of_fold(result, study, "fold-1")
    assert again == pytest.approx(recorded, abs=0.01)
    assert "Unfreezing" in result.report.read_text() and audit(tmp_path / "run").status == "passed"


def test_the_command_line(stack_study, tmp_path):
    def command(*arguments):
        return subprocess.run([sys.executable, "-m", "signsmith", *map(str, arguments)], capture_output=True, text=True)

    (tmp_path / "study.toml").write_text(
        f"task = 'melanoma or nevus'\n[stack]\nsigns = false\n[cohort]\nimages = '{stack_study.cohort.path.parent}'\n"
        f"path = '{one_test_fold(stack_study, tmp_path).cohort.path.name}'"
    )
    networks = "--from", stack_study.stack.base, "--weights", stack_study.training.weights
    made = json.loads(command("stack", tmp_path / "study.toml", *networks, "--out", tmp_path / "run", "--json").stdout)
    assert 0 <= made["balanced_accuracy"] <= 1 and made["report"] == str(tmp_path / "run/report.html")
    (row,) = csv.DictReader(
        io.StringIO(command("predict", made["model"], images_of(stack_study)[0]).stdout.lstrip("\ufeff"))
    )
    assert row["concepts"] == "network" and row["prediction"] in ("melanoma", "nevus")


def test_by_default_it_starts_from_the_published_networks(small_study):
    try:
        basis = load_basis(small_study.changed({"network.offline": False}))
    except RunFailure:
        pytest.skip("the pretrained networks cannot be downloaded")
    layout = basis.backbone.layout
    assert (basis.evolved, layout.taps) == (None, [8, 10, 12])
    assert layout.sizes == {"patches": 1152, "pooled": 384, "concepts": 0, "resnet": 3840}


def test_a_model_of_signs_is_no_base(stack_study, finished_stack, tmp_path):
    with pytest.raises(InputError, match="holds no ViT"):
        stack(
            stack_study.changed({"stack.base": finished_stack.ledger.parent / "models/final-signs.signsmith"}), tmp_path
        )
    assert (
        load_basis(stack_study.changed({"stack.base": finished_stack.model})).evolved == load_basis(stack_study).evolved
    )


def test_without_torch_it_names_the_install_command_and_audits_still_work(finished_stack, stack_study):
    script = """
import sys
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name == "torch" else find(name, *rest)
from signsmith import InputError, Predictor, audit, load_study, stack
run, cohort, image = sys.argv[1:]
print(audit(run).status)
for job in (lambda: stack(load_study(cohort, {"task": "moles"}), run), lambda: Predictor(run).predict([image])):
    try:
        job()
    except InputError as error:
        print(error)
"""
    arguments = finished_stack.ledger.parent, stack_study.cohort.path, images_of(stack_study)[0]
    said = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert said.stdout.startswith("passed") and said.stdout.count('pip install ".[torch]"') == 2, said.stderr
