"""A DICOM image as a viewer shows it."""

import io
from typing import Any, BinaryIO

import numpy as np
import pydicom
from pydicom import pixels
from pydicom.multival import MultiValue

from signsmith.cohort.deep_image import DeepImage, declared_bits
from signsmith.cohort.dicom_pixels import stored_values

_NUMBER_KINDS = ("", "Float", "DoubleFloat")  # as tags' names begin
# Its models must see an image as they did in training.
_UNREAD_IN_0_2 = (
    *("HighBit", "PixelPaddingValue", "PresentationLUTShape"),
    *("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"),
)
_PATIENT_TAGS = ("PatientID", "PatientName", "StudyInstanceUID")
_NATIVE_SYNTAXES: dict[
    object, pydicom.uid.UID
] = {  # by whether types are implicit, and whether the low byte comes first
    (True, True): pydicom.uid.ImplicitVRLittleEndian,
    (False, True): pydicom.uid.ExplicitVRLittleEndian,
    (False, False): pydicom.uid.ExplicitVRBigEndian,
}


def read_identity(file: BinaryIO) -> tuple[str, str]:
    """The patient and the institution."""
    tags = [*_PATIENT_TAGS, "InstitutionName"]
    dataset = _dataset(file, stop_before_pixels=True, specific_tags=tags)
    *patient, institution = (str(dataset.get(tag) or "").strip(" ^\0") for tag in tags)
    return next(filter(None, patient), ""), institution


def _dataset(file: BinaryIO, **options: Any) -> pydicom.FileDataset:
    """Old scanners leave out the preamble, or the whole header that names the transfer syntax."""
    start = file.read(132)
    file.seek(0)
    if start[:4] == b"DICM" != start[128:]:
        file = io.BytesIO(bytes(128) + file.read())
    dataset = pydicom.dcmread(file, force=True, **options)
    if not dataset.file_meta.get("TransferSyntaxUID"):
        dataset.file_meta.TransferSyntaxUID = _NATIVE_SYNTAXES[dataset.original_encoding]
    return dataset


def read_dicom(file: BinaryIO, max_pixels: int, by_brightest_pixel: bool) -> np.ndarray | DeepImage:
    """uint8 grey or RGB, where the file says how it is shown. Raises ValueError with the cause."""
    dataset = _dataset(file)
    if "Rows" not in dataset or not any(f"{kind}PixelData" in dataset for kind in _NUMBER_KINDS):
        raise ValueError("this DICOM file holds no image")
    if dataset.Rows * dataset.Columns > max_pixels:
        raise ValueError(f"it is over the limit of {max_pixels // 10**6} megapixels; reduce it")
    if int(dataset.get("NumberOfFrames") or 1) > 1:
        raise ValueError(f"it holds {dataset.NumberOfFrames} frames; export the one to classify as its own file")
    if by_brightest_pixel:
        for tag in _UNREAD_IN_0_2:
            dataset.pop(tag, None)
    _lift_functional_groups(dataset)
    stored, bits = stored_values(dataset), dataset.get("BitsStored") or 32
    if stored.shape[:2] != (dataset.Rows, dataset.Columns):
        raise ValueError("it holds more frames than it declares; export the one to classify as its own file")
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        palette = pixels.apply_color_lut(np.arange(2 ** min(bits, 16)), dataset)[:, :3]
        return _levels(palette / (255 if palette.max() < 256 else 65535))[stored]  # some keep 8 bits in 16
    if stored.ndim == 3:
        is_shown = bits <= 8 or by_brightest_pixel
        return _levels(stored / np.float32(2**bits - 1)) if is_shown else DeepImage(stored, declared_bits(bits))
    # Both at once are one inversion: the standard has the second repeat the first.
    is_inverted = dataset.PhotometricInterpretation == "MONOCHROME1" or dataset.get("PresentationLUTShape") == "INVERSE"
    values, padding = _rescaled(stored, dataset), _padding(stored, dataset)
    if (grey := _windowed(values, dataset)) is None:
        if values.dtype == np.uint8 and not (by_brightest_pixel and "RescaleSlope" in dataset):
            grey = values / np.float32(255)
        elif by_brightest_pixel:
            grey = _between(values, float(values.min()), float(values.max()) - float(values.min()))
        else:
            return DeepImage(values, declared_bits(bits) if values.dtype.kind == "u" else None, is_inverted, padding)
    levels = _levels(1 - grey if is_inverted else grey)
    return levels if padding is None else levels * ~padding


def _lift_functional_groups(dataset: pydicom.Dataset) -> None:
    """Enhanced files keep the rescale and the window in nested items, where a frame's own outrank the shared ones."""
    for groups in ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"):
        for group in (dataset.get(groups) or [])[:1]:
            for name in ("PixelValueTransformationSequence", "FrameVOILUTSequence"):
                for item in (group.get(name) or [])[:1]:
                    dataset.update(item)


def _padding(stored: np.ndarray, dataset: pydicom.Dataset) -> np.ndarray | None:
    for kind in _NUMBER_KINDS:
        if (value := dataset.get(f"{kind}PixelPaddingValue")) is not None:
            limit = dataset.get(f"{kind}PixelPaddingRangeLimit")
            ends = np.array([value, value if limit is None else limit])
            if not kind:  # signed files often write -2000 as 63536
                ends = ends.astype(np.int16 if stored.dtype.kind == "i" else np.uint16)
            return (stored >= ends.min()) & (stored <= ends.max())
    return None


def _rescaled(stored: np.ndarray, dataset: pydicom.Dataset) -> np.ndarray:
    if dataset.get("ModalityLUTSequence"):
        return pixels.apply_modality_lut(stored.astype(np.int32), dataset).astype(np.int32)
    slope, intercept = float(dataset.get("RescaleSlope") or 1), float(dataset.get("RescaleIntercept") or 0)
    return stored if (slope, intercept) == (1, 0) else stored.astype(float) * slope + intercept


def _windowed(values: np.ndarray, dataset: pydicom.Dataset) -> np.ndarray | None:
    """Grey from 0 to 1 by the file's first look-up table or window, if it has one."""
    if dataset.get("VOILUTSequence"):
        entries, first, bits = dataset.VOILUTSequence[0].LUTDescriptor
        table = pixels.apply_voi(first + np.arange(entries or 2**16), dataset)
        bits = min(bits, int(table.max()).bit_length() or bits)  # some devices declare the size of the word
        return np.clip(table / (2**bits - 1), 0, 1)[(values.round().astype(np.int32) - first).clip(0, len(table) - 1)]
    window = [dataset.get("WindowCenter"), dataset.get("WindowWidth")]
    centre, width = (value[0] if isinstance(value, MultiValue) else value for value in window)
    if centre in (None, "") or not width or width < 0:
        return None
    # Not pydicom's windowing: that leaves its output in a range which it does not report.
    if dataset.get("VOILUTFunction") == "SIGMOID":
        return (1 + np.tanh(2 * (values.astype(np.float32) - centre) / width)) / 2
    # The standard's linear window is for whole numbers, and would be negative if under 1.
    return _between(values, centre - width / 2, width - (dataset.get("VOILUTFunction") != "LINEAR_EXACT" and width > 1))


def _between(values: np.ndarray, low: float, span: float) -> np.ndarray:
    return np.clip((values.astype(np.float32) - low) / (span or 1), 0, 1)


def _levels(shares: np.ndarray) -> np.ndarray:
    return np.fmax(shares.astype(np.float32) * 255, 0).round().astype(np.uint8)
