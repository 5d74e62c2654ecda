"""What a sandbox back end provides, and what every back end runs."""

import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata, resources
from pathlib import Path
from typing import Protocol

from signsmith.errors import InputError
from signsmith.programs.static_checks import TOOLKIT

# One thread a worker keeps results the same on any machine. Keeping freed memory saves a page fault on every array.
ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_THREADING_LAYER": "SEQUENTIAL",  # conda's MKL would start OpenMP, which aborts in a confined process
    "OPENCV_FOR_THREADS_NUM": "1",
    "OPENCV_OPENCL_RUNTIME": "disabled",
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # huge pages, since each image's process starts on fresh memory
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
}
LIBRARIES = ("numpy", "scipy", "opencv-python-headless", "scikit-image", "pillow")
ANSWER_SECONDS = 120  # beyond a program's own limit, which the supervisor enforces; silence this long means it is dead

_INSIDE = resources.files("signsmith.sandbox") / "inside"


class Unavailable(InputError):
    """This kind of sandbox cannot be had on this machine."""


class BrokenSandbox(Unavailable):
    """It should work here and does not, so the user is told even where another kind takes its place."""


@dataclass(frozen=True)
class Profile:
    """What a sandbox is equipped with: either for generated programs, or for training."""

    libraries: tuple[str, ...]
    distributions: tuple[str, ...]  # the libraries, with what they import in turn
    sources: dict[str, str]  # the product's modules that run inside
    supervisor: str  # the inside module whose `serve` is started
    environment: dict[str, str]
    readable: tuple[str, ...] = ()  # besides code
    gpu: bool = False


class Channel(Protocol):
    """The standard input and output of a started sandbox."""

    def send(self, data: bytes) -> None: ...

    def read(self, size: int, seconds: float) -> bytes:
        """Up to `size` bytes; none once the sandbox has ended."""

    def close(self) -> str:
        """End the sandbox and all that is in it. Returns what its supervisor wrote to standard error."""


class Backend(Protocol):
    kind: str

    def start(self) -> Channel:
        """A new sandbox that has been sent its `setup_line`."""


def command(python: str = sys.executable) -> list[str]:
    return [python, "-S", "-B", "-P", "-c", (_INSIDE / "bootstrap.py").read_text(encoding="utf-8")]


def inside_sources(*names: str) -> dict[str, str]:
    return {f"signsmith.sandbox.inside.{name}": (_INSIDE / f"{name}.py").read_text("utf-8") for name in names}


def toolkit_modules(toolkit: dict[str, str]) -> dict[str, str]:
    return {f"{TOOLKIT}.{name.removesuffix('.py')}": text for name, text in toolkit.items()}


def program_profile(toolkit: dict[str, str]) -> Profile:
    """The supervisor imports `toolkit` once for all its jobs, so that must be the installed one, or empty."""
    return Profile(
        libraries=LIBRARIES,
        distributions=(*LIBRARIES, "imageio", "lazy-loader", "networkx", "packaging", "tifffile"),
        sources=inside_sources("child", "confinement", "frames", "runner", "supervisor") | toolkit_modules(toolkit),
        supervisor="supervisor",
        environment=ENVIRONMENT,
    )


def setup_line(
    profile: Profile, libraries: Sequence[str], readable: Sequence[str], devices: Sequence[str] = ()
) -> bytes:
    """What `bootstrap` reads: where the libraries are, and the only paths that may be read (any, if none)."""
    setup = {"sources": profile.sources, "supervisor": profile.supervisor, "libraries": libraries}
    return json.dumps(setup | {"readable": readable, "devices": devices}).encode() + b"\n"


def library_folders(distributions: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(str(metadata.distribution(name).locate_file("")) for name in distributions))


def linked_packages(folders: Sequence[str]) -> list[str]:
    """Where the packages of these folders really lie, if they were installed as links, as uv and Spack can do."""
    records = (path for folder in folders for path in Path(folder).glob("*.dist-info/METADATA"))
    places = {record.resolve() for record in records}
    return sorted({str(each.parents[1]) for each in places if each.parent.suffix == ".dist-info"} - set(folders))


def library_versions(libraries: Sequence[str] = LIBRARIES) -> dict[str, str]:
    return {name: metadata.version(name) for name in libraries}
