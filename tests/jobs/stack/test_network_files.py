import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.evolving import needs_torch
from support.tiny_networks import GENOME, tiny_vit

from signsmith import InputError, Predictor, evaluate, load_model
from signsmith.classifiers.ood import OodDetector
from signsmith.models.arrays import vit_shapes
from signsmith.models.container import read_model_file
from signsmith.networks.weights import inherit
from signsmith.programs.genome import Genome, Layer

pytestmark = needs_torch

IMAGE = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)


def altered(source, folder, change):
    stored = read_model_file(source)
    manifest, arrays = json.loads(stored.manifest), dict(stored.arrays)
    change(manifest, arrays)
    replace(stored, manifest=json.dumps(manifest).encode(), arrays=arrays).write(folder / "altered.signsmith")
    return folder / "altered.signsmith"


@given(st.lists(st.tuples(st.sampled_from([1, 2, 4]), st.integers(8, 40)), min_size=1, max_size=3), st.integers(0, 5))
def test_the_shapes_that_a_file_must_have_are_a_networks(layers, outputs):
    genome = GENOME.varied(layers=[Layer(heads=heads, mlp=mlp) for heads, mlp in layers])
    assert vit_shapes(genome, outputs) == {name: each.shape for name, each in inherit(genome, {}, outputs).items()}


def test_a_vit_of_classes_predicts_alike_from_its_file_and_needs_no_sandbox(tmp_path, small_study):
    model = tiny_vit(classes=("melanoma", "nevus"))
    model.save(path := tmp_path / "vit.signsmith")
    with Predictor(path) as predictor:
        (found,) = predictor.predict([IMAGE])
        assert predictor.sandbox is None and predictor.model.fingerprint == model.fingerprint
    assert [found] == Predictor(model).predict([IMAGE]) and (found.concepts, found.signs) == ([], {})
    assert found.prediction == max(found.probabilities, key=found.probabilities.get)
    assert all(name.endswith((".npy", ".json")) for name in zipfile.ZipFile(path).namelist())


def test_evaluate_takes_a_vit_of_classes_but_not_of_concepts(tmp_path, small_study, fresh_home):
    tiny_vit(classes=("melanoma", "nevus"), cutoffs=(1e-30, 1)).save(tmp_path / "classes.signsmith")
    result = evaluate(tmp_path / "classes.signsmith", small_study.cohort)
    assert (result.images, result.balanced_accuracy) == (72, 0.5)
    tiny_vit(concepts=("dots",)).save(tmp_path / "concepts.signsmith")
    with pytest.raises(InputError, match="names concepts and no diagnosis"):
        evaluate(tmp_path / "concepts.signsmith", small_study.cohort)


def test_a_vit_of_concepts_names_them_and_no_diagnosis():
    (found,) = Predictor(tiny_vit(concepts=("dots", "veil"), cutoffs=(1.1, 0))).predict([IMAGE])
    assert (found.prediction, found.probabilities, found.concepts) == (None, {}, ["veil"])


def test_about_one_new_image_in_a_hundred_is_unfamiliar():
    features = np.random.default_rng(0).normal(size=(1200, 100))
    ood = OodDetector.fit(features[:200], np.arange(200))
    assert ood.unfamiliar(features[200:]).mean() < 0.04 and ood.unfamiliar(2 * features).all()


HUGE = Genome(layers=[Layer(heads=32, mlp=8192)] * 24, width=1024).model_dump()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda manifest, arrays: manifest.update(genome=HUGE), "missing"),
        (lambda manifest, arrays: manifest["genome"].update(image_size=10**6), "image_size"),
        (lambda manifest, arrays: manifest.update(kind="script"), "does not know"),
        (lambda manifest, arrays: manifest.update(concepts=["dots"]), "either"),
        (lambda manifest, arrays: arrays.update({"vit.head.forward": np.zeros(1)}), "not one of its own"),
        (lambda manifest, arrays: arrays.update({"vit.head.bias": np.full(2, np.nan)}), "impossible"),
        (lambda manifest, arrays: arrays.update({"vit.head.bias": np.zeros(3)}), "shape"),
        (lambda manifest, arrays: arrays.update(cutoffs=np.zeros(2)), "above zero"),
    ],
)
def test_a_damaged_vit_is_refused_before_anything_is_built(tmp_path, change, cause):
    tiny_vit(classes=("a", "b")).save(tmp_path / "vit.signsmith")
    with pytest.raises(InputError, match=cause):
        load_model(altered(tmp_path / "vit.signsmith", tmp_path, change))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda manifest, arrays: manifest["layout"].update(genome=HUGE), "shape"),
        (lambda manifest, arrays: manifest.update(signs=None), "lacks"),
        (lambda manifest, arrays: manifest["heads"].update(signs=1), "damaged"),
        (lambda manifest, arrays: manifest["signs"].update(ungrounded=True), "ungrounded"),
        (lambda manifest, arrays: manifest["signs"]["signs"][0].update(verdict=None), "no verified evidence"),
        (lambda manifest, arrays: manifest["signs"]["signs"][0]["sign"].update(code="import os"), "damaged"),
        (lambda manifest, arrays: arrays.update({"backbone.resnet.stem.bias": np.ones(2, np.float32)}), "fitted on"),
    ],
)
def test_a_damaged_stack_is_refused(finished_stack, tmp_path, change, cause):
    with pytest.raises(InputError, match=cause):
        load_model(altered(finished_stack.model, tmp_path, change))
