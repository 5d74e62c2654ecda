import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.cohorts import save_speckle

from signsmith.cohort import listing, sheets
from signsmith.cohort.loading import load_cohort
from signsmith.cohort.settings import CohortSettings
from signsmith.errors import InputError

CLEAN = """image,label,site,patient
images/001.png,melanoma,Zürich,01
images/002.png,nevus,Zürich,01
images/003.png,melanoma,Genève,02
images/004.png,nevus,Genève,03
images/005.png,melanoma,Genève,04
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    for number in range(1, 6):
        save_speckle(folder / "images" / f"{number:03}.png", number)
    return folder


@pytest.fixture(scope="module")
def load(folder):
    def load(content, name="table.csv", **settings):
        if content is not None:
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_cohort(CohortSettings(path=folder / name, **settings))

    return load


def facts(cohort):
    return cohort.fingerprint(), cohort.groups.tolist()


def test_the_clean_table(load):
    cohort = load(CLEAN)
    assert (cohort.classes, cohort.labels.tolist(), cohort.positive) == (("melanoma", "nevus"), [0, 1, 0, 1, 0], 0)
    assert (cohort.site_names, cohort.sites.tolist()) == (("Genève", "Zürich"), [1, 1, 0, 0, 0])
    assert cohort.groups.tolist() == [0, 0, 1, 2, 3] and any(cohort.patients) and cohort.split is None


AS_SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "excel separator line": "sep=;\r\n" + CLEAN.replace(",", ";").replace("\n", "\r\n"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows encoding": CLEAN.encode("cp1252"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "title": "Skin study, 2026,,\nImage\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n"),
    "repeated header": CLEAN.replace("images/003", "image,label,site,patient\nimages/003"),
    "header spelling": CLEAN.replace("image,label,site,patient", "File Name, DIAGNOSIS ,Hospital,Patient-ID"),
    "label spelling": CLEAN.replace("melanoma", "Melanoma\xa0", 1),
    "invisible marks": CLEAN.replace("melanoma", "\x1b[32mmelanoma\x1b[0m\x00", 1).replace("nevus", "ne\u200bvus", 1),
    "bare ids": CLEAN.replace("images/", "").replace(".png", ""),
    "lost zeros": CLEAN.replace("images/00", "").replace(".png", ""),
    "windows paths": CLEAN.replace("images/", "C:\\Users\\me\\Images\\").replace(".png", ".PNG"),
    "ham10000": "lesion_id,image_id,dx,dx_type,dataset\n"
    + "".join(f"{p},{i[7:10]},{dx},histo,{s}\n" for i, dx, s, p in (row.split(",") for row in CLEAN.split()[1:])),
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_tables_as_people_save_them(load, form):
    assert facts(load(AS_SAVED[form])) == facts(load(CLEAN))


def test_a_workbook_with_a_cover_sheet_a_title_merged_cells_and_numeric_ids(load, folder):
    book = openpyxl.Workbook()
    book.active.append(["About this study"])
    sheet = book.create_sheet("Cases")
    for row in (["Title"], [], CLEAN.split()[0].split(",")):
        sheet.append(row)
    for image, label, site, patient in (row.split(",") for row in CLEAN.split()[1:]):
        sheet.append([int(image[7:10]), label, site, int(patient)])
    sheet.merge_cells("D4:D5")
    sheet.merge_cells("C6:C8")
    book.save(folder / "book.xlsx")
    assert facts(load(None, "book.xlsx")) == facts(load(CLEAN))
    book.copy_worksheet(sheet)
    book.save(folder / "book.xlsx")
    with pytest.raises(InputError, match="several sheets"):
        load(None, "book.xlsx")


def test_isic_layouts(load):
    cohort = load("image,MEL,NV,UNK\n001,0.0,1.0,0.0\n002,1.0,0.0,0.0\n")
    assert (cohort.classes, cohort.labels.tolist()) == (("MEL", "NV"), [1, 0])
    assert load("image_id,melanoma,seborrheic_keratosis\n001,0,0\n002,1,0\n").classes == ("melanoma", "nevus")
    cohort = load("isic_id,patient_id,lesion_id,diagnosis\n001,P,a,x\n002,,a,x\n003,,b,x\n004,,b,x\n005,,,x\n")
    assert cohort.groups.tolist() == [0, 0, 1, 1, 2]


def test_named_and_ignored_columns(load):
    table = "pic,truth,site,Sex,dataset\n001,a,x,F,Training\n002,b,y,f,val\n003,b,y,,TEST\n"
    cohort = load(table, image_column="PIC", label_column="truth", site_column="", subgroups=("sex",), positive="B")
    assert cohort.site_names == () and not any(cohort.patients) and cohort.positive == 1
    assert cohort.split.tolist() == ["train", "validation", "test"]
    assert cohort.subgroups["sex"].tolist() == ["f", "f", "unknown"]


@pytest.mark.parametrize(
    ("table", "settings", "cause"),
    [
        (CLEAN, {"label_column": "truth"}, "no column 'truth'.*'image', 'label', 'site', 'patient'"),
        (CLEAN, {"subgroups": ("sex",)}, "no column 'sex'"),
        (CLEAN, {"positive": "melanona"}, "'melanona' is not one of the classes: melanoma, nevus"),
        (CLEAN, {"images": "nowhere"}, "no folder nowhere"),
        (CLEAN.replace("label", "finding"), {}, "Set label_column to one of: 'image', 'finding'"),
        (CLEAN.replace("nevus", "N/A"), {}, "no 'label' on lines 3, 5"),
        (CLEAN.replace("nevus", "nevus, atypical"), {}, "Line 3 .* more cells"),
        (CLEAN.replace(",02", ',"02'), {}, "line 4 .* unclosed quote"),
        (CLEAN.replace("images/003", "masks/003"), {}, "no image masks/003.png"),
        (CLEAN.replace("images/003", "images/0003"), {}, "no image images/0003.png"),
        (CLEAN.replace("site", "split"), {}, "unknown split"),
        (CLEAN.replace("site", "Label"), {}, "different columns called 'label'"),
        ("image,label\n001,\n", {}, "no 'label' on line 2"),
        ("image,MEL,NV\n001,1,1\n", {}, "no single class marked 1 on line 2"),
        ("image,label\n" + "".join(f"001,{n}\n" for n in range(101)), {}, "101 classes"),
        ("image,label\n", {}, "no rows"),
        ("", {}, "empty"),
    ],
    ids=lambda value: "" if "\n" in str(value) else None,
)
def test_mistakes_name_their_cause(load, table, settings, cause):
    with pytest.raises(InputError, match=cause):
        load(table, **settings)


def test_limits(load, folder, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["CV900000"] = "image"
    book.save(folder / "sparse.xlsx")
    with pytest.raises(InputError, match="limit of 10,000,000 cells"):
        load(None, "sparse.xlsx")
    monkeypatch.setattr(sheets, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(InputError, match="unpacks to over the limit"):
        load(None, "sparse.xlsx")
    monkeypatch.setattr(listing, "MAX_IMAGES", 4)
    with pytest.raises(InputError, match="limit of 4 rows"):
        load(CLEAN)
    monkeypatch.setattr(sheets, "MAX_TABLE_BYTES", 100)
    with pytest.raises(InputError, match="MB for a table"):
        load(CLEAN)


def test_an_id_that_fits_two_files_is_refused(tmp_path):
    for folder in ("images", "closeups"):
        save_speckle(tmp_path / folder / "a.png", 0)
    (tmp_path / "t.csv").write_text("image,label\na,x\n")
    with pytest.raises(InputError, match="could be any of"):
        load_cohort(CohortSettings(path=tmp_path / "t.csv"))
    assert len(load_cohort(CohortSettings(path=tmp_path / "t.csv", images=tmp_path / "images"))) == 1


@given(st.integers(0, len(CLEAN)), st.text(',;"\n\r\t\\/.\x00é0', max_size=5))
def test_a_damaged_table_keeps_every_image_or_is_refused(load, position, text):
    try:
        assert len(load(CLEAN[:position] + text + CLEAN[position:])) == 5
    except InputError as error:
        assert "table.csv" in str(error) or "Cannot read" in str(error)
