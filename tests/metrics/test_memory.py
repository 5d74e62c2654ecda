"""At the limits on classes and sites, memory follows the size of the answer."""

import tracemalloc

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import confusion_matrix

from signsmith.classifiers.trees import fit_forest
from signsmith.metrics import held_out, scores
from signsmith.metrics.sign_statistics import describe

CLASSES = 100
LABELS = np.arange(600) % CLASSES
RANDOM = np.random.default_rng(0)


def peak_mb(function, *arguments):
    function(*arguments)  # which may import
    tracemalloc.start()
    try:
        function(*arguments)
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


@given(st.integers(2, 9), st.integers(1, 40), st.integers(0, 99))
def test_weighted_confusion_agrees_with_scikit_learn(classes, images, seed):
    random = np.random.default_rng(seed)
    (labels, calls), weights = random.integers(0, classes, (2, images)), random.integers(1, 4, (3, images)) * 1.0
    expected = [confusion_matrix(labels, calls, labels=range(classes), sample_weight=each) for each in weights]
    assert np.array_equal(scores.confusion(labels, calls, classes, weights), expected)


def test_scoring_a_hundred_classes():
    probabilities = RANDOM.dirichlet(np.ones(CLASSES), 120)
    part = held_out.FoldPredictions("part", LABELS[:120], np.arange(120), probabilities, probabilities.argmax(1))
    assert peak_mb(held_out.score, [part], None) < 40
    assert peak_mb(scores.confusion_by_site, LABELS, LABELS[::-1], CLASSES, np.arange(600) % 3) < 2


def test_a_forests_votes_for_a_hundred_classes():
    x = RANDOM.normal(size=(600, 5)).astype(np.float32)
    forest = fit_forest(x, LABELS, 100, 0)
    assert peak_mb(forest.probabilities, x) < 8
    assert np.array_equal(forest.probabilities(x)[-1:], forest.probabilities(x[-1:]))


def test_signs_at_two_hundred_sites():
    labels, sites = np.arange(2400) % 2, np.arange(2400) // 12
    assert peak_mb(describe, RANDOM.normal(size=(2400, 100)), labels, sites, 2) < 20
