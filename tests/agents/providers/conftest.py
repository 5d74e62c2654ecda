import threading
from contextlib import ExitStack

import pytest
from support.model_servers import AnthropicServer, OpenAIServer, in_turn

from signsmith.agents.providers import kinds, provider_class
from signsmith.agents.providers.base import open_provider
from signsmith.agents.providers.settings import AuthorSettings
from signsmith.boundary.gateway import Gateway, NetworkSettings
from signsmith.boundary.ledger import Ledger
from signsmith.boundary.messages import ModelCall


class Bench:
    """A run's ledger and stop signal, and the servers that a test starts."""

    def __init__(self, folder, stack):
        self.folder, self.stack, self.stop = folder, stack, threading.Event()

    def serve(self, kind, *replies, **options):
        script = replies[0] if callable(replies[0]) else in_turn(*replies)
        server = {"openai": OpenAIServer, "anthropic": AnthropicServer}[kind](script, **options)
        return self.stack.enter_context(server)

    def open(self, server=None, network=None, **settings):
        if server:
            settings = {"name": f"{server.kind}:some-model", "base_url": server.url, **settings}
        gateway = Gateway(Ledger(self.folder), NetworkSettings(**network or {}))
        return open_provider(AuthorSettings(**settings), gateway, self.stop)

    def ask(self, provider, prompt="Write signs.", step="round-1", cap=500):
        fields = {"step": step, "system": "Be brief.", "prompt": prompt, "feedback_bits": 40}
        return provider.complete(ModelCall(destination=provider.destination, model=provider.model, **fields), cap)

    def recorded(self):
        return [entry.data for entry in Ledger(self.folder).of_kind("outbound")]


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.setattr("signsmith.agents.providers.server.FIRST_PAUSE_SECONDS", 0.001)
    with ExitStack() as stack:
        bench = Bench(tmp_path / "run", stack)
        for provider in map(provider_class, kinds()):  # no test can reach a vendor, whatever goes wrong
            monkeypatch.setattr(provider, "default_url", provider.default_url and "http://127.0.0.1:0")
        yield bench
        bench.stop.set()


@pytest.fixture(params=["openai", "anthropic"])
def kind(request):
    return request.param
