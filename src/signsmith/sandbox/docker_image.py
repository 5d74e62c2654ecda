"""Builds the sandbox's image: Python and the approved libraries, and nothing of the user's."""

import io
import json
import sys
import tarfile
import tempfile
import uuid
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import docker
from docker.errors import DockerException
from filelock import FileLock

from signsmith.failed_writes import ANOTHER_TEMPORARY_FOLDER, writing
from signsmith.sandbox import host_files
from signsmith.sandbox.backend import BrokenSandbox, Profile, library_folders, library_versions
from signsmith.storage import canonical_json, home_folder, sha256

REPOSITORY = "signsmith-sandbox"
RECIPE_VERSION = 2
FROM_THIS_MACHINE = sys.platform == "linux"
LINES_SHOWN = 20  # the last of a failed build's output


def python_and_libraries(profile: Profile) -> tuple[str, list[str]]:
    """Where the image keeps its interpreter and its packages."""
    if FROM_THIS_MACHINE:
        return str(host_files.THIS_PYTHON), library_folders([*profile.distributions, "pyseccomp"])
    return "/usr/local/bin/python", ["/libraries"]


def image_name(profile: Profile) -> str:
    contents = [RECIPE_VERSION, sys.version, library_versions(profile.libraries), python_and_libraries(profile)]
    return f"{REPOSITORY}:{sha256(canonical_json(contents))[:16]}"


def ensure_image(client: docker.APIClient, profile: Profile, fault_of: Callable[[str], str]) -> str:
    """The image's name, after building it if this engine lacks it. It is never pulled.

    `fault_of` starts an image, and returns its output if that fails. Only one that starts is given the name.
    """
    if client.images(name=(name := image_name(profile)), quiet=True):
        return name
    with ExitStack() as building:
        with suppress(OSError):  # the lock only spares a second build, so a read-only home does without
            building.enter_context(FileLock(home_folder() / "docker-image.lock"))
        if not client.images(name=name, quiet=True):
            draft = f"{REPOSITORY}:draft-{uuid.uuid4().hex[:16]}"
            building.callback(remove_image, client, draft)
            build = _import_from_this_machine if FROM_THIS_MACHINE else _build_from_registry
            _require_success(build(client, draft, profile))
            if fault := fault_of(draft):
                raise BrokenSandbox(f"Python does not start in the sandbox's Docker image:\n{_end_of(fault)}")
            client.tag(draft, *name.split(":"))
    return name


def remove_image(client: docker.APIClient, name: str) -> None:
    with suppress(DockerException, OSError):
        client.remove_image(name, force=True)


def import_files(
    client: docker.APIClient, name: str, files: Iterable[Path], changes: list[str] | None = None
) -> list[dict[str, Any]]:
    """Make an image in which these paths lead where they do on this machine. Returns the engine's messages."""
    with tempfile.NamedTemporaryFile(suffix=".tar", buffering=0) as archive:
        with (
            writing(Path(archive.name).parent, ANOTHER_TEMPORARY_FOLDER),
            tarfile.open(archive.name, "w") as tar,
        ):
            for path in sorted(host_files.with_their_routes(files)):
                tar.add(path, recursive=False, filter=_world_readable)
        output = client.import_image(archive.name, *name.split(":"), changes=changes)
    return [json.loads(line) for line in output.splitlines() if line.strip()]


def _require_success(messages: Iterable[dict[str, Any]]) -> None:
    """The engine answers a build with 200 OK, and reports a failure only inside its output."""
    output = ""
    for message in messages:
        output += message.get("stream", "")
        if error := message.get("error"):
            raise BrokenSandbox(f"Docker could not build the sandbox's image:\n{_end_of(output + error)}")


def _end_of(output: str) -> str:
    return "\n".join(f"  {line}" for line in output.strip().splitlines()[-LINES_SHOWN:])


def _import_from_this_machine(client: docker.APIClient, name: str, profile: Profile) -> list[dict[str, Any]]:
    """Needs no registry, and gives both sandboxes the very same libraries."""
    files = {*host_files.python_files(), *host_files.distribution_files([*profile.distributions, "pyseccomp"])}
    loaded = host_files.linked_objects(files)
    loaded |= host_files.objects_loaded_by_name(python_and_libraries(profile)[1], profile.environment)
    used = [folder for folder in host_files.linker_folders() if any(Path(folder) in each.parents for each in loaded)]
    linker = [f"ENV LD_LIBRARY_PATH={json.dumps(':'.join(used), ensure_ascii=False)}"] if used else None
    return import_files(client, name, {*files, *loaded, Path("/etc/ld.so.cache")}, linker)


def _world_readable(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.mode, member.uid, member.gid, member.uname, member.gname = 0o755, 0, 0, "", ""
    return member


def _build_from_registry(client: docker.APIClient, name: str, profile: Profile) -> Iterable[dict[str, Any]]:
    """The libraries of macOS and Windows do not run in a Linux container, so the same versions are fetched."""
    pins = " ".join(f"{library}=={version}" for library, version in library_versions(profile.libraries).items())
    dockerfile = (
        f"FROM python:{sys.version_info.major}.{sys.version_info.minor}-slim\n"
        "RUN apt-get update && apt-get install -y --no-install-recommends libseccomp2\n"
        f"RUN pip install --no-cache-dir --target /libraries {pins} pyseccomp\n"
    )
    return client.build(fileobj=io.BytesIO(dockerfile.encode()), tag=name, rm=True, forcerm=True, decode=True)
