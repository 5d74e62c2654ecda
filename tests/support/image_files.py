"""The bytes of image files."""

import io
import zlib

import imagecodecs
import numpy as np
import pydicom
import tifffile
from PIL import Image


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(file, kind, **options)
    return file.getvalue()


def dicom(array, interpretation="MONOCHROME2", bits=12, **tags):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    dataset.set_pixel_data(array, interpretation, bits)
    dataset.update(tags)
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


def tiff(array, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, array, **{"photometric": "rgb" if array.ndim == 3 else "minisblack"} | options)
    return file.getvalue()


def png(array, significant=None):
    content = imagecodecs.png_encode(np.ascontiguousarray(array))
    if significant is None:
        return content
    chunk = b"sBIT" + bytes([significant] * np.atleast_3d(array).shape[2])
    return content[:33] + (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) + content[33:]


def tones(seed=0, top=255, dtype=np.uint8, colour=False):
    """A textured picture of nearly every level, stored so that white is `top`."""
    random = np.random.default_rng(seed)
    levels = np.linspace(0, 235, 48)[:, None, None] + random.integers(0, 21, (48, 40, 3))
    values = (levels if colour else levels[..., 0]) * (top / 255)
    return (values if np.dtype(dtype).kind == "f" else values.round()).astype(dtype)


def shown(picture):
    """As `read_image` should give an 8-bit picture."""
    return picture if picture.ndim == 3 else np.dstack([picture] * 3)
