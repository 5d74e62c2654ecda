"""A run's cache gives only what the run would have computed itself, and no other run reads it."""

import os
import shutil
import sys

import numpy as np
import pytest
from support.programs import AREA, ESCAPE, SPREAD, sign, signs_of

import signsmith
from signsmith.classifiers.recipe import Recipe
from signsmith.cohort.loading import cohort_from_arrays
from signsmith.errors import EvidenceLacking
from signsmith.programs.phantoms import Spot, draw
from signsmith.sandbox.pool import Sandbox
from signsmith.sandbox.settings import SandboxSettings
from signsmith.sandbox.worker import ProgramFault, Worker
from signsmith.search.development import Development
from signsmith.search.measured_cohort import MeasuredCohort
from signsmith.storage import home_folder

SIGNS = signs_of(AREA, SPREAD)


def drawn(numbers):
    images = [draw(Spot(size=number / 40), number, (48, 64)) for number in numbers]
    return cohort_from_arrays(images, [number % 2 for number in numbers])


@pytest.fixture
def sandbox():
    with Sandbox(SandboxSettings(kind="kernel", workers=1)) as opened:
        yield opened


@pytest.fixture
def asked(monkeypatch):
    """For each image that reaches a sandbox, the names of the signs that it is measured for."""
    jobs, ask = [], Worker.ask
    monkeypatch.setattr(
        Worker, "ask", lambda self, job, image: jobs.append([each.name for each in job.signs]) or ask(self, job, image)
    )
    return jobs


def values(cohort, sandbox, cache=None):
    return MeasuredCohort(cohort, sandbox, cache).measurements.read(SIGNS, np.arange(len(cohort))).values


def test_a_second_run_takes_nothing_from_the_first_and_gives_the_same(finished_run, small_study, tmp_path, asked):
    """So deleting a run deletes its patients' values."""
    first = finished_run.ledger.parent
    again = signsmith.run(small_study, tmp_path)
    for each in signsmith.load_model(tmp_path).signs:
        assert sum(each.name in names for names in asked) >= 72
    assert (again.fingerprint, again.scores) == (finished_run.fingerprint, finished_run.scores)
    assert (tmp_path / "private/gallery.html").read_text() == (first / "private/gallery.html").read_text()
    assert not any(os.fsencode(first) in path.read_bytes() for path in home_folder().glob("*.sqlite"))


def test_a_run_leaves_its_hosts_switch_interval_alone(small_study, tmp_path):
    seen = set()
    signsmith.run(small_study, tmp_path, lambda _: seen.add(sys.getswitchinterval()))
    assert seen == {sys.getswitchinterval()}


def test_only_the_signs_that_are_kept_stay_in_a_cache(sandbox, tmp_path, asked):
    measured = MeasuredCohort(drawn(range(4)), sandbox, tmp_path / "cache")
    measured.measurements.read(SIGNS, np.arange(4))
    measured.measurements.keep_only({SIGNS[0].digest})
    asked.clear()
    values(measured.cohort, sandbox, tmp_path / "cache")
    assert asked == [["spread"]] * 4


def test_a_rerun_finds_no_support_in_a_source_that_has_since_been_retracted(finished_run, small_study, tmp_path):
    (note,) = shutil.copytree(small_study.evidence.literature, tmp_path / "literature").iterdir()
    note.write_text(note.read_text().replace("title: How", "title: RETRACTED How"))
    with pytest.raises(EvidenceLacking):
        signsmith.run(small_study.changed({"evidence.literature": note.parent}), tmp_path / "run")


def test_only_images_that_are_new_to_a_cache_are_measured(sandbox, tmp_path, asked):
    first, second = drawn(range(10)), drawn(range(14, 3, -1))
    expected = values(second, sandbox)
    values(first, sandbox, tmp_path / "cache")
    asked.clear()
    assert np.array_equal(values(second, sandbox, tmp_path / "cache"), expected) and len(asked) == 5


def test_values_measured_under_another_toolkit_are_not_taken(sandbox, tmp_path, fresh_home):
    cohort, scene = drawn(range(4)), sandbox.toolkit["scene.py"].replace("WORKING_SIDE = ", "WORKING_SIDE = -92 + ")
    usual = values(cohort, sandbox, tmp_path / "first")
    with Sandbox(sandbox.settings, sandbox.toolkit | {"scene.py": scene}) as other:
        assert not np.array_equal(values(cohort, other, tmp_path / "first"), usual)


@pytest.mark.parametrize("seed", range(6))
def test_a_damaged_cache_costs_only_time(sandbox, tmp_path, seed):
    cohort, random = drawn(range(4)), np.random.default_rng(seed)
    expected = values(cohort, sandbox, tmp_path / "first")
    content = np.frombuffer((tmp_path / "first").read_bytes(), np.uint8).copy()
    content[random.choice(np.flatnonzero(content), 3**seed)] ^= 1
    (tmp_path / "first").write_bytes(content[: len(content) // 2] if seed == 5 else content)
    assert np.array_equal(values(cohort, sandbox, tmp_path / "first"), expected)


def test_a_rounds_programs_share_a_pass_unless_one_gives_out_or_is_disturbed(sandbox, asked):
    cohort = drawn(range(40))
    meddler = signs_of(sign("meddler", "return scene.grey.max()"), preamble="np.pi = 3.0\n")
    victim = signs_of(sign("victim", "return np.pi * scene.grey.mean()"))
    crasher = signs_of(sign("crasher", "if len(scene.image) == 48:\n    os._exit(1)\nreturn 1"), preamble=ESCAPE)
    data = Development(MeasuredCohort(cohort, sandbox), np.arange(40), Recipe(), 0)
    data.measure_together([SIGNS, meddler, victim, crasher])
    assert asked.count(["area", "spread", "meddler"]) >= len(cohort)
    assert not data.measured.measurements.missing([*SIGNS, *meddler], data.rows)
    assert data.defects(victim) == [None]
    assert np.array_equal(data.table(victim).x, sandbox.measure(victim, data.rows, cohort.pixels.__getitem__).values)
    with pytest.raises(ProgramFault, match="crash"):
        data.defects(crasher)
