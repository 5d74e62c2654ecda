import datetime
import ipaddress
import os
import ssl
import subprocess
import sys
import traceback

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from support.model_servers import Failure

from signsmith.agents.providers import provider_class
from signsmith.errors import InputError, SignsmithError

KEY = "sk-secret-0123456789abcdef"
KEY_VARIABLES = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY"}

FRESH_PROCESS = """
import os, pathlib, sys, threading
from signsmith.agents.providers import provider_class
from signsmith.agents.providers.base import open_provider
from signsmith.agents.providers.settings import AuthorSettings
from signsmith.boundary.gateway import Gateway, NetworkSettings
from signsmith.boundary.ledger import Ledger
from signsmith.boundary.messages import ModelCall

kind, url, folder = sys.argv[1:]
provider_class(kind).default_url, before = url, dict(os.environ)
gateway = Gateway(Ledger(pathlib.Path(folder)), NetworkSettings())
provider = open_provider(AuthorSettings(name=kind, base_url=url), gateway, threading.Event())
print(provider.complete(ModelCall(destination=url, model=provider.model, step="a", system="", prompt="p"), 9).text)
assert dict(os.environ) == before
assert {"openai", "anthropic"} & set(sys.modules) == {kind}
"""


def test_the_environment_gives_the_key_and_nothing_else(bench, kind, tmp_path):
    server, decoy = bench.serve(kind, "ok", key=KEY), bench.serve(kind, "decoy")
    addresses = ["OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "AZURE_OPENAI_ENDPOINT", "HTTP_PROXY", "ALL_PROXY"]
    markers = ["OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_PROFILE"]
    headers = "X-Ward: marker\nAccept: marker\nAuthorization: Bearer marker\nanthropic-version: marker"
    environment = {
        **os.environ,
        **dict.fromkeys(addresses, decoy.url),
        **dict.fromkeys(markers, "marker"),
        **dict.fromkeys(["OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"], headers),
        **dict.fromkeys(["OPENAI_LOG", "ANTHROPIC_LOG"], "debug"),
        **dict.fromkeys(["NO_PROXY", "no_proxy"], ""),
        KEY_VARIABLES[kind]: f" {KEY}\r\n",
    }
    command = [sys.executable, "-c", FRESH_PROCESS, kind, server.url, str(tmp_path)]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (result.stdout, result.stderr, result.returncode) == ("ok\n", "", 0)
    (request,) = server.requests
    assert not decoy.requests and "marker" not in str(request)
    plain = {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent", "authorization"}
    assert set(request.headers) - {"anthropic-version"} == plain


def test_a_vendors_key_goes_elsewhere_only_when_named(bench, kind, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLES[kind], KEY)
    server = bench.serve(kind, "ok")
    bench.ask(bench.open(server))
    bench.ask(bench.open(server, key_variable=KEY_VARIABLES[kind]))
    assert [KEY in str(request) for request in server.requests] == [False, True]


@pytest.mark.parametrize(("value", "message"), [("", "is not set"), ("“sk-1”", "Copy the key again")])
def test_an_unusable_key_is_refused_before_any_call(bench, kind, monkeypatch, value, message):
    server = bench.serve(kind, "ok")
    monkeypatch.setattr(provider_class(kind), "default_url", server.url)
    monkeypatch.setenv(KEY_VARIABLES[kind], value)
    with pytest.raises(InputError, match=f"{KEY_VARIABLES[kind]} .*{message}"):
        bench.open(server)


def test_an_offline_run_opens_only_a_local_server(bench, kind, monkeypatch):
    server = bench.serve(kind, "ok")
    assert bench.ask(bench.open(server, {"offline": True})).text == "ok"
    monkeypatch.setattr("signsmith.boundary.gateway.is_loopback", lambda url: False)
    with pytest.raises(InputError, match="offline"):
        bench.open(server, {"offline": True})


@pytest.mark.parametrize("status", [400, 401, 403, 404, 429, 500])
def test_an_echoed_key_reaches_no_error(bench, kind, monkeypatch, status):
    monkeypatch.setenv("MY_KEY", KEY)
    provider = bench.open(bench.serve(kind, Failure(status, f"bad key {KEY}")), key_variable="MY_KEY")
    with pytest.raises(SignsmithError) as caught:
        bench.ask(provider)
    assert caught.value.__context__ is None and caught.value.__cause__ is None
    trace = traceback.TracebackException.from_exception(caught.value, capture_locals=True)
    assert KEY not in "".join(trace.format()) + repr(vars(provider)) + str(bench.recorded())


def test_a_wrong_key_is_named_and_a_right_one_is_kept_out_of_replies(bench, kind, monkeypatch):
    server = bench.serve(kind, f"You sent {KEY}.", key=KEY)
    monkeypatch.setenv("WRONG", "sk-wrong-0123456789")
    monkeypatch.setenv("RIGHT", KEY)
    with pytest.raises(InputError, match="rejected the key in WRONG"):
        bench.ask(bench.open(server, key_variable="WRONG"))
    assert bench.ask(bench.open(server, key_variable="RIGHT")).text == "You sent [key]."
    assert len(server.requests) == 2


def test_a_redirect_is_not_followed(bench, kind):
    elsewhere = bench.serve(kind, "ok")
    server = bench.serve(kind, Failure(307, headers={"Location": elsewhere.url + elsewhere.endpoint}))
    with pytest.raises(InputError, match="redirects"):
        bench.ask(bench.open(server))
    assert not elsewhere.requests


def test_the_proxy_carries_remote_calls_but_not_local_ones(bench, kind, monkeypatch):
    server, proxy = bench.serve(kind, "direct"), bench.serve(kind, "proxied")
    network = {"proxy": proxy.url.removesuffix("/v1")}
    assert bench.ask(bench.open(server, network)).text == "direct"
    for module in ("agents.providers.server", "boundary.gateway"):
        monkeypatch.setattr(f"signsmith.{module}.is_loopback", lambda url: False)
    remote = bench.open(server, network)
    assert remote.paid and bench.ask(remote).text == "proxied"


def own_authority(path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=Hospital"), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context


def test_a_hospitals_certificate_is_trusted_only_through_settings(bench, kind, tmp_path, monkeypatch):
    bundle, session_keys = tmp_path / "hospital.pem", tmp_path / "tls.log"
    server = bench.serve(kind, "ok", tls=own_authority(bundle))
    monkeypatch.setenv("SSLKEYLOGFILE", str(session_keys))
    with pytest.raises(InputError, match=r"not trusted.*network\.ca_bundle"):
        bench.ask(bench.open(server))
    assert bench.ask(bench.open(server, {"ca_bundle": bundle})).text == "ok"
    assert not session_keys.exists()
