import io

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support.image_files import png, saved, shown, tiff, tones

from signsmith.cohort.images import read_image
from signsmith.errors import InputError

DEPTHS = [("u2", 255), ("u2", 4095), (">u2", 65535), ("i2", 4095), ("i4", 65535), ("u4", 2**32 - 1)]


def ppm(values):
    return b"P%d 40 48 %d\n" % (values.ndim + 3, values.max()) + values.astype(">u2").tobytes()


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize("compression", [None, "lzw"])
@pytest.mark.parametrize(("dtype", "top"), [*DEPTHS, ("f2", 1), (">f4", 1), ("f4", 255), ("f8", 4095)])
def test_a_tiff_of_any_type_keeps_its_tones(dtype, top, compression, colour):
    image = read_image(tiff(tones(0, top, dtype, colour), compression=compression))
    assert np.array_equal(image, shown(tones(colour=colour)))


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize("top", [4095, 65535])
@pytest.mark.parametrize("write", [png, ppm, lambda values: imagecodecs.jpeg2k_encode(values, reversible=True)])
def test_other_formats_keep_their_low_byte(write, top, colour):
    assert np.array_equal(read_image(write(tones(0, top, "u2", colour))), shown(tones(colour=colour)))


def test_planes_and_alpha():
    colours, picture = tones(0, 4095, "u2", True), tones(colour=True)
    assert np.array_equal(read_image(tiff(np.moveaxis(colours, 2, 0), planarconfig="separate")), picture)
    alpha = np.full((48, 40), 65535, "u2")
    alpha[30:], picture[30:] = 0, 0
    for source in (png(layers := np.dstack([colours, alpha])), tiff(layers, extrasamples=["unassalpha"]), layers):
        assert np.array_equal(read_image(source), picture)
    assert np.array_equal(read_image(png(layers[..., [0, 3]])), shown(picture[..., 0]))
    assert np.array_equal(read_image(tiff(layers, extrasamples=["unspecified"])), tones(colour=True))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_deep_file_is_turned_as_an_ordinary_one_is(orientation):
    (exif := Image.Exif())[274] = orientation
    upright = read_image(saved(tones(), exif=exif))
    assert np.array_equal(read_image(saved(tones(0, 4095, "u2"), exif=exif)), upright)
    assert np.array_equal(read_image(tiff(tones(0, 4095, "u2"), extratags=[(274, "H", 1, orientation)])), upright)


@pytest.mark.parametrize(("dtype", "top"), [("u1", 255), ("u2", 4095), (">u2", 65535), ("f4", 1)])
def test_white_is_zero(dtype, top):
    assert np.array_equal(read_image(tiff(tones(0, top, dtype), photometric="miniswhite")), shown(255 - tones()))


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize("dimming", [1, 20])
@pytest.mark.parametrize("bits", [10, 12, 14])
def test_a_declared_depth_is_heeded_however_dim_the_image(bits, dimming, colour):
    picture = tones(colour=colour) // dimming
    values = (picture * ((2**bits - 1) / 255)).round().astype("u2")
    stretched = (values * (65535 / (2**bits - 1))).round().astype("u2")
    files = [png(each, bits) for each in (values << 16 - bits, stretched)]
    files += [imagecodecs.jpeg2k_encode(values, reversible=True, bitspersample=bits), tiff(values, bitspersample=bits)]
    assert [np.array_equal(read_image(file), shown(picture)) for file in files] == [True] * 4


def test_significant_bits_that_were_left_low():
    assert np.array_equal(read_image(png(tones(0, 1023, "u2"), 10)), shown(tones()))


@pytest.mark.parametrize("stretch", [1, 257])
def test_a_palette_of_either_depth(stretch):
    palette = np.array([np.arange(256), np.arange(256)[::-1], np.full(256, 9)], "u2")
    assert np.array_equal(
        read_image(tiff(tones(), photometric="palette", colormap=palette * stretch)), palette.T[tones()]
    )


def test_what_is_not_one_picture_is_refused():
    tifffile.imwrite(stack := io.BytesIO(), np.zeros((5, 9, 9)), photometric="minisblack")
    with pytest.raises(InputError, match="several frames"):
        read_image(stack.getvalue())
    with pytest.raises(InputError, match="neither grey nor RGB"):
        read_image(tiff(np.zeros((9, 9, 5), "u2"), photometric="minisblack", planarconfig="contig"))
    for content in (png(tones(0, 4095, "u2", True)), tiff(tones(0, 4095, "u2", True)), ppm(tones(0, 4095, "u2"))):
        with pytest.raises(InputError, match="Cannot read"):
            read_image(content[:-900])


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from([png, tiff]), st.lists(st.tuples(st.integers(0, 250), st.integers(0, 255)), max_size=3))
def test_damage_gives_an_image_or_an_input_error(write, changes):
    content = bytearray(write(tones(0, 4095, "u2", True)))
    for position, value in changes:
        content[position] = value
    try:
        assert read_image(bytes(content)).shape[2] == 3
    except InputError as error:
        assert "Cannot read the image" in str(error)
