"""URLs as sources. Names are resolved by a stand-in, and every connection ends on loopback."""

import asyncio
import gzip
import ipaddress
import json
import random
import socket
import ssl
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import openpyxl
import pytest
from a2a import types
from a2a.helpers import new_text_part
from a2a.utils.errors import ContentTypeNotSupportedError
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from mcp import Client

from blackboard import Board, UsageError, parsing
from blackboard.batches import read_sheet
from blackboard.documents import http_client
from blackboard.documents.download import UntrustedURL, download, shown
from blackboard.documents.errors import UnusableError
from blackboard.interop import mcp_server
from blackboard.roles.digest import team as digest
from blackboard.roles.sources import Source, intake
from tests import documents
from tests.commands import blackboard
from tests.dashboards import dashboard
from tests.test_a2a import agent, client_of

PUBLIC, PRIVATE = "93.184.216.34", "10.0.0.5"  # only ever given to the stand-ins
TEXT = {"Content-Type": "text/plain"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, dict(self.headers)))
        usual = 200, TEXT, f"Worms eat leaves at {self.path.partition('?')[0]}.".encode()
        page = self.server.pages.get(self.path, usual)
        with suppress(OSError):
            if callable(page):
                return page(self.wfile)
            self.send_response(page[0])
            for name, value in page[1].items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(page[2])

    def log_message(self, *_): ...


