"""A cohort's scale, from its model to every route that reads an image for it."""

import json
from contextlib import closing

import numpy as np
import pytest
from support.evolving import needs_torch, tiny_study
from support.image_files import dicom, png, tones
from support.programs import program, sign
from support.tiny_networks import write_resnet

import signsmith
from signsmith.cohort.images import read_image
from signsmith.cohort.scale import Scale
from signsmith.models.container import ModelFile, read_model_file
from signsmith.sandbox.settings import SandboxSettings
from signsmith.web.live_model import LiveModel

TOPS = {"bright": 16383, "dim": 4000}  # read alone, the dim ones would be the brighter


def write_scans(folder, seeds, tops=TOPS):
    for number, (label, top) in enumerate(tops.items()):
        (folder / label).mkdir(parents=True, exist_ok=True)
        for seed in seeds:
            (folder / label / f"{seed}.png").write_bytes(png(tones(2 * seed + number, top, "u2")))
    return folder


def settings(folder):
    (folder / "level.py").write_text(program(sign("level", "return float(scene.image.mean())")))
    return {"program": folder / "level.py", "sandbox.kind": "kernel", "sandbox.workers": 1, "network.offline": True}


def study(folder):
    return signsmith.load_study(folder / "scans", {"task": "bright versus dim scans", **settings(folder)})


def level(top, white=16383):
    return pytest.approx(tones().mean() * top / white, abs=1)


@pytest.fixture(scope="module")
def run(tmp_path_factory, private_home):
    folder = tmp_path_factory.mktemp("deep")
    write_scans(folder / "scans/train", range(12))
    write_scans(folder / "scans/test", range(12, 15))
    return signsmith.run(study(folder), folder / "run")


def test_the_model_keeps_the_scale_and_its_run_replays(run):
    assert signsmith.load_model(run.model).manifest.scale == Scale(range=(0, 16383))
    assert run.balanced_accuracy == 1 and signsmith.replay(run.ledger.parent).reproduced


def test_predictions_are_on_the_models_scale(run, tmp_path):
    dim = tones(0, 4000, "u2")
    (tmp_path / "dim.dcm").write_bytes(dicom(dim, bits=16))
    with signsmith.Predictor(run.model) as predictor:
        found = predictor.predict([dim, png(dim), tmp_path / "dim.dcm", tones()])
    assert [each.signs["level"] for each in found] == [level(4000)] * 3 + [level(16383)]
    with closing(LiveModel(run.model, SandboxSettings(kind="kernel"))) as live, live.current() as served:
        assert served.predict(png(dim))[1].signs["level"] == level(4000)


def test_evaluate_uses_the_models_scale_and_still_knows_the_images(run, tmp_path):
    write_scans(tmp_path, range(12, 15), {"bright": 1000, "dim": 4000})  # whose own scale would be 12 bits
    result = signsmith.evaluate(run.model, tmp_path)
    assert result.balanced_accuracy == 0.5  # all are dim
    assert "fitted on 3 of these 6" in result.notes[0] and result.test_openings > 1


def test_an_estimator_keeps_its_scale(tmp_path):
    images = [tones(seed, (16383, 4000)[seed % 2], "u2") for seed in range(20)]
    signs = signsmith.SignTransformer("scans", settings=settings(tmp_path)).fit(images, np.arange(20) % 2)
    assert signs.transform(images[1:2])[0, 0] == level(4000)


@needs_torch
def test_an_evolved_vit_and_a_stack_on_it_keep_the_scale(run, tmp_path):
    scans = run.ledger.parent.parent / "scans"
    evolved = signsmith.evolve(tiny_study(scans, {"evolve.generations": 1}), tmp_path / "evolved")
    networks = {"stack.base": evolved.model, "training.weights": write_resnet(tmp_path), "training.workers": 1}
    stacked = signsmith.stack(study(scans.parent).changed(networks), tmp_path / "stacked")
    for path in (evolved.model, stacked.model):
        with signsmith.Predictor(path) as predictor:
            assert predictor.model.manifest.scale == Scale(range=(0, 16383))
            deep = tones(0, 4000, "u2")
            first, second = predictor.predict([deep, (deep * (255 / 16383)).round().astype("u1")])
        assert first.probabilities == pytest.approx(second.probabilities, abs=1e-3)


def test_a_growing_cohort_keeps_its_scale_and_its_images(tmp_path, fresh_home):
    write_scans(tmp_path / "scans", range(14), {"bright": 1023, "dim": 250})
    first = signsmith.refine(study(tmp_path), tmp_path / "out")
    before = json.loads((tmp_path / "out/private/roster.json").read_text())
    for seeds in (range(14, 24), range(24, 26)):  # the last night reads from the cache
        write_scans(tmp_path / "scans", seeds, {"bright": 2000, "dim": 250})
        signsmith.refine(study(tmp_path), tmp_path / "out")
        after = json.loads((tmp_path / "out/private/roster.json").read_text())
        assert after["changes"] == {"new": 2 * len(seeds), "removed": 0, "relabelled": 0}
        assert before["sides"].items() <= after["sides"].items()
    models = [first.model, *(tmp_path / "out/models").iterdir()]
    assert len(models) > 2 and {signsmith.load_model(each).manifest.scale.range for each in models} == {(0, 1023)}


def test_a_model_of_the_first_format_reads_as_it_did_and_says_so(run, tmp_path):
    stored = read_model_file(run.model)
    manifest = {name: value for name, value in json.loads(stored.manifest).items() if name != "scale"}
    ModelFile(json.dumps(manifest | {"version": 1}).encode(), stored.arrays, stored.toolkit).write(tmp_path / "old")
    (model := signsmith.load_model(tmp_path / "old")).save(tmp_path / "again")
    assert signsmith.load_model(tmp_path / "again").manifest == model.manifest
    assert model.fingerprint != signsmith.load_model(run.model).fingerprint
    scale = model.manifest.scale
    assert read_image(png(tones(0, 1000, "u2")), scale).mean() == level(1000, 1023)
    assert np.array_equal(read_image(png(colours := tones(0, 4095, "u2", True)), scale), colours >> 8)
    assert np.ptp(read_image(dicom(tones(0, 300, "u2") + 500), scale)) == 255
    notes = signsmith.evaluate(tmp_path / "old", write_scans(tmp_path / "scans", range(3))).notes
    assert "as signsmith 0.2.0 read them" in " ".join(notes)
