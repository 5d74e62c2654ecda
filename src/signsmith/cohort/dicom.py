"""A DICOM image as a viewer shows it."""

import io
from typing import Any, BinaryIO

import numpy as np
import pydicom
from pydicom import pixels
from pydicom.multival import MultiValue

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


def read_dicom(file: BinaryIO, max_pixels: int) -> np.ndarray:
    """Grey or RGB, either uint8 or floats from 0 to 1. Raises ValueError with the cause."""
    dataset = _dataset(file)
    if "PixelData" not in dataset:
        raise ValueError("this DICOM file holds no image")
    if dataset.Rows * dataset.Columns > max_pixels:
        raise ValueError(f"it is over the limit of {max_pixels // 10**6} megapixels; reduce it")
    if int(dataset.get("NumberOfFrames") or 1) > 1:
        raise ValueError(f"it holds {dataset.NumberOfFrames} frames; export the one to classify as its own file")
    syntax = dataset.file_meta.TransferSyntaxUID
    if not pixels.get_decoder(syntax).is_available:
        raise ValueError(f"it is compressed as {syntax.name}; export it uncompressed, or pip install python-gdcm")
    stored = dataset.pixel_array  # pydicom turns YBR into RGB
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        colours = pixels.apply_color_lut(stored, dataset)[..., :3]
        return colours if colours.max() < 256 else colours / 65535  # some devices put 8-bit colours in 16-bit entries
    if stored.ndim == 3:
        return stored / np.float32(2**dataset.BitsStored - 1)
    grey = _windowed(pixels.apply_modality_lut(stored, dataset), dataset)
    return 1 - grey if dataset.PhotometricInterpretation == "MONOCHROME1" else grey


def _windowed(values: np.ndarray, dataset: pydicom.Dataset) -> np.ndarray:
    """Grey from 0 to 1 by the file's first look-up table or window, or else by its own range."""
    if dataset.get("VOILUTSequence"):
        bits = dataset.VOILUTSequence[0].LUTDescriptor[2]
        return np.clip(pixels.apply_voi(values.round().astype(np.int32), dataset) / (2**bits - 1), 0, 1)
    window = [dataset.get("WindowCenter"), dataset.get("WindowWidth")]
    centre, width = (value[0] if isinstance(value, MultiValue) else value for value in window)
    # Not pydicom's windowing: that leaves its output in a range which it does not report.
    if centre is not None and width:
        if dataset.get("VOILUTFunction") == "SIGMOID":
            return (1 + np.tanh(2 * (values.astype(np.float32) - centre) / width)) / 2
        low, span = centre - width / 2, width - (dataset.get("VOILUTFunction") != "LINEAR_EXACT")
    elif values.dtype == np.uint8:
        low, span = 0, 255
    else:
        low, span = float(values.min()), float(values.max()) - float(values.min())
    return np.clip((values.astype(np.float32) - low) / (span or 1), 0, 1)
