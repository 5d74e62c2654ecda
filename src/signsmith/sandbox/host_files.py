"""The files of this machine that a sandbox's Python needs: the interpreter, the libraries, and what they load."""

import os
import re
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from importlib import metadata
from pathlib import Path

THIS_PYTHON = Path(sys.executable).resolve()
UNUSED_FOLDERS = {"site-packages", "dist-packages", "test", "idlelib", "tkinter", "ensurepip", "lib2to3"}
UNUSED_PARTS = {("torch", "include"), ("torch", "test")}
# No file lists what is loaded by name while running, such as libseccomp and a BLAS's kernels, so this is watched.
LOADS_BY_NAME = """
import ctypes, sys
sys.path += sys.argv[1:]
ctypes.CDLL("libseccomp.so.2")
import numpy
numpy.linalg.svd(numpy.exp(numpy.ones((200, 200))) @ numpy.eye(200))
"""


def python_files() -> Iterator[Path]:
    yield THIS_PYTHON
    if (settings := THIS_PYTHON.parent.parent / "pyvenv.cfg").is_file():  # where a copied interpreter came from
        yield settings
    extensions = [Path(folder) for folder in sys.path if folder.endswith("lib-dynload")]  # may be apart, in lib64
    for entry in (*Path(sysconfig.get_path("stdlib")).iterdir(), *extensions):
        if entry.name not in UNUSED_FOLDERS and not entry.name.startswith("config-"):
            yield from (path for path in (entry, *entry.rglob("*")) if path.is_file() and ".opt-" not in path.name)


def distribution_files(names: Iterable[str]) -> Iterator[Path]:
    for name in names:
        for file in metadata.files(name) or ():
            path = Path(str(file.locate()))
            if not {"..", "tests"} & set(file.parts) and file.parts[:2] not in UNUSED_PARTS and path.is_file():
                yield path
                if path.suffix == ".py":
                    yield from path.parent.glob(f"__pycache__/{path.stem}.*.pyc")


def linked_objects(files: Iterable[Path]) -> set[Path]:
    """The shared objects that these are linked to, spelt as the loader spells them: `..` and links included."""
    binaries = [str(path) for path in files if ".so" in path.name or path == THIS_PYTHON]
    listed = _loader_output(["ldd", *binaries])
    if "not found" in listed:  # an extension also inherits the interpreter's RPATH, of which ldd knows nothing
        listed += _loader_output(["ldd", *binaries], LD_LIBRARY_PATH=f"{sys.base_prefix}/lib")
    return set(map(Path, re.findall(r"^\t(?:\S+ => )?(/.*) \(0x", listed, re.MULTILINE)))


def objects_loaded_by_name(library_folders: Sequence[str], environment: dict[str, str]) -> set[Path]:
    """`environment` is the sandbox's, since it chooses among them."""
    command = [str(THIS_PYTHON), "-S", "-B", "-P", "-c", LOADS_BY_NAME, *library_folders]
    trace = _loader_output(command, **environment, LD_DEBUG="libs")
    return set(map(Path, re.findall(r"calling init: (/.*)", trace)))


def linker_folders() -> list[str]:
    """Some builds of Python, such as a cluster's modules, find their libraries only through this variable."""
    return [folder for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":") if folder.startswith("/")]


def with_their_routes(files: Iterable[Path]) -> set[Path]:
    """Every folder and link that is passed in opening these files, and the files, each at its real place.

    In a copy of just these, with links kept as links, each path leads where it does here. Tidying paths would not do:
    `link/../lib` is not `lib`.
    """
    real: dict[Path, Path] = {Path("/"): Path("/")}
    passed: set[Path] = set()

    def follow(path: Path) -> Path:
        if path not in real:
            folder = follow(path.parent)
            entry = folder.parent if path.name == ".." else folder / path.name
            passed.add(entry)
            real[path] = follow(folder / entry.readlink()) if entry.is_symlink() else entry
        return real[path]

    for file in filter(Path.exists, files):
        follow(Path("/", *file.absolute().parts[1:]))
    return passed - {Path("/")}


def _loader_output(command: list[str], **variables: str) -> str:
    environment = {"PATH": os.environ.get("PATH", os.defpath), "LD_LIBRARY_PATH": ":".join(linker_folders())}
    done = subprocess.run(command, capture_output=True, env=environment | variables, cwd="/", check=False)
    return os.fsdecode(done.stdout + done.stderr)
