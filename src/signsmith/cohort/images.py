"""Image files as clinics save them, read into plain sRGB pixels."""

import io
import logging
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from signsmith.cohort.deep_files import SEVERAL_FRAMES, TIFF_STARTS, deep_image, read_deep, read_tiff
from signsmith.cohort.deep_image import DeepImage, Extent
from signsmith.cohort.scale import OFF_SCALE, Scale, range_by_brightest_pixel
from signsmith.errors import InputError

LONGEST_SIDE = 512
MAX_PIXELS = 80_000_000
MAX_FILE_BYTES = 512 * 2**20

# Pillow's other formats include ones that start outside programs.
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "HEIF", "AVIF", "JPEG2000", "PPM")
_PICTURE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".heic", ".heif", ".avif"}
    | {".jp2", ".ppm", ".pgm"}
)
SUFFIXES = _PICTURE_SUFFIXES | {".dcm", ".dicom", ".dic", ".ima"}
# With no preamble, a DICOM file starts with an early tag of group 2 or 8, and then its type or a short length.
_BARE_DICOM = re.compile(rb"(DICM)?([\x02\x08]\0[\0-\x20]\0|\0\x08\0[\0-\x20])(UL|OB|UI|CS|SH|DA|TM|[\0-\x40]\0\0\0)")
_CLUTTER = frozenset({"__macosx", "thumbs.db", "desktop.ini", "dicomdir", "@eadir", "$recycle.bin"})
_P3_PRIMARIES = 12  # in ITU-T H.273, which a HEIC file may cite instead of holding a profile
_P3_TO_SRGB = np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0982]])

pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


class Decoded(NamedTuple):
    pixels: np.ndarray
    digest: str = ""  # a deep image's; any other is known by its pixels
    extent: Extent | None = None  # a deep image's
    source: Path | np.ndarray | None = None  # a deep image's, to read it again on another scale


def read_image(source: Path | bytes | np.ndarray, scale: Scale | None = None) -> np.ndarray:
    """Upright sRGB pixels, uint8 of shape (height, width, 3), at most 512 on the longest side and not padded.

    From a file, or a grey, RGB or RGBA array of any numeric type. `scale` is that of the model that will see them.
    """
    image = decode(source, scale or Scale())
    if scale and image.extent and not scale.holds(image.extent) and scale.range_of(image.extent)[1] > 255:
        _say_once(f"Images of over 8 bits {OFF_SCALE if scale.range else f'are read {scale.in_words()}'}.")
    return image.pixels


def decode(source: Path | bytes | np.ndarray, scale: Scale) -> Decoded:
    if not isinstance(source, Path | str | bytes):
        return _shown(_from_array(np.asarray(source), scale), scale, source)
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
            return _shown(_from_file(file, scale), scale, source)
    except UnidentifiedImageError:
        cause = "it is damaged, or not an 8-bit JPEG, a PNG, TIFF, HEIC, DICOM or other supported image"
    except Image.DecompressionBombError:
        cause = f"it is over the limit of {MAX_PIXELS // 10**6} megapixels; reduce it"
    except Exception as error:  # decoders raise almost any type on a damaged file
        cause = getattr(error, "strerror", None) or " ".join(str(error).split()) or type(error).__name__
    raise InputError(f"Cannot read {'the image' if isinstance(source, bytes) else source}: {cause.rstrip('.')}.")


def find_images(paths: Iterable[Path]) -> list[Path]:
    """The named files, and the images anywhere under the named folders, sorted."""
    found: set[Path] = set()
    for path in map(Path, paths):
        if path.is_dir():
            found.update(filter(is_image, files_under(path)))
        elif not path.exists():
            raise InputError(f"There is no file or folder {path}.")
        elif not _is_clutter(path.name):
            found.add(path)
    return sorted(found)


def files_under(folder: Path, parents: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Every file but hidden ones and those that operating systems leave behind. Links are followed, loops are not."""
    real = folder.resolve()
    if real in parents:
        return
    try:
        entries = [entry for entry in os.scandir(folder) if not _is_clutter(entry.name)]
    except OSError as error:
        raise InputError(f"Cannot list the folder {folder}: {error.strerror}.") from None
    for entry in entries:
        if entry.is_dir():
            yield from files_under(folder / entry.name, parents | {real})
        else:
            yield folder / entry.name


def is_image(path: Path) -> bool:
    """By its suffix or, as scanners give DICOM files any or none, by its content."""
    if path.suffix.lower() in SUFFIXES:
        return True
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return _is_dicom(file)


def identity_of(path: Path) -> tuple[str, str]:
    """The patient and the institution that a DICOM file's header names. Empty where it names none, or is not DICOM."""
    if path.suffix.lower() not in _PICTURE_SUFFIXES and path.is_file():
        with suppress(Exception), path.open("rb") as file:  # reading its image says what is wrong with it
            if _is_dicom(file):
                from signsmith.cohort.dicom import read_identity

                return read_identity(file)
    return "", ""


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _CLUTTER


def _is_dicom(file: BinaryIO) -> bool:
    file.seek(0)
    start = file.read(132)
    file.seek(0)
    return start[128:] == b"DICM" or bool(_BARE_DICOM.match(start))


@cache
def _say_once(note: str) -> None:
    logging.getLogger("signsmith").warning(note)


def _from_array(array: np.ndarray, scale: Scale) -> Image.Image | DeepImage:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)) or not array.size or array.dtype.kind not in "buif":
        raise InputError(
            f"An image must be numbers of shape (height, width) or (height, width, 3), not {array.dtype} {array.shape}."
        )
    if array.dtype in (np.uint8, bool):
        return Image.fromarray(array * np.uint8(255) if array.dtype == bool else array)
    return DeepImage(array) if scale.by_brightest_pixel else deep_image(array)


