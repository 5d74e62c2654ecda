"""The container of every model: a zip of a JSON manifest, NumPy arrays and source text. Nothing in it is a pickle."""

import io
import math
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from signsmith.destinations import Destination
from signsmith.errors import InputError

MAX_UNPACKED_BYTES = 1 << 30
MAX_TEXT_BYTES = 32 << 20
MAX_MEMBERS = 50_000
EARLIER_MODEL = rb"(?s)PK\x03\x04.{26}manifest\.json.*(toolkit|arrays)/"  # the members' names, as they are written


@dataclass(frozen=True)
class ModelFile:
    manifest: bytes
    arrays: dict[str, np.ndarray]
    toolkit: dict[str, str]

    def write(self, path: Path) -> None:
        """The same model gives the same bytes."""
        members = {"manifest.json": self.manifest} | {
            f"toolkit/{name}": text.encode() for name, text in self.toolkit.items()
        }
        halves = {f"arrays/{name}.npy" for name, array in self.arrays.items() if array.dtype == np.float16}
        for name, array in self.arrays.items():
            np.save(content := io.BytesIO(), array, allow_pickle=False)
            members[f"arrays/{name}.npy"] = content.getvalue()
        with zipfile.ZipFile(whole := io.BytesIO(), "w") as archive:
            for name, member in members.items():
                method = zipfile.ZIP_STORED if name in halves else zipfile.ZIP_DEFLATED  # weights hardly shrink
                archive.writestr(zipfile.ZipInfo(name), member, method, 1)
        Destination(path, EARLIER_MODEL).write(whole.getvalue())


def read_model_file(path: Path) -> ModelFile:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            text = sum(member.file_size for member in members if not member.filename.startswith("arrays/"))
            whole = sum(member.file_size for member in members)
            room = max(MAX_UNPACKED_BYTES, 2 * path.stat().st_size)  # weights do not shrink, as a bomb does
            if len(members) > MAX_MEMBERS or text > MAX_TEXT_BYTES or whole > room:
                raise ValueError(
                    "it is larger than the limits of 1 GiB unpacked (or twice its own size), 32 MiB of text "
                    "and 50,000 members"
                )
            if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
                raise ValueError("it is compressed in a way that signsmith does not write")

            def read(name: str) -> bytes:
                with archive.open(name) as member:
                    return member.read(archive.getinfo(name).file_size)  # no more than it declared

            def under(folder: str) -> dict[str, bytes]:
                return {name.removeprefix(folder): read(name) for name in archive.namelist() if name.startswith(folder)}

            return ModelFile(
                manifest=read("manifest.json"),
                arrays={name.removesuffix(".npy"): _array(content) for name, content in under("arrays/").items()},
                toolkit={name: content.decode() for name, content in under("toolkit/").items()},
            )
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}.") from None
    except (
        zipfile.BadZipFile,
        zlib.error,
        KeyError,
        ValueError,
        EOFError,
        OSError,
        RuntimeError,
        SyntaxError,
    ) as error:
        raise InputError(f"{path} is not a whole signsmith model: {error}.") from None


def _array(content: bytes) -> np.ndarray:
    """Unlike `np.load`, this allocates nothing on the header's word."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in "iuf" or math.prod(shape) * dtype.itemsize != len(content) - stream.tell():
        raise ValueError("an array is not plain numbers of the size that it declares")
    return np.frombuffer(content, dtype, offset=stream.tell()).reshape(shape, order="F" if is_fortran else "C")
