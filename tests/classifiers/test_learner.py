import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from signsmith.classifiers import decision_rule, linear
from signsmith.classifiers.learner import Learner
from signsmith.classifiers.recipe import Recipe
from signsmith.classifiers.training import Table, fit_final, validate
from signsmith.classifiers.trees import fit_forest
from signsmith.metrics.sign_statistics import describe, rank_agreement
from signsmith.storage import sha256


def sample(size, seed, shares=(0.5, 0.5)):
    """Six signs, of which the first two tell the classes apart."""
    random = np.random.default_rng(seed)
    labels = random.choice(len(shares), size, p=shares)
    x = random.normal(size=(size, 6))
    x[:, 0] += 1.5 * (labels == 1)
    x[:, 1] -= labels
    return x.astype(np.float32), labels


def fitted(x, labels, recipe=None):
    rows, recipe = np.arange(len(x)), recipe or Recipe(trees=60)
    splits = [(rows[rows % 3 != fold], rows[rows % 3 == fold]) for fold in range(3)]
    table = Table(x, labels, rows * 0, np.zeros((x.shape[1], labels.max() + 1)), splits)
    validation = validate(table, recipe, 0)
    return fit_final(table, validation, recipe, 0), validation


def test_the_forest_predicts_as_scikit_learns_does():
    (x, labels), (new, _) = sample(300, 0, (0.7, 0.2, 0.1)), sample(200, 1)
    theirs = RandomForestClassifier(400, max_depth=8, min_samples_leaf=3, class_weight="balanced", random_state=0)
    gap = fit_forest(x, labels, 400, 0).probabilities(new) - theirs.fit(x, labels).predict_proba(new)
    assert np.abs(gap).mean() < 0.025


def test_shap_values_and_contributions_add_up_to_the_prediction():
    x, labels = sample(200, 0, (0.4, 0.3, 0.3))
    trees = fit_forest(x, labels, 20, 0)
    above_average = trees.probabilities(x[:9]) - trees.value[trees.roots].mean(0)
    np.testing.assert_allclose(trees.shap_values(x[:9]).sum(1), above_average, atol=1e-9)
    np.testing.assert_allclose([trees.contributions(row).sum(0) for row in x[:9]], above_average, atol=1e-9)


def test_with_no_prior_the_linear_model_is_scikit_learns():
    x, labels = sample(300, 0, (0.6, 0.3, 0.1))
    theirs = LogisticRegression(C=1 / (6 * linear.PENALTY), class_weight="balanced", tol=1e-8).fit(x, labels)
    np.testing.assert_allclose(linear.fit_linear(x, labels, np.zeros((6, 3)))[:-1], theirs.coef_.T, atol=2e-3)


def test_expected_directions_lead_with_few_images_and_give_way_to_many():
    wrong = np.zeros((6, 2))
    wrong[0, 0] = wrong[5, 1] = 1
    few, many = (
        np.mean([np.diff(linear.fit_linear(*sample(size, seed), wrong))[:, 0] for seed in range(10)], 0)
        for size in (10, 3000)
    )
    assert few[5] > 0.3 and abs(many[5]) < 0.05
    assert many[0] > 1


def test_importance_finds_the_signs_that_matter():
    _, validation = fitted(*sample(300, 0))
    assert set(np.argsort(validation.importance)[-2:]) == {0, 1}
    assert validation.importance.sum() == pytest.approx(1)


def test_probabilities_follow_the_mix_of_classes_while_calls_stay_balanced():
    learner, _ = fitted(*sample(1500, 0, (0.9, 0.1)))
    x, labels = sample(5000, 1, (0.9, 0.1))
    probabilities = learner.probabilities(x)
    calls = decision_rule.calls(probabilities, learner.thresholds)
    assert probabilities[:, 1].mean() == pytest.approx(0.1, abs=0.02)
    assert min((calls[labels == label] == label).mean() for label in (0, 1)) > 0.72
    assert (calls == labels)[decision_rule.unsure(probabilities, learner.thresholds)].mean() < (
        calls == labels
    ).mean() - 0.15


def test_strange_and_unmeasurable_images_are_unfamiliar_and_ordinary_ones_are_not():
    learner, _ = fitted(*sample(400, 0))
    ordinary = sample(500, 1)[0]
    assert (learner.ood_distance(ordinary) > learner.novelty_limit).mean() < 0.04
    assert (learner.ood_distance(np.vstack([ordinary[:5] + 5, np.full((1, 6), np.nan)])) > learner.novelty_limit).all()


def test_a_learner_is_its_arrays_and_damaged_ones_are_refused():
    x, labels = sample(100, 0)
    learner, _ = fitted(x, labels)
    arrays = learner.arrays()
    np.testing.assert_array_equal(Learner.from_arrays(arrays, 6, 2).probabilities(x), learner.probabilities(x))
    for name, array in (
        ("trees.feature", arrays["trees.feature"] + 6),
        ("spread", np.zeros(6)),
        ("centre", np.ones(5)),
    ):
        with pytest.raises(ValueError):
            Learner.from_arrays(arrays | {name: array}, 6, 2)


def test_sign_statistics_agree_with_scikit_learn_and_scipy():
    x, labels = sample(200, 0)
    x = x.round()
    expected = [roc_auc_score(labels, column) for column in x.T]
    np.testing.assert_allclose(describe(x, labels, labels * 0, 2).class_auroc[:, 1], expected)
    np.testing.assert_allclose(rank_agreement(x), np.abs(spearmanr(x).statistic), atol=1e-6)


def test_a_camera_and_a_site_only_cue_are_flagged_but_a_different_mix_of_cases_is_not():
    x, labels = sample(600, 0)
    sites = (np.random.default_rng(1).random(600) < np.where(labels, 0.85, 0.15)).astype(int)
    x[:, 0] += 3 * labels
    x[:, 2] += 3 * sites
    x[:, 3] += np.where(sites, 1, -1) * labels
    found = describe(x, labels, sites, 2)
    assert not (found.predicts_site | found.differs_by_site)[[0, 1, 4, 5]].any()
    assert found.predicts_site[2] and found.differs_by_site[3]


@pytest.mark.parametrize(("classes", "count", "digest"), [(2, 20, "1d4d865b7bb6a910"), (5, 120, "edd76ab3104a530a")])
def test_a_seed_gives_the_forest_that_stored_runs_replay(classes, count, digest):
    """The digests are from 0.2.0."""
    random = np.random.RandomState(0)
    x, labels = random.normal(size=(200, 17)).round(1).astype(np.float32), random.randint(0, classes, 200)
    arrays = vars(fit_forest(x, labels, count, 5)).values()
    assert sha256(b"".join(array.tobytes() for array in arrays))[:16] == digest


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_forest_takes_only_finite_values(value):
    x, labels = sample(30, 0)
    x[3, 2] = value
    with pytest.raises(ValueError, match=r"NaN|infinity"):
        fit_forest(x, labels, 2, 0)
