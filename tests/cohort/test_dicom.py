import io
import subprocess
import sys

import numpy as np
import pydicom
import pytest
from support.cohorts import save_speckle, speckle
from support.image_files import dicom

from signsmith.cohort.images import find_images, identity_of, read_image


def without_header(content, **encoding):
    file = io.BytesIO()
    pydicom.dcmwrite(file, pydicom.Dataset(dict(pydicom.dcmread(io.BytesIO(content)).items())), **encoding)
    return file.getvalue()


@pytest.mark.parametrize("name", ["a.IMA", "a.dic", "a.img", "a.MR", "1.2.840.7", "IM1"])
@pytest.mark.parametrize(
    "stripped",
    [
        lambda whole: whole,
        lambda whole: whole[128:],
        lambda whole: whole[132:],
        lambda whole: without_header(whole, implicit_vr=True, little_endian=True),
        lambda whole: without_header(whole, implicit_vr=False, little_endian=True),
        lambda whole: without_header(whole, implicit_vr=False, little_endian=False),
    ],
)
def test_dicom_is_known_by_its_content(tmp_path, name, stripped):
    (path := tmp_path / name).write_bytes(stripped(dicom(speckle(0), "RGB", 8, PatientID="7", InstitutionName="Oslo")))
    (tmp_path / "notes.txt").write_text("DICM is how the files begin")
    assert find_images([tmp_path]) == [path]
    assert np.array_equal(read_image(path), speckle(0))
    assert identity_of(path) == ("7", "Oslo")


@pytest.mark.parametrize(
    ("tags", "patient"),
    [
        ({"PatientID": " 7", "PatientName": "Doe^Jo", "StudyInstanceUID": "1.2"}, "7"),
        ({"PatientID": "", "SpecificCharacterSet": "ISO_IR 192", "PatientName": "Søby^Jo^^"}, "Søby^Jo"),
        ({"PatientName": "^^", "StudyInstanceUID": "1.2"}, "1.2"),
        ({}, ""),
    ],
)
def test_a_patient_is_an_id_or_else_a_name_or_else_a_study(tmp_path, tags, patient):
    (tmp_path / "a.dcm").write_bytes(dicom(speckle(0), "RGB", 8, **tags)[:-20])
    assert identity_of(tmp_path / "a.dcm") == (patient, "")


@pytest.mark.filterwarnings("ignore")
def test_other_files_name_nobody_and_pictures_need_no_pydicom(tmp_path):
    (tmp_path / "bad.dcm").write_bytes(bytes(128) + b"DICM" + b"\xff" * 99)
    assert {identity_of(path) for path in (tmp_path, tmp_path / "bad.dcm", tmp_path / "absent.dcm")} == {("", "")}
    code = "from signsmith.cohort.images import *; import sys; print(identity_of(Path(sys.argv[1])), *sys.modules)"
    said = subprocess.check_output([sys.executable, "-c", code, save_speckle(tmp_path / "a.png", 0)], text=True)
    assert said.startswith("('', '')") and "pydicom" not in said
