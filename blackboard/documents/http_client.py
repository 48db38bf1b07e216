"""Downloads a URL within limits on size, time and the addresses that it may reach."""

import base64
import codecs
import gzip
import io
import ipaddress
import re
import socket
import threading
import time
import urllib.request
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import PurePosixPath
from typing import Any

import httpx2

from blackboard.documents.blocks import MAX_TEXT_BYTES
from blackboard.documents.download import Download, UntrustedURL, shown
from blackboard.documents.errors import UnusableError
from blackboard.documents.loader import FORMATS, MAX_FILE_BYTES

MAX_SECONDS, MAX_REDIRECTS = 120.0, 5
_CONNECT_SECONDS, _SILENT_SECONDS = 10.0, 30.0

_OFFICE = "application/vnd.openxmlformats-officedocument"
_TYPES = {
    "application/pdf": ".pdf",
    f"{_OFFICE}.wordprocessingml.document": ".docx",
    f"{_OFFICE}.presentationml.presentation": ".pptx",
    f"{_OFFICE}.spreadsheetml.sheet": ".xlsx",
    "text/html": ".html",
    "application/xhtml+xml": ".html",
    "text/csv": ".csv",
    "text/markdown": ".md",
    "text/plain": ".txt",
}
_ANY_TYPE = re.compile(r"$|\w+/(?:x-)?(?:octet-stream|(?:force-)?download|binary|pdf|zip)")
_MAIN_PARTS = {b"word/document": ".docx", b"ppt/presentation": ".pptx", b"xl/workbook": ".xlsx"}
_HEADERS = {"User-Agent": "Blackboard", "Accept": "*/*", "Accept-Encoding": "gzip"}
# Python's own codecs, which no document uses. Some take quadratic time.
_NOT_CHARSETS = ("idna", "punycode", "unicode-escape", "raw-unicode-escape")

_NAT64 = ipaddress.IPv6Network("64:ff9b::/96")
_IPV6_UNICAST = ipaddress.IPv6Network("2000::/3")
# Some versions of Python call these global. The third is Azure's service for its own machines.
_NOT_PUBLIC = [
    *map(ipaddress.ip_network, ["192.0.0.0/24", "192.88.99.0/24", "168.63.129.16/32"]),
    *map(ipaddress.ip_network, ["2001::/23", "2002::/16", "3fff::/20"]),
]


def get(url: str) -> Download:
    """See `download.download`."""
    with closing(_Deadline()) as deadline:
        try:
            return _follow(url, deadline)
        except (httpx2.InvalidURL, ValueError):  # their messages may quote a password
            raise UnusableError("unsupported", "not a valid URL") from None
        except (httpx2.HTTPError, OSError) as error:
            deadline.remaining()
            raise UnusableError("unavailable", _cause(error)) from None


def _cause(error: Exception) -> str:
    if isinstance(error, httpx2.TimeoutException):
        return "the server did not answer in time"
    if isinstance(error, httpx2.ConnectError | httpx2.ProxyError | OSError):
        return f"the connection failed: {error}"
    return "the server's answer was cut off, or was not HTTP"


class _Deadline:
    """Cuts the connections when the time is up. A timeout on each read would not stop a drip."""

    def __init__(self) -> None:
        self._end = time.monotonic() + MAX_SECONDS
        self._sockets: list[socket.socket] = []
        self._is_over = False
        self._timer = threading.Timer(MAX_SECONDS, self._cut)
        self._timer.start()

    def remaining(self) -> float:
        """Return the seconds that are left, or raise `UnusableError` if there are none."""
        seconds = self._end - time.monotonic()
        if self._is_over or seconds <= 0:
            raise UnusableError("unavailable", f"it took over {MAX_SECONDS:g} seconds to download")
        return seconds

    def trace(self, event: str, details: dict[str, Any]) -> None:
        """Note each new connection. httpx2 calls this."""
        if event.endswith("connect_tcp.complete"):
            # A copy, since TLS takes over the original.
            self._sockets.append(details["return_value"].get_extra_info("socket").dup())
            if self._is_over:
                self._cut()

    def _cut(self) -> None:
        self._is_over = True
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._timer.cancel()
        self._timer.join()
        for each in self._sockets:
            each.close()


def _follow(given: str, deadline: _Deadline) -> Download:
    is_trusted = may_be_private = not isinstance(given, UntrustedURL)
    first = url = httpx2.URL(given)
    address, is_permanent = shown(given), True
    for hop in range(MAX_REDIRECTS + 1):
        what = f"it redirects to {shown(str(url)):.200}, which" if hop else "it"
        if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
            raise UnusableError("unsupported", f"{what} is not a valid http or https URL")
        proxy = _proxy(url) if is_trusted else None
        addresses = _resolve(url)
        # Behind a proxy, it may be that only the proxy can look up the host that was asked for.
        if not addresses and not (proxy and url.host == first.host):
            raise UnusableError("unavailable", f"{what} names a host that cannot be found")
        are_public = list(map(_is_public, addresses))
        if not (may_be_private or all(are_public)):
            raise UnusableError("unsupported", f"{what} is on a private address")
        may_be_private &= bool(addresses) and not any(are_public)
        with _request(url, [url.host] if proxy else addresses, proxy, deadline) as response:
            if not response.has_redirect_location:
                suffix = _suffix(response, url, first)
                data = _body(response, suffix, deadline)
                return Download(data, suffix or _suffix_of(data), _charset(response), address)
        url = url.join(response.headers["location"])
        # A temporary address is often signed, and is another one each time.
        is_permanent &= response.status_code in (301, 308)
        if is_permanent:
            address = shown(str(url))
    raise UnusableError("unavailable", f"it redirects more than {MAX_REDIRECTS} times")