class Web(ThreadingHTTPServer):
    """Plays every host. `connected` has the addresses that were asked for."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.names = {"public.test": [PUBLIC], "other.test": [PUBLIC], "inner.test": [PRIVATE]}
        self.pages, self.requests, self.connected, self.down = {}, [], [], set()
        self.own_ports = set()  # of other servers that the test has started on loopback

    def redirect(self, path, to, status=302):
        self.pages[path] = status, {"Location": to}, b""

    def resolve(self, host, port, *_, **__):
        found = self.names.get(host, [])
        with suppress(ValueError):
            found = [str(ipaddress.ip_address(host))]
        with suppress(OSError):
            found = [socket.inet_ntoa(socket.inet_aton(host))]
        if not found:
            raise socket.gaierror("unknown")
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (each, port)) for each in found]

    def connect(self, address, timeout=None, *_, **__):
        port = address[1]
        if port not in self.own_ports:
            self.connected.append(self.resolve(*address)[0][4][0])
            port = self.server_port
            if self.connected[-1] in self.down:
                raise ConnectionRefusedError("refused")
        connection = socket.socket()
        connection.settimeout(timeout)
        connection.connect(("127.0.0.1", port))
        return connection


@pytest.fixture(autouse=True)
def web(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    real_connect = socket.socket.connect
    with Web() as web:

        def only_to_our_servers(self, address):
            assert address[0] == "127.0.0.1" and address[1] in {web.server_port, *web.own_ports}
            real_connect(self, address)

        monkeypatch.setattr(socket, "getaddrinfo", lambda *a, **k: web.resolve(*a, **k))
        monkeypatch.setattr(socket, "create_connection", web.connect)
        monkeypatch.setattr(socket.socket, "connect", only_to_our_servers)
        threading.Thread(target=web.serve_forever, args=[0.005]).start()
        yield web
        web.shutdown()


def refusal(url):
    with pytest.raises(UnusableError) as caught:
        download(url)
    return str(caught.value)


@pytest.mark.parametrize(
    ("path", "media_type", "suffix", "charset"),
    [
        ("/paper", "application/pdf", ".pdf", None),
        ("/a.pdf", "Text/HTML; charset=GBK", ".html", "gbk"),
        ("/a.DOCX?v=1", "application/octet-stream", ".docx", None),
        ("/a.md", "text/plain; charset=nonsense", ".md", None),
        ("/a", "text/csv; charset=punycode", ".csv", None),
    ],
)
def test_the_kind_comes_from_the_type_or_else_the_path(web, path, media_type, suffix, charset):
    headers = {"Content-Type": media_type, "Content-Encoding": "gzip"}
    web.pages[path] = 200, headers, gzip.compress(b"Text.")
    url = f"http://public.test{path}"
    assert download(UntrustedURL(url)) == (b"Text.", suffix, charset, url)


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ((404, {}, b""), "answered 404 Not Found"),
        ((206, TEXT, b"A part"), "answered 206"),
        ((200, {"Content-Type": "image/png"}, b""), "'image/png', cannot be read"),
        ((200, TEXT | {"Content-Length": "9"}, b"Cut"), "cut off"),
        ((200, TEXT | {"Content-Length": "20000001"}, b""), "over 20 MB"),
        ((200, {"Content-Type": "application/pdf", "Content-Length": "200000001"}, b""), "200 MB"),
        ((200, TEXT | {"Content-Encoding": "gzip"}, gzip.compress(b"Cut")[:-5]), "decompressed"),
        ((200, TEXT | {"Content-Encoding": "gzip, gzip"}, b""), "compressed with"),
        ((302, {"Location": "/a"}, b""), "more than 5 times"),
        ((302, {"Location": "file:///a.txt"}, b""), "not a valid http or https URL"),
        ((302, {"Location": "http://h:x/"}, b""), "not a valid URL"),
        ((302, {"Location": "http://none.test/?token=hunter2"}, b""), "token=, which names a host"),
        (lambda out: out.write(b"Hello.\r\n\r\n"), "not HTTP"),
    ],
)
def test_a_failure_names_its_cause(web, page, cause):
    web.pages["/a"] = page
    assert cause in refusal("http://public.test/a")


def test_the_limit_on_size_holds_with_no_stated_length_and_after_decompression(web):
    large = b"a" * 20_000_001
    web.pages["/a"] = 200, TEXT, large
    web.pages["/b"] = 200, TEXT | {"Content-Encoding": "gzip"}, gzip.compress(large, 1)
    web.pages["/c"] = 200, {"Content-Type": "application/pdf"}, large
    assert refusal("http://public.test/a") == refusal("http://public.test/b") == "over 20 MB"
    assert download("http://public.test/c").data == large


@pytest.mark.parametrize("start", [b"X: ", b"Content-Type: text/plain\r\n\r\n"])
def test_a_server_that_drips_headers_or_body_is_cut_off(web, monkeypatch, start):
    def drip(out):
        out.write(b"HTTP/1.1 200 OK\r\n" + start)
        while out.write(b"a"):
            time.sleep(0.02)

    web.pages["/a"] = drip
    monkeypatch.setattr(http_client, "MAX_SECONDS", 0.2)
    assert "took over 0.2 seconds" in refusal("http://public.test/a")


@pytest.mark.parametrize(
    "host",
    """inner.test mixed.test 127.0.0.1 127.1 2130706433 0x7f.1 0 10.1.2.3 172.16.0.1 192.168.0.1
    169.254.1.1 100.64.0.1 192.0.0.8 224.0.0.1 public.test@10.0.0.5 [::1] [::] [fe80::1] [fd00::1]
    [fec0::1] [ff0e::1] [::ffff:10.0.0.5] [::10.0.0.5] [64:ff9b::a00:5] [64:ff9b:1::1]
    [2002:a00:5::1] [2001::1]""".split(),  # noqa: SIM905
)
def test_no_private_address_is_reached_by_an_untrusted_url_or_from_a_public_one(web, host):
    web.names["mixed.test"] = [PUBLIC, PRIVATE]
    assert refusal(UntrustedURL(f"http://{host}/")) == "it is on a private address"
    web.redirect("/a", f"http://{host}/")
    for kind in (str, UntrustedURL):
        assert "which is on a private address" in refusal(kind("http://public.test/a"))
    assert web.connected == [PUBLIC, PUBLIC]


def test_the_operator_may_name_a_private_address_but_not_come_back_to_one(web):
    web.redirect("/a", "/b")
    assert download("http://inner.test/a").data == b"Worms eat leaves at /b."
    web.redirect("/b", "http://public.test/c")
    web.redirect("/c", "http://inner.test/d")
    assert "private address" in refusal("http://inner.test/a")


def test_the_connection_goes_to_an_address_that_was_checked(web, monkeypatch):
    def resolve_once(host, *rest, resolve=web.resolve, **options):
        found = resolve(host, *rest, **options)
        web.names["public.test"] = [PRIVATE]
        return found

    web.names["public.test"], web.down = ["64:ff9b::5db8:d822", PUBLIC], {"64:ff9b::5db8:d822"}
    monkeypatch.setattr(web, "resolve", resolve_once)
    download(UntrustedURL("http://public.test:8080/"))
    assert web.connected == [*web.down, PUBLIC]
    assert web.requests[0][1]["Host"] == "public.test:8080"


def test_the_certificate_is_checked_against_the_name(web, monkeypatch):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=public.test"), timedelta(1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("public.test")]), False)
        .sign(key, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    Path("own.pem").write_bytes(certificate.public_bytes(pem) + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("own.pem")
    accept = web.get_request
    web.get_request = lambda: (context.wrap_socket(accept()[0], server_side=True), ("", 0))
    assert "certificate verify failed" in refusal(UntrustedURL("https://public.test/"))
    monkeypatch.setenv("SSL_CERT_FILE", "own.pem")
    assert download(UntrustedURL("https://public.test/")).suffix == ".txt"
    assert "certificate verify failed" in refusal(UntrustedURL("https://other.test/"))


def test_only_the_operators_urls_go_through_a_proxy(web, monkeypatch):
    monkeypatch.setenv("http_proxy", "http://inner.test:3128")
    download(UntrustedURL("http://public.test/a"))
    download("http://known-to-the-proxy.test/a")
    assert web.connected == [PUBLIC, PRIVATE]
    assert [path for path, _ in web.requests] == ["/a", "http://known-to-the-proxy.test/a"]
    for target, cause in ("inner.test", "private address"), ("none.test", "cannot be found"):
        web.redirect("http://public.test/b", f"http://{target}/")
        assert cause in refusal("http://public.test/b")


def test_secrets_are_sent_to_their_own_host_and_are_neither_stored_nor_logged(web, caplog):
    caplog.set_level("INFO")
    web.redirect("/a?token=hunter2", "/b?id=7&api_key=hunter2", 301)
    web.redirect("/b?id=7&api_key=hunter2", "http://other.test/c?expires=1")
    sources = Source.from_paths("http://ana:hunter2@public.test/a?token=hunter2#hunter2")
    assert [each.address for each in sources.values()] == ["http://public.test/b?id=7&api_key="]
    assert ["Authorization" in headers for _, headers in web.requests] == [True, True, False]
    assert "hunter2" not in f"{sources} {caplog.text}"


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        (
            "https://a:p@ss@h.test:8/@b?author=c&keyword=d#e",
            "https://h.test:8/@b?author=c&keyword=d",
        ),
        ("https://a:p/s#s@h.test/", "https://h.test/"),
        ("http://h/?X-Amz-Signature=a&sig=b&%74oken=c", "http://h/?X-Amz-Signature=&sig=&%74oken="),
        ("http://h/a;jsessionid=b?to=%2Fc%3Ftoken%3Dd", "http://h/a;jsessionid=?to="),
        ("http://[::1]:8/\x1b", "http://[::1]:8/%1B"),
    ],
)
def test_a_url_is_shown_without_its_secrets(url, expected):
    assert shown(url) == expected


def test_a_malformed_url_is_refused_or_stays_public(web):
    chance = random.Random(1)
    pieces = [*"@:/?#[]\\.% \n\0é\ud800。", "public.test", "inner.test", "99999", "xn--", "a" * 70]
    for _ in range(400):
        url = "http://" + "".join(chance.choices(pieces, k=chance.randrange(6)))
        assert shown(url).isprintable()
        with suppress(UnusableError):
            download(UntrustedURL(url))
    assert set(web.connected) == {PUBLIC}


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("http://h/a,b;c=1?d=2;e", ["http://h/a,b;c=1?d=2;e"]),
        ("a, b.pdf; http://h/a;b; c.pdf", ["a, b.pdf", "http://h/a;b", "c.pdf"]),
        (
            "http://h/a;http://h/b, HTTP://h/c http://h/d;",
            ["http://h/a", "http://h/b", "HTTP://h/c", "http://h/d"],
        ),
        (
            "a.pdf|http://h/a b.pdf\nhttp://h/甲，乙；c",
            ["a.pdf", "http://h/a b.pdf", "http://h/甲，乙", "c"],
        ),
        ("http://h/2020/http://i/?u=http://j", ["http://h/2020/http://i/?u=http://j"]),
    ],
)
def test_a_url_in_a_cell_is_kept_whole(cell, expected):
    assert parsing.locations(cell) == expected


def test_a_sheet_reads_public_urls_once_and_no_private_one(web):
    book = openpyxl.Workbook()
    for row in ["topic", "sources"], *([each, "http://public.test/a,b;c"] for each in "xy"):
        book.active.append(row)
    book.save("week.xlsx")
    (source,) = read_sheet("week.xlsx", digest).rows[1].keyed["source"].values()
    assert source.text == "Worms eat leaves at /a,b;c."
    Path("week.csv").write_text("topic,sources\nworms,http://ana:hunter2@inner.test/a\n")
    said = blackboard("batch digest week.csv", 2).stderr
    assert "private address" in said and "hunter2" not in said
    web.pages["/gone"] = 404, {}, b""
    Path("week.csv").write_text("topic,sources\n" + "x,http://public.test/gone\n" * 3)
    with pytest.raises(UsageError, match=r"(?s)row 4: .*404"):
        read_sheet("week.csv", digest)
    assert web.connected == [PUBLIC, PUBLIC]


def upload(client, files, sheet=None, **start):
    parts = [("files", each) for each in files.items()]
    parts += [("sheet", ("week.csv", sheet))] if sheet else []
    data = {"start": json.dumps({"team": "digest"} | start)}
    return client.post("/api/uploads", data=data, files=parts)


@pytest.fixture
def client(web):
    with Board(":memory:") as board, dashboard(board, digest, works=False) as client:
        web.own_ports.add(client.base_url.port)
        client.board = board
        yield client


def test_the_dashboard_takes_public_urls_beside_files(client):
    assert "Web addresses" in client.get("/new").text
    files, urls = {"source/a.txt": "Café worms.".encode("cp850")}, ["http://public.test/b"]
    started = upload(client, files, inputs={"topic": "x"}, urls={"source": urls}, encoding="cp850")
    run = client.board.get(started.json()["runs"][0])
    assert run.read(Source, "a.txt").value.text == "Café worms."
    assert run.read(Source, "public.test/b").value.address == urls[0]
    upload(client, {}, run=run.id, urls={"source": ["http://public.test/c"]}, reread=True)
    assert run.read(Source, "public.test/c").value.text == "Worms eat leaves at /c."


def test_the_dashboard_reads_no_private_address_and_no_path(web, client):
    Path("own.txt").write_text("A file on the server.")
    for urls, cause in [
        ({"source": ["http://inner.test/"]}, "private address"),
        ({"source": [Path("own.txt").absolute().as_uri()]}, "not a valid http or https URL"),
        ({"source": ["own.txt"]}, "does not start with http"),
        ({"source": ["builtin:samples"]}, "does not start with http"),
        ({"source": ["http://public.test/"] * 101}, "at most 100"),
        ({"brief": ["http://public.test/"]}, "no input that is read from addresses"),
    ]:
        refused = upload(client, {}, inputs={"topic": "x"}, urls=urls)
        assert refused.is_client_error and cause in refused.text
    assert "private address" in upload(client, {}, "topic,sources\nx,http://inner.test/\n").text
    assert web.connected == client.board.runs() == []


def test_mcp_and_a2a_clients_have_nothing_downloaded(web):
    url = "http://public.test/a"

    async def drive(board, address):
        async with Client(mcp_server.server(board, [digest], may_write=True)) as client:
            for source in url, [url], {"a": url}, {"a": {"text": url, "address": url}}:
                inputs = {"brief": {"topic": url}, "source": source}
                await client.call_tool("start_run", {"team": "digest", "inputs": inputs})
        async with client_of(address) as client:
            parts = [new_text_part("worms"), types.Part(url=url)]
            message = types.Message(role="ROLE_USER", message_id="1", parts=parts)
            with pytest.raises(ContentTypeNotSupportedError, match="no files"):
                await anext(client.send_message(types.SendMessageRequest(message=message)))

    with Board(":memory:") as board, agent(board, digest) as address:
        web.own_ports.add(int(address.rpartition(":")[2]))
        asyncio.run(drive(board, address))
        assert board.get("last").read(Source, "a").value.text == url
    assert web.connected == []


@pytest.mark.parametrize("suffix", [".pdf", ".docx"])
@pytest.mark.parametrize("headers", [{"Content-Type": "application/octet-stream"}, {}])
def test_a_file_of_no_stated_kind_is_known_by_its_content(web, suffix, headers):
    file = documents.write(Path(f"a{suffix}"), [["Worms eat leaves."]])
    web.pages["/get"], web.pages["/junk"] = (200, headers, file.read_bytes()), (200, headers, b"?")
    assert "Worms eat" in Source.from_paths("http://public.test/get")["public.test/get"].text
    assert "names its kind" in refusal("http://public.test/junk")


def test_a_url_is_cited_by_its_address_and_a_missing_one_is_unavailable(web):
    web.pages["/gone"] = 404, {}, b""
    url = "http://public.test:8080/%E8%99%AB?id=7&token=hunter2"
    said = blackboard(f"run digest --topic worms --sources '{url}'").stdout
    assert "<http://public.test:8080/%E8%99%AB?id=7&token=>" in said and "hunter2" not in said
    assert intake("http://public.test/gone").files[0].state == "unavailable"
