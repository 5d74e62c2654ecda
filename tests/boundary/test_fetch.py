import datetime
import gzip
import ipaddress
import logging
import ssl
import threading
import tracemalloc

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import given
from hypothesis import strategies as st
from support.literature_server import LoopbackServer, Response, forbid_other_hosts

from signsmith.boundary import fetch
from signsmith.boundary.fetch import Fetcher, Refused, Unreachable, is_public
from signsmith.boundary.gateway import Gateway, NetworkSettings
from signsmith.boundary.ledger import Ledger

KEY = {"api_key": "s3cret-key"}


@pytest.fixture(autouse=True)
def look_ups(monkeypatch):
    names = {"journal.test": ["127.0.0.1"], "other.test": ["127.0.0.1"], "mixed.test": ["127.0.0.1", "127.0.0.2"]}
    return forbid_other_hosts(monkeypatch, names)


@pytest.fixture
def server_is_public(monkeypatch):
    monkeypatch.setattr(fetch, "is_public", lambda address: address == "127.0.0.1")


@pytest.fixture
def server():
    with LoopbackServer() as server:
        server.routes["/page"] = Response("text")
        yield server


@pytest.fixture
def other():
    with LoopbackServer() as server:
        server.routes["/"] = Response("elsewhere")
        yield server


def fetcher(folder, network=None):
    return Fetcher(Gateway(Ledger(folder), network or NetworkSettings()))


def redirect(location):
    return Response(status=302, headers={"location": location, "set-cookie": "seen=1"})


def recorded(client):
    return [entry.data["destination"] for entry in client.gateway.ledger.of_kind("outbound")]


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "10.0.0.1", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "0.0.0.0", "224.0.0.1"),
        *("255.255.255.255", "198.18.0.1", "::1", "::", "fe80::1%eth0", "fd00::1", "fec0::1", "ff0e::1", "::10.0.0.1"),
        *("::ffff:127.0.0.1", "64:ff9b::10.0.0.1", "64:ff9b:1::1", "2002:a00:1::1", "2001::1"),
    ],
)
def test_private_and_local_addresses_are_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize("address", ["193.62.193.80", "2607:f220:41e:4290::110", "64:ff9b::193.62.193.80"])
def test_internet_addresses_are_public(address):
    assert is_public(address)


@given(st.ip_addresses(v=4))
def test_wrapping_an_address_in_ipv6_changes_nothing(address):
    six_to_four = ipaddress.IPv6Address(0x2002 << 112 | int(address) << 80)
    verdicts = {is_public(str(form)) for form in (address, f"::ffff:{address}", f"64:ff9b::{address}", six_to_four)}
    assert len(verdicts) == 1


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "journal.test"])
def test_a_local_server_is_refused_under_any_name(tmp_path, server, host):
    with pytest.raises(Refused, match="private or local"):
        fetcher(tmp_path).get(f"http://{host}:{server.port}/page")
    assert not server.requests


def test_one_private_address_among_public_ones_is_enough(tmp_path, server, server_is_public):
    with pytest.raises(Refused, match="private or local"):
        fetcher(tmp_path).get(f"http://mixed.test:{server.port}/page")
    assert not server.requests


def test_trust_ends_at_the_origin(tmp_path, server, other):
    server.routes |= {"/inside": redirect("/page"), "/outside": redirect(other.url)}
    client = fetcher(tmp_path)
    assert client.get(f"{server.url}/inside", trusted=server.url).content == b"text"
    assert recorded(client) == [f"{server.url}/inside", f"{server.url}/page"]
    assert "Cookie" not in server.requests[1].headers
    with pytest.raises(Refused, match="private or local"):
        client.get(f"{server.url}/outside", trusted=server.url)
    assert not other.requests


@pytest.mark.parametrize("location", ["ftp://127.0.0.1:{}/", "http://me:pw@127.0.0.1:{}/", "http://[bad", "/loop"])
def test_bad_redirects_are_refused(tmp_path, server, location):
    server.routes["/loop"] = redirect(location.format(server.port))
    with pytest.raises(Refused):
        fetcher(tmp_path).get(f"{server.url}/loop", trusted=server.url)
    assert len(server.requests) == (fetch.MAX_REDIRECTS + 1 if location == "/loop" else 1)