def _proxy(url: httpx2.URL) -> str | None:
    """Return the environment's proxy for a URL. A proxy looks the host up again, unchecked."""
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    if "://" not in proxy:
        return f"http://{proxy}"
    if not proxy.startswith(("http://", "https://")):
        raise UnusableError("unsupported", "the environment's proxy is not an HTTP proxy")
    return proxy


def _resolve(url: httpx2.URL) -> list[str]:
    """Return the host's addresses. The resolver also reads spellings such as `0x7f.1`."""
    try:
        found = socket.getaddrinfo(url.raw_host.decode(), url.port, type=socket.SOCK_STREAM)
    except OSError:
        return []
    return list(dict.fromkeys(str(each[4][0]) for each in found))


def _is_public(text: str) -> bool:
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv6Address):
        if address.ipv4_mapped or address in _NAT64:
            address = ipaddress.IPv4Address(address.packed[-4:])
        elif address not in _IPV6_UNICAST:
            return False
    is_special = address.is_multicast or any(address in each for each in _NOT_PUBLIC)
    return address.is_global and not is_special


@contextmanager
def _request(
    url: httpx2.URL, hosts: list[str], proxy: str | None, deadline: _Deadline
) -> Iterator[httpx2.Response]:
    """Connect to the first of `hosts` that answers. The URL's own host is not looked up again.

    This uses no `httpx2.Client`, which would log the URL with its secrets.
    """
    headers = _HEADERS | {"Host": url.netloc.decode()}
    if url.userinfo:
        login = base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
        headers["Authorization"] = f"Basic {login}"
    with httpx2.HTTPTransport(proxy=proxy) as transport, ExitStack() as stack:
        for host in hosts:
            connect = min(_CONNECT_SECONDS, deadline.remaining())
            extensions = {
                "sni_hostname": url.raw_host.decode(),  # the certificate is checked against it
                "timeout": httpx2.Timeout(_SILENT_SECONDS, connect=connect).as_dict(),
                "trace": deadline.trace,
            }
            target = url.copy_with(host=host)
            request = httpx2.Request("GET", target, headers=headers, extensions=extensions)
            try:
                response = stack.enter_context(closing(transport.handle_request(request)))
                break
            except (httpx2.ConnectError, httpx2.ConnectTimeout):
                if host == hosts[-1]:
                    raise
        yield response


def _suffix(response: httpx2.Response, *urls: httpx2.URL) -> str:
    """Return the kind of document that the response holds: "" if only its content can tell."""
    if (status := response.status_code) not in (200, 203):
        reason = httpx2.codes.get_reason_phrase(status)
        raise UnusableError("unavailable", f"the server answered {status} {reason}".strip())
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    endings = (PurePosixPath(url.path).suffix.lower() for url in urls)
    by_type, by_path = _TYPES.get(media_type, ""), next((e for e in endings if e in FORMATS), "")
    if by_type == ".txt" and by_path:  # many servers call any file plain text
        return by_path
    if by_type or by_path or _ANY_TYPE.match(media_type):
        return by_type or by_path
    raise UnusableError("unsupported", f"its type, {media_type!r:.80}, cannot be read")


def _suffix_of(data: bytes) -> str:
    if b"%PDF-" in data[:1024]:
        return ".pdf"
    # An archive names its own parts last, after those of any file that it holds.
    if data.startswith(b"PK") and (part := max(_MAIN_PARTS, key=data.rfind)) in data:
        return _MAIN_PARTS[part]
    raise UnusableError("unsupported", "neither the server nor the address names its kind")


def _body(response: httpx2.Response, suffix: str, deadline: _Deadline) -> bytes:
    most = MAX_TEXT_BYTES if suffix and not FORMATS[suffix].is_binary else MAX_FILE_BYTES
    too_large = UnusableError("unsupported", f"over {most // 10**6} MB")
    compression = response.headers.get("content-encoding", "").lower()
    if compression not in ("", "identity", "gzip", "x-gzip"):
        raise UnusableError("unsupported", f"it is compressed with {compression!r:.40}")
    if int(response.headers.get("content-length", 0)) > most:
        raise too_large
    received = io.BytesIO()
    for chunk in response.iter_raw():
        received.write(chunk)
        if received.tell() > most:
            raise too_large
    deadline.remaining()  # a body with no stated length looks whole when it was cut
    if "gzip" not in compression:
        return received.getvalue()
    received.seek(0)
    try:
        data = gzip.GzipFile(fileobj=received).read(most + 1)
    except (OSError, EOFError, zlib.error):
        raise UnusableError("damaged", "it cannot be decompressed") from None
    if len(data) > most:
        raise too_large
    return data


def _charset(response: httpx2.Response) -> str | None:
    label = response.charset_encoding or ""
    with suppress(LookupError, ValueError):
        "a".encode(label)  # raises for a codec that is not for text
        if codecs.lookup(label).name not in _NOT_CHARSETS:
            return label
    return None
