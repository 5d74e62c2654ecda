"""A later run takes from earlier ones only what it would have computed itself."""

import shutil

import numpy as np
import pytest
from PIL import Image
from support.programs import AREA, ESCAPE, SPREAD, sign, signs_of

import signsmith
from signsmith.classifiers.recipe import Recipe
from signsmith.cohort.decoding import known_files
from signsmith.cohort.loading import cohort_from_arrays, load_cohort
from signsmith.errors import EvidenceLacking, RunFailure
from signsmith.programs.phantoms import Spot, draw
from signsmith.sandbox.pool import Sandbox
from signsmith.sandbox.settings import SandboxSettings
from signsmith.sandbox.worker import ProgramFault, Worker
from signsmith.search.development import Development
from signsmith.search.measured_cohort import MeasuredCohort
from signsmith.search.signs import Searches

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


def test_a_rerun_measures_and_fits_nothing_and_gives_the_same(finished_run, small_study, tmp_path, asked, monkeypatch):
    monkeypatch.setattr("signsmith.classifiers.training.fit_forest", None)
    again = signsmith.run(small_study, tmp_path)
    assert not asked
    assert (again.fingerprint, again.scores) == (finished_run.fingerprint, finished_run.scores)
    assert (tmp_path / "private/gallery.html").read_text() == (
        finished_run.ledger.parent / "private/gallery.html"
    ).read_text()
    assert signsmith.audit(tmp_path).status == "passed"


def test_signs_rehearsed_ahead_of_their_evidence_change_nothing_and_meet_no_patient(
    finished_run, small_study, tmp_path, monkeypatch, fresh_home
):
    met, rehearsed, measure, rehearse = set(), set(), Sandbox.measure, Sandbox.rehearse

    def noting(seen, work):
        return lambda self, signs, *rest: seen.update(each.digest for each in signs) or work(self, signs, *rest)

    monkeypatch.setattr(Sandbox, "measure", noting(met, measure))
    monkeypatch.setattr(Sandbox, "rehearse", noting(rehearsed, rehearse))
    signsmith.run(small_study, tmp_path / "ahead")
    assert met < rehearsed

    monkeypatch.setenv("SIGNSMITH_HOME", str(tmp_path / "another home"))
    monkeypatch.setattr(Searches, "_rehearse_the_catalogue", lambda *_: None)
    rehearsed.clear()
    assert signsmith.run(small_study, tmp_path / "in turn").fingerprint == finished_run.fingerprint
    assert met == rehearsed


def test_a_rerun_finds_no_support_in_a_source_that_has_since_been_retracted(finished_run, small_study, tmp_path):
    (note,) = shutil.copytree(small_study.evidence.literature, tmp_path / "literature").iterdir()
    note.write_text(note.read_text().replace("title: How", "title: RETRACTED How"))
    with pytest.raises(EvidenceLacking):
        signsmith.run(small_study.changed({"evidence.literature": note.parent}), tmp_path / "run")


def test_only_new_images_are_measured_and_a_deleted_run_leaves_no_value(sandbox, tmp_path, asked, fresh_home):
    first, second = drawn(range(10)), drawn(range(14, 3, -1))
    expected = values(second, sandbox)
    values(first, sandbox, tmp_path / "first")
    asked.clear()
    assert np.array_equal(values(second, sandbox, tmp_path / "second"), expected) and len(asked) == 5
    (tmp_path / "first").unlink()
    assert np.array_equal(values(second, sandbox, tmp_path / "third"), expected) and len(asked) == 5
    for name in ("second", "third"):
        (tmp_path / name).unlink()
    values(second, sandbox, tmp_path / "fourth")
    assert len(asked) == 5 + len(second)


def test_values_measured_under_another_toolkit_are_not_taken(sandbox, tmp_path, fresh_home):
    cohort, scene = drawn(range(4)), sandbox.toolkit["scene.py"].replace("WORKING_SIDE = ", "WORKING_SIDE = -92 + ")
    usual = values(cohort, sandbox, tmp_path / "first")
    with Sandbox(sandbox.settings, sandbox.toolkit | {"scene.py": scene}) as other:
        assert not np.array_equal(values(cohort, other, tmp_path / "second"), usual)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("reader", ["first", "second"])
def test_a_damaged_cache_costs_only_time(sandbox, tmp_path, fresh_home, seed, reader):
    cohort, random = drawn(range(4)), np.random.default_rng(seed)
    expected = values(cohort, sandbox, tmp_path / "first")
    content = np.frombuffer((tmp_path / "first").read_bytes(), np.uint8).copy()
    content[random.choice(np.flatnonzero(content), 3**seed)] ^= 1
    (tmp_path / "first").write_bytes(content[: len(content) // 2] if seed == 5 else content)
    assert np.array_equal(values(cohort, sandbox, tmp_path / reader), expected)


def test_known_files_are_decoded_on_demand_and_a_changed_one_is_noticed(small_study, tmp_path, fresh_home):
    folder = shutil.copytree(small_study.cohort.path.parent, tmp_path / "cohort")
    settings = small_study.cohort.model_copy(update={"path": folder / "labels.csv"})
    first, second = (load_cohort(settings, known=known_files()) for _ in range(2))
    assert second.fingerprint() == first.fingerprint() and np.array_equal(second.pixels[3], first.pixels[3])
    Image.fromarray(255 - first.pixels[5]).save(folder / first.names[5])
    with pytest.raises(RunFailure, match="was changed"):
        second.pixels[5]
    assert load_cohort(settings, known=known_files()).digests == load_cohort(settings).digests != first.digests
    assert b"mole-" not in (fresh_home / "images.sqlite").read_bytes()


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
