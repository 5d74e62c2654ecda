"""A supervisor's end of a process that it forks."""

import os
import random
import select
import signal
import socket
import sys
import time
from collections.abc import Callable
from typing import Self

from signsmith.sandbox.inside import frames

GLANCE_SECONDS = 0.05  # between looks at a child's clock, at most


class Child:
    def __init__(self, work: Callable[[int], None], null: int) -> None:
        """`work` is given the child's one pipe, and confines itself before anything else."""
        self.pipe, far_end = socket.socketpair()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                for stream in (0, 1, 2):
                    os.dup2(null, stream)
                os.closerange(3, far_end.fileno())
                os.closerange(far_end.fileno() + 1, 1024)
                work(far_end.fileno())
            finally:
                os._exit(0)
        far_end.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    def clock(self) -> float:
        """The time by which it is limited."""
        return time.monotonic()

    def ask(self, frame: bytes, seconds: float, limit: int = frames.MAX_ANSWER_BYTES) -> bytes:
        """Send `frame`, and return the frame for the host: the child's answer, or why it gave none."""
        deadline, unsent = self.clock() + seconds, memoryview(frame)

        def wait(event: int) -> None:
            waiting = select.poll()
            waiting.register(self.pipe, event)
            waiting.register(0, select.POLLIN)
            while True:
                # At uneven times, so that a program cannot sleep unseen between them.
                ready = dict(waiting.poll(random.uniform(0, GLANCE_SECONDS) * 1000))
                if 0 in ready:  # the host is silent while it waits, so it has died or given up
                    raise SystemExit
                if self.clock() > deadline:
                    raise TimeoutError
                if ready:
                    return

        def read(size: int) -> bytes:
            wait(select.POLLIN)
            return self.pipe.recv(min(size, frames.MAX_ANSWER_BYTES))

        try:
            while unsent:
                wait(select.POLLOUT)
                unsent = unsent[self.pipe.send(unsent, socket.MSG_DONTWAIT) :]
            return frames.pack(frames.ANSWER, frames.receive(read, limit)[1])
        except TimeoutError:
            return frames.pack(frames.TIMEOUT)
        except OverflowError:
            return frames.pack(frames.FLOOD)
        except (EOFError, OSError):
            return frames.pack(frames.CRASH)

    def end(self) -> None:
        os.kill(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)
        self.pipe.close()


class MeteredChild(Child):
    """Limited by the time that it computes or sleeps. Time spent waiting for a core or a disk is the machine's."""

    def __init__(self, work: Callable[[int], None], null: int) -> None:
        def metered(pipe: int) -> None:
            # Where /proc hides other processes, as on many shared servers, only the child itself may open this.
            with open("/proc/self/stat", "rb") as status, socket.socket(fileno=os.dup(pipe)) as own_end:  # noqa: PTH123
                socket.send_fds(own_end, [b"."], [status.fileno()])
            work(pipe)

        super().__init__(metered, null)
        (self._status,) = socket.recv_fds(self.pipe, 1, 1)[1]
        self._looked, self._asleep, self._answered = 0.0, 0.0, 0.0

    def ask(self, frame: bytes, seconds: float, limit: int = frames.MAX_ANSWER_BYTES) -> bytes:
        """`seconds` count from the fork or the last answer, so they cover what it did before it was asked."""
        self._looked = time.monotonic()
        answer = super().ask(frame, seconds - (self.clock() - self._answered), limit)
        self._answered = self.clock()
        return answer

    def clock(self) -> float:
        state, *fields = os.pread(self._status, 1024, 0).rpartition(b")")[2].split()
        before, self._looked = self._looked, time.monotonic()
        if state == b"S":
            self._asleep += min(self._looked - before, GLANCE_SECONDS)  # any more, and the supervisor was held up
        return self._asleep + (int(fields[10]) + int(fields[11])) / os.sysconf("SC_CLK_TCK")  # utime and stime

    def end(self) -> None:
        super().end()
        os.close(self._status)


def reply(frame: bytes) -> None:
    sys.stdout.buffer.write(frame)
    sys.stdout.buffer.flush()
