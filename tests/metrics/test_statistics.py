"""Every statistic against scikit-learn, SciPy or statsmodels."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as reference
from sklearn.calibration import calibration_curve
from statsmodels.stats.multitest import multipletests

from signsmith.metrics import held_out, scores, significance
from signsmith.metrics.bootstrap import interval, patient_weights
from signsmith.metrics.paired import PairedScorer

pytestmark = pytest.mark.filterwarnings("ignore:y_pred contains classes")


def drawn_part(seed, classes, images=90, per_patient=1):
    """Probabilities come in twentieths, so that there are ties, and values on the edges of bins."""
    random = np.random.default_rng(seed)
    labels = np.repeat(np.arange(images // per_patient) % classes, per_patient)
    leaning = random.dirichlet(np.ones(classes), images) + 0.4 * np.eye(classes)[labels]
    probabilities = random.multinomial(20, leaning / 1.4) / 20
    return held_out.FoldPredictions(
        "part", labels, np.arange(images) // per_patient, probabilities, probabilities.argmax(1)
    )


def reference_metrics(labels, probabilities, calls):
    classes = probabilities.shape[1]
    two = classes == 2
    stated, outcome = (probabilities[:, 1], labels == 1) if two else (probabilities.max(1), labels == calls)
    observed, mean_stated = calibration_curve(outcome, stated, n_bins=10)
    sizes = np.bincount(np.digitize(stated, np.linspace(0, 1, 11)[1:-1], right=True))
    chosen = [1] if two else range(classes)
    return {
        "balanced_accuracy": reference.balanced_accuracy_score(labels, calls),
        "macro_f1": reference.f1_score(labels, calls, average="macro"),
        "auroc": reference.roc_auc_score(labels, stated if two else probabilities, multi_class="ovr"),
        "sensitivity": np.mean([reference.recall_score(labels == each, calls == each) for each in chosen]),
        "specificity": np.mean([reference.recall_score(labels != each, calls != each) for each in chosen]),
        "brier": reference.brier_score_loss(labels, stated if two else probabilities),
        "ece": np.average(np.abs(observed - mean_stated), weights=sizes[sizes > 0]),
    }


def bootstrap_of(parts, resamples):
    classes = parts[0].probabilities.shape[1]
    return PairedScorer([each.labels for each in parts], [each.groups for each in parts], classes, resamples)


@pytest.mark.parametrize(("seed", "classes"), list(itertools.product(range(3), (2, 3, 6))))
def test_weighted_metrics_are_scikit_learns_on_the_resampled_images(seed, classes):
    part = drawn_part(seed, classes, per_patient=1 + seed % 2)
    weights = np.vstack(list(patient_weights(part.groups, seed, 1)))
    found = held_out.metrics(part, 1 if classes == 2 else None, weights)
    for number, row in enumerate(weights):
        rows = np.repeat(np.arange(len(row)), row.astype(int))
        expected = reference_metrics(part.labels[rows], part.probabilities[rows], part.calls[rows])
        assert {name: values[number] for name, values in found.items()} == pytest.approx(expected)


def test_the_overall_score_is_the_unweighted_mean_and_ece_is_also_pooled():
    parts = [drawn_part(0, 2, 40), drawn_part(1, 2, 200)]
    scored = held_out.score(parts, 1, 100)
    by_part = [reference_metrics(each.labels, each.probabilities, each.calls) for each in parts]
    for name, found in scored.overall.items():
        assert found.value == pytest.approx(np.mean([each[name] for each in by_part]), abs=1e-4)
    together = [
        np.concatenate([getattr(each, name) for each in parts]) for name in ("labels", "probabilities", "calls")
    ]
    assert scored.pooled_ece == pytest.approx(reference_metrics(*together)["ece"], abs=1e-4)
    observed, stated = calibration_curve(together[0], together[1][:, 1], n_bins=10)
    assert np.array(scored.calibration)[:, 1:] == pytest.approx(np.column_stack([stated, observed]), abs=1e-3)
    assert scored.parts[0].confusion == reference.confusion_matrix(parts[0].labels, parts[0].calls).tolist()


def test_a_class_that_a_site_lacks_is_left_out_as_scikit_learn_leaves_it():
    labels, calls = np.array([0, 0, 1, 1, 1]), np.array([0, 2, 1, 1, 0])
    counts = scores.confusion(labels, calls, 4)
    assert scores.balanced_accuracy(counts) == pytest.approx(reference.balanced_accuracy_score(labels, calls))
    assert scores.macro_f1(counts) == pytest.approx(reference.f1_score(labels, calls, average="macro"))


def test_intervals_and_p_are_scipys_for_patients_resampled_within_sites():
    first = [drawn_part(seed, 2, 240, per_patient=3) for seed in (0, 1)]
    rivals = [drawn_part(seed, 2, 240, per_patient=3).calls for seed in (2, 3)]
    for part, calls in zip(first, rivals, strict=True):  # a patient's images agree, which widens the interval
        part.calls[:], calls[:] = np.repeat(part.calls[::3], 3), np.repeat(calls[::3], 3)

    def accuracy(calls, patients):
        recalls = [
            ((each[::3][drawn] == label) & (members := part.labels[::3][drawn] == label)).sum(-1) / members.sum(-1)
            for part, each, drawn in zip(first, calls, patients, strict=True)
            for label in (0, 1)
        ]
        return np.mean(recalls, 0)

    def scipy_bootstrap(statistic):
        patients = np.arange(80), np.arange(80)
        return stats.bootstrap(patients, statistic, n_resamples=10_000, method="percentile", vectorized=True, rng=0)

    own, bootstrap = [part.calls for part in first], bootstrap_of(first, 10_000)
    alone = scipy_bootstrap(lambda *patients, axis: accuracy(own, patients)).confidence_interval
    draws = bootstrap.balanced_accuracy(own).mean(0)
    assert interval(draws) == pytest.approx(alone, abs=0.004)
    of_a_run = held_out.score(first, 1, 10_000).overall["balanced_accuracy"]
    assert (of_a_run.low, of_a_run.high) == pytest.approx(interval(draws), abs=1e-4)

    paired = scipy_bootstrap(lambda *patients, axis: accuracy(own, patients) - accuracy(rivals, patients))
    differences = draws - bootstrap.balanced_accuracy(rivals).mean(0)
    assert interval(differences) == pytest.approx(paired.confidence_interval, abs=0.005)
    below = stats.percentileofscore(paired.bootstrap_distribution, 0) / 100
    assert significance.bootstrap_p(differences) == pytest.approx(2 * min(below, 1 - below), abs=0.03)


def test_p_is_one_for_equal_arms_and_never_zero():
    assert significance.bootstrap_p(np.zeros(1001)) == 1
    assert significance.bootstrap_p(np.ones(1001)) == pytest.approx(2 / 1001)


def test_seeds_are_averaged_and_subgroups_are_pooled():
    parts = [drawn_part(seed, 3) for seed in (0, 1)]
    calls = [np.stack([part.calls, drawn_part(9, 3).calls]) for part in parts]
    members, bootstrap = [np.arange(90) < 20, np.arange(90) > 40], bootstrap_of(parts, 100)
    expected = [reference.balanced_accuracy_score(parts[0].labels, each) for each in calls[0]]
    assert bootstrap.balanced_accuracy(calls)[0, 0] == pytest.approx(np.mean(expected))
    labels, chosen = np.concatenate([part.labels for part in parts]), np.concatenate(members)
    expected = [reference.balanced_accuracy_score(labels[chosen], each[chosen]) for each in np.hstack(calls)]
    assert bootstrap.balanced_accuracy_among(calls, members)[0] == pytest.approx(np.mean(expected))


def test_the_quick_balanced_accuracy_is_the_full_one_on_every_resample():
    part = drawn_part(0, 6, 30)
    bootstrap = bootstrap_of([part], 200)
    full = bootstrap.metrics(0, part.probabilities, part.calls, None, resampled=True)["balanced_accuracy"]
    assert bootstrap.balanced_accuracy([part.calls])[0] == pytest.approx(full)


def test_holm_is_statsmodels():
    for p_values in ([0.01], [0.04, 0.01, 0.03, 0.01], [0.6, 0.001, 0.5, 0.02, 1.0]):
        assert significance.holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


def test_the_permutation_p_is_scipys():
    first, second = np.random.default_rng(0).integers(0, 5, (2, 30))
    expected = stats.permutation_test(
        (first, second), lambda a, b: a.mean() - b.mean(), n_resamples=200, alternative="greater", rng=0
    )
    assert significance.permutation_p(expected.statistic, expected.null_distribution) == pytest.approx(expected.pvalue)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 2)), min_size=1, max_size=40))
def test_a_permutation_keeps_each_sites_counts(pairs):
    labels, sites = np.array(pairs).T
    permuted = significance.permuted_within(labels, sites, np.random.default_rng(0))
    assert sorted(zip(permuted, sites, strict=True)) == sorted(pairs)


def test_agreement_is_scikit_learns():
    first, second = drawn_part(0, 3).calls, drawn_part(1, 3).calls
    expected = reference.accuracy_score(first, second), reference.cohen_kappa_score(first, second)
    assert scores.agreement(first, second) == pytest.approx(expected)
    assert scores.agreement(first * 0, second * 0) == pytest.approx((1, np.nan), nan_ok=True)
