"""Each skin and general sign rises when what it names is drawn into a picture, and is finite on anything."""

import functools

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.planted_signs import ODD_KINDS, ODD_SIZES, assert_finite, odd_image, signs_of

from signsmith.programs import toolkit as tk
from signsmith.programs.catalogue import (
    chapters,
    chapters_for,
    dermoscopic,
    general,
    pigmented,
    pigmented_colour,
    pigmented_pattern,
    skin_colour,
    skin_surface,
    skin_surroundings,
)

SKIN_RELATIVE = (dermoscopic, pigmented, pigmented_colour, pigmented_pattern, skin_colour, skin_surroundings)
SIGNS = signs_of(general, skin_surface, *SKIN_RELATIVE)

Y, X = np.indices((192, 192)) - 96
R, ANGLE = np.hypot(X, Y), np.arctan2(Y, X)
DISC, INSIDE, OUTSIDE, FRINGE = R < 48, R < 41, R > 66, (R > 50) & (R < 66)
SKIN, BROWN, TAN, DARK, BLACK = (200, 160, 140), (135, 92, 68), (178, 135, 95), (108, 72, 55), (48, 41, 40)
BLUE, GREY, WHITE, YELLOW, DULL = (108, 104, 104), (156, 148, 147), (200, 190, 189), (215, 181, 137), (122, 103, 80)
PINK, PALE_PINK, RED, BLOOD, PURPLE = (197, 131, 137), (235, 178, 183), (198, 98, 93), (115, 34, 36), (125, 68, 75)


