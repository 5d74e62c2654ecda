import numpy as np
import pytest
from support.cohorts import save_speckle
from support.evolving import write_concepts

from signsmith.cohort.concepts import SKINCON, load_targets
from signsmith.cohort.settings import CohortSettings
from signsmith.cohort.splits import plan_folds
from signsmith.errors import InputError


@pytest.mark.parametrize("diagnosis", [True, False])
def test_concepts_stay_beside_their_images_when_one_is_skipped(tmp_path, diagnosis):
    table = write_concepts(tmp_path, diagnosis=diagnosis)
    (tmp_path / "SECRETFILE2.png").unlink()
    cohort, targets = load_targets(CohortSettings(path=table, skip_unreadable=True))
    numbers = np.array([int(name[10:-4]) for name in cohort.names])
    assert targets.names == ("red", "blue", "rare") and targets.multi_label and len(cohort) == 71
    assert (targets.present == np.column_stack([numbers % 2, numbers // 2 % 2, numbers % 9 == 0])).all()
    assert len(plan_folds(cohort, 0).folds) == 5


def test_classes_can_be_asked_for(concept_table):
    cohort, targets = load_targets(CohortSettings(path=concept_table), classes=True)
    assert targets.names == ("flushed", "plain") and not targets.multi_label
    assert (targets.present.argmax(1) == cohort.labels).all()


def test_a_table_as_skincon_publishes_it(tmp_path):
    spelt = {"brownhyperpigmentation": "Brown(Hyperpigmentation)", "flattopped": "Flat topped"}
    header = ["", "ImageID", *(spelt.get(key, key.title()) for key in SKINCON), "Do not consider this image"]
    rows = [header]
    for number in range(42):
        save_speckle(tmp_path / f"{number:x}a.jpg", number)
        shown = {"Papule": number % 2, "Brown(Hyperpigmentation)": number % 3 == 0, "Cyst": number == 5}
        rows.append([number, f"{number:x}a.jpg", *(int(shown.get(name, 0)) for name in header[2:-1]), int(number > 39)])
    (tmp_path / "annotations.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
    cohort, targets = load_targets(CohortSettings(path=tmp_path / "annotations.csv"))
    assert len(SKINCON) == 48 and len(cohort) == 40
    assert targets.names == ("Papule", "Brown(Hyperpigmentation)")
    assert any("Cyst" in note for note in cohort.notes) and any("2 images" in note for note in cohort.notes)
    assert len(plan_folds(cohort, 0).folds) == 5


@pytest.mark.parametrize(
    ("cell", "accepted"), [("yes", True), ("TRUE", True), ("1.0", True), ("", False), ("2", False)]
)
def test_a_concept_is_a_yes_or_a_no(tmp_path, cell, accepted):
    table = write_concepts(tmp_path)
    table.write_text(table.read_text().replace("SECRETPATIENT1,1,", f"SECRETPATIENT1,{cell},"))
    if accepted:
        assert load_targets(CohortSettings(path=table))[1].present[1, 0]
    else:
        with pytest.raises(InputError, match=r"'concept_red' is neither 0 nor 1 for SECRETFILE1\.png"):
            load_targets(CohortSettings(path=table))
