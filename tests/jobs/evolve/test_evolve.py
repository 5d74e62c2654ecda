import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from support.evolving import needs_torch, pretrained, tiny_settings, tiny_study

from signsmith import InputError, RunFailure, audit, evolve, load_model, load_study, predict, replay
from signsmith.boundary.ledger import read_entries
from signsmith.classifiers.evolution.evaluator import Evaluator
from signsmith.classifiers.evolution.training_data import TrainingData
from signsmith.classifiers.evolution.trials import GenomeCandidate
from signsmith.cohort.concepts import load_targets
from signsmith.cohort.images import read_image
from signsmith.cohort.splits import plan_folds
from signsmith.errors import BudgetSpent
from signsmith.models.inference import image_inputs
from signsmith.programs.genome import Layer
from signsmith.reports.evolution import EvolutionLog

pytestmark = needs_torch


def command(table, out, *more):
    settings = [f"--set={name}={json.dumps(value)}" for name, value in tiny_settings().items() if name != "task"]
    return [sys.executable, "-m", "signsmith", "evolve", table, "--task=name the tints", "--out", out, *settings, *more]


def trials(result):
    return [EvolutionLog(result.ledger.parent).trials(search.name) for search in result.searches]


def held_out(result):
    with (result.ledger.parent / "private/predictions.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def assert_the_file_predicts_as_scored(result, images):
    model, rows = load_model(result.ledger.parent / "models/fold-1.signsmith"), held_out(result)
    outputs = model.infer(image_inputs([images / row["image"] for row in rows], read_image, None))
    scored = [[float(row[f"probability_{name}"]) for name in model.manifest.targets] for row in rows]
    assert (outputs.concepts if model.concepts else outputs.probabilities) == pytest.approx(np.array(scored), abs=0.05)


def test_the_papers_recipe_learns_what_shows_and_passes_its_audit(evolved, concept_table, tmp_path):
    f1 = {each.name: each.f1 for each in evolved.scores.targets}
    assert f1["red"] > 0.9 and f1["blue"] > 0.9 and f1["rare"] < 0.7
    assert_the_file_predicts_as_scored(evolved, concept_table.parent)
    run = shutil.copytree(evolved.ledger.parent, tmp_path / "run", ignore=shutil.ignore_patterns("private"))
    assert audit(run).status == "passed"
    page = evolved.report.read_text()
    assert "SECRET" not in page + evolved.ledger.read_text() and page.count("<svg") == 4
    kinds = [entry.kind for entry in read_entries(evolved.ledger)]
    assert kinds.count("test_opened") == 1 and "frozen" not in kinds[kinds.index("test_opened") :]
    shutil.copy(run / "models/fold-1.signsmith", run / "model.signsmith")
    assert [fault.name for fault in audit(run).faults] == ["model-swapped"]


def test_a_finished_run_is_not_redone_or_mistaken_for_another(evolved, concept_table):
    before = evolved.ledger.read_bytes()
    assert evolve(tiny_study(concept_table), evolved.ledger.parent) == evolved
    with pytest.raises(InputError, match="different epochs"):
        evolve(tiny_study(concept_table, {"evolve.epochs": 3}), evolved.ledger.parent)
    with pytest.raises(InputError, match="evolve"):
        replay(evolved.ledger.parent)
    assert evolved.ledger.read_bytes() == before


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_genomes_and_scores(evolved, concept_table, tmp_path):
    with subprocess.Popen(command(concept_table, tmp_path), stderr=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("About ") for line in process.stderr)
        assert any("the best F1 so far" in line for line in process.stderr)
        process.kill()
    assert "run_finished" not in (tmp_path / "ledger.jsonl").read_text()
    answer = json.loads(
        subprocess.run(command(concept_table, tmp_path, "--json"), capture_output=True, check=True).stdout
    )
    assert (answer["fingerprint"], answer["scores"]) == (evolved.fingerprint, evolved.scores.model_dump())
    assert trials(EvolutionLog(tmp_path).outcome()) == trials(evolved)
    assert audit(tmp_path).status == "passed"


@pytest.mark.slow
def test_docker_gives_the_kernel_sandboxs_result(evolved, concept_table, docker_host, tmp_path):
    result = evolve(tiny_study(concept_table, {"sandbox.kind": "docker"}), tmp_path)
    assert (result.sandbox, result.fingerprint, result.scores) == ("docker", evolved.fingerprint, evolved.scores)


@pytest.mark.slow
def test_held_out_concepts_change_nothing_in_their_folds_model(evolved, concept_table, tmp_path):
    table = shutil.copytree(concept_table.parent, tmp_path / "cohort") / "labels.csv"
    tested = {row["image"] for row in held_out(evolved)}
    rows = [line.split(",") for line in table.read_text().splitlines()]
    table.write_text("\n".join(",".join([*r[:4], str(1 - int(r[4])), r[5]] if r[0] in tested else r) for r in rows))
    result = evolve(tiny_study(table), tmp_path / "run")
    folds = [load_model(each.ledger.parent / "models/fold-1.signsmith").fingerprint for each in (result, evolved)]
    assert folds[0] == folds[1] and result.fingerprint != evolved.fingerprint and result.macro_f1 < evolved.macro_f1


@pytest.mark.slow
def test_the_default_recipe_varies_a_trunk_for_classes(concept_table, tmp_path):
    pretrained("dinov2-small", 28)
    size = {"generations": 1, "population": 2, "folds": 2, "test_folds": 1, "targets": "classes"}
    size |= {"space.image_size": 28, "space.grid": [1, 2], "space.frozen": [1, 2], "space.pooling": ["cls+mean"]}
    settings = {"task": "flushed or plain", "sandbox.kind": "kernel"} | {f"evolve.{n}": v for n, v in size.items()}
    result = evolve(load_study(concept_table, settings), tmp_path)
    assert result.macro_f1 > 0.9 and load_model(result.model).manifest.classes == ("flushed", "plain")
    assert {trial.epochs for trial in trials(result)[0]} == {0, 1, 2}
    assert_the_file_predicts_as_scored(result, concept_table.parent)


@pytest.mark.slow
def test_both_of_the_papers_stages_run_from_concepts_to_another_cohorts_diagnoses(
    evolved, concept_table, small_study, tmp_path
):
    from support.tiny_networks import write_resnet

    grid = {"folds": [2], "unfreezing": ["gradual"], "learning_rates": [0.02], "momentums": [0.9], "batch_sizes": [16]}
    settings = {"stack": grid | {"epochs": 1, "meta_epochs": 1}, "training.weights": write_resnet(tmp_path / "weights")}
    study = tiny_study(concept_table, settings | {"evolve.stack": small_study.cohort.path})
    result = evolve(study, shutil.copytree(evolved.ledger.parent, tmp_path / "run"))
    (named,) = predict(result.stack, [next((small_study.cohort.path.parent / "images").iterdir())])
    assert set(named.probabilities) == {"melanoma", "nevus"} and set(load_model(result.stack).concepts) == {
        "red",
        "blue",
        "rare",
    }
    assert audit(result.stack).status == "passed"


@pytest.fixture
def evaluator(trainers, concept_table):
    study = tiny_study(concept_table)
    (cohort, targets), space = load_targets(study.cohort), study.evolve.design("paper").space
    material = TrainingData(trainers, cohort, targets, space, {})
    made = Evaluator(material, plan_folds(cohort, 0).folds[0].development, folds=2, epochs=2, seed=0)
    made.genome = space.genome({"layers": [Layer(heads=2, mlp=16)], "pooling": "mean"})
    return made


def test_a_genome_is_trained_once_and_within_the_budget(evaluator):
    heard, genome = [], evaluator.genome
    evaluator.record = heard.append
    first = evaluator([GenomeCandidate(genome=genome), GenomeCandidate(genome=genome, generation=1)])
    assert first + evaluator([GenomeCandidate(genome=genome.varied())]) == heard * 3
    evaluator.most_flops = 2.5 * first[0].flops
    with pytest.raises(BudgetSpent):
        evaluator([GenomeCandidate(genome=genome.varied(penalty=penalty)) for penalty in (2, 3)])
    assert len(heard) == 2


def test_a_genome_that_exhausts_its_memory_fails_alone(evaluator, trainers, monkeypatch):
    monkeypatch.setattr(trainers, "_settings", trainers._settings.model_copy(update={"memory_mb": 64}))
    huge = evaluator.genome.varied(width=1024, layers=[Layer(heads=2, mlp=8192)] * 4)
    assert evaluator([GenomeCandidate(genome=huge)])[0].fitness == 0
    assert evaluator.feedback(huge).model_dump(exclude_defaults=True) == {"status": "memory"}
    with pytest.raises(RunFailure, match="No genome could be trained"):
        evaluator.best()
    assert evaluator([GenomeCandidate(genome=evaluator.genome)]) == [evaluator.best()]


def test_without_torch_the_install_command_is_named(concept_table):
    script = """if True:
        from importlib.machinery import PathFinder
        find = PathFinder.find_spec
        PathFinder.find_spec = lambda name, *rest: None if name == "torch" else find(name, *rest)
        from signsmith.cli import main
        main()
    """
    ended = subprocess.run([sys.executable, "-c", script, "evolve", concept_table], capture_output=True, text=True)
    assert ended.returncode == 2 and 'pip install ".[torch]"' in ended.stderr
