"""Fast, deterministic image primitives for programs.

This package travels as source text into the sandbox and into model files, so it imports only NumPy, OpenCV and Pillow,
and its own modules by relative name.
"""

# ruff: noqa: F401

from .artefacts import glare_mask, hair_mask, ink_mask, paint_over
from .border import border_profiles, notch_depths, radial_profile
from .colour import colour_distance, colour_share, median_colour, optical_density, to_lab
from .constancy import illumination, match_colour
from .declaration import shared, sign
from .field import field_of_view, padded
from .regions import (
    as_bytes,
    centroid,
    correlation_in,
    fill_holes,
    grow,
    label_parts,
    largest_part,
    mean_in,
    part_areas,
    percentile_in,
    ratio,
    sample_in,
    signed_depth,
    spread_in,
)
from .scan import edge_share, erase_marks, mass, segment_scan, slopes, streakiness, structures, tissue
from .scene import Scene
from .segmentation import central_part, otsu, segment_lesion
from .shape import axes, circularity, mirror_asymmetry, outline, radius, solidity, upright
from .texture import alignment, band_pass, blur, entropy, gradient, spots_and_lines

__all__ = sorted(name for name, value in globals().items() if callable(value))
