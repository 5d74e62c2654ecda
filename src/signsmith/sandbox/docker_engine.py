"""The Docker sandbox: a container with no network, mounts, capabilities or log, on this machine's engine only."""

import contextlib
import os
import shutil
import socket
import struct
import time
from collections.abc import Callable
from pathlib import Path

import docker
from docker.context import ContextAPI
from docker.errors import DockerException
from docker.types import DeviceRequest, LogConfig

from signsmith.errors import RunFailure
from signsmith.sandbox.backend import ANSWER_SECONDS, BrokenSandbox, Profile, Unavailable, command, setup_line
from signsmith.sandbox.docker_image import ensure_image, python_and_libraries, remove_image
from signsmith.sandbox.inside.frames import read_exactly

LABEL = "signsmith.sandbox"
LIBRARY_MB = 512
STREAM_HEADER = struct.Struct(">BxxxI")
STDOUT = 1
PROCESSES, PROCESSES_WITH_GPU = 8, 256  # the driver starts threads, which count
ABANDONED_SECONDS = 120


def local_client() -> docker.APIClient:
    try:
        address = os.environ.get("DOCKER_HOST") or ContextAPI.kwargs_from_context().get("base_url")
        if address and not address.startswith(("unix://", "npipe://", "http+unix://")):
            raise Unavailable("Docker is set to use a network address, and images are only sent to a local socket")
        client = docker.APIClient(base_url=address, timeout=60)
        if client.info()["OSType"] != "linux":
            raise Unavailable("the Docker engine does not run Linux containers")
    except (DockerException, OSError):
        raise Unavailable("no Docker engine answers") from None
    return client


class DockerBackend:
    kind = "docker"

    def __init__(self, memory_mb: int | None, profile: Profile) -> None:
        """Without `memory_mb`, only each job's own limit applies."""
        self._client, self._profile = local_client(), profile
        self._memory = memory_mb and (memory_mb + LIBRARY_MB) << 20
        if profile.gpu and not shutil.which("nvidia-container-runtime-hook"):
            raise Unavailable("Docker cannot reach this machine's GPU without the NVIDIA Container Toolkit")
        try:
            self._image = ensure_image(self._client, profile, self._fault_of)
            self._remove_abandoned()
        except (DockerException, OSError) as error:
            raise BrokenSandbox(f"Docker could not build the sandbox's image: {error}") from None

    def start(self) -> "DockerChannel":
        try:
            return self._start(self._image, self._discard_if_broken)
        except (DockerException, OSError) as error:
            self._discard_if_broken()
            raise RunFailure(f"Docker could not start a sandbox. Run the same command to resume. {error}") from None

    def _discard_if_broken(self) -> None:
        """So that the next command builds the image again."""
        if self._fault_of(self._image):
            remove_image(self._client, self._image)

    def _fault_of(self, image: str) -> str:
        """Why a sandbox does not get as far as its greeting in this image; empty if it does."""
        try:
            channel = self._start(image, lambda: None)
        except (DockerException, OSError) as error:
            return str(error)
        try:
            with contextlib.suppress(EOFError, OSError):
                channel.read(1, ANSWER_SECONDS)
        finally:
            output = channel.close()
        return "" if channel.has_answered else output or "It ended with no output."

    def _start(self, image: str, if_mute: Callable[[], None]) -> "DockerChannel":
        (python, libraries), gpu = python_and_libraries(self._profile), self._profile.gpu
        limits = self._client.create_host_config(
            network_mode="none",
            ipc_mode="none",
            read_only=True,
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            pids_limit=PROCESSES_WITH_GPU if gpu else PROCESSES,
            device_requests=[DeviceRequest(count=-1, capabilities=[["gpu", "compute", "utility"]])] if gpu else None,
            mem_limit=self._memory,
            memswap_limit=self._memory,
            log_config=LogConfig(type=LogConfig.types.NONE),  # the engine would keep every patient's values
            auto_remove=True,
        )
        # Not detached, so that the container's input closes, and it ends, even when this process is killed.
        container = self._client.create_container(
            image,
            command(python),
            user="65534:65534",
            hostname="sandbox",
            environment=self._profile.environment,
            stdin_open=True,
            labels={LABEL: f"{socket.gethostname()} {os.getpid()}"},
            host_config=limits,
            use_config_proxy=False,
        )["Id"]
        channel = DockerChannel(self._client, container, if_mute)
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):  # it has ended, and reading tells why
            channel.send(setup_line(self._profile, libraries, []))
        return channel

    def _remove_abandoned(self) -> None:
        """A kill between creating and starting a container is the one case that the engine does not clean up."""
        for container in self._client.containers(all=True, filters={"label": LABEL, "status": "created"}):
            if time.time() - container["Created"] > ABANDONED_SECONDS or _has_ended(container["Labels"][LABEL]):
                with contextlib.suppress(DockerException):
                    self._client.remove_container(container["Id"], force=True)


def _has_ended(owner: str) -> bool:
    """Known only of a process on this machine, and where there is a /proc."""
    host, _, process = owner.partition(" ")
    return host == socket.gethostname() and Path("/proc/self").exists() and not Path("/proc", process).exists()


class DockerChannel:
    def __init__(self, client: docker.APIClient, container: str, if_mute: Callable[[], None]) -> None:
        """`if_mute` is called on closing a container that was found to have ended before it said anything."""
        self._client, self._container, self._if_mute = client, container, if_mute
        self._unread, self._errors = 0, b""
        self.has_answered = self._has_ended = False
        try:
            self._attached = client.attach_socket(container, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1})
            self._socket = getattr(self._attached, "_sock", self._attached)  # a file over a socket, or a named pipe
            client.start(container)
        except BaseException:
            self._remove()
            raise

    def send(self, data: bytes) -> None:
        if data:  # or a container that has ended would break the pipe before its last words are read
            self._socket.sendall(data)

    def read(self, size: int, seconds: float) -> bytes:
        self._socket.settimeout(seconds)
        while not self._unread:
            stream, length = STREAM_HEADER.unpack(self._header())
            if stream == STDOUT:
                self._unread, self.has_answered = length, True
            else:
                self._errors += read_exactly(self._socket.recv, length)
        data = self._socket.recv(min(size, self._unread))
        self._unread -= len(data)
        return data

    def close(self) -> str:
        self._remove()
        self._attached.close()
        self._socket.close()
        if self._has_ended and not self.has_answered:
            self._if_mute()
        return self._errors.decode(errors="replace")

    def _header(self) -> bytes:
        try:
            return read_exactly(self._socket.recv, STREAM_HEADER.size)
        except (EOFError, ConnectionError):
            self._has_ended = True
            raise

    def _remove(self) -> None:
        with contextlib.suppress(DockerException, OSError):
            self._client.remove_container(self._container, force=True)
        with contextlib.suppress(DockerException, OSError):  # the engine may have begun removing it by itself
            self._client.wait(self._container, timeout=10, condition="removed")
