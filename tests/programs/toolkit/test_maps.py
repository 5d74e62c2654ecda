"""Colour, constancy and texture, against independent implementations and closed forms."""

import numpy as np
import pytest
from scipy import ndimage
from skimage.color import rgb2lab
from skimage.filters import threshold_otsu

from signsmith.programs import toolkit as tk

Y, X = np.indices((96, 128))
EVERYWHERE, LEFT = X >= 0, X < 64
COLOURS = np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8)


def halves(left, right, dtype=np.float32):
    return np.where(LEFT[..., None], left, right).astype(dtype)


def test_lab_agrees_with_scikit_image():
    assert np.abs(tk.to_lab(COLOURS) - rgb2lab(COLOURS)).max() < 0.05


def test_density_is_minus_log_light():
    white, half_light, black = tk.optical_density(np.array([[[255, 188, 0]]], np.uint8))[0, 0]
    assert (white, half_light, black) == pytest.approx((0, np.log10(2), 2.4), abs=0.01)


def test_colours_inside_a_mask():
    lab = halves((50, 10, 10), (50, 40, 50))
    assert tk.colour_distance(lab, (50, 10, 10)) == pytest.approx(np.where(LEFT, 0, 50))
    assert tk.median_colour(lab, X < 100).tolist() == [50, 10, 10]
    assert tk.colour_share(lab, EVERYWHERE, (50, 10, 10)) == pytest.approx(0.5, abs=0.02)
    assert tk.colour_share(lab, LEFT, (50, 15, 10)) == pytest.approx(0.607, abs=0.001)
    assert tk.colour_share(lab, LEFT, (60, 10, 10)) == pytest.approx(0.607, abs=0.001)
    assert tk.colour_share(lab, ~EVERYWHERE, (50, 10, 10)) == 0
    assert (tk.entropy(lab, EVERYWHERE, 5), tk.entropy(lab, LEFT, 5), tk.entropy(X % 8, LEFT, 1)) == (1, 0, 3)


def test_matching_colour_undoes_a_cast():
    true = halves((200, 160, 140), (100, 60, 40), np.uint8)
    assert tk.match_colour((true * (0.6, 0.8, 1.2)).astype(np.uint8), LEFT) == pytest.approx(true, abs=1)


def test_illumination_recovers_shading_despite_a_dark_spot():
    shading = 70 + 0.1 * X - 0.002 * ((X - 64) ** 2 + (Y - 48) ** 2)
    spotted = shading - 40 * (np.hypot(X - 90, Y - 40) < 15)
    assert np.abs(tk.illumination(spotted, EVERYWHERE) - shading).max() < np.ptp(shading) / 10


@pytest.mark.parametrize("sigma", [0.8, 2.5, 3, 4, 5, 10])
@pytest.mark.parametrize("cut", [0, 1])
def test_blur_is_gaussian_on_every_path(sigma, cut):
    square = 100.0 * ((abs(X - 64) < 12) & (abs(Y - 48) < 12))[cut:, cut:]
    assert np.abs(tk.blur(square, sigma) - ndimage.gaussian_filter(square, sigma)).max() < 3


def test_masked_blur_ignores_what_lies_outside():
    assert tk.blur(halves((5, 6, 7), 1000), 3, LEFT)[LEFT] == pytest.approx(np.tile((5, 6, 7), (LEFT.sum(), 1)), 1e-4)


def test_band_pass_keeps_its_own_scale():
    strengths = [tk.band_pass(np.sin(2 * np.pi * X / period), 1.5)[:, 20:-20].std() for period in (3, 14, 90)]
    assert strengths[1] > 8 * max(strengths[0], strengths[2])


def test_gradient_and_alignment_of_a_ramp():
    assert tk.gradient(3 * X + 4 * Y)[10:-10, 10:-10] == pytest.approx(5, abs=0.01)
    assert tk.alignment(np.sin((X + Y) / 3), EVERYWHERE) > 0.95
    assert tk.alignment(COLOURS[..., 0], EVERYWHERE) < 0.1


@pytest.mark.parametrize("polarity", [1, -1])
def test_spots_are_told_from_lines(polarity):
    picture = polarity * 10 * (np.exp(-((X - 30) ** 2 + (Y - 48) ** 2) / 8) + np.exp(-((X - 90) ** 2) / 8))
    spots, lines = (polarity * each[48] for each in tk.spots_and_lines(picture, 2))
    assert min(spots[30], lines[90]) > 2
    assert max(abs(spots[90]), abs(lines[30])) < 0.05


def test_otsu_agrees_with_scikit_image():
    values = np.random.default_rng(0).normal(np.where(X < 40, 20, 50), 8)
    assert tk.otsu(values, EVERYWHERE) == pytest.approx(threshold_otsu(values), abs=0.5)
