"""The upstream client against servers that misbehave, or that behave as only recent releases do."""

import pickle
import socket
import ssl
import subprocess
import threading
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from itertools import repeat

import pytest

from shardjoin import Error
from shardjoin.coordinator.gateway.glance import Glance
from shardjoin.coordinator.gateway.statement import parameter_options
from shardjoin.upstream import connection
from shardjoin.upstream.address import Address, Login, read_urls
from shardjoin.upstream.client import Client
from shardjoin.upstream.errors import Refusal, Unreachable
from shardjoin.upstream.request import Request
from tests.runtime.support import eventually

OK = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n"
FAILURE = b"Code: 9999. DB::Exception: Too late. (NEW_KIND) (version 26.11.1.1)\n"
TAGGED = b"\r\n__exception__\r\ntag\r\n" + FAILURE + b"%d tag\r\n__exception__\r\n" % len(FAILURE)


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


@contextmanager
def scripted(reply, tls=None):
    """Gives a server's address, and the requests that it got. A list has a reply for each."""
    requests, replies = [], iter(reply) if isinstance(reply, list) else repeat(reply)

    def serve():
        while True:
            try:
                link, _ = listener.accept()
            except OSError:
                return
            answer = next(replies)  # even if this client is gone before it is heard
            with suppress(OSError), tls.wrap_socket(link, True) if tls else link as link:
                request = b""
                while not request.endswith((b"1", b"ASYNC")) and (more := link.recv(1 << 16)):
                    request += more
                requests.append(request)
                link.sendall(answer)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield Address("https" if tls else "http", "127.0.0.1", listener.getsockname()[1]), requests
        listener.shutdown(socket.SHUT_RDWR)


def read(*addresses, **named):
    with closing(Client()) as client:
        return client.read(addresses, Request("SELECT 1", Login(), **named))


@pytest.mark.parametrize(
    "reply",
    [
        OK + b"X-ClickHouse-Exception-Tag: tag\r\n\r\n" + chunk(b"1\n") + chunk(TAGGED),
        OK + b"\r\n" + chunk(b"1\n" * 600_000) + chunk(FAILURE),
        OK + b"\r\n" + chunk(b"1\n" * 600_000 + FAILURE[:9]) + chunk(FAILURE[9:]) + chunk(b""),
        OK + b"X-ClickHouse-Progress: {}\r\n" * 500 + b"X-ClickHouse-Exception-Code: 9999\r\n\r\n" + chunk(FAILURE) + chunk(b""),
    ],
    ids=["tagged", "broken off", "ended as if whole", "after progress"],
)  # fmt: skip
def test_an_error_after_the_status_is_the_servers_own(reply):
    with scripted(reply) as (address, _), pytest.raises(Refusal) as error:
        read(address)
    copy = pickle.loads(pickle.dumps(error.value))
    assert (copy.code, copy.name, copy.message) == (9999, "NEW_KIND", "Too late")


