"""A kill, a full disk, a dead engine or a provider that is down, for `run` and `refine` alike."""

import sys

import pytest
from support.clinics import improving
from support.kills import Job, killed, uninterrupted, wait_until
from support.model_servers import Failure, OpenAIServer
from support.socket_proxy import EngineProxy

from signsmith.boundary.ledger import read_entries

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]
FINISHED = (0, 10)


@pytest.fixture(scope="module", params=["run", "refine"])
def reference(request, tmp_path_factory):
    return request.param, *uninterrupted(request.param, tmp_path_factory.mktemp("reference") / "job")


def kinds(job):
    return [entry.kind for path in job.ledgers() for entry in read_entries(path)]


def test_a_killed_job_resumes_to_the_same_result(reference, tmp_path):
    command, expected, lines = reference
    result, landed, _ = killed(command, tmp_path / "job", lines, kills=4, seed=0)
    assert result == expected
    assert landed


def test_a_full_disk_and_a_provider_that_is_down_lose_nothing(reference, tmp_path):
    command, expected, _ = reference
    with OpenAIServer(improving) as server:
        job = Job(command, tmp_path / "job", server)
        for _ in job.stages():
            ended = kinds(job).count("night_ended")
            server.script = lambda prompt: Failure(503)
            assert job.finish() == 1
            assert "keeps failing" in job.log.read_text()
            server.script = improving
            for file_bytes in (5_000, 45_000):  # no file may grow past this
                assert job.finish(file_bytes=file_bytes) == 1, job.log.read_text()
            assert "run_finished" not in kinds(job)
            assert kinds(job).count("night_ended") == ended
            assert job.finish() in FINISHED
        assert job.result() == expected


def test_a_dead_engine_is_no_fault_of_a_program(reference, tmp_path, docker_address):
    command, expected, _ = reference
    with EngineProxy(docker_address) as proxy, OpenAIServer(improving) as server:
        job = Job(command, tmp_path / "job", server, proxy.address)
        for _ in job.stages():
            process, before = job.start(), len(proxy.made)
            wait_until(lambda: len(proxy.made) > before + 1, 600)  # noqa: B023 (the second is for patients' images)
            proxy.die()
            process.join()
            assert process.exitcode == 1
            assert "Traceback" not in job.log.read_text()
            proxy.dead = False
            assert job.finish() in FINISHED
        assert job.result() == expected
        wait_until(lambda: not proxy.containers_left())


def test_two_jobs_started_together_corrupt_nothing(reference, tmp_path):
    command, expected, _ = reference
    with OpenAIServer(improving) as server:
        job = Job(command, tmp_path / "job", server)
        for _ in job.stages():
            processes = [job.start(), job.start()]
            for process in processes:
                process.join()
            assert {process.exitcode for process in processes} == {1, 0 if command == "run" else 10}
        assert job.result() == expected
