import os
from pathlib import Path

import pytest
from hypothesis import settings
from support.engines import docker_engine

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

DEVELOPERS_ENGINE = os.environ.get("DOCKER_HOST")


def pytest_addoption(parser):
    parser.addoption("--once", type=Path, metavar="FILE", help="Leave out the tests in FILE, and add those that pass.")


def pytest_collection_modifyitems(config, items):
    """What passed is listed, not what was skipped, since the tests of a module that is skipped whole have no names."""
    if (listed := config.getoption("once")) and listed.exists():
        passed = set(listed.read_text(encoding="utf-8").splitlines())
        config.hook.pytest_deselected(items=[item for item in items if item.nodeid in passed])
        items[:] = [item for item in items if item.nodeid not in passed]


def pytest_terminal_summary(terminalreporter, config):
    if (listed := config.getoption("once")) and not hasattr(config, "workerinput"):
        with listed.open("a", encoding="utf-8") as file:
            file.writelines(f"{report.nodeid}\n" for report in terminalreporter.stats.get("passed", ()))


@pytest.fixture(scope="session")
def shared():
    """Real cohorts and literature, where a `shared` folder lies beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("no ../shared folder with real cohorts and literature")
    return folder


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """Keys, anchors and counts go to a scratch folder, never to the developer's own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SIGNSMITH_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("DOCKER_HOST", "unix:///nonexistent/docker.sock")  # only tests that ask for Docker get it
        yield


@pytest.fixture(scope="session")
def docker_address():
    with docker_engine(DEVELOPERS_ENGINE) as address:
        yield address


@pytest.fixture
def docker_host(docker_address, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", docker_address)
    return docker_address


@pytest.fixture(params=["kernel", "docker"])
def sandbox_kind(request):
    if request.param == "docker":
        request.getfixturevalue("docker_host")
    return request.param


@pytest.fixture
def fresh_home(tmp_path, monkeypatch):
    """For a test that counts openings or bits, or records reviews."""
    monkeypatch.setenv("SIGNSMITH_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def small_study(tmp_path_factory):
    """The demo's drawn cohort at 72 images, grounded on its note, with one short round."""
    from signsmith.jobs.demo import write_demo

    study = write_demo(tmp_path_factory.mktemp("cohort"), per_class=12)
    return study.changed({"budget.rounds": 1, "budget.programs": 2, "sandbox.kind": "kernel"})


@pytest.fixture(scope="session")
def finished_run(small_study, private_home, tmp_path_factory):
    """The result of running `small_study`. Copy its folder, `finished_run.ledger.parent`, before changing it."""
    from signsmith import run

    return run(small_study, tmp_path_factory.mktemp("run"))
