import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import balanced_accuracy_score
from support.simulated_nights import NO_BETTER, World, promotions

from signsmith.metrics.promotion_rule import ERROR, Pairs, next_level, paired_test


def pairs(*kinds):
    """From (images, class, site, champion is right, challenger is right), with one patient an image."""
    labels, sites, champion, challenger = np.repeat([kind[1:] for kind in kinds], [kind[0] for kind in kinds], 0).T
    return Pairs(labels, np.arange(len(labels)), sites, champion.astype(bool), challenger.astype(bool))


@pytest.mark.parametrize(("wins", "losses"), [(5, 0), (12, 1), (42, 18), (300, 220)])
def test_with_equal_classes_it_is_mcnemars_exact_test(wins, losses):
    result = paired_test(pairs((wins, 0, 0, 0, 1), (losses, 0, 0, 1, 0), (wins + losses, 1, 0, 1, 1)), 0.05)
    assert result.p == pytest.approx(binomtest(wins, wins + losses, alternative="greater").pvalue, rel=0.03)


def test_with_unequal_classes_it_agrees_with_drawing_the_weights():
    case = pairs(
        (40, 0, 0, 0, 1), (10, 0, 0, 1, 0), (150, 0, 0, 1, 1), (3, 1, 0, 0, 1), (1, 1, 0, 1, 0), (16, 1, 0, 1, 1)
    )
    draw = np.random.default_rng(0).gamma([40, 10, 3, 1 + 1], size=(400_000, 4))
    result = paired_test(case, 0.05)
    assert result.p == pytest.approx(np.mean(draw @ [1 / 200, -1 / 200, 1 / 20, -1 / 20] <= 0), rel=0.05)
    assert result.challenger == pytest.approx(balanced_accuracy_score(case.labels, case.labels ^ ~case.challenger))


def test_many_images_of_one_patient_count_once():
    single = pairs((8, 0, 0, 0, 1), (8, 1, 0, 1, 1))
    repeated = Pairs(*(np.repeat(column, np.arange(1, 17)) for column in vars(single).values()))
    assert paired_test(repeated, 0.05) == paired_test(single, 0.05)


def test_seeing_no_loss_in_five_patients_does_not_show_that_there_is_none():
    assert not paired_test(pairs((300, 0, 0, 0, 1), (700, 0, 0, 1, 1), (5, 1, 0, 1, 1)), 0.05).is_better


def test_a_site_that_is_clearly_worse_blocks_a_clear_gain():
    gain = [(200, label, 0, 0, 1) for label in (0, 1)]
    result = paired_test(pairs(*gain, (12, 0, 1, 1, 0), (12, 1, 1, 1, 0), (1, 2, 1, 1, 1), (200, 2, 0, 0, 1)), 0.001)
    assert (result.p < 0.001, result.worse_at, result.is_better) == (True, (1,), False)
    assert paired_test(pairs(*gain, (2, 0, 1, 1, 0), (22, 1, 1, 1, 1)), 0.001).is_better


@given(st.lists(st.integers(1, 60), min_size=1, max_size=400))
def test_levels_never_sum_past_the_error_however_the_plan_changes(plans):
    spent = []
    for planned in plans:
        spent.append(next_level(spent, planned))
    assert min(spent) >= 0
    assert sum(spent) <= ERROR + 1e-12


def test_the_planned_tests_share_the_error_equally():
    spent = []
    for _ in range(365):
        spent.append(next_level(spent, 30))
    assert spent[:30] == pytest.approx([ERROR / 31] * 30)
    assert spent[-1] > 0


def test_a_challenger_that_is_no_better_is_seldom_promoted():
    assert promotions(NO_BETTER["unrelated errors"], 100) <= 10


@pytest.mark.parametrize("tests_before", [0, 29])
def test_a_challenger_eight_points_better_is_mostly_promoted(tests_before):
    assert promotions(World(challenger=(0.78, 0.78)), 300, 1, tests_before) > 150