def test_a_name_is_looked_up_once_so_it_cannot_be_rebound(tmp_path, server, server_is_public, look_ups):
    assert fetcher(tmp_path).get(f"http://journal.test:{server.port}/page").content == b"text"
    assert look_ups == ["journal.test"]
    assert server.requests[0].headers["Host"] == f"journal.test:{server.port}"


def test_the_certificate_is_checked_against_the_name_not_the_address(tmp_path, server_is_public):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=journal.test"), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("journal.test")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, bundle = serialization.Encoding.PEM, tmp_path / "both.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    bundle.write_bytes(certificate.public_bytes(pem) + private)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(bundle)
    client = fetcher(tmp_path, NetworkSettings(ca_bundle=bundle))
    with LoopbackServer(tls) as server:
        server.routes["/"] = Response("text")
        assert client.get(f"https://journal.test:{server.port}/").content == b"text"
        with pytest.raises(Unreachable, match="certificate"):
            client.get(f"https://other.test:{server.port}/")


def test_credentials_reach_their_origin_and_nothing_else(tmp_path, server, other, server_is_public, caplog):
    caplog.set_level(logging.INFO)
    server.routes["/echo"] = lambda request: redirect(other.url + request.target)
    client = fetcher(tmp_path)
    reply = client.get(f"{server.url}/echo?q=a", credentials=KEY)
    assert server.requests[0].query == {"q": "a"} | KEY
    assert other.requests[0].query == {"q": "a"}
    assert "HTTP Request" in caplog.text
    server.routes["/hide"] = redirect(f"{other.url}/?next={KEY['api_key']}")
    with pytest.raises(Refused, match="pass on a key"):
        client.get(f"{server.url}/hide", credentials=KEY)
    assert KEY["api_key"] not in caplog.text + reply.url + client.gateway.ledger.path.read_text()


def test_size_is_capped_after_decompression(tmp_path, server, monkeypatch):
    server.routes["/big"] = Response(gzip.compress(bytes(50 * 2**20), 1), headers={"content-encoding": "gzip"})
    monkeypatch.setattr(fetch, "MAX_BYTES", 2**20)
    client = fetcher(tmp_path)
    tracemalloc.start()
    with pytest.raises(Refused, match="larger than 1,048,576 bytes"):
        client.get(f"{server.url}/big", trusted=server.url)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15 * 2**20


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\nX-Slow: ", b"HTTP/1.0 200 OK\r\n\r\n"])
def test_a_reply_that_trickles_is_cut_off(tmp_path, server, start, monkeypatch):
    monkeypatch.setattr(fetch, "MAX_SECONDS", 0.3)
    finished = threading.Event()

    def trickle(request):
        request.stream.write(start)
        for _ in range(1000):
            request.stream.write(b"a")
            finished.wait(0.02)
        finished.set()

    server.routes["/slow"] = trickle
    with pytest.raises(Unreachable, match="took more than"):
        fetcher(tmp_path).get(f"{server.url}/slow", trusted=server.url)
    assert not finished.is_set()


def test_a_reply_cut_short_is_no_reply(tmp_path, server):
    def cut(request):
        request.stream.write(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nhalf")

    server.routes["/cut"] = cut
    with pytest.raises(Unreachable, match="no whole reply"):
        fetcher(tmp_path).get(f"{server.url}/cut", trusted=server.url)


def test_only_the_configured_proxy_is_used(tmp_path, server, other, monkeypatch):
    for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, other.url)
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    assert fetcher(tmp_path).get(f"{server.url}/page", trusted=server.url).content == b"text"
    proxied = fetcher(tmp_path, NetworkSettings(proxy=other.url))
    assert proxied.get(f"{server.url}/page", trusted=server.url, credentials=KEY).content == b"elsewhere"
    assert [request.target for request in other.requests] == [f"{server.url}/page?api_key=s3cret-key"]
    with pytest.raises(Refused, match="private or local"):
        proxied.get(f"{server.url}/page")


def test_an_offline_run_does_not_even_look_a_name_up(tmp_path, server, look_ups):
    with pytest.raises(Refused, match="offline"):
        fetcher(tmp_path, NetworkSettings(offline=True)).get(f"http://journal.test:{server.port}/page")
    assert not look_ups
