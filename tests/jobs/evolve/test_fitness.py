import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score, roc_auc_score

from signsmith.boundary.genome_feedback import GenomeFeedback, TargetFeedback
from signsmith.classifiers.decision_rule import sigmoid
from signsmith.classifiers.evolution.calibration import CalibratedRule
from signsmith.metrics.held_out import FoldPredictions
from signsmith.metrics.multi_label import macro_f1, score_targets


@given(st.integers(0, 1000))
def test_scores_agree_with_scikit_learn(seed):
    random = np.random.default_rng(seed)
    present, probabilities = random.random((60, 3)) < 0.4, random.random((60, 3))
    part = FoldPredictions("a", present, np.arange(60) // 2, probabilities, probabilities > 0.5)
    scores = score_targets([part], "xyz", np.zeros(3, bool))
    f1 = scores.overall["macro_f1"]
    assert f1.low < f1.value < f1.high
    assert f1.value == pytest.approx(f1_score(present, probabilities > 0.5, average="macro"), abs=1e-4)
    assert scores.overall["auroc"].value == pytest.approx(roc_auc_score(present, probabilities), abs=1e-4)


def test_a_concepts_calibration_and_cutoff_recover_the_truth():
    random = np.random.default_rng(0)
    true_logits = random.normal(-2.5, 1.5, (20000, 1))
    present = random.random(true_logits.shape) < sigmoid(true_logits)
    decision = CalibratedRule.fit(distorted := 4 * true_logits + 8, present, True)
    assert [decision.slopes[0], decision.offsets[0]] == pytest.approx([0.25, -2], abs=0.06)
    best = max(macro_f1(present, sigmoid(true_logits) > cutoff) for cutoff in np.linspace(0.05, 0.6, 50))
    assert macro_f1(present, decision.calls(distorted)) == pytest.approx(best, abs=0.01)


def test_a_concept_that_never_occurs_is_never_called():
    logits = np.random.default_rng(0).normal(size=(50, 1))
    assert not CalibratedRule.fit(logits, np.zeros((50, 1), bool), True).calls(logits).any()


@pytest.mark.parametrize(
    "fields",
    [{"status": "patient 7"}, {"macro_f1": 51.3}, {"training_loss": [1] * 7}, {"note": ""}, {"training_loss": [501]}],
)
def test_feedback_has_no_room_for_anything_else(fields):
    with pytest.raises(ValueError):
        GenomeFeedback(**{"status": "ok"} | fields)
    with pytest.raises(ValueError):
        TargetFeedback(f1=50, confusion=(5, 3))
