import io
import subprocess
import sys

import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import encaps, uid
from support.cohorts import save_speckle, speckle
from support.image_files import dicom, shown, tones

from signsmith.cohort.images import find_images, identity_of, read_image
from signsmith.errors import InputError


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


def item(**tags):
    dataset = pydicom.Dataset()
    dataset.update(tags)
    return [dataset]


def edited(content, *elements, **tags):
    dataset, file = pydicom.dcmread(io.BytesIO(content)), io.BytesIO()
    dataset.update(tags)
    for element in elements:
        dataset.add_new(*element)
    dataset.save_as(file)
    return file.getvalue()


def compressed(content, syntax, frame):
    dataset, file = pydicom.dcmread(io.BytesIO(content)), io.BytesIO()
    dataset.file_meta.TransferSyntaxUID, dataset.PixelData = syntax, encaps.encapsulate([frame])
    dataset.save_as(file)
    return file.getvalue()


@pytest.mark.parametrize("interpretation", ["MONOCHROME1", "MONOCHROME2"])
@pytest.mark.parametrize("window", [{}, {"WindowCenter": 2048, "WindowWidth": 4096}])
@pytest.mark.parametrize(
    ("filling", "elements"),
    [
        (-2000, [("PixelPaddingValue", "SS", -2000)]),
        (-2000, [("PixelPaddingValue", "US", 63536)]),
        (30000, [("PixelPaddingValue", "SS", 30000)]),
        (np.arange(-2039, -1999), [("PixelPaddingValue", "SS", -2000), ("PixelPaddingRangeLimit", "SS", -2040)]),
    ],
)
def test_padding_is_black_and_changes_nothing_else(filling, elements, window, interpretation):
    values = tones(0, 4095, "i2")
    expected = read_image(dicom(values, interpretation, 16, **window))
    values[:12], expected[:12] = filling, 0
    assert np.array_equal(read_image(edited(dicom(values, interpretation, 16, **window), *elements)), expected)


def test_only_the_stored_bits_count_wherever_they_lie():
    values = tones(0, 1023, "u2")
    for words, high_bit in ((values | 0x8000, 9), (values << 6 | 1, 15), (values << 2 | 0x4000, 11), (values, 15)):
        content = edited(dicom(words, bits=16), BitsStored=10, HighBit=high_bit)
        assert np.array_equal(read_image(content), shown(tones()))


def test_colour_and_floats():
    for bits, top in ((12, 4095), (16, 4095), (16, 65535)):
        assert np.array_equal(read_image(dicom(tones(0, top, "u2", True), "RGB", bits)), tones(colour=True))
    dataset, file = pydicom.dcmread(io.BytesIO(dicom(tones(), bits=8))), io.BytesIO()
    del dataset.PixelData, dataset.BitsStored, dataset.HighBit, dataset.PixelRepresentation
    dataset.update({"BitsAllocated": 32, "FloatPixelData": tones(0, 1, "f4").tobytes()})
    dataset.save_as(file)
    assert np.array_equal(read_image(file.getvalue()), shown(tones()))


def test_a_rescale_that_changes_nothing_or_an_empty_window_stretches_nothing():
    for tags in ({"RescaleSlope": 1, "RescaleIntercept": 0}, {"WindowCenter": "", "WindowWidth": ""}):
        assert np.array_equal(read_image(dicom(tones() // 4, bits=8, **tags)), shown(tones() // 4))


def test_a_narrow_window_on_fractions():
    tags = {"RescaleSlope": 0.0001, "RescaleIntercept": 0, "WindowCenter": 0.20475, "WindowWidth": 0.4095}
    assert np.array_equal(read_image(dicom(tones(0, 4095, "u2"), **tags)), shown(tones()))


def test_functional_groups_are_heeded_and_a_frames_own_come_first():
    values = tones(0, 4095, "u2")
    rescale, window = {"RescaleSlope": 2, "RescaleIntercept": -1000}, {"WindowCenter": 40, "WindowWidth": 400}
    other = item(WindowCenter=9, WindowWidth=9)
    enhanced = dicom(
        values,
        SharedFunctionalGroupsSequence=item(
            PixelValueTransformationSequence=item(**rescale), FrameVOILUTSequence=other
        ),
        PerFrameFunctionalGroupsSequence=item(FrameVOILUTSequence=item(**window)),
    )
    assert np.array_equal(read_image(enhanced), read_image(dicom(values, **rescale, **window)))


@pytest.mark.parametrize(
    ("interpretation", "shape"), [("MONOCHROME2", "INVERSE"), ("MONOCHROME1", "INVERSE"), ("MONOCHROME1", "IDENTITY")]
)
def test_an_image_is_inverted_once(interpretation, shape):
    content = dicom(tones(0, 4095, "u2"), interpretation, PresentationLUTShape=shape)
    assert np.array_equal(read_image(content), shown(255 - tones()))


@pytest.mark.parametrize(
    ("sequence", "declared"), [("VOILUTSequence", 12), ("VOILUTSequence", 16), ("ModalityLUTSequence", 16)]
)
def test_a_look_up_table_fills_its_own_range(sequence, declared):
    (table := item())[0].add_new("LUTDescriptor", "US", [4096, 100, declared])
    table[0].add_new("LUTData", "OW", np.arange(4096, dtype="<u2")[::-1].tobytes())
    content = dicom(tones(0, 4095, "u2") + 100, bits=16, **{sequence: table})
    assert np.array_equal(read_image(content), shown(255 - tones()))


@pytest.mark.parametrize(
    ("syntax", "encode", "loss"),
    [
        (uid.JPEGExtended12Bit, lambda values: imagecodecs.jpeg8_encode(values, 100, bitspersample=12), 1),
        (uid.JPEGLosslessSV1, lambda values: imagecodecs.jpeg8_encode(values, lossless=True, bitspersample=12), 0),
        (uid.JPEGLossless, lambda values: imagecodecs.ljpeg_encode(values, bitspersample=12), 0),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode, 0),
        (uid.HTJ2KLossless, lambda values: imagecodecs.htj2k_encode(values, reversible=True), 0),
    ],
)
def test_compressed_pixels_are_decoded_or_called_damaged(syntax, encode, loss):
    plain, frame = dicom(values := tones(0, 4095, "u2")), encode(values)
    assert np.allclose(read_image(compressed(plain, syntax, frame)), shown(tones()), atol=loss, rtol=0)
    for damaged in (frame[:30], frame[: len(frame) // 2], encode(np.tile(values, (2, 2)))):
        with pytest.raises(InputError, match="damaged; export it again"):
            read_image(compressed(plain, syntax, damaged))


def test_lossless_jpeg_keeps_a_sign():
    values = tones(0, 4095, "i2") - 1024
    frame = imagecodecs.jpeg8_encode(values.view("u2"), lossless=True, bitspersample=16)
    assert np.array_equal(read_image(compressed(dicom(values, bits=16), uid.JPEGLosslessSV1, frame)), shown(tones()))


def test_video_is_refused_by_its_compression():
    with pytest.raises(InputError, match=r"compressed as MPEG-4.*export it uncompressed"):
        read_image(compressed(dicom(tones(), bits=8), uid.MPEG4HP41, bytes(99)))
