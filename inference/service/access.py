"""Which web pages may call the service.

A browser names the calling page in `Origin`. CORS alone would only hide the answer from that
page, so the request is refused before any work is done. A page can also point its own name at
127.0.0.1 (DNS rebinding), so a server on loopback checks `Host` as well.
"""

import re
from collections.abc import Sequence
from ipaddress import ip_address

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from config import require

ORIGIN = re.compile(r"[a-z][a-z\d+.-]*://(\[[\da-f:.]+\]|[a-z\d._-]+)(:\d+)?")
DEFAULT_PORT = re.compile(r"^(http://.*):80$|^(https://.*):443$")


def normalize_origin(address: str) -> str:
    """Return a value of --allow-origin as a browser would send it."""
    origin = address.lower().removesuffix("/")
    require(
        origin == "*" or bool(ORIGIN.fullmatch(origin)),
        f"--allow-origin cannot be {address!r}; give a scheme and a host without a path, "
        "as in https://example.org or http://localhost:3000, or * for every page.",
    )
    return DEFAULT_PORT.sub(r"\1\2", origin)


def host_name(address: str) -> str:
    """Return example.org of https://example.org:8443 or example.org:8443, and ::1 of [::1]."""
    return re.sub(r"^.*?://|:\d*$", "", address.lower()).strip("[]").removesuffix(".")


def is_loopback(name: str) -> bool:
    try:
        return ip_address(name).is_loopback
    except ValueError:
        return name == "localhost" or name.endswith(".localhost")


class AccessCheck:
    """Middleware that answers 403 to other origins than the page's own and `origins`.

    `hosts` are the names that `Host` may have beside loopback's and the origins'; None is any.
    """

    def __init__(self, app: ASGIApp, origins: Sequence[str], hosts: Sequence[str] | None) -> None:
        self.app, self.origins = app, origins
        self.hosts = None if hosts is None else {*hosts, *map(host_name, origins)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_checked = scope["type"] == "http" and "*" not in self.origins
        if is_checked and (cause := self.refusal(Headers(scope=scope))):
            await JSONResponse({"error": cause}, 403)(scope, receive, send)
        else:
            await self.app(scope, receive, send)

    def refusal(self, headers: Headers) -> str | None:
        host, origin = headers.get("host", "localhost").lower(), headers.get("origin")
        name = host_name(host)
        if self.hosts is not None and name not in self.hosts and not is_loopback(name):
            return (
                f"This server does not answer to the name {name:.100}. Behind a proxy, "
                "start it with --allow-origin and the address at which it is reached."
            )
        if origin is None or origin in self.origins:
            return None
        # A proxy may have rewritten Host, but then the browser still knows.
        if origin.partition("://")[2] == host or headers.get("sec-fetch-site") == "same-origin":
            return None
        return f"Pages from {origin:.100} may not call this server; --allow-origin lets them."
