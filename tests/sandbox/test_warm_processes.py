"""Processes that are loaded ahead of a request: one to an image for many callers, one to a batch for a single one."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from support.programs import ESCAPE, sign, signs_of

from signsmith.errors import RunFailure
from signsmith.sandbox.pool import Sandbox
from signsmith.sandbox.settings import SandboxSettings
from signsmith.sandbox.worker import ProgramFault

COUNTING = signs_of(
    sign(
        "seen",
        "SEEN.extend([1] * (len(scene.image) == 8))\nwhile scene.image[0, 0, 0] == 99:\n    pass\nreturn len(SEEN)",
    ),
    sign("shade", "return scene.image[0, 0, 0]"),
    preamble="SEEN = []\n",
)


def measured(sandbox, *shades):
    return sandbox.measure(COUNTING, shades, lambda shade: np.full((8, 8, 3), shade, np.uint8)).values.tolist()


def children():
    return {child.pid for child in psutil.Process().children()}


def test_no_state_passes_between_images_and_a_fault_costs_one(sandbox_kind):
    with Sandbox(SandboxSettings(kind=sandbox_kind, workers=2, seconds_per_image=2)) as sandbox:
        sandbox.stand_by(COUNTING)
        with ThreadPoolExecutor(6) as threads:
            assert list(threads.map(lambda shade: measured(sandbox, shade), range(6))) == [[[1, it]] for it in range(6)]
        with pytest.raises(ProgramFault, match="timeout"):
            measured(sandbox, 99)
        assert measured(sandbox, 7) == [[1, 7]]
        assert measured(sandbox, 7, 8) == [[1, 7], [2, 8]]  # so the count would show a process that was used twice
    with pytest.raises(RunFailure, match="closed"):
        measured(sandbox, 1)


def test_small_jobs_run_side_by_side_and_a_fault_stays_with_its_own(sandbox_kind):
    both = threading.Barrier(2, timeout=60)

    def load(shade):
        both.wait()
        return np.full((8, 8, 3), shade, np.uint8)

    settings = SandboxSettings(kind=sandbox_kind, workers=2, seconds_per_image=2)
    with Sandbox(settings) as sandbox, ThreadPoolExecutor(2) as threads:
        stuck, sound = (threads.submit(sandbox.measure, COUNTING, [shade], load) for shade in (99, 7))
        assert sound.result().values.tolist() == [[1, 7]]
        with pytest.raises(ProgramFault, match="timeout"):
            stuck.result()
        assert measured(sandbox, 7, 8) == [[1, 7], [2, 8]]


def test_a_program_that_gives_out_on_the_drawn_image_still_serves_patients():
    picky = signs_of(sign("picky", "if len(scene.image) > 8:\n    os._exit(1)\nreturn 4"), preamble=ESCAPE)
    with Sandbox(SandboxSettings(kind="kernel", workers=1)) as sandbox:
        sandbox.stand_by(picky)
        while sandbox._standby._rehearses:
            time.sleep(0.01)
        assert sandbox.measure(picky, [np.zeros((8, 8, 3), np.uint8)], np.asarray).values.tolist() == [[4]]


def test_a_sandbox_that_died_while_waiting_is_replaced_unnoticed():
    before = children()
    with Sandbox(SandboxSettings(kind="kernel", workers=1)) as sandbox:
        sandbox.stand_by(COUNTING)
        measured(sandbox, 1)
        (supervisor,) = children() - before
        os.kill(supervisor, signal.SIGKILL)
        assert measured(sandbox, 2) == [[1, 2]]
    assert children() <= before


def test_a_kept_process_serves_one_caller_until_it_gives_out_or_is_renewed(sandbox_kind, monkeypatch):
    monkeypatch.setattr("signsmith.sandbox.worker.KEPT_FOR_IMAGES", 3)
    with Sandbox(SandboxSettings(kind=sandbox_kind, workers=1, seconds_per_image=2)) as sandbox:
        sandbox.keep_loaded(COUNTING)
        assert [measured(sandbox, 5)[0][0] for _ in range(4)] == [1, 2, 3, 1]
        with pytest.raises(ProgramFault, match="timeout"):
            measured(sandbox, 99)
        assert measured(sandbox, 7) == [[1, 7]]
        sandbox.measure(COUNTING[:1], [7], lambda shade: np.full((8, 8, 3), shade, np.uint8))
        assert measured(sandbox, 8) == [[1, 8]]
