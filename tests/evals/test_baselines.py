import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from signsmith.cohort.loading import load_cohort
from signsmith.cohort.splits import plan_folds
from signsmith.evals.arms import Description, Unit
from signsmith.evals.baselines import Bench
from signsmith.evals.baselines.handcrafted import handcrafted
from signsmith.evals.shifts import PLAIN, SHIFTS, shifted
from signsmith.evals.tuning import FAMILIES, tuned


@pytest.fixture(scope="module")
def cohort(small_study):
    return load_cohort(small_study.cohort)


@pytest.mark.parametrize("name", FAMILIES)
def test_each_learner_has_twelve_configurations_and_learns_from_development_rows_alone(name, cohort):
    if name == "xgboost":
        pytest.importorskip("xgboost")
    x = np.random.default_rng(0).normal(size=(len(cohort), 3)) + 3 * cohort.labels[:, None]
    x[::7, 0] = np.nan
    unit, read = Unit(1, 0, plan_folds(cohort, 0).folds[0]), set()

    def values(rows, _):
        read.update(rows)
        return x[rows]

    fitted = tuned(FAMILIES[name], cohort, values, unit, None)
    assert len(FAMILIES[name].configurations) == 12
    assert read == set(unit.fold.development)
    made = fitted.predict(unit.fold.test, PLAIN)
    assert (made["calls"] == cohort.labels[unit.fold.test]).mean() > 0.8
    resumed = tuned(FAMILIES[name], cohort, values, unit, fitted.choice).predict(unit.fold.test, PLAIN)
    assert np.array_equal(resumed["probabilities"], made["probabilities"])


def test_a_probe_on_a_wide_table_is_plain_logistic_regression():
    x, new = np.random.default_rng(0).normal(size=(2, 30, 200))
    labels = np.arange(30) % 3
    logits = next(FAMILIES["logistic"].fit(x, labels, [{"C": 0.01}], 0, True))
    expected = LogisticRegression(C=0.01, class_weight="balanced").fit(x, labels).decision_function(new)
    assert logits(new) == pytest.approx(expected, abs=0.01)


def test_the_grid_of_forests_is_what_stored_benchmarks_were_fitted_with():
    random, forest = np.random.RandomState(0), FAMILIES["forest"]
    labels = random.choice(3, 90, p=(0.6, 0.3, 0.1))
    x, new = random.normal(size=(2, 90, 9)) + labels[:, None] / 2
    logits = [each(new) for each in forest.fit(x, labels, forest.configurations, 5, False)]
    assert np.sum(logits) == pytest.approx(-5488.9836991, abs=1e-6)  # from 0.2.0


def test_each_image_is_embedded_once_for_each_shift(cohort, tmp_path):
    seen = []

    def embed(images):
        seen.extend(images)
        return np.array([[image.mean()] for image in images])

    bench, arm = Bench(None, None, cohort, tmp_path), Description(name="one", title="One", group="baselines")
    bench.features(arm, lambda: embed)(np.arange(20))
    later = bench.features(arm, lambda: embed)
    rows = np.array([25, 3, 25])
    assert later(rows)[:, 0] == pytest.approx([cohort.pixels[row].mean() for row in rows])
    assert len(seen) == 21
    assert later(rows, "brightness") == pytest.approx(0.8 * later(rows), rel=0.01)


@pytest.mark.parametrize("shift", SHIFTS)
def test_a_shift_changes_pixels_and_not_size(shift, cohort):
    before, after = cohort.pixels[0], shifted(cohort, shift).pixels[0]
    assert (after.shape, after.dtype) == (before.shape, np.uint8)
    assert 0 < np.abs(after.astype(int) - before).mean() < 50


@pytest.mark.parametrize("shape", [(8, 8, 3), (2, 900, 3), (300, 200, 3)])
@pytest.mark.parametrize("value", [0, 255])
def test_handcrafted_features_are_finite_on_blank_images(shape, value):
    assert np.isfinite(handcrafted([np.full(shape, value, np.uint8)])).all()
