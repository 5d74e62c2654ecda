import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.cohorts import cohort_of

from signsmith.cohort.splits import inner_folds, plan_folds, subsample
from signsmith.errors import InputError

seeds = st.integers(0, 99)


@st.composite
def tables(draw, fewest=5):
    """Rows with patients of several images, classes and sites, and with exact duplicates."""
    classes, sites = draw(st.integers(2, 4)), draw(st.integers(1, 7))
    random = np.random.default_rng(draw(seeds))
    labels = np.repeat(range(classes), [draw(st.integers(fewest, 40)) for _ in range(classes)])
    rows = [(group, label, random.integers(sites), group) for group, label in enumerate(labels)]
    for extra in range(draw(st.integers(0, 30))):
        picture, label, site, group = rows[random.integers(len(rows))]
        picture = picture if random.random() < 0.2 else 1000 + extra
        label = label if random.random() < 0.6 else random.integers(classes)
        rows.append((picture, label, site if random.random() < 0.8 else random.integers(sites), group))
    return rows


def shuffled(rows, seed):
    """The same facts in another order, with other group numbers."""
    random = np.random.default_rng(seed)
    numbers = random.permutation(5000)
    return [(*rows[row][:3], numbers[rows[row][3]]) for row in random.permutation(len(rows))]


def content(table, *sides):
    return [[table[row][:3] for row in side] for side in sides]


