import struct
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps
from support.cohorts import save_speckle, speckle
from support.image_files import dicom, saved

from signsmith.cohort.images import find_images, read_image
from signsmith.cohort.pixels import PixelStore
from signsmith.errors import InputError

DATA = Path(__file__).parent / "data"  # generated: one half (200, 100, 80), the other grey 60
RAMP = np.arange(256).reshape(16, 16)


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_exif_rotation_is_applied_once(kind):
    upright = speckle(0)[:8]
    exif = Image.Exif()
    exif[274] = 6
    image = read_image(saved(np.rot90(upright), kind, exif=exif))
    assert np.array_equal(image, upright)
    assert image.flags.c_contiguous and image.flags.writeable


def test_heic_is_turned_upright():
    image = read_image(DATA / "turned.heic")
    assert image.shape == (64, 32, 3)
    assert np.allclose(image[4, 4], (200, 100, 80), atol=2)


def test_display_p3_is_converted_from_a_profile_or_a_heic_tag():
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    primaries = {
        b"rXYZ": (0.5151, 0.2412, -0.0011),
        b"gXYZ": (0.292, 0.6922, 0.0419),
        b"bXYZ": (0.1571, 0.0666, 0.7841),
    }
    for tag, values in primaries.items():
        (offset,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, offset + 8, *(round(value * 65536) for value in values))
    from_profile = read_image(saved(Image.new("RGB", (4, 4), (200, 100, 80)), icc_profile=bytes(profile)))
    assert np.allclose(from_profile[0, 0], (215, 93, 73), atol=2)
    assert np.allclose(read_image(DATA / "display_p3.heic")[4, 4], from_profile[0, 0], atol=2)


def test_a_broken_profile_is_ignored():
    assert np.array_equal(read_image(saved(speckle(0), icc_profile=b"not a profile")), speckle(0))


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
@pytest.mark.parametrize("top", [4095, 65535])
def test_deep_grey_keeps_its_tones(kind, top):
    image = read_image(saved((RAMP * top / 255).round().astype(np.uint16), kind))
    assert np.array_equal(image, np.dstack([RAMP] * 3))


@pytest.mark.parametrize(
    ("mode", "colour", "kind", "expected"),
    [
        ("CMYK", (0, 255, 255, 0), "JPEG", (255, 0, 0)),
        ("RGBA", (200, 100, 50, 255), "PNG", (200, 100, 50)),
        ("RGBA", (200, 100, 50, 0), "PNG", (0, 0, 0)),
        ("LA", (200, 128), "PNG", (100, 100, 100)),
        ("L", 90, "JPEG", (90, 90, 90)),
        ("P", (10, 20, 30), "GIF", (10, 20, 30)),
        ("1", 1, "BMP", (255, 255, 255)),
        ("F", 0.5, "TIFF", (128, 128, 128)),
    ],
)
def test_every_mode_becomes_rgb(mode, colour, kind, expected):
    assert np.allclose(read_image(saved(Image.new(mode, (8, 8), colour), kind))[4, 4], expected, atol=1)


def test_large_images_are_reduced_as_pillow_does_and_small_ones_left():
    large = Image.fromarray(speckle(0, 700)[:431])
    assert np.array_equal(read_image(saved(large, "BMP")), ImageOps.contain(large, (512, 512)))
    assert read_image(saved(speckle(0)[:5])).shape == (5, 12, 3)
    assert read_image(saved(Image.new("L", (5000, 1)))).shape == (1, 512, 3)


def test_fifty_megapixels():
    image = read_image(saved(Image.new("L", (8160, 6120), 77), "JPEG"))
    assert image.shape == (384, 512, 3) and (image == 77).all()


def test_dicom_is_rescaled_windowed_and_inverted():
    stored = np.array([[0, 1000, 1100, 1200, 4000]], np.uint16)
    tags = {"RescaleSlope": 1, "RescaleIntercept": -1000, "WindowCenter": [100, 7], "WindowWidth": [200, 9]}
    assert read_image(dicom(stored, **tags))[0, :, 0].tolist() == [0, 0, 128, 255, 255]
    assert read_image(dicom(stored, "MONOCHROME1", **tags))[0, :, 0].tolist() == [255, 255, 127, 0, 0]
    assert np.allclose(read_image(dicom(stored))[0, :, 0], stored[0] / 4095 * 255, atol=0.51)
    assert np.array_equal(read_image(dicom(speckle(0), "RGB", 8)), speckle(0))


def claiming_size(side):
    png = bytearray(saved(speckle(0)))
    png[16:24] = struct.pack(">2I", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    return bytes(png)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: saved(speckle(0, 64), "JPEG")[:-900], "truncated"),
        (lambda: saved(speckle(0, 64))[:-900], "truncated"),
        (lambda: b"", "damaged"),
        (lambda: b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "supported image"),
        (lambda: claiming_size(9000), "80 megapixels"),
        (lambda: claiming_size(90000), "80 megapixels"),
        (lambda: dicom(np.zeros((3, 4, 5), np.uint16)), "3 frames"),
        (lambda: saved(speckle(0), "TIFF", save_all=True, append_images=[Image.fromarray(speckle(1))]), "frames"),
    ],
)
def test_bad_files_are_refused_by_name(tmp_path, content, cause):
    (tmp_path / "scan.jpg").write_bytes(content())
    with pytest.raises(InputError, match=rf"scan\.jpg: .*{cause}"):
        read_image(tmp_path / "scan.jpg")


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(["PNG", "JPEG", "TIFF", "DICOM"]), st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255))))
def test_damage_gives_an_image_or_an_input_error(kind, changes):
    content = bytearray(dicom(speckle(0), "RGB", 8) if kind == "DICOM" else saved(speckle(0), kind))
    for position, value in changes[:3]:
        content[position] = value
    try:
        assert read_image(bytes(content)).shape[2] == 3
    except InputError as error:
        assert "Cannot read the image" in str(error)


def test_arrays_of_any_range():
    for array in (speckle(0) / 255, speckle(0).astype(int), speckle(0).astype(np.uint16) * 257):
        assert np.array_equal(read_image(array), speckle(0))
    with pytest.raises(InputError, match="shape"):
        read_image(np.zeros((3, 9, 9)))
    with pytest.raises(InputError, match="finite"):
        read_image(np.full((9, 9), np.nan))


def test_find_images(tmp_path):
    wanted = [save_speckle(tmp_path / name, 0) for name in ("a/b.JPG", "c.png")]
    for name in ("._c.png", "Thumbs.db", "__MACOSX/c.png", "notes.txt", "README"):
        save_speckle(tmp_path / name, 0)
    (tmp_path / "IM0001").write_bytes(dicom(speckle(0), "RGB", 8))
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    assert find_images([tmp_path, wanted[1], tmp_path / "Thumbs.db"]) == [tmp_path / "IM0001", *wanted]
    with pytest.raises(InputError, match="absent"):
        find_images([tmp_path / "absent"])


def test_the_store_serves_threads_and_hashes_shape_with_pixels():
    store = PixelStore()
    images = [speckle(seed, 5 + seed)[::-1] for seed in range(60)]
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda image: np.array_equal(store[store.add(image)], image), images))
    for shape in ((2, 3, 3), (3, 2, 3), (2, 3, 3)):
        store.add(np.zeros(shape, np.uint8))
    assert len(store) == 63 and store.digests[-3] == store.digests[-1] != store.digests[-2]
