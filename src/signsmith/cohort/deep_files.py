"""The stored values of TIFF, PNG, JPEG 2000 and PPM files of over 8 bits, which Pillow cuts short or misreads."""

from typing import Any, BinaryIO

import numpy as np
from PIL import ExifTags, Image
from PIL.ImageFile import ImageFile

from signsmith.cohort.deep_image import DeepImage, declared_bits, shifted_down

TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
SEVERAL_FRAMES = "it holds several frames; save the one to classify as its own file"
_HEADER_BYTES = 1 << 16
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = range(3)


def read_deep(file: BinaryIO, image: ImageFile) -> DeepImage | None:
    """None for an ordinary picture. `image` is the file, opened and not yet loaded."""
    if image.format == "TIFF":
        tags = image.tag_v2  # type: ignore[attr-defined]
        is_deep = max(tags.get(ExifTags.Base.BitsPerSample, (1,))) > 8 or 2 in tags.get(ExifTags.Base.SampleFormat, ())
        is_direct = tags.get(ExifTags.Base.PhotometricInterpretation, _BLACK_IS_ZERO) <= _RGB
        return read_tiff(file, image.width * image.height) if is_deep and is_direct else None
    if (read := {"PNG": _png, "JPEG2000": _jpeg_2000, "PPM": _ppm}.get(image.format or "")) is None:
        return None
    if (found := read(file, image)) is None:
        return None
    values, bits = found
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    return deep_image(_upright(values, orientation), bits=declared_bits(bits), profile=image.info.get("icc_profile"))


def read_tiff(file: BinaryIO, max_pixels: int) -> DeepImage:
    import tifffile

    file.seek(0)
    with tifffile.TiffFile(file, name="image") as tiff:
        page = tiff.pages.first
        if page.imagewidth * page.imagelength > max_pixels:
            raise Image.DecompressionBombError
        if page.imagedepth > 1 or (len(tiff.pages) > 1 and tiff.pages[1].shape == page.shape):
            raise ValueError(SEVERAL_FRAMES)
        channels = (3 if page.photometric == _RGB else 1) + bool({1, 2} & set(page.extrasamples))  # kinds of alpha
        if page.photometric > _RGB or page.samplesperpixel > (4 if page.photometric == _RGB else channels):
            raise ValueError("its channels are neither grey nor RGB; save it as one of those")
        values = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        values = np.moveaxis(values, 0, -1).reshape(page.imagelength, page.imagewidth, -1)[..., :channels]
        if values.dtype.kind not in "iuf":
            raise ValueError(f"its pixels are of the type {values.dtype}; save it as grey or RGB")
        return deep_image(
            _upright(values, page.tags.valueof("Orientation", 1)),
            bits=declared_bits(page.bitspersample) if values.dtype.kind == "u" else None,
            is_inverted="PhotometricInterpretation" in page.tags and page.photometric == _WHITE_IS_ZERO,
            profile=page.iccprofile,
        )


def deep_image(values: np.ndarray, **facts: Any) -> DeepImage:
    """From grey or RGB, with or without alpha."""
    values, alpha = np.atleast_3d(values), None
    if values.shape[2] in (2, 4):
        values, alpha = values[..., :-1], values[..., -1]
    return DeepImage(values[..., 0] if values.shape[2] == 1 else values, alpha=alpha, **facts)


def _start(file: BinaryIO, size: int = -1) -> bytes:
    file.seek(0)
    return file.read(size)


def _png(file: BinaryIO, image: ImageFile) -> tuple[np.ndarray, int] | None:
    if _start(file, 25)[24] != 16:
        return None
    import imagecodecs

    content = _start(file)
    values = np.asarray(image) if image.mode.startswith("I") else imagecodecs.png_decode(content)
    position, bits = 8, 16
    while (chunk := content[position + 4 : position + 8]) not in (b"IDAT", b""):
        bits = content[position + 8] if chunk == b"sBIT" else bits
        position += 12 + int.from_bytes(content[position : position + 4])
    return (shifted_down(values, bits, 16 - bits), bits) if 0 < bits < 16 else (values, 16)


def _jpeg_2000(file: BinaryIO, image: ImageFile) -> tuple[np.ndarray, int] | None:
    sizes = _start(file, _HEADER_BYTES).partition(b"\xff\x4f\xff\x51")[2]
    if len(sizes) < 39 or (bits := sizes[38] % 128 + 1) <= 8:
        return None
    import imagecodecs

    values = imagecodecs.jpeg2k_decode(_start(file))
    return values, bits if values.dtype.kind == "u" else 16


def _ppm(file: BinaryIO, image: ImageFile) -> tuple[np.ndarray, int] | None:
    tile = image.tile[0]  # Pillow stretches the values, unless they are whole bytes or words of grey
    if not (tile.codec_name == "ppm" and isinstance(tile.args, tuple) and tile.args[-1] > 255):
        return None
    bands, content = len(image.getbands()), _start(file)[tile.offset :]
    values = np.frombuffer(content, ">u2", image.width * image.height * bands)
    return values.reshape(image.height, image.width, bands), tile.args[-1].bit_length()


def _upright(values: np.ndarray, orientation: int) -> np.ndarray:
    """By EXIF's numbers."""
    values = values.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else values
    return values[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]
