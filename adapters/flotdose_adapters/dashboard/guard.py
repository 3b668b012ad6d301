"""Other web sites can neither read the dashboard, nor post to it, nor frame it."""

import re

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from flotdose_adapters.dashboard.listening import Listener
from flotdose_adapters.translation import tr

_NOTHING = "default-src 'none'; base-uri 'none'; frame-ancestors 'none'"
REPORT_POLICY = f"{_NOTHING}; form-action 'none'; style-src 'unsafe-inline'; img-src data:"
HEADERS = {
    "Content-Security-Policy": f"{_NOTHING}; form-action 'self'; connect-src 'self'; "
    "script-src 'self'; style-src 'self'; img-src 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
    "Server": "flotdose",
}


def guard(listener: Listener) -> Middleware:
    @web.middleware
    async def keep_out(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not listener.answers_to(request.host):
            raise web.HTTPMisdirectedRequest(
                text=tr("Open the dashboard by its address, or start it with --name for this name.")
            )
        if _is_from_elsewhere(request):
            raise web.HTTPForbidden(text=tr("Other web sites may only link to the dashboard."))
        return await handler(request)

    return keep_out


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS | {k: v for k, v in response.headers.items() if k != "Server"})


def _is_from_elsewhere(request: web.Request) -> bool:
    """A browser sends Origin with each post. A program such as Prometheus sends neither header."""
    headers = request.headers
    if (origin := headers.get("Origin")) is not None:
        # A proxy may pass the host on without its port.
        address = origin.partition("://")[2]
        if request.host not in (address, re.sub(r":\d+$", "", address)):
            return True
    is_link = request.method == "GET" and headers.get("Sec-Fetch-Dest") == "document"
    return headers.get("Sec-Fetch-Site") in ("cross-site", "same-site") and not is_link