def _from_file(file: BinaryIO, scale: Scale) -> Image.Image | DeepImage:
    if file.seek(0, os.SEEK_END) > MAX_FILE_BYTES:
        raise ValueError(f"it is over the limit of {MAX_FILE_BYTES // 2**20} MB; reduce it")
    if _is_dicom(file):
        from signsmith.cohort.dicom import read_dicom

        found = read_dicom(file, MAX_PIXELS, scale.by_brightest_pixel)
        return found if isinstance(found, DeepImage) else Image.fromarray(found)
    try:
        image = Image.open(file, formats=FORMATS)
    except UnidentifiedImageError:
        file.seek(0)
        if file.read(4) not in TIFF_STARTS:
            raise
        return read_tiff(file, MAX_PIXELS)
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    _require_one_frame(image)
    if not scale.by_brightest_pixel and (deep := read_deep(file, image)):
        return deep
    width, height = _reduced(image.size)
    image.draft(None, (2 * width, 2 * height))  # JPEG alone: decode at a fraction of the size, with detail to spare
    image.load()
    if image.format == "TIFF" and image.mode == "P" and max(colours := image.getexif()[ExifTags.Base.ColorMap]) < 256:
        image.putpalette(bytes(colours), "RGB;L")  # 8-bit colours in 16-bit entries, which Pillow makes black
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):
        return DeepImage(np.asarray(image), profile=image.info.get("icc_profile"))
    return image


def _shown(image: Image.Image | DeepImage, scale: Scale, source: Path | bytes | np.ndarray) -> Decoded:
    if not isinstance(image, DeepImage):
        return Decoded(_plain(image))
    ends = range_by_brightest_pixel(image) if scale.by_brightest_pixel else scale.range_of(image.extent)
    picture = Image.fromarray(image.eight_bits(*ends))
    if image.alpha is not None:
        alpha = DeepImage(image.alpha)
        picture.putalpha(Image.fromarray(alpha.eight_bits(*range_by_brightest_pixel(alpha))))
    picture.info["icc_profile"] = image.profile
    digest = "" if scale.by_brightest_pixel else image.digest
    return Decoded(_plain(picture), digest, image.extent, None if isinstance(source, bytes) else source)


def _require_one_frame(image: Image.Image) -> None:
    """Further pictures in a phone's file, or smaller ones in any, are previews. Others would be lost unseen."""
    if image.format in ("MPO", "HEIF") or not getattr(image, "is_animated", False):
        return
    size = image.size
    image.seek(1)
    if image.size == size:
        raise ValueError(SEVERAL_FRAMES)
    image.seek(0)


def _reduced(size: tuple[int, int]) -> tuple[int, int]:
    longest = max(size)
    width, height = (max(1, round(side / longest * min(longest, LONGEST_SIDE))) for side in size)
    return width, height


def _plain(image: Image.Image) -> np.ndarray:
    info = image.info
    if image.has_transparency_data:  # what is see-through becomes black, like padding
        layer = image.convert("RGBA")
        image = Image.new("RGB", image.size)
        image.paste(layer, mask=layer)
    elif image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("RGB")
    if max(image.size) > LONGEST_SIDE:
        image = image.resize(_reduced(image.size), Image.Resampling.BICUBIC, reducing_gap=4)
    if info.get("icc_profile") and (transform := _to_srgb(info["icc_profile"], image.mode)):
        image = transform.apply(image)
    pixels = np.array(image if image.mode == "RGB" else image.convert("RGB"))
    if info.get("nclx_profile", {}).get("color_primaries") == _P3_PRIMARIES and not info.get("icc_profile"):
        return _from_display_p3(pixels)
    return pixels


@lru_cache(maxsize=16)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None where the profile is broken or meant for another mode: viewers then ignore it too."""
    try:
        return ImageCms.buildTransform(
            io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB", flags=ImageCms.Flags.NOCACHE
        )  # without its cache, threads can share a transform
    except ImageCms.PyCMSError:
        return None


def _from_display_p3(pixels: np.ndarray) -> np.ndarray:
    levels = np.arange(256) / 255
    light = np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    return np.interp(light[pixels] @ _P3_TO_SRGB.T, light, np.arange(256)).round().astype(np.uint8)
