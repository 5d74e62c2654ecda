"""The sandbox that needs only pip: a process under Landlock, seccomp and resource limits."""

import contextlib
import ctypes.util
import os
import signal
import socket
import subprocess
import sys
import sysconfig
from pathlib import Path

from signsmith.sandbox.backend import Profile, Unavailable, command, library_folders, linked_packages, setup_line

SYSTEM_LIBRARIES = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache")
GPU_FACTS = ("/proc", "/sys")  # the driver reads widely there; Landlock still hides other processes' memory


class KernelBackend:
    kind = "kernel"

    def __init__(self, profile: Profile) -> None:
        if sys.platform != "linux":
            raise Unavailable("the kernel sandbox needs Linux")
        import landlock

        try:
            landlock.landlock_abi_version()
        except (landlock.LandlockError, ValueError):
            raise Unavailable("the kernel sandbox needs Landlock, which Linux has from 5.13") from None
        if not ctypes.util.find_library("seccomp"):
            raise Unavailable("the kernel sandbox needs libseccomp (the system package libseccomp2 or libseccomp)")
        libraries = library_folders([*profile.distributions, "landlock", "pyseccomp"])
        code = [*libraries, sysconfig.get_path("stdlib"), f"{sys.base_prefix}/lib", *SYSTEM_LIBRARIES]
        code += linked_packages(libraries)
        readable = [path for path in (*code, *profile.readable, *GPU_FACTS * profile.gpu) if Path(path).exists()]
        devices = [str(path) for path in Path("/dev").glob("nvidia*") if profile.gpu]
        self._setup, self._environment = setup_line(profile, libraries, readable, devices), profile.environment

    def start(self) -> "KernelChannel":
        channel = KernelChannel(self._environment)
        channel.send(self._setup)
        return channel


class KernelChannel:
    def __init__(self, environment: dict[str, str]) -> None:
        self._socket, far_end = socket.socketpair()
        # Some builds of Python find their own library only through this variable.
        linker = {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}
        with far_end:
            self._process = subprocess.Popen(
                command(),
                stdin=far_end.fileno(),
                stdout=far_end.fileno(),
                stderr=subprocess.PIPE,
                env=environment | linker,
                cwd="/",
                process_group=0,  # Ctrl-C is for the host, which then closes the sandbox
            )

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def read(self, size: int, seconds: float) -> bytes:
        self._socket.settimeout(seconds)
        return self._socket.recv(size)

    def close(self) -> str:
        # Hanging up first lets the supervisor reap its child, which would otherwise be left to init.
        self._socket.shutdown(socket.SHUT_RDWR)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        if self._process.returncode is None:
            os.killpg(self._process.pid, signal.SIGKILL)
        self._socket.close()
        return self._process.communicate()[1].decode(errors="replace")
