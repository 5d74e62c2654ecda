from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support.cohorts import cohort_of

from signsmith.cohort.duplicates import connect
from signsmith.jobs.refine.patient_split import PatientSplit


def cohort(images, duplicates=(), names=None):
    """From (picture, patient) pairs. `duplicates` joins rows."""
    links = [(a, b) for a, one in enumerate(images) for b, other in enumerate(images) if one[1] == other[1]]
    groups = connect(len(images), [*links, *duplicates])
    made = cohort_of(
        [(picture, patient % 2, 0, group) for (picture, patient), group in zip(images, groups, strict=True)]
    )
    names = names or [f"{picture}.png" for picture, _ in images]
    return replace(made, patients=[f"p{patient}" for _, patient in images], names=names)


def admit(split, night, data):
    split.admit(data, night, 0.5, 0, np.zeros(len(data), bool))
    return split.development(data), split.testable(data)


def two_sides():
    """A roster, one of its development patients and one of its held-back ones. Patient n has picture n."""
    development, _ = admit(split := PatientSplit(), 1, cohort([(n, n) for n in range(8)]))
    return split, int(development.argmax()), int(development.argmin())


@given(st.lists(st.dictionaries(st.integers(0, 25), st.integers(0, 15), min_size=1), min_size=2, max_size=6))
def test_no_side_changes_and_nobody_tested_was_ever_fitted_on(nights):
    split, sides, fitted = PatientSplit(), {}, set()
    for night, patients in enumerate(nights, 1):
        split = PatientSplit.model_validate_json(split.model_dump_json())
        development, testable = admit(split, night, cohort(images := list(patients.items())))
        for (picture, patient), is_fitted in zip(images, development, strict=True):
            assert sides.setdefault(picture, is_fitted) == is_fitted
            fitted |= {picture, f"p{patient}"} if is_fitted else set()
        for (picture, patient), is_testable in zip(images, testable, strict=True):
            assert not (is_testable and {picture, f"p{patient}"} & fitted)


def test_each_class_gives_its_share():
    data, split = cohort([(n, 2 * n + (n < 10)) for n in range(200)]), PatientSplit()
    split.admit(data, 1, 0.3, 0, np.zeros(200, bool))
    assert np.bincount(data.labels[split.testable(data)]).tolist() == [57, 3]


def test_a_patient_who_returns_with_new_images_keeps_the_side():
    split, fitted, held = two_sides()
    admit(split, 2, cohort([(50, 50)]))
    development, testable = admit(split, 3, cohort([(60, fitted), (61, held)]))
    assert (development.tolist(), testable.tolist()) == ([True, False], [False, True])


def test_a_duplicate_that_joins_the_sides_ends_testing_even_after_it_is_removed():
    split, fitted, held = two_sides()
    for night, duplicates in ((2, [(0, 1)]), (3, [])):
        development, testable = admit(split, night, cohort([(fitted, fitted), (held, held)], duplicates))
        assert (development.tolist(), testable.tolist()) == ([True, False], [False, False])


def test_a_file_saved_anew_keeps_its_side_and_renumbering_files_changes_nothing():
    split, names = PatientSplit(), [f"{n}.png" for n in range(20)]
    before, _ = admit(split, 1, cohort([(n, n) for n in range(20)]))
    saved_anew = [(100 + n, 100 + n) for n in range(20)]
    assert admit(split, 2, cohort(saved_anew, names=names))[0].tolist() == before.tolist()
    assert admit(split, 3, cohort(saved_anew, names=names[::-1]))[1].tolist() == (~before).tolist()


def test_patients_on_whom_a_champion_was_chosen_are_retired_with_their_later_images():
    split, _, held = two_sides()
    split.note_test(cohort([(held, held)]), [0], 1)
    split.retire_last_tested()
    assert [side.any() for side in admit(split, 2, cohort([(70, held)]))] == [False, False]


def test_a_tables_own_test_images_are_held_back():
    data = replace(cohort([(n, n) for n in range(6)]), split=np.array(["train"] * 4 + ["test"] * 2))
    assert admit(PatientSplit(), 1, data)[1].tolist() == [False] * 4 + [True] * 2
