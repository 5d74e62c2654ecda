import gc
import os
import socket
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.evolving import needs_torch

from signsmith.errors import RunFailure
from signsmith.networks.resnet_weights import resnet_shapes
from signsmith.networks.weights import inherit, prefixed
from signsmith.programs.genome import Genome, Layer
from signsmith.sandbox import training
from signsmith.sandbox.inside import frames
from signsmith.sandbox.inside.child import Child
from signsmith.sandbox.settings import TrainingSettings
from signsmith.sandbox.tasks import Shared, Task, TaskFault, required

pytestmark = needs_torch

# Stands in for a module of the product's, to see the sandbox from inside.
LOOKING_AROUND = """
import os, socket, sys, time
import numpy as np

def look(arrays, settings):
    def works(attempt):
        try:
            attempt()
        except OSError:
            return False
        return True

    return {}, {
        "read": works(lambda: open(settings["file"]).read()),
        "write": works(lambda: open(settings["file"] + ".new", "w")),
        "connect": works(lambda: socket.create_connection(("127.0.0.1", settings["port"]), 5)),
        "key": "PLANTED_KEY" in os.environ,
    }

def imported(arrays, settings):
    return {}, {"transformers": "transformers" in sys.modules}

def total(arrays, settings):
    arrays["big"] += 1
    return {"total": arrays["big"].sum(keepdims=True)}, {}

def hang(arrays, settings):
    time.sleep(600)

def hog(arrays, settings):
    import torch
    torch.ones(1 << 28)

def crash(arrays, settings):
    os.abort()
"""


def task(name, *rest, **settings):
    return Task(f"signsmith.classifiers.looking:{name}", settings, {}, rest)


@pytest.fixture
def looking(monkeypatch):
    own = training._profile
    extra = {"signsmith.classifiers.looking": LOOKING_AROUND}
    monkeypatch.setattr(training, "_profile", lambda gpu: replace(own(gpu), sources=own(gpu).sources | extra))


@pytest.mark.slow
def test_a_task_is_shut_in_and_fails_alone(sandbox_kind, looking, tmp_path, monkeypatch):
    monkeypatch.setenv("PLANTED_KEY", "secret")
    (tmp_path / "labels.csv").write_text("secret")
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        training.Trainers(TrainingSettings(seconds=5, memory_mb=256, workers=1), sandbox_kind) as trainers,
    ):
        seen = trainers.run(task("look", file=str(tmp_path / "labels.csv"), port=server.getsockname()[1]))
        assert seen.facts == {"read": False, "write": False, "connect": False, "key": False}
        faults = list(trainers.each(trainers.run, map(task, ("hang", "hog", "crash", "absent"))))
        assert [fault.kind for fault in faults] == ["timeout", "memory", "crash", "error"]
        with pytest.raises(RunFailure, match="Raise `memory_mb`"):
            required(faults[1], "Training")

        big = Shared({"big": np.ones(1000)})
        assert trainers.run(task("total", big)).arrays["total"] == 2000
        big.arrays["big"] = np.zeros(1000)  # which would show if it were sent again
        assert trainers.run(task("total", big)).arrays["total"] == 2000
        del big
        gc.collect()
        assert trainers.run(task("total", Shared({"big": np.ones(1000)}))).arrays["total"] == 2000


@pytest.mark.slow
def test_networks_run_inside_and_only_a_stack_has_transformers_imported(sandbox_kind, looking):
    from signsmith.classifiers.stacknet.forward_pass import encode

    genome, random = Genome.from_trunk("dinov2-small", 1, image_size=28).varied(layers=()), np.random.default_rng(0)
    vit, pixels = inherit(genome, {}, 1), {"pixels": random.integers(0, 256, (2, 28, 28, 3), np.uint8)}
    resnet = {name: np.full(shape, 0.01, np.float32) for name, shape in resnet_shapes(1).items()}
    arrays, settings = prefixed("vit", vit) | prefixed("resnet", resnet) | pixels, {"genome": genome.model_dump()}
    with training.Trainers(TrainingSettings(workers=1), sandbox_kind) as trainers:
        frozen = Task("signsmith.networks.tokens:frozen_tokens", settings | {"taps": {"all": [1, 0]}}, vit | pixels)
        assert required(trainers.run(frozen), "It").arrays["all"].shape == (2, 5, genome.width)
        assert trainers.run(task("imported")).facts == {"transformers": False}
        encoding = Task("signsmith.classifiers.stacknet.forward_pass:encode", settings | {"taps": [1]}, arrays)
        inside = required(trainers.run(encoding), "It").arrays["encodings"]
        assert trainers.run(task("imported")).facts == {"transformers": True}  # so no later task imports it again
    assert inside == pytest.approx(encode(arrays, encoding.settings)[0]["encodings"], rel=0.02, abs=0.02)


def test_an_answer_counts_even_if_its_process_has_already_ended():
    with Path(os.devnull).open() as null:
        child = Child(lambda pipe: os.write(pipe, frames.pack(frames.ANSWER, b"done")), null.fileno())
    os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
    silent, unused = os.pipe()
    before = os.dup(0)
    os.dup2(silent, 0)  # a supervisor takes any sign of life on its input as the host giving up
    try:
        assert child.ask(b"", 60) == frames.pack(frames.ANSWER, b"done")
    finally:
        os.dup2(before, 0)
        child.end()
        for descriptor in (silent, unused, before):
            os.close(descriptor)


def test_a_dead_sandbox_is_the_runs_failure_and_the_next_task_gets_a_new_one(looking):
    with training.Trainers(TrainingSettings(workers=1), "kernel") as trainers:
        assert trainers.run(task("crash")) == TaskFault("crash")
        os.kill(trainers._all[0]._channel._process.pid, 9)
        with pytest.raises(RunFailure, match="stopped answering"):
            trainers.run(task("crash"))
        assert trainers.run(task("crash")) == TaskFault("crash")


@pytest.mark.parametrize("function", ["os:system", "signsmith.storage:sha256", "signsmith.classifiers.x:_private"])
def test_only_the_products_own_functions_can_be_named(trainers, function):
    with pytest.raises(ValueError, match="not a public function"):
        trainers.run(Task(function))


@pytest.mark.slow
def test_a_full_size_genome_of_the_papers_trains(trainers):
    genome = Genome(layers=[Layer(heads=16, mlp=4096, dropout=0.1)] * 12, learning_rate=1e-5, penalty=100)
    arrays = {"inputs": np.random.default_rng(0).integers(0, 256, (2, 224, 224, 3), np.uint8)}
    arrays |= {"fit.0": np.arange(2), "check.0": np.arange(0), "targets.0": np.eye(2, dtype=bool)}
    settings = {"genome": genome.model_dump(), "folds": 1, "seed": 0, "epochs": 3, "weights": False}
    outcome = required(trainers.run(Task("signsmith.classifiers.evolution.training:fit", settings, arrays)), "It")
    (losses,) = outcome.facts["losses"]
    assert genome.parameters() > 60e6 and losses[-1] < losses[0]
