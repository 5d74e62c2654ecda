import numpy as np
import pytest
from support.cohorts import save_speckle, speckle

from signsmith.cohort import medmnist
from signsmith.cohort.loading import cohort_from_arrays, load_cohort
from signsmith.cohort.settings import CohortSettings
from signsmith.cohort.splits import plan_folds
from signsmith.cohort.summary import summarise
from signsmith.cohort.words import positive_class
from signsmith.errors import InputError


def load_folders(root, names, **settings):
    for seed, name in enumerate(names.split()):
        save_speckle(root / name, seed)
    return load_cohort(CohortSettings(path=root, **settings))


@pytest.mark.parametrize(
    ("names", "classes", "sites", "split"),
    [
        ("a/1.png b/1.png b/._1.png b/Thumbs.db", ("a", "b"), (), None),
        ("only/1.png only/2.png", ("only",), (), None),
        ("zip/a/1.png zip/b/1.png __MACOSX/zip/a/._1.png", ("a", "b"), (), None),
        ("x/a/1.png x/b/1.png y/A/1.png z/a/1.png", ("a", "b"), ("x", "y", "z"), None),
        ("Test/a/1.png train/b/1.png val/a/1.png", ("a", "b"), (), ["test", "train", "validation"]),
    ],
)
def test_folder_layouts(tmp_path, names, classes, sites, split):
    cohort = load_folders(tmp_path, names)
    assert (cohort.classes, cohort.site_names) == (classes, sites)
    assert split == (None if cohort.split is None else cohort.split.tolist())


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ("1.png labels.csv", r"not in class folders.*labels\.csv"),
        ("images/1.png masks/1.png", "not in class folders"),
        ("a/1.png b/deeper/1.png", "different depths"),
        ("a/p1/1.png b/p2/1.png", "do not look like classes"),
        ("benign/left/1.png benign/far/1.png malignant/left/1.png", "do not look like classes"),
        ("notes.txt", "no images"),
    ],
)
def test_unclear_folders_are_refused(tmp_path, names, cause):
    with pytest.raises(InputError, match=cause):
        load_folders(tmp_path, names)


def test_a_column_setting_needs_a_table(tmp_path):
    with pytest.raises(InputError, match="patient_column needs a table"):
        load_folders(tmp_path, "a/1.png", patient_column="id")


def test_bad_images_are_reported_together_or_skipped_aloud(tmp_path):
    save_speckle(tmp_path / "good.png", 0)
    (tmp_path / "broken.png").write_text("no")
    (tmp_path / "t.csv").write_text("image,label,site\nbroken.png,a,x\ngood.png,b,y\nabsent.png,a,x\n")
    with pytest.raises(InputError, match=r"(?s)2 of 3 images.*broken\.png.*absent\.png.*skip_unreadable"):
        load_cohort(CohortSettings(path=tmp_path / "t.csv"))
    cohort = load_cohort(CohortSettings(path=tmp_path / "t.csv", skip_unreadable=True))
    assert (cohort.names, cohort.classes, cohort.site_names) == (["good.png"], ("b",), ("y",))
    assert "Skipped 2 unreadable or missing images." in cohort.notes
    assert "broken.png" in cohort.private_notes[0] and "absent.png" in cohort.private_notes[1]


def test_medmnist(tmp_path, monkeypatch):
    images = np.array([speckle(seed, 28)[..., 0] for seed in range(4)])
    arrays = {
        "train_images": images[:3],
        "train_labels": [[0], [1], [1]],
        "test_images": images[3:],
        "test_labels": [0],
    }

    def load(**changes):
        np.savez_compressed(tmp_path / "m.npz", **arrays | changes)
        return load_cohort(CohortSettings(path=tmp_path / "m.npz"))

    cohort = load()
    assert cohort.labels.tolist() == [0, 1, 1, 0] and cohort.split.tolist() == ["train"] * 3 + ["test"]
    assert np.array_equal(cohort.pixels[3][..., 2], images[3])
    for cause, changes in {
        "several labels": {"test_labels": [[0, 1]]},
        "2D images only": {"test_images": np.zeros((1, 28, 28, 28), np.uint8)},
        "1 test_images but 2": {"test_labels": [0, 1]},
        "allow_pickle": {"test_labels": np.array([{}], object)},
    }.items():
        with pytest.raises(InputError, match=cause):
            load(**changes)
    monkeypatch.setattr(medmnist, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="over the limit"):
        load()


