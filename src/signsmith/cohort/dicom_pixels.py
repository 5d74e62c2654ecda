"""A DICOM file's stored values, however they are compressed."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pydicom
from pydicom import encaps, pixels, uid

from signsmith.cohort.deep_image import shifted_down

_END_OF_IMAGE = b"\xff\xd9"


def stored_values(dataset: pydicom.Dataset) -> np.ndarray:
    """Grey, RGB or a palette's indexes. Raises ValueError with the cause."""
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax in uid.UncompressedTransferSyntaxes or syntax == uid.RLELossless:
        bits, top = dataset.get("BitsStored") or 0, (dataset.get("HighBit") or 0) + 1
        if 0 < bits < top <= dataset.BitsAllocated:  # pydicom would keep the lowest bits
            return shifted_down(pixels.pixel_array(dataset, bits_stored=top), bits, top - bits)
        return pixels.pixel_array(dataset)
    # By name, because decoders round differently: whatever else is installed must not change an image.
    with suppress(RuntimeError, ValueError, NotImplementedError):
        return pixels.pixel_array(dataset, decoding_plugin="pillow")
    values = _decompressed(dataset, syntax)
    colours = dataset.PhotometricInterpretation
    dataset.PhotometricInterpretation = {"YBR_FULL_422": "YBR_FULL", "YBR_ICT": "RGB", "YBR_RCT": "RGB"}.get(
        colours, colours
    )
    dataset.BitsAllocated, dataset.PlanarConfiguration = 8 * values.itemsize, 0
    dataset.BitsStored = min(dataset.BitsStored, dataset.BitsAllocated)
    dataset.PixelData, dataset.file_meta.TransferSyntaxUID = values.tobytes(), uid.ExplicitVRLittleEndian
    return pixels.pixel_array(dataset)  # which sees to the sign and the colours


def _decompressed(dataset: pydicom.Dataset, syntax: uid.UID) -> np.ndarray:
    import imagecodecs

    decode: Callable[..., np.ndarray]
    options = {}
    if syntax in uid.JPEGTransferSyntaxes:
        decode = imagecodecs.jpeg8_decode  # 12-bit and lossless too
        options = {"colorspace": "RGB", "outcolorspace": "RGB"} if dataset.SamplesPerPixel == 3 else {}  # unconverted
    elif syntax in uid.JPEGLSTransferSyntaxes:
        decode = imagecodecs.jpegls_decode
    elif syntax in uid.JPEG2000TransferSyntaxes:
        decode = imagecodecs.jpeg2k_decode
    else:
        raise ValueError(f"it is compressed as {syntax.name}, which signsmith cannot decode; export it uncompressed")
    shape = (dataset.Rows, dataset.Columns, 3)[: 2 + (dataset.SamplesPerPixel == 3)]
    frame = next(encaps.generate_frames(dataset.PixelData, number_of_frames=1))
    if (
        syntax in uid.JPEG2000TransferSyntaxes or _END_OF_IMAGE in frame[len(frame) // 2 :]
    ):  # or libjpeg would fill in the rest
        for dtype in ("u2", "u1", "i2", "i1"):  # into an array of the header's size, which is within the limit
            with suppress(RuntimeError, ValueError):
                return decode(frame, out=np.zeros(shape, dtype), **options)
    raise ValueError(f"its pixels, compressed as {syntax.name}, are damaged; export it again, or uncompressed")
