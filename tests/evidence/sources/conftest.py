import pytest
from support.literature_server import LiteratureServer, forbid_other_hosts

from signsmith.boundary.fetch import Fetcher
from signsmith.boundary.gateway import Gateway, NetworkSettings
from signsmith.boundary.ledger import Ledger
from signsmith.evidence.sources import service
from signsmith.evidence.sources.live import LiveSources


class Clock:
    """Time that passes only by sleeping."""

    def __init__(self):
        self.now, self.waits = 0.0, []

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds
        self.waits.append(round(seconds, 2))


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    monkeypatch.setattr(service, "time", Clock())
    return service.time


@pytest.fixture(autouse=True)
def isolated(monkeypatch):
    forbid_other_hosts(monkeypatch)
    for name in ("NCBI_API_KEY", "OPENALEX_API_KEY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def server():
    with LiteratureServer() as server:
        yield server


@pytest.fixture
def gateway(tmp_path):
    return Gateway(Ledger(tmp_path / "run"), NetworkSettings())


@pytest.fixture
def client(server, gateway):
    return lambda kind, **settings: kind(server.settings(**settings), Fetcher(gateway))


@pytest.fixture
def live(server, gateway):
    return lambda *use, **settings: LiveSources(server.settings(use=use or ("europepmc",), **settings), gateway)