def dots(step, radius):
    return np.hypot(X % step - step // 2, Y % step - step // 2) <= radius


def spot(x, y, radius):
    return np.hypot(X - x, Y - y) < radius


def patches(size):
    return np.sin(X * np.pi / size) * np.sin(Y * np.pi / size) > 0


def mole(*layers, colour=BROWN, shape=DISC):
    return ((shape, colour), *layers)


def blend(colour, share):
    return tuple(np.add(np.multiply(colour, share), np.multiply(SKIN, 1 - share)))


NET = ((X + 3 * np.sin(Y / 2)) % 7 < 1.5) | ((Y + 3 * np.sin(X / 2)) % 7 < 1.5)
DOME = (np.clip(1.5 - R / 36, 0, 1), DARK)
# A look is a stack of (where, colour) layers painted on skin.
LOOKS = {
    "plain": mole(),
    "dome": (DOME,),
    "small": mole(shape=R < 22),
    "oval": mole(shape=np.hypot(X / 2, Y) < 28),
    "lopsided": mole(shape=44 + 9 * np.sin(2 * ANGLE) + 10 * np.cos(3 * ANGLE + 0.8) + 5 * np.sin(5 * ANGLE) > R),
    "scalloped": mole(shape=48 + 9 * np.cos(6 * ANGLE) > R),
    "ragged": mole(shape=48 + 5 * np.cos(14 * ANGLE) > R),
    "half faded": mole(shape=np.clip(0.5 + (48 - R) / np.where(X > 0, 45, 1), 0, 1)),
    "dark ring": mole((DISC & (R > 42), BLACK)),
    "dark centre": mole((R < 24, BLACK)),
    "pale centre": mole((R < 16, SKIN)),
    "red centre": mole((R < 24, RED)),
    "yellow centre": mole((R < 24, (170, 135, 50))),
    "dark side": mole((DISC & (X > 15), BLACK)),
    "red side": mole((DISC & (X > 15), (165, 75, 85))),
    "grey side": mole((DISC & (X > 15), BLUE)),
    "two sides": mole((spot(24, 5, 18), BLACK), (spot(-8, 26, 14), (190, 90, 120)), (spot(-25, -12, 9), RED)),
    "blotches": (DOME, ((R < 56) & patches(15), BLACK)),
    "many colours": mole((DISC & (X > 12), BLUE), (DISC & (Y > 12), RED), (DISC & (Y < -20), BLACK), (R < 9, TAN)),
    "pink and tan": mole((DISC & patches(20), (150, 84, 100)), colour=(128, 100, 50)),
    "brown and grey": mole((DISC & patches(20), BLUE), colour=(140, 90, 60)),
    "spread": mole((FRINGE & patches(9) & (X > 0), blend(TAN, 0.7)), colour=DARK),
    "red halo": mole(((R < 62) & ~DISC, blend(RED, 0.2)), colour=BLACK),
    "tan halo": mole(((R < 62) & ~DISC, blend(TAN, 0.5)), colour=BLACK),
    "scaly halo": mole((FRINGE & dots(4, 0), (250, 240, 235))),
    "shadow": mole((spot(9, 0, 50) & ~DISC, (175, 140, 122)), colour=BLACK),
    "net": mole((INSIDE & NET, DARK)),
    "half net": mole((INSIDE & NET & (X > 8), DARK)),
    "pale net": mole((INSIDE & NET, TAN)),
    "red net": mole((INSIDE & NET, RED)),
    "stripes": mole((INSIDE & (X % 9 < 4), DARK)),
    "spokes": mole((DISC & (R > 30) & (np.sin(28 * ANGLE) > 0), DARK)),
    "dark dots": mole((INSIDE & dots(9, 1.5), BLACK)),
    "white dots": mole((INSIDE & dots(9, 1.5), (245, 240, 240))),
    "yellow dots": mole((INSIDE & dots(9, 2), (235, 200, 110))),
    "red dots": mole((INSIDE & dots(9, 1.5), (150, 30, 40))),
    "brown dots": mole((INSIDE & dots(9, 2), (95, 55, 5)), colour=GREY),
    "globules": mole((DISC & dots(13, 3), BLACK)),
    "red globules": mole((INSIDE & dots(18, 4), (170, 30, 50))),
    "islands": mole((INSIDE & dots(26, 6), WHITE), colour=RED),
    "veil": mole(colour=(100, 105, 125)),
    "freckled skin": mole((OUTSIDE & dots(22, 5), blend(TAN, 0.7))),
    "red-spotted skin": mole((OUTSIDE & dots(16, 3), blend(RED, 0.3))),
    "one red spot": mole((spot(70, 60, 3), RED)),
    "pale-spotted skin": mole((OUTSIDE & dots(26, 6), (220, 190, 175))),
    "veined skin": mole((OUTSIDE & (X % 24 < 3), (200, 140, 128))),
    "glittering skin": mole((OUTSIDE & dots(7, 1), (250, 245, 245))),
    "dark skin": mole((~DISC, (150, 110, 90)), colour=BLACK),
}
COLOURS = {"tan": TAN, "dark": DARK, "black": BLACK, "blue": BLUE, "grey": GREY, "white": WHITE, "yellow": YELLOW}
COLOURS |= {"dull": DULL, "pink": PINK, "pale pink": PALE_PINK, "red": RED, "blood": BLOOD, "purple": PURPLE}
LOOKS |= {name: mole(colour=colour) for name, colour in {**COLOURS, "warm": (175, 108, 90)}.items()}

# (the look with less, the look with more): the signs that must tell them apart
RISES = {
    ("small", "plain"): "lesion_size lesion_diameter",
    ("plain", "oval"): "shape_elongation",
    ("oval", "lopsided"): "shape_asymmetry shape_asymmetry_worst_axis",
    ("plain", "scalloped"): "border_irregularity border_notching deepest_border_notch scalloped_border",
    ("scalloped", "ragged"): "ragged_border border_notch_count",
    ("plain", "half faded"): "uneven_border_sharpness uneven_border_contrast",
    ("dome", "plain"): "border_sharpness abrupt_border",
    ("plain", "dark ring"): "broken_border dark_patches_at_border",
    ("plain", "dark centre"): "dark_centre shade_variation darkest_shade",
    ("dark ring", "dome"): "central_dark_pigment",
    ("dome", "pale centre"): "pale_areas_within uneven_pigment_gaps uneven_pigment_at_centre",
    ("plain", "red centre"): "red_centre peak_redness pinkest_tint uneven_pink_colour",
    ("plain", "yellow centre"): "yellow_centre",
    ("dark centre", "dark side"): "shade_asymmetry pigment_asymmetry dark_area_asymmetry pigment_layer_asymmetry "
    "raised_surface_shading",
    ("red centre", "red side"): "colour_asymmetry red_area_asymmetry uneven_red_at_border uneven_pink_colour_at_edge",
    ("plain", "grey side"): "uneven_brown_at_border uneven_tan_colour_at_edge colour_variation_by_sector",
    ("dark side", "two sides"): "pigment_mirror_asymmetry pink_mirror_asymmetry",
    ("dome", "blotches"): "irregular_pigment_shape irregular_outer_border irregular_dark_area_shape patchy_pigment "
    "jagged_pigment_border blotchy_pigment uneven_pigment_distribution uneven_pigment_at_edge",
    ("dome", "many colours"): "colour_variation brown_to_grey_colour_variation inner_colour_variation mixed_colours "
    "red_colour_variation colour_variation_for_contrast number_of_hues patchwork_of_colours patchwork_of_shades",
    ("plain", "many colours"): "number_of_colours",
    ("brown and grey", "pink and tan"): "pink_to_tan_colour_variation",
    ("pink and tan", "brown and grey"): "red_with_yellow_colour",
    ("dome", "spread"): "uneven_pigment_spread",
    ("dark", "spread"): "pigment_spread_beyond_border uneven_colour_beyond_border",
    ("black", "red halo"): "redness_beyond_border",
    ("black", "tan halo"): "tan_beyond_border",
    ("plain", "scaly halo"): "scale_beyond_border",
    ("black", "shadow"): "raised_edge_shadow",
    ("dark dots", "net"): "pigment_network surface_fissures even_surface_texture",
    ("plain", "net"): "fine_texture_contrast rough_surface",
    ("net", "half net"): "atypical_pigment_network structureless_areas structure_asymmetry",
    ("white dots", "pale net"): "negative_network",
    ("red dots", "red net"): "linear_vessels",
    ("red net", "red dots"): "dotted_vessels",
    ("net", "stripes"): "texture_alignment",
    ("plain", "spokes"): "streaks",
    ("white dots", "dark dots"): "dark_dots",
    ("dark dots", "white dots"): "milia_like_cysts pale_flecks_over_pits white_scale shiny_surface lightest_shade "
    "white_patches_within",
    ("white dots", "yellow dots"): "yellow_scale",
    ("dark dots", "red dots"): "red_crust redness_in_surface_hollows redness_of_dark_areas",
    ("dark dots", "brown dots"): "brown_crust brownness_of_dark_areas",
    ("plain", "globules"): "globules peripheral_globules lumpy_surface coarse_texture_contrast",
    ("globules", "dark dots"): "fine_grained_surface",
    ("globules", "dome"): "large_surface_undulation",
    ("plain", "red globules"): "red_lacunae blotchy_red_surface red_patches_against_skin",
    ("red", "islands"): "hypopigmented_islands pale_islands_in_red",
    ("plain", "veil"): "blue_white_veil violet_tint",
    ("plain", "freckled skin"): "surrounding_mottled_pigment surrounding_mottled_tan surrounding_freckles",
    ("freckled skin", "plain"): "colour_contrast_with_skin",
    ("plain", "red-spotted skin"): "surrounding_blotchy_redness surrounding_red_spots",
    ("red-spotted skin", "one red spot"): "surrounding_isolated_spots",
    ("plain", "pale-spotted skin"): "surrounding_pale_spots",
    ("plain", "veined skin"): "surrounding_telangiectasia",
    ("plain", "glittering skin"): "shiny_surrounding_skin surrounding_skin_roughness",
    ("glittering skin", "freckled skin"): "surrounding_coarse_texture",
    ("dark skin", "black"): "background_lightness darkness_against_background",
    ("black", "plain"): "lesion_lightness brown_in_darkest_area",
    ("blue", "tan"): "lesion_yellowness yellow_brown_tint",
    ("plain", "red"): "lesion_redness typical_redness least_redness pink_throughout bright_red_colour",
    ("plain", "black"): "black_colour",
    ("tan", "dark"): "dark_brown_colour",
    ("dark", "tan"): "tan_colour",
    ("plain", "blue"): "blue_grey_colour",
    ("blue", "grey"): "light_grey_colour",
    ("grey", "white"): "white_colour",
    ("tan", "yellow"): "yellow_colour",
    ("plain", "dull"): "dull_brown_colour",
    ("dull", "warm"): "red_brown_colour",
    ("red", "pink"): "pink_colour",
    ("pink", "pale pink"): "pale_pink_colour",
    ("dark", "blood"): "dark_red_colour",
    ("dark", "purple"): "purple_colour",
}
PLANTED = {name: looks for looks, names in RISES.items() for name in names.split()}


def draw(look, seed):
    picture = np.full((192, 192, 3), SKIN, float)
    for where, colour in LOOKS[look]:
        picture += where[..., None] * (colour - picture)
    noise = np.random.default_rng(seed).normal(0, 1, picture.shape)
    return (cv2.GaussianBlur(picture, (0, 0), 0.6) + noise).round().clip(0, 255).astype(np.uint8)


@functools.lru_cache(maxsize=12)
def scene_of(look, seed):
    return tk.Scene(draw(look, seed))


def test_every_sign_has_a_planted_finding():
    assert set(PLANTED) == set(SIGNS)


@pytest.mark.parametrize("name", PLANTED)
def test_a_sign_rises_with_what_it_names(name):
    less, more = ([SIGNS[name][0](scene_of(look, seed)) for seed in range(3)] for look in PLANTED[name])
    assert min(more) - max(less) > max(np.ptp(less), np.ptp(more)), f"{less} should be well below {more}"


@pytest.mark.parametrize("kind", ODD_KINDS)
@pytest.mark.parametrize("size", ODD_SIZES[::2])
def test_signs_are_finite_on_odd_images(size, kind):
    assert_finite(SIGNS, odd_image(*size, kind, 0))


@given(st.sampled_from(sorted(LOOKS)), *[st.integers(0, 150)] * 2, *[st.integers(1, 192)] * 2)
def test_signs_are_finite_on_any_crop(look, top, left, height, width):
    assert_finite(SIGNS, draw(look, 0)[top : top + height, left : left + width])


@pytest.mark.parametrize(
    "change",
    [lambda image: (image * (0.85, 0.9, 1.05)).round().astype(np.uint8), tk.padded, np.rot90],
    ids=["cast", "enlarged", "turned"],
)
def test_skin_relative_signs_change_far_less_with_the_camera_than_with_the_lesion(change):
    signs = signs_of(*SKIN_RELATIVE)
    scenes = [[tk.Scene(each(draw(look, 0))) for look in list(LOOKS)[::2]] for each in (np.asarray, change)]
    before, after = np.array([[[sign(scene) for sign, _ in signs.values()] for scene in row] for row in scenes])
    shift = np.median(np.abs(after - before), axis=0) / np.ptp(before, axis=0)
    assert {name: value for name, value in zip(signs, shift, strict=True) if value > 0.1} == {}


@pytest.mark.parametrize("level", range(20, 150, 13))
def test_a_grey_lesion_has_no_tint_at_all(level):
    scene = tk.Scene(cv2.circle(np.full((144, 192, 3), 220, np.uint8), (96, 60), 30, (level,) * 3, -1))
    assert (general.lesion_redness(scene), general.lesion_yellowness(scene)) == (0, 0)


def test_names_are_unique_across_the_catalogue():
    names = [sign.name for chapter in chapters() for sign in chapter.signs]
    assert [name for name in SIGNS if names.count(name) != 1] == []


def test_tasks_get_the_chapters_that_suit_them():
    def chosen(task, *classes):
        return {chapter.name for chapter in chapters_for(task, classes)}

    dermoscopy = chosen("melanoma versus nevus in dermoscopy", "melanoma", "nevus")
    photographs = chosen("skin lesions in phone photographs", "basal cell carcinoma", "nevus")
    assert dermoscopy - photographs == {"dermoscopic"}
    assert photographs - dermoscopy == {"skin_colour", "skin_surface"}
    assert not chosen("carcinoma in breast ultrasound", "benign", "carcinoma") & (photographs - {"general"})
