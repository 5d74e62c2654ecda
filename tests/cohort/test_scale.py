import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.image_files import dicom, png, shown, tones

import signsmith
from signsmith.cohort.images import read_image
from signsmith.cohort.loading import cohort_from_arrays, load_cohort
from signsmith.cohort.scale import Scale
from signsmith.cohort.settings import CohortSettings


def cohort(images):
    return cohort_from_arrays(images, [index % 2 for index in range(len(images))])


def scans(top=4095, dtype="u2", count=6):
    return [tones(seed, top, dtype) for seed in range(count)]


@pytest.mark.parametrize("scale", [Scale(), Scale(range=(0, 4095))])
@given(
    st.sampled_from([4096, 5000, 65535, 1e9, -2000, np.nan, np.inf]),
    st.sampled_from([np.s_[0, 0], np.s_[20, 9], np.s_[0], np.s_[:, 7], np.s_[5:9, 5:9]]),
    st.sampled_from([1, 5]),
)
def test_a_stray_value_changes_no_other_pixel(scale, value, where, dimming):
    plain = tones(0, 4095 / dimming, "f4")
    stray, others = plain.copy(), np.ones(plain.shape, bool)
    stray[where], others[where] = value, False
    assert np.array_equal(read_image(stray, scale)[others], read_image(plain, scale)[others])
    assert read_image(plain, scale).mean() == pytest.approx(tones().mean() / dimming, abs=0.5)


@pytest.mark.parametrize(
    ("top", "dtype"), [(1, "f8"), (255, "i8"), (255, "f4"), (1023, "u2"), (4095, "i2"), (16383, "u2"), (65535, "u2")]
)
def test_a_cohort_keeps_dim_images_dim(top, dtype):
    read = cohort([*scans(top, dtype), *scans(top / 20, dtype)])
    assert read.pixels.scale.range == (0, top)
    assert np.array_equal(read.pixels[0], shown(tones()))
    assert read.pixels[6].mean() == pytest.approx(tones().mean() / 20, abs=0.5)


@pytest.mark.parametrize(("span", "offset"), [(4095, -1024), (6, -3), (2000, 30000), (0.003, 0), (5e6, 0), (900, -700)])
def test_signed_small_and_offset_values_keep_their_contrast(span, offset):
    read = cohort([each + offset for each in scans(span, "f8")])
    grey = read.pixels[0][..., 0]
    assert np.ptp(grey) > 50 and np.corrcoef(grey.ravel(), tones().ravel())[0, 1] > 0.999


@pytest.mark.parametrize("odd", [tones(9, 65535, "u2"), tones(9, 1, "f4"), tones(9, 1e9, "f4"), tones(9, -9000, "i2")])
def test_one_odd_file_moves_nothing(odd):
    before, after = cohort(scans(1023)), cohort([odd, *scans(1023)])
    assert after.pixels.scale == before.pixels.scale
    assert all(np.array_equal(before.pixels[row], after.pixels[row + 1]) for row in range(6))


def test_an_image_in_other_units_is_read_by_its_own_depth_and_named():
    read = cohort([*scans(), tones(0, 65535, "u2"), tones(0, 1, "f4"), tones()])
    assert all(np.array_equal(read.pixels[row], shown(tones())) for row in (0, 6, 7, 8))
    assert "Off the scale: image 6" in read.private_notes and "(8 of 9)" in read.notes[0]


def test_borders_and_text_in_every_image_move_nothing():
    images = scans(dtype="i4")
    for image in images:
        image[:, :8], image[:, -8:] = 65535, -2000
    assert cohort(images).pixels.scale.range == (0, 4095)


def test_a_small_bright_lesion_is_not_clipped():
    images = [np.tile(each, (4, 4)) for each in scans(200)]
    for image in images:
        image[9:13, 9:13] = 3000 + np.arange(16).reshape(4, 4)
    assert cohort(images).pixels.scale.range == (0, 4095)


@pytest.mark.parametrize(("shallow", "deep"), [(255, 4095), (1023, 65535), (4095, 65535)])
def test_images_that_each_fill_another_depth_look_alike(shallow, deep):
    read = cohort([*scans(shallow), *scans(deep, count=12)])
    assert all(np.array_equal(read.pixels[row], shown(tones())) for row in (0, 6))
    assert "of another depth, and read by that: 12 images" in " ".join(read.notes)


def test_images_that_come_out_nearly_black_are_counted():
    read = cohort([*scans(3000), *scans(65535)])
    assert read.pixels.scale.range == (0, 65535)
    assert "6 images came out nearly black" in " ".join(read.notes)


def test_declared_depths_are_brought_to_one(tmp_path):
    for seed, bits in enumerate((10, 12, 12, 14, 10, 12)):
        (tmp_path / f"{seed}.dcm").write_bytes(dicom(tones(seed, 2**bits - 1, "u2"), bits=bits))
    read = cohort(sorted(tmp_path.iterdir()))
    assert all(np.array_equal(read.pixels[seed], shown(tones(seed))) for seed in range(6))


def test_an_image_is_the_same_one_on_any_scale():
    small, grown = cohort(scans(1023)), cohort([*scans(1023), *scans()])
    assert small.pixels.scale != grown.pixels.scale
    assert small.digests == grown.digests[:6] and len(set(grown.digests)) == 12


def test_check_names_the_scale_of_an_archive_and_of_folders(tmp_path):
    images = np.stack(scans(16383, count=12))
    np.savez(tmp_path / "scans.npz", train_images=images, train_labels=np.arange(12) % 2)
    for index, image in enumerate(images):
        (folder := tmp_path / "scans" / "ab"[index % 2]).mkdir(parents=True, exist_ok=True)
        (folder / f"{index}.png").write_bytes(png(image))
    for path in (tmp_path / "scans.npz", tmp_path / "scans"):
        assert "from 0 for black to 16,383 for white" in signsmith.check(path).model_dump_json()
        assert np.array_equal(load_cohort(CohortSettings(path=path)).pixels[0], shown(tones()))


def test_an_eight_bit_cohort_has_no_scale_and_no_note():
    read = cohort(scans(255, "u1"))
    assert read.pixels.scale == Scale() and not any("bits" in note for note in read.notes)
