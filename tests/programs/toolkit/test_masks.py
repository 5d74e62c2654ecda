"""Regions, shape and border, on figures whose answers geometry gives."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage

from signsmith.programs import toolkit as tk

Y, X = np.indices((150, 200))
MASKS = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12))


def ellipse(long=40, short=40, degrees=0, x=100, y=75):
    turned = ((X - x) + 1j * (Y - y)) * np.exp(-1j * np.radians(degrees))
    return (turned.real / long) ** 2 + (turned.imag / short) ** 2 <= 1


DISC = ellipse()


@pytest.mark.parametrize("pixels", [-20, -3, 0, 2, 15])
def test_growing_a_disc_changes_its_radius(pixels):
    assert tk.radius(tk.grow(DISC, pixels)) == pytest.approx(40 + pixels, abs=0.6)


@pytest.mark.parametrize("pixels", [-500, -2, 2, 500])
def test_empty_and_full_masks_have_no_edge_to_move(pixels):
    assert not tk.grow(np.zeros((9, 9), bool), pixels).any()
    assert tk.grow(np.ones((9, 9), bool), pixels).all()


def test_depth_is_signed_distance():
    assert tk.signed_depth(DISC) == pytest.approx(40 - np.hypot(X - 100, Y - 75), abs=2)


@given(MASKS)
def test_parts_and_holes_agree_with_scipy(mask):
    labels, count = ndimage.label(mask, np.ones((3, 3)))
    areas = sorted(np.bincount(labels.ravel())[1:], reverse=True)
    assert tk.label_parts(mask)[0] == count
    assert tk.part_areas(mask).tolist() == areas
    assert tk.part_areas(mask, 3).tolist() == [area for area in areas if area >= 3]
    assert tk.largest_part(mask).sum() == max(areas, default=0)
    assert np.array_equal(tk.fill_holes(mask), ndimage.binary_fill_holes(mask))


def test_statistics_agree_with_numpy():
    first, noise = np.random.default_rng(0).normal(size=(2, 150, 200))
    second = first + noise
    assert tk.mean_in(first, DISC) == pytest.approx(first[DISC].mean())
    assert tk.mean_in(X > 100, DISC) == pytest.approx(0.5, abs=0.01)
    assert tk.spread_in(first, DISC) == pytest.approx(first[DISC].std())
    assert tk.percentile_in(first, DISC, 90) == np.percentile(first[DISC], 90, method="nearest")
    assert tk.correlation_in(first, second, DISC) == pytest.approx(np.corrcoef(first[DISC], second[DISC])[0, 1])
    assert tk.centroid(ellipse(x=60, y=50)) == pytest.approx((60, 50))
    assert (tk.ratio(1, 4), tk.ratio(1, 0)) == (0.25, 0)


@given(MASKS)
def test_the_centroid_of_any_weights_agrees_with_scipy(mask):
    weights = mask.astype(np.float32) + 0.5
    assert tk.centroid(weights)[::-1] == pytest.approx(ndimage.center_of_mass(weights), abs=1e-4)


def test_an_outline_depends_on_nothing_that_was_asked_or_changed_before():
    mask = DISC.copy()
    first = tk.outline(mask)
    expected = first.copy()
    first[:] = 0
    assert np.array_equal(tk.outline(mask), expected)
    assert not np.array_equal(tk.outline(mask.reshape(200, 150)), expected)
    mask[:] = ellipse(20, 20)
    assert np.hypot(*(tk.outline(mask) - (100, 75)).T) == pytest.approx(19.5, abs=0.6)


def test_statistics_do_not_depend_on_where_in_memory_a_map_lies():
    """OpenCV's sum of float32 does, in its last digits, and an audit compares them all."""
    random = np.random.default_rng(0)
    values = np.exp(random.normal(0, 6, DISC.shape)).astype(np.float32)
    answers, ballast = set(), []
    for shift in range(16):
        ballast.append(np.empty(values.size + 4 * shift, np.float32))
        moved = np.empty(values.size + shift, np.float32)[shift:].reshape(values.shape)
        moved[:] = values
        answers.add((tk.mean_in(moved, DISC), tk.spread_in(moved, DISC), tk.alignment(moved, DISC), tk.centroid(moved)))
    assert len(answers) == 1


def test_a_sample_is_small_and_representative():
    sample = tk.sample_in(np.dstack([X, Y]), DISC, 500)
    assert 250 < len(sample) <= 500
    assert sample.mean(axis=0) == pytest.approx((100, 75), abs=1.5)
    with pytest.raises(ValueError, match="the mask is"):
        tk.sample_in(X, DISC.T)


def test_shape_of_a_disc_a_square_and_a_cross():
    square = (abs(X - 100) <= 45) & (abs(Y - 75) <= 45)
    cross = square & ((abs(X - 100) <= 15) | (abs(Y - 75) <= 15))
    assert [tk.circularity(DISC), tk.circularity(square)] == pytest.approx([1, np.pi / 4], abs=0.03)
    assert [tk.solidity(DISC), tk.solidity(cross)] == pytest.approx([1, 5 / 7], abs=0.02)
    assert np.hypot(*(tk.outline(DISC) - (100, 75)).T) == pytest.approx(39.5, abs=0.6)
    assert tk.notch_depths(DISC).size == 0
    assert tk.notch_depths(cross) == pytest.approx([30 / np.sqrt(2)] * 4, abs=2)


@given(st.integers(-85, 85))
def test_axes_and_symmetry_of_an_ellipse_at_any_angle(degrees):
    mask = ellipse(60, 25, degrees)
    long, short, angle = tk.axes(mask)
    assert (long, short, np.degrees(angle)) == pytest.approx((120, 50, degrees), abs=0.7)
    assert tk.axes(tk.upright(mask, mask) > 0.5)[2] == pytest.approx(0, abs=0.02)
    assert max(tk.mirror_asymmetry(mask)) < 0.02


def test_half_a_disc_is_symmetric_about_its_short_axis_alone():
    about_long, about_short = tk.mirror_asymmetry(ellipse(60, 60) & (Y <= 75))
    assert about_short < 0.02 < 0.12 < about_long


def test_radial_profile_follows_the_lobes():
    place = (X - 100) + 1j * (Y - 75)
    profile = tk.radial_profile(abs(place) < 50 + 5 * np.cos(5 * np.angle(place)))
    assert np.abs(np.fft.rfft(profile - 1)).argmax() == 5
    assert np.ptp(profile) == pytest.approx(0.2, abs=0.025)


def test_border_profiles_run_from_inside_to_outside():
    profiles = tk.border_profiles(np.hypot(X - 100, Y - 75), DISC, 8)
    assert profiles == pytest.approx(np.tile(np.arange(-8, 9) + 39.5, (64, 1)), abs=0.7)


@given(MASKS)
def test_every_measure_of_any_mask_is_finite(mask):
    of_mask = (tk.signed_depth, tk.centroid, tk.outline, tk.radius, tk.circularity, tk.solidity, tk.axes)
    of_values = (tk.mean_in, tk.spread_in, tk.upright, tk.otsu, tk.alignment, tk.illumination)
    values = np.ones(mask.shape, np.float32)
    results = [measure(mask) for measure in (*of_mask, tk.mirror_asymmetry, tk.radial_profile, tk.notch_depths)]
    results += [measure(values, mask) for measure in of_values]
    results += [measure(values, mask, 5) for measure in (tk.percentile_in, tk.entropy, tk.border_profiles)]
    assert all(np.isfinite(result).all() for result in results)
    assert tk.correlation_in(values, values, mask) == 0
    assert tk.central_part(mask).any()
