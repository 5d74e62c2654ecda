"""Each image has a process of its own, so its values depend neither on other images nor on a busy machine."""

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
from signsmith.programs.catalogue import chapters
from signsmith.programs.linking import toolkit_sources
from signsmith.programs.phantoms import Spot, draw
from signsmith.sandbox import worker
from signsmith.sandbox.pool import Sandbox
from signsmith.sandbox.settings import SandboxSettings
from signsmith.sandbox.worker import LinkedSigns, ProgramFault

HANGS, CRASHES, FLOODS, NAPS = 99, 98, 97, 96
FRAGILE = signs_of(
    sign(
        "shade",
        f"""
        shade = scene.image[0, 0, 0]
        while shade == {HANGS}: pass
        if shade == {CRASHES}: os._exit(1)
        while shade == {NAPS}: load("time").sleep(0.01)
        for pipe in range(3, 20 * (shade == {FLOODS})):
            try: os.write(pipe, b"A" * 10**7)
            except OSError: pass
        return shade
        """,
    ),
    preamble=ESCAPE,
)


def plain(shade):
    return np.full((8, 8, 3), shade, np.uint8)


def measured(sandbox, *shades):
    return sandbox.measure(FRAGILE, shades, plain).values.ravel().tolist()


def children():
    return {child.pid for child in psutil.Process().children()}


def test_nothing_that_a_program_keeps_reaches_another_image(sandbox_kind):
    keeping = signs_of(
        sign("in_its_module", "SEEN.append(0)\nreturn len(SEEN)"),
        sign("in_a_library", 'np.seen = getattr(np, "seen", 0) + 1\nreturn np.seen'),
        sign("in_a_setting", 'before = np.seterr(divide="raise")\nreturn before["divide"] == "raise"'),
        sign("in_memory", "HOARD.append(np.empty(40 << 20, np.uint8))\nreturn 1"),
        sign("in_a_cycle", "scene.itself = scene, np.empty(40 << 20, np.uint8)\nreturn 1"),
        sign("in_its_generator", "return DICE.random()"),
        sign("in_numpys_generator", "return np.random.random()"),
        preamble="SEEN = []\nHOARD = []\nDICE = np.random.default_rng(1)\n",
    )
    expected = [1, 1, 0, 1, 1, np.random.default_rng(1).random(), np.random.RandomState(0).random_sample()]
    with Sandbox(SandboxSettings(kind=sandbox_kind, workers=2, memory_mb=128)) as sandbox:
        np.testing.assert_allclose(sandbox.measure(keeping, range(20), plain).values, [expected] * 20, rtol=1e-4)
        sandbox.keep_loaded(keeping)
        for shade in range(3):
            np.testing.assert_allclose(sandbox.measure(keeping, [shade], plain).values, [expected], rtol=1e-4)


def test_giving_out_costs_a_model_that_image_and_a_search_no_further_one(sandbox_kind):
    with Sandbox(SandboxSettings(kind=sandbox_kind, workers=1, seconds_per_image=1)) as sandbox:
        values, faults = sandbox.measure_each(FRAGILE, [1, HANGS, 2, CRASHES, FLOODS, 3, NAPS, 4], plain)
        assert np.nan_to_num(values).ravel().tolist() == [1, 0, 2, 0, 0, 3, 0, 4]
        assert faults == {1: "timeout", 3: "crash", 4: "flood", 6: "timeout"}
        loaded = []
        with pytest.raises(ProgramFault, match="timeout"):
            sandbox.measure(FRAGILE, [1, HANGS, HANGS, 2], lambda shade: loaded.append(shade) or plain(shade))
        assert loaded == [1, HANGS]


def test_time_without_a_core_is_not_the_programs():
    """Stopping it for longer than its limit stands in for a machine that is busy."""
    working = signs_of(
        sign("works", 'while load("time").process_time() < 0.5: pass\nreturn 7'),
        preamble=ESCAPE,
    )
    before = children()
    with Sandbox(SandboxSettings(kind="kernel", workers=1, seconds_per_image=1)) as sandbox:
        sandbox.keep_loaded(working)
        sandbox.measure(working, [1], plain)
        sandbox._workers[0].close_if_dead()  # answered only once the next image's process is there
        (supervisor,) = children() - before
        (waiting,) = psutil.Process(supervisor).children()
        waiting.suspend()
        with ThreadPoolExecutor(1) as thread:
            readings = thread.submit(sandbox.measure, working, [1], plain)
            time.sleep(2)
            waiting.resume()
            assert readings.result().values.tolist() == [[7]]


def test_loading_counts_towards_each_images_time():
    slow = signs_of(
        sign("one", "return LOADED"),
        preamble=f'{ESCAPE}LOADED = 1 + any(iter(lambda: 0 if load("time").process_time() < 1 else None, None))\n',
    )
    with Sandbox(SandboxSettings(kind="kernel", workers=1, seconds_per_image=0.5)) as sandbox:
        assert sandbox.measure_each(slow, [1], plain)[1] == {0: "timeout"}


def test_small_jobs_run_side_by_side_and_a_fault_stays_with_its_own(sandbox_kind):
    both = threading.Barrier(2, timeout=60)

    def load(shade):
        both.wait()
        return plain(shade)

    settings = SandboxSettings(kind=sandbox_kind, workers=2, seconds_per_image=1)
    with Sandbox(settings) as sandbox, ThreadPoolExecutor(2) as threads:
        stuck, sound = (threads.submit(sandbox.measure, FRAGILE, [shade], load) for shade in (HANGS, 7))
        assert sound.result().values.tolist() == [[7]]
        with pytest.raises(ProgramFault, match="timeout"):
            stuck.result()
        assert measured(sandbox, 7, 8) == [7, 8]
    with pytest.raises(RunFailure, match="closed"):
        measured(sandbox, 1)


def test_a_sandbox_that_died_while_waiting_is_replaced_unnoticed():
    before = children()
    with Sandbox(SandboxSettings(kind="kernel", workers=1)) as sandbox:
        sandbox.keep_loaded(FRAGILE)
        measured(sandbox, 1)
        (supervisor,) = children() - before
        os.kill(supervisor, signal.SIGKILL)
        assert measured(sandbox, 2) == [2]
    assert children() <= before


def test_only_the_catalogues_own_words_share_a_process():
    def images_a_process(signs, toolkit=None):
        return LinkedSigns(signs, toolkit or {}).description["images"]

    built_in = [each for chapter in chapters() for each in chapter.signs]
    edited = built_in[0].model_copy(update={"code": f"SEEN = []\n{built_in[0].code}"})
    assert images_a_process(built_in) > 1
    assert images_a_process([*built_in, *FRAGILE]) == images_a_process([edited]) == 1
    assert images_a_process(built_in, toolkit_sources() | {"more.py": ""}) == 1


def test_the_catalogue_gives_the_same_values_in_a_shared_process_as_in_fresh_ones(monkeypatch):
    signs = [each for chapter in chapters() for each in chapter.signs]
    images = [draw(Spot(size=seed / 8), seed, (96 + 16 * (seed % 2), 128)) for seed in range(6)]
    with Sandbox(SandboxSettings(kind="kernel", workers=1)) as sandbox:
        shared = sandbox.measure(signs, images, np.asarray).values
        monkeypatch.setattr(worker, "BUILT_IN_IMAGES", 1)
        assert np.isfinite(shared).mean() > 0.9
        assert np.array_equal(sandbox.measure(signs, images, np.asarray).values, shared, equal_nan=True)
