from dataclasses import replace

import pytest
from support.cohorts import cohort_of

from signsmith.cohort.aliases import is_public, with_aliases
from signsmith.cohort.settings import CohortSettings, as_one_line
from signsmith.cohort.splits import plan_folds
from signsmith.cohort.summary import shareable_summary, summarise

may_show = is_public("tell naevi from Zorbs in photographs from Oslo", ["St. Mary's"])


@pytest.mark.parametrize(
    "name",
    [
        *("Basal_Cell_Carcinoma", "seborrhoeic keratoses", "pituitary tumours", "Bowen's disease", "white blood cell"),
        *("0", "grade 2b", "40-49", "F", "zorb", "benign zorb", "OSLO", "st. mary's"),
    ],
)
def test_clinical_words_and_the_users_own_are_shown(name):
    assert may_show(name)


@pytest.mark.parametrize(
    "name",
    [
        *("Smith", "White", "Bowen", "Brown J", "Gray 12", "Adomaitis", "Li", "J.D.", "王", "melanoma_Smith", "Mary"),
        *("4412", "12-03-85", "P017", "melanoma 20240312", "nevus.jpg"),
    ],
)
def test_what_may_name_a_person_is_not(name):
    assert not may_show(name)


def test_an_alias_keeps_its_meaning_as_names_come_and_go():
    def aliased(names, earlier):
        cohort = replace(cohort_of([(n, n, 0, n) for n in range(3)]), classes=names)
        shown = with_aliases(cohort, may_show, earlier)
        assert shown.fingerprint() == cohort.fingerprint()
        assert shown.as_written(shown.classes) == names
        return shown

    first = aliased(("Kx", "Mx", "nevus"), {})
    assert first.classes == ("unnamed class 1", "unnamed class 2", "nevus")
    assert aliased(("Ax", "Mx", "nevus"), first.aliases).classes == ("unnamed class 3", "unnamed class 2", "nevus")


def test_confirmed_names_survive_the_command_line():
    names = ("St. Mary's, Leeds", 'the "new" wing', "oslo")
    assert CohortSettings(path=".", public_names=as_one_line(names)).public_names == names


def test_a_small_count_is_withheld_and_cannot_be_had_by_subtraction():
    def summaries(few):
        cells = [(0, 0)] * 22 + [(1, 0)] * 13 + [(0, 1)] * (30 - few) + [(1, 1)] * few
        cohort = cohort_of([(n, label, site, n) for n, (label, site) in enumerate(cells)])
        return summarise(cohort, plan := plan_folds(cohort, 0)), shareable_summary(cohort, plan)

    (exact, shared), (_, other) = summaries(5), summaries(6)
    assert exact.sites["clinic 1"] == {"class 0": 25, "class 1": 5}
    assert shared.sites == {"clinic 0": {"class 0": 20, "class 1": 15}, "clinic 1": {"class 0": 25, "class 1": None}}
    assert (shared.sites, shared.classes) == (other.sites, other.classes)
    assert summaries(11)[0] == summaries(11)[1]
