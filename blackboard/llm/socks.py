"""Connections through a SOCKS proxy."""

import re
from typing import Any

import aiohttp
from aiohttp_socks import ProxyConnectionError, ProxyConnector, ProxyError, ProxyTimeoutError

from blackboard.errors import ModelError
from blackboard.llm.server_errors import unreached


class SocksConnector(ProxyConnector):
    @classmethod
    def through(cls, proxy: str, **options: Any) -> aiohttp.TCPConnector:
        # The proxy looks names up, as `socks5h` asks. GNOME writes a bare `socks`.
        url = re.sub(r"^socks(5h?)?:", "socks5:", proxy, flags=re.I).replace("socks4a:", "socks4:")
        try:
            return cls.from_url(url, rdns=True, **options)
        except ValueError:
            raise ModelError("The environment's SOCKS proxy must be socks5://HOST:PORT.") from None

    async def connect(self, *arguments: Any, **options: Any) -> Any:
        try:
            return await super().connect(*arguments, **options)
        except (ProxyConnectionError, ProxyError, ProxyTimeoutError, EOFError) as error:
            raise unreached("The server", f"its SOCKS proxy failed: {error}") from None