@pytest.mark.parametrize("reply", [OK, OK + b"\r\n" + chunk(b"1\n"), b"HTTP/1.0 200 OK\r\n\r\n1\n", b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n1\n"])  # fmt: skip
def test_a_reply_cut_short_is_an_error(reply):
    with scripted(reply) as (address, _), pytest.raises(Unreachable):
        read(address)


def test_progress_is_reported_as_it_comes():
    headers = b"".join(b'X-ClickHouse-Progress: {"read_rows":"%d"}\r\n' % n for n in range(200))
    seen = []
    with (
        scripted(OK + headers) as (address, _),
        Client().call([address], Request("SELECT 1", Login())) as call,
    ):
        call.on_progress = seen.append
        with pytest.raises(Unreachable):  # the headers never end
            call.start()
    assert seen == [{"read_rows": n} for n in range(200)]


def test_only_a_read_is_sent_to_a_second_replica():
    with scripted(b"") as (first, _), scripted(OK + b"\r\n" + chunk(b"1\n") + chunk(b"")) as (second, got):  # fmt: skip
        with pytest.raises(Unreachable, match="not sent again"):
            read(first, second, is_read=False)
        assert got == []
        assert read(first, second) == b"1\n"


def whole(body, status=b"200 OK"):
    return b"HTTP/1.1 %s\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body), body)  # fmt: skip


def test_a_session_that_the_last_request_still_holds_is_waited_for():
    locked = whole(b"Code: 373, e.displayText() = DB::Exception: Session is locked", b"500 No")
    with scripted([locked, locked, whole(b"1\n")]) as (address, _):
        assert read(address, is_read=False) == b"1\n"


def test_a_kill_that_overtakes_its_statement_is_sent_again(monkeypatch):
    replies = [b"", whole(b""), whole(b"pending\tq\n"), whole(b"waiting\tq\n")]
    with scripted(replies) as (address, got), closing(Client()) as client:
        call, report = client.call([address], Request("SELECT 1", Login())), connection.ServerConnection.report_progress  # fmt: skip

        def cancelling(link, to):
            report(link, to)
            call.cancel()

        monkeypatch.setattr(connection.ServerConnection, "report_progress", cancelling)
        with call, pytest.raises(Error, match="QUERY_WAS_CANCELLED"):
            call.start()
        eventually(lambda: not client.killing)
    assert sum(b"KILL QUERY" in request for request in got) == 3


def test_no_redirect_is_followed_and_no_proxy_is_used(monkeypatch):
    with scripted(b"") as (other, got):
        monkeypatch.setenv("http_proxy", str(other))
        moved = f"HTTP/1.1 307 Moved\r\nLocation: {other}\r\nContent-Length: 0\r\n\r\n".encode()
        with scripted(moved) as (address, _), pytest.raises(Error, match="not followed"):
            read(address)
    assert got == []


def test_a_certificate_is_verified(tmp_path, monkeypatch):
    pem = tmp_path / "server.pem"
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    with scripted(OK + b"\r\n" + chunk(b"1\n") + chunk(b""), tls) as (address, got):
        with pytest.raises(Unreachable, match="certificate"):
            read(address)
        assert got == []
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
        monkeypatch.setattr(connection, "_tls", connection._tls.__wrapped__)
        assert read(address) == b"1\n"
        with pytest.raises(Unreachable, match="Hostname mismatch"):
            read(replace(address, host="localhost"))


@pytest.mark.parametrize("url", ["ftp://u:secret@h", "http://u:sec/ret@h", "http://h?password=secret", "u:secret@h"])  # fmt: skip
def test_a_mistaken_url_is_not_quoted(url):
    with pytest.raises(Error, match="must be like") as error:
        read_urls(url)
    assert "sec" not in str(error.value)


@pytest.mark.parametrize(
    ("sql", "source"),
    [
        ("SELECT 1", (None, "")),
        ("select * /* JOIN */ from db.`t 1` x where k in (1, 2) and s = 'JOIN'", ("db", "t 1")),
        ("SELECT * FROM t AS x;", (None, "t")),
        ("SELECT * FROM numbers(1, 5) LIMIT 2", (None, "")),
        ("SELECT * FROM numbers(5), u", None),
        ("SELECT * FROM t, u", None),
        ("SELECT * FROM t x, u", None),
        ("SELECT * FROM t FINAL", None),
        ("SELECT * FROM t WHERE k IN u", None),
        ("SELECT * FROM t WHERE k IN (u)", None),
        ("SELECT in(k, u) FROM t", None),
        ("SELECT in(1, u) FROM t", None),
        ("SELECT (SELECT 1) FROM t", None),
        ("SELECT * FROM merge('t')", None),
    ],
)
def test_a_glance_passes_only_a_single_scan(sql, source):
    assert Glance(sql).only_source == source


def test_own_settings_are_cut_from_the_text():
    glance = Glance("SELECT 1 SETTINGS a = 1, b = 'x', c = 2 FORMAT CSV SETTINGS b = 'x'")
    cut = glance.without([each for each in glance.assignments if each.name == "b"])
    assert cut.sql.split() == [
        "SELECT",
        "1",
        "SETTINGS",
        "a",
        "=",
        "1,",
        "c",
        "=",
        "2",
        "FORMAT",
        "CSV",
    ]


def test_no_kind_of_value_hides_the_settings_after_it():
    head = "SELECT 1 SETTINGS m = {'a': 'b', 'c': 'd'}, p = {p:UInt8}, flag"
    glance = Glance(f"{head}, gateway_route = 'shuffled', last FORMAT CSV")
    found = glance.assignments
    assert [each.value for each in found[1:]] == ["{p:UInt8}", "1", "shuffled", "1"]
    assert glance.without(found[3:]).sql.split() == f"{head} FORMAT CSV".split()


def test_parameters_stay_values():
    given = {"s": "a\tb'", "n": None, "list": ["'", None], "map": {"k": (1, 2.5)}}
    assert list(parameter_options(given).values()) == [
        "a\\tb\\'",
        "\\N",
        "['\\'',NULL]",
        "{'k':(1,2.5)}",
    ]