def test_groups_join_patients_through_duplicates(tmp_path):
    images = [speckle(0), speckle(1), save_speckle(tmp_path / "copy.png", 1), speckle(2), speckle(3), speckle(4)]
    cohort = cohort_from_arrays(images, np.array([0, 0, 1, 1, 1, 0]), patients=["p", "p", "q", "q", None, np.nan])
    assert cohort.groups.tolist() == [0, 0, 0, 0, 1, 2]
    assert (cohort.classes, cohort.positive) == (("0", "1"), 1)
    assert "conflicting labels: image 1 (0)" in cohort.private_notes[0]
    with pytest.raises(InputError, match="6 images but 1 labels"):
        cohort_from_arrays(images, [0])


def test_the_fingerprint_follows_content_not_order():
    def fingerprint(seeds, labels, sites, rows=None):
        return cohort_from_arrays(map(speckle, seeds), labels, sites=sites).fingerprint(rows)

    original = fingerprint([0, 1], "bc", "xy")
    assert original == fingerprint([1, 0], "cb", "yx") == fingerprint([5, 0, 1], "abc", "wxy", np.array([1, 2]))
    assert original not in [
        fingerprint([0, 2], "bc", "xy"),
        fingerprint([0, 1], "cb", "xy"),
        fingerprint([0, 1], "bc", "yx"),
    ]


@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        (("Benign", "Malignant"), 1),
        (("abnormal", "normal"), 0),
        (("NORMAL", "PNEUMONIA"), 1),
        (("keloid", "non-keloid"), 0),
        (("hypertrophic", "keloid"), None),
        (("carcinoma", "melanoma"), None),
        (("benign", "malignant", "normal"), None),
    ],
)
def test_the_positive_class_is_recognised_only_when_plain(classes, expected):
    assert positive_class(classes, None) == expected


def test_the_summary_warns_of_confounds_and_names_no_file(tmp_path):
    labels = ["a"] * 10 + ["b"] * 10
    sites = ["x"] * 9 + ["y", "x"] + ["y"] * 9
    cohort = cohort_from_arrays([speckle(n, 12 + n // 10) for n in range(20)], labels, sites=sites)
    summary = summarise(cohort, plan_folds(cohort, 0))
    assert summary.sites == {"x": {"a": 9, "b": 1}, "y": {"a": 1, "b": 9}}
    assert (summary.site_predicts_class, summary.size_predicts_class, summary.patients) == (0.9, 1.0, None)
    for phrase in ("no patient ids", "site alone predicts", "image size alone predicts"):
        assert phrase in " ".join(summary.warnings)

    paths = [save_speckle(tmp_path / f"SECRET{n}.png", n % 19) for n in range(20)]
    cohort = cohort_from_arrays(paths, labels, sites="xy" * 10, patients=[f"SECRET{n}" for n in range(20)])
    summary = summarise(cohort, plan_folds(cohort, 0))
    assert (summary.patients, summary.groups, summary.duplicate_images, summary.conflicting_sets) == (20, 19, 2, 1)
    assert "alone predicts" not in " ".join(summary.warnings)
    assert "SECRET" not in summary.model_dump_json() + repr(cohort)


def test_sizes_that_never_repeat_predict_nothing():
    cohort = cohort_from_arrays([speckle(n, 8 + n) for n in range(20)], "ab" * 10)
    assert summarise(cohort, plan_folds(cohort, 0)).size_predicts_class == 0.5
