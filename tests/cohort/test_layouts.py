"""Cohorts as archives, forms and augmenters leave them."""

import numpy as np
import pytest
from PIL import Image
from support.cohorts import save_speckle, speckle
from support.image_files import dicom

import signsmith
from signsmith.cohort.loading import list_cohort, load_cohort
from signsmith.cohort.masks import find_masks
from signsmith.cohort.settings import CohortSettings
from signsmith.errors import InputError

CLASSES = ("glioma", "meningioma")
SURNAMES = "Adler Baker Costa Diaz Evans Fox Gray Haas Ito Jung Khan Lund".split()  # noqa: SIM905
ROWS = range(24)
PAIRED = [n // 2 for n in ROWS]  # each patient has two images


def folders(root, pattern, **settings):
    for n in ROWS:
        person = PAIRED[n]
        facts = {"label": CLASSES[person % 2], "site": ("oslo", "graz")[person // 6], "name": SURNAMES[person]}
        facts |= {"id": f"{SURNAMES[person]}_44{person:02}", "date": f"2024-03-{n + 1:02}", "number": person}
        facts |= {"split": "test" if person > 7 else "train", "fold": f"fold_{person % 3}", "side": "LR"[n % 2]}
        facts |= {
            "own_number": person % 6,
            "visit": n % 2,
            "code": ("Kx", "Mx")[person % 2],
            "view": ("CC", "MLO")[n % 2],
        }
        save_speckle(root / pattern.format(**facts) / f"{n:02}.png", n)
    return load_cohort(CohortSettings(path=root, **settings))


def by_number(cohort, column):
    """In the order in which the files were written."""
    return [value for _, value in sorted(zip([name[-6:] for name in cohort.names], column, strict=True))]


def together(groups):
    return np.equal.outer(groups, groups).tolist()


@pytest.mark.parametrize(
    "pattern",
    [
        "{id}/{label}",
        "{name}/{label}",
        "{label}/{id}",
        "{label}/{name}",
        "{label}/{number}",
        "{label}/patient {number}",
        "{label}/{id}/{date}",
        "{date}/{id}/{label}",
        "export/{split}/{label}/{id}/DICOM",
        "{fold}/{label}/{name}",
        "{site}/{label}/{id}",
        "{site}/{label}/Patient {own_number}",
        "{label}/{id}/{side}",
        "{label}/sub-{number}/ses-{visit}/anat",
        "{label}/{name}/Bilder",
    ],
)
def test_a_folder_for_each_patient_groups_the_images(tmp_path, pattern):
    cohort = folders(tmp_path, pattern)
    assert cohort.classes == CLASSES and by_number(cohort, cohort.labels) == [each % 2 for each in PAIRED]
    assert together(by_number(cohort, cohort.groups)) == together(PAIRED)
    assert cohort.site_names == (("graz", "oslo") if "site" in pattern else ())
    assert (cohort.split is not None) == ("split" in pattern or "fold" in pattern)


@pytest.mark.parametrize(
    ("pattern", "cause", "layout"),
    [
        ("{id}", "look like patients", None),
        ("{id}/{date}", "look like patients", None),
        ("{fold}/{split}/{label}", "split twice", None),
        ("{code}/{id}/{view}", "do not look like classes within sites", "Class\\Patient"),
        ("{site}/{id}/{label}", "do not look like classes within sites", "site/patient/class/"),
    ],
)
def test_folders_that_could_be_misread_are_refused_until_named(tmp_path, pattern, cause, layout):
    with pytest.raises(InputError, match=f"{cause}.*cohort.folders"):
        folders(tmp_path, pattern)
    if layout:
        cohort = folders(tmp_path, pattern, folders=layout)
        assert by_number(cohort, cohort.labels) == [each % 2 for each in PAIRED]
        assert together(by_number(cohort, cohort.groups)) == together(PAIRED)


def test_many_small_classes_are_not_patients(tmp_path):
    assert len(folders(tmp_path / "alone", "{name}").classes) == 12
    assert len(folders(tmp_path / "in sites", "{side}/{name}").classes) == 12
    for n in ROWS:
        save_speckle(tmp_path / "coded" / ("train", "val")[n % 2] / f"n0144{n // 4:04}" / f"{n}.png", n)
    assert len(load_cohort(CohortSettings(path=tmp_path / "coded")).classes) == 6
    assert folders(tmp_path / "one class", "{site}/glioma").classes == ("glioma",)


def table(root, header, row, path="{n}.png", **settings):
    lines = [header]
    for n in ROWS:
        facts = {"n": n, "person": PAIRED[n], "name": SURNAMES[PAIRED[n]], "label": CLASSES[PAIRED[n] % 2]}
        save_speckle(root / (image := path.format(**facts)), n)
        lines.append(f"{image},{facts['label']},{row(n)}")
    (root / "t.csv").write_text("\n".join(lines))
    return load_cohort(CohortSettings(path=root / "t.csv", **settings))


@pytest.mark.parametrize(
    ("path", "expected"),
    [("{name}/{n}.png", PAIRED), ("scans/{label}/MRN100{person}/{n}.png", PAIRED), ("{label}/{n}.png", ROWS)],
)
def test_a_table_without_patients_takes_them_from_its_folders(tmp_path, path, expected):
    assert together(table(tmp_path, "image,label,age", str, path).groups) == together(expected)


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (("head_neck_face", "Trunk", "lower extremity", "palms/soles"), "parts of the body"),
        (("L cheek", "R pinna", "Lt shin", "presternal"), "parts of the body"),
        (("distal femur", "prox. tibia", "humerus", "RUL"), "parts of the body"),
        (("sigmoid", "caecum", "rectum"), "parts of the body"),
        (("a/1.jpg", "a/2.JPG"), "image files"),
        (range(100, 124), "few rows share a value"),
    ],
)
def test_a_site_column_that_holds_no_hospitals_gives_way(tmp_path, values, reason):
    def row(n):
        return f"{values[n % len(values)]},{('Eye Hospital', 'Skin Clinic')[n % 2]}"

    cohort = table(tmp_path, "image,label,site,hospital", row)
    assert cohort.site_names == ("Eye Hospital", "Skin Clinic") and reason in cohort.notes[0]
    assert len(table(tmp_path, "image,label,site,hospital", row, site_column="site").site_names) == len(values)


@pytest.mark.parametrize("unknown", ["unknown", "UNK", "Not recorded", "-", "n.a.", "-1", "0", "999", "Anonymous"])
def test_an_id_that_means_unknown_joins_nobody(tmp_path, unknown):
    cohort = table(tmp_path, "image,label,patient", lambda n: unknown if n < 8 else PAIRED[n])
    assert together(cohort.groups) == together([*range(-8, 0), *PAIRED[8:]])
    assert "means unknown, for 8 images" in cohort.notes[0]


def test_numbered_patients_may_start_at_zero_and_lose_their_padding(tmp_path):
    cohort = table(tmp_path, "image,label,patient", lambda n: str(PAIRED[n]).zfill(4 * (n % 2) * (n > 1)))
    assert together(cohort.groups) == together(PAIRED)


@pytest.mark.parametrize(
    ("header", "row", "expected", "note"),
    [
        ("kfold", lambda n: n % 3, ["fold 0", "fold 1", "fold 2"], None),
        ("Fold", lambda n: (-1, "1.0", "Fold 2")[n % 3], ["train", "fold 1", "fold 2"], None),
        ("fold", lambda n: ("train", "test")[n % 2], ["train", "test", "train"], None),
        ("split,fold", lambda n: f"train,{n % 3}", ["fold 0", "fold 1", "fold 2"], "'split' is not the split"),
        ("split,fold", lambda n: f"{('train', 'test')[n % 2]},1", ["train", "test", "train"], "'fold' is not the"),
        ("fold", lambda n: "nasolabial", None, "neither numbers nor"),
    ],
)
def test_a_tables_own_folds_are_used_or_noted(tmp_path, header, row, expected, note):
    cohort = table(tmp_path, f"image,label,{header}", row)
    assert expected == (None if cohort.split is None else cohort.split[:3].tolist())
    assert note in cohort.notes[0] if note else not cohort.notes


def test_one_stray_cell_makes_no_new_site_and_discards_no_folds(tmp_path):
    assert table(tmp_path, "image,label,site", lambda n: "oslo" if n else "Oslo.").site_names == ("oslo",)
    with pytest.raises(InputError, match=r"unknown split \(#REF!\) on line 2"):
        table(tmp_path, "image,label,kfold", lambda n: n % 3 if n else "#REF!")


@pytest.mark.parametrize(
    "header",
    [
        "study_no,redcap_event_name,redcap_data_access_group,diagnosis,photo",
        "Record ID,Event Name,Data Access Group,Diagnosis,Photo",
    ],
)
def test_a_redcap_export_with_a_row_for_each_form(tmp_path, header):
    lines = [header]
    for n in ROWS:
        save_speckle(tmp_path / f"{n}.png", n)
        site = ("oslo", "graz")[PAIRED[n] // 6]
        lines += [f"{PAIRED[n]},baseline,{site},{1 + PAIRED[n] % 2},"] * (n % 2 == 0)
        lines.append(f"{PAIRED[n]},visit_{n % 2},{site},,{n}.png")
    (tmp_path / "t.csv").write_text("\n".join(lines))
    cohort = load_cohort(CohortSettings(path=tmp_path / "t.csv"))
    assert (cohort.classes, cohort.positive, cohort.site_names) == (("1", "2"), None, ("graz", "oslo"))
    assert cohort.labels.tolist() == [each % 2 for each in PAIRED] and cohort.groups.tolist() == PAIRED


def save_mask(path, seed):
    mask = np.zeros((12, 12), np.uint8)
    mask[seed % 5 : 8, 2:9] = 255
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(mask).save(path)


@pytest.mark.parametrize(
    "mask",
    [
        "{label}/{n}_mask.png",
        "{label}/{n}_MASK_1.png",
        "{label}/{n}-Segmentation.png",
        "{label}/gt_{n}.png",
        "{label}/masked area ({n})_mask.png",
        "{label}/{n}_lesion.bmp",
        "{label}/{n}m.png",
        "{label}/{n}.tif",
        "{label}/masks/{n}.png",
        "{label}/máscaras/{n}.png",
        "{label}/reader-2/outline{n}.png",
        "Ground Truth/{label}/{n}.png",
    ],
)
def test_masks_are_not_images(tmp_path, mask):
    for n in range(10):
        save_speckle(tmp_path / CLASSES[n % 2] / f"{n}.png", n)
        save_mask(tmp_path / mask.format(label=CLASSES[n % 2], n=n), n)
    cohort = load_cohort(CohortSettings(path=tmp_path))
    assert sorted(cohort.names) == sorted(f"{CLASSES[n % 2]}/{n}.png" for n in range(10))
    assert cohort.notes == ["Passed over 10 masks of the images."]
    every = [f"{path.relative_to(tmp_path)},x" for path in tmp_path.rglob("*.*")]
    (tmp_path / "t.csv").write_text("\n".join(["image,label", *every]))
    assert sorted(load_cohort(CohortSettings(path=tmp_path / "t.csv")).names) == sorted(cohort.names)


def test_a_name_that_ends_in_a_bracket_is_paired_with_its_mask(tmp_path):
    for n in range(6):
        save_speckle(tmp_path / "a" / f"a ({n}).png", n)
        save_speckle(tmp_path / "a" / f"a ({n})_mask.png", 100 + n)
    assert len(load_cohort(CohortSettings(path=tmp_path))) == 6


@pytest.mark.parametrize("second", ["{n}_left.png", "{n}b.png", "{n}0_mask.png"])
def test_a_second_picture_is_no_mask(tmp_path, second):
    for n in range(1, 7):
        save_speckle(tmp_path / CLASSES[n % 2] / f"{n}.png", n)
        save_speckle(tmp_path / CLASSES[n % 2] / second.format(n=n), 100 + n)
    assert len(load_cohort(CohortSettings(path=tmp_path))) == 12


@pytest.mark.parametrize(
    ("first", "copy", "are_tied"),
    [
        ("nail{n}_jpg.rf.{n:032x}.jpg", "nail{n}_jpg.rf.{n:031x}f.jpg", True),
        ("{n}.png", "{n}_aug_3.png", True),
        ("{n}.png", "rotated_{n}.png", True),
        ("{n}.png", "{n}_translated_5_5.png", True),
        ("{n}.png", "{n}_hflip_rot15.png", True),
        ("{n}.png", "{n} - Copy (2).png", True),
        ("IMG{n}.png", "x_original_IMG{n}.png_{n:08x}-1111-2222-3333-444455556666.png", True),
        ("lesion_crop_{n}.png", "lesion_crop_10{n}.png", False),
        ("Y{n}.png", "aug_Y{n}_0_1234.png", True),
        ("M0{n}_01.png", "M0{n}_01-GaussianBlur.png", True),
        ("{n}.png", "aug_0_{n}99.png", False),
        ("{n}.png", "1{n}_rotator_cuff.png", False),
    ],
)
def test_augmented_copies_stay_with_their_original(tmp_path, first, copy, are_tied):
    for n in ROWS:  # each class numbers its pictures from 0
        save_speckle(tmp_path / CLASSES[n // 12] / (first, copy)[n % 2].format(n=n % 12 // 2), n)
    assert len(set(load_cohort(CohortSettings(path=tmp_path)).groups)) == (12 if are_tied else 24)


@pytest.mark.parametrize(
    ("patient", "institution", "groups", "sites"),
    [
        (lambda n: f"P{PAIRED[n]}", lambda n: ("Oslo", "Graz")[n // 12], PAIRED, ("Graz", "Oslo")),
        (lambda n: "Anonymous", lambda n: ("Oslo", "Graz", "")[n // 8], ROWS, ()),
        (lambda n: "STUDY42", lambda n: "Oslo", ROWS, ()),
    ],
)
def test_dicom_tags_give_patients_and_sites(tmp_path, patient, institution, groups, sites):
    for n in ROWS:
        (path := tmp_path / CLASSES[n % 2] / f"{n:02}.IMA").parent.mkdir(exist_ok=True)
        path.write_bytes(dicom(speckle(n)[..., 0].copy(), bits=8, PatientID=patient(n), InstitutionName=institution(n)))
    cohort = load_cohort(CohortSettings(path=tmp_path))
    assert together(by_number(cohort, cohort.groups)) == together(groups) and cohort.site_names == sites


def test_every_fault_is_reported_at_once_and_once(tmp_path):
    for n in range(12):
        save_speckle(tmp_path / f"{n}.png", n)
    (tmp_path / "5.png").write_text("no image")
    rows = [f"{n}.png,{CLASSES[n % 2]},oslo,train" for n in range(12)]
    rows[:4] = [",glioma,oslo,train", "1.png,,oslo,train", "2.png,gliomma,,train", "gone.png,glioma,oslo,later"]
    (tmp_path / "t.csv").write_text("\n".join(["image,label,site,split", *rows]))
    with pytest.raises(InputError) as refusal:
        signsmith.check(CohortSettings(path=tmp_path / "t.csv", positive="tumour"))
    said = str(refusal.value)
    for fault in ("'image' on line 2", "'label' on line 3", "'site' on line 4", "(later) on line 5", "'tumour'"):
        assert said.count(fault) == 1
    assert said.count("gone.png") == said.count("5.png") == said.count("'gliomma' has 1") == 1
    assert "Cannot read 2 of 11 images" in said


def test_a_folder_of_augmented_images_is_no_site(tmp_path):
    for n in ROWS:
        folder, name = (("Original", f"les{PAIRED[n]}"), ("Augmented Images", f"les{PAIRED[n]}_1"))[n % 2]
        save_speckle(tmp_path / folder / CLASSES[PAIRED[n] % 2] / f"{name}.png", n)
    cohort = load_cohort(CohortSettings(path=tmp_path))
    assert (cohort.classes, cohort.site_names, len(set(cohort.groups))) == (CLASSES, (), 12)


def test_a_dark_or_solid_class_is_not_taken_for_masks(tmp_path):
    glow = np.exp(-np.add.outer(*[np.linspace(-6, 6, 32) ** 2] * 2) / 2)
    for n in range(6):
        save_speckle(tmp_path / "train/textured" / f"{n}.png", n)
        save_mask(tmp_path / "other/solid" / f"{n}.png", n)
        (path := tmp_path / "train/dark" / f"{n}.png").parent.mkdir(exist_ok=True)
        Image.fromarray(np.roll(200 * glow, n).astype(np.uint8)).save(path)
    assert find_masks(tmp_path.rglob("*.png")) == set()


def test_columns_of_other_names_are_found_by_their_cells_or_offered(tmp_path):
    table(tmp_path, "Image Index,label,Patienten-Nr,Referring hospital", lambda n: f"{n},x")
    said = list_cohort(CohortSettings(path=tmp_path / "t.csv")).columns
    assert "image from 'Image Index'" in said
    assert "patient_column could name Patienten-Nr" in said and "site_column could name Referring hospital" in said


def test_hospitals_named_after_organs_and_hospital_numbers(tmp_path):
    def row(n):
        return f"{('Moorfields Eye', 'Liverpool Heart and Chest')[n // 12]},RX55{PAIRED[n]},r{n}.jpg"

    cohort = table(tmp_path, "image,label,site,Hospital No,right eye", row)
    assert len(cohort.site_names) == 2 and cohort.groups.tolist() == PAIRED
    assert cohort.notes == ["Passed over 1 other column of image files. Each image needs a row."]


def test_a_stray_image_is_reported_with_the_folders_other_faults(tmp_path):
    folders(tmp_path, "{label}")
    save_speckle(tmp_path / "stray.png", 0)
    (tmp_path / "glioma/empty.jpg").touch()
    with pytest.raises(InputError, match=r"(?s)stray\.png.*empty\.jpg"):
        load_cohort(CohortSettings(path=tmp_path))