def balanced(sites=3, each=20):
    return [(n, n % 2, n // (2 * each), n) for n in range(2 * each * sites)]


@given(tables(), seeds)
def test_each_image_is_tested_once_and_never_beside_its_group(table, seed):
    cohort = cohort_of(table)
    plan = plan_folds(cohort, seed)
    assert sorted(np.concatenate([fold.test for fold in plan.folds])) == list(range(len(table)))
    for number, fold in enumerate(plan.folds, start=1):
        assert fold.name == f"fold-{number}"
        assert sorted(fold.development) == np.flatnonzero(~np.isin(cohort.groups, cohort.groups[fold.test])).tolist()
        assert set(cohort.labels[fold.development]) == set(cohort.labels)


@given(tables(), seeds)
def test_the_plan_ignores_table_order(table, seed):
    def planned(rows):
        return [content(rows, fold.development, fold.test) for fold in plan_folds(cohort_of(rows), seed).folds]

    assert planned(table) == planned(shuffled(table, seed))


@given(tables(fewest=2), seeds, st.booleans())
def test_inner_folds_keep_groups_apart_and_fit_every_class(table, seed, holdout):
    cohort = cohort_of(table)
    folds = inner_folds(cohort, np.arange(len(table)), seed, holdout=holdout)
    assert 1 <= len(folds) <= (1 if holdout else 5)
    for fit, validate in folds:
        assert len(validate) and not set(cohort.groups[fit]) & set(cohort.groups[validate])
        assert set(cohort.labels[fit]) == set(cohort.labels)
        assert list(np.array(cohort.digests)[fit]) == sorted(np.array(cohort.digests)[fit])


@given(tables(fewest=2), tables(), seeds, st.floats(0.01, 1))
def test_development_ignores_order_and_every_other_row(table, others, seed, fraction):
    def decided(rows):
        cohort = cohort_of(rows)
        own = np.array([row for row, facts in enumerate(rows) if facts[0] < 2000])
        pairs = inner_folds(cohort, own, seed) + inner_folds(cohort, own, seed, holdout=True)
        return content(rows, subsample(cohort, own, fraction, seed), *(side for pair in pairs for side in pair))

    outsiders = [(2000 + picture, label - 1, site - 1, group) for picture, label, site, group in others]
    assert decided(table) == decided(shuffled(table + outsiders, seed))


@given(tables(fewest=2), seeds, st.floats(0.01, 1))
def test_subsamples_are_nested_whole_groups_that_can_be_split(table, seed, fraction):
    cohort, rows = cohort_of(table), np.arange(len(table))
    chosen = subsample(cohort, rows, fraction, seed)
    assert sorted(chosen) == rows[np.isin(cohort.groups, cohort.groups[chosen])].tolist()
    assert set(subsample(cohort, rows, fraction / 2, seed)) <= set(chosen)
    assert set(cohort.labels[inner_folds(cohort, chosen, seed)[0][0]]) == set(cohort.labels)
    assert len(subsample(cohort, rows, 1, seed)) == len(rows)


def test_proportions_by_site_and_class():
    cohort, rows = cohort_of(balanced(2, 100)), np.arange(400)

    def counts(side):
        return np.bincount(cohort.sites[side] * 2 + cohort.labels[side]).tolist()

    [(fit, validate)] = inner_folds(cohort, rows, 0, holdout=True)
    assert (counts(fit), counts(validate)) == ([80] * 4, [20] * 4)
    assert counts(subsample(cohort, rows, 0.1, 0)) == [10] * 4
    assert set(validate) != set(inner_folds(cohort, rows, 1, holdout=True)[0][1])


def test_sites_are_left_out_and_a_travelling_patient_is_not_learned_from():
    cohort = cohort_of([*balanced(), (999, 0, 1, 0)])
    plan = plan_folds(cohort, 0)
    assert plan.kind == "sites" and [fold.held_out for fold in plan.folds] == list(cohort.site_names)
    assert [len(fold.development) for fold in plan.folds] == [80, 79, 81]
    assert "development data: 1 for clinic 0" in plan.notes[0]
    inner = inner_folds(cohort, plan.folds[0].development, 0)
    assert [set(cohort.sites[validate]) for _, validate in inner] == [{1}, {2}]


def test_many_development_sites_merge_into_five_folds():
    cohort = cohort_of(balanced(8, 4))
    folds = inner_folds(cohort, np.arange(64), 0)
    assert len(folds) == 5 and not any(set(cohort.sites[fit]) & set(cohort.sites[val]) for fit, val in folds)


def test_a_site_with_one_class_means_grouped_folds():
    plan = plan_folds(cohort_of([*balanced(), (999, 0, 3, 999)]), 0)
    assert plan.kind == "patients" and len(plan.folds) == 5
    assert "clinic 3 has no class but class 0" in plan.notes[0]


def test_a_site_that_lacks_one_of_three_classes_is_scored_and_noted():
    plan = plan_folds(cohort_of(balanced() + [(n, 2, n % 2, n) for n in range(900, 910)]), 0)
    assert plan.kind == "sites" and "clinic 2 has no class 2" in plan.notes[0]


@pytest.mark.parametrize("last", ["test", "validation"])
def test_the_tables_own_split(last):
    plan = plan_folds(cohort_of([*balanced(), (999, 0, 0, 0)], split=["train"] * 100 + [last] * 21), 0)
    [fold] = plan.folds
    assert plan.kind == "table" and sorted(fold.test) == list(range(100, 121))
    assert sorted(fold.development) == list(range(1, 100)) and "1 for fold-1" in plan.notes[-1]


def test_classes_that_cannot_be_split_are_named():
    with pytest.raises(InputError, match=r"too small to split.*'class 7' has 2"):
        plan_folds(cohort_of(balanced(1) + [(n, 7, 0, 900 + n % 2) for n in range(900, 910)]), 0)
    with pytest.raises(InputError, match="at least two classes"):
        plan_folds(cohort_of([(n, 0, 0, n) for n in range(9)]), 0)
    with pytest.raises(InputError, match="'class 1' has 1"):
        inner_folds(cohort_of(balanced()), np.array([0, 1, 2]), 0)


@given(st.integers(6, 60), seeds)
def test_many_sites_are_held_out_whole_in_five_even_folds(sites, seed):
    sizes = np.random.default_rng(seed).integers(6, 12, sites)
    # Every third site sees one class, which would make it useless as a fold of its own.
    of_site = np.repeat(range(sites), sizes)
    table = [(n, site % 2 if site % 3 == 0 and sites > 15 else n % 2, site, n) for n, site in enumerate(of_site)]
    plan = plan_folds(cohort := cohort_of(table), seed)
    assert (plan.kind, len(plan.folds)) == ("sites", 5)
    for fold in plan.folds:
        assert not set(cohort.sites[fold.test]) & set(cohort.sites[fold.development])
        assert abs(len(fold.test) - len(table) / 5) <= 12
    if sites <= 15:
        assert len(plan_folds(cohort, seed, site_folds=sites).folds) == sites


@pytest.mark.parametrize(("own", "expected"), [(3, 3), (10, 10), (20, 5)])
def test_the_tables_own_folds(own, expected):
    split = ["train" if n < 4 else f"fold {n // 2 % own}" for n in range(80)]
    plan = plan_folds(cohort_of(balanced(1, 40), split), 0)
    assert (plan.kind, len(plan.folds)) == ("table", expected)
    assert sorted(plan.folds[1].test) == [n for n in range(4, 80) if n // 2 % expected == 1]
    assert all(set(range(4)) <= set(fold.development) for fold in plan.folds)
