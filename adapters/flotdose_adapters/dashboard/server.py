"""The dashboard's routes. Only one takes a post, and that takes a sample."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from contextvars import copy_context
from pathlib import Path

import structlog
from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from flotdose.errors import InputError
from flotdose.settings.signals import CLEAN_ASH, CLEAN_ASH_LAB
from flotdose_adapters import typed
from flotdose_adapters.dashboard import screens
from flotdose_adapters.dashboard.banks import FRESH_S, Bank, Status, following
from flotdose_adapters.dashboard.guard import REPORT_POLICY, add_headers, guard
from flotdose_adapters.dashboard.listening import Listener
from flotdose_adapters.dashboard.metrics import exposition
from flotdose_adapters.dashboard.users import Denied, LockedOut, Logins
from flotdose_adapters.journal.database import Unusable
from flotdose_adapters.lab import receipts
from flotdose_adapters.lab.desk import Entry, Outlier
from flotdose_adapters.translation import first_known, language, speaking, tr

BANK = "/banks/{bank:[^/]+}"
MAX_FORM_BYTES = 4096
MAX_FIELD = 256
REPORT_LASTS_S = 10

log = structlog.get_logger()


class Worker:
    """A thread for one kind of slow work, so that the live values never wait for it."""

    def __init__(self, name: str) -> None:
        self.thread = ThreadPoolExecutor(1, name)
        self._drawings: dict[tuple[object, ...], asyncio.Future[str]] = {}
        self._good_until: dict[tuple[object, ...], float] = {}

    def run(self, work: Callable[..., str], *arguments: object) -> asyncio.Future[str]:
        return asyncio.wrap_future(self.thread.submit(copy_context().run, work, *arguments))

    async def shared(self, for_s: float, draw: Callable[..., str], *arguments: object) -> str:
        """All who ask for the same within `for_s` get one drawing."""
        key, now = (language(), *arguments), time.monotonic()
        drawing = self._drawings.get(key)
        if drawing is None or (drawing.done() and now >= self._good_until[key]):
            drawing = self._drawings[key] = self.run(draw, *arguments)
            self._good_until[key] = now + for_s
        return await asyncio.shield(drawing)

    def forget(self) -> None:
        self._good_until = dict.fromkeys(self._good_until, 0.0)


class Dashboard:
    """The request handlers, which answer from the banks' last statuses or their journals."""

    def __init__(self, banks: Mapping[str, Bank], logins: Logins, proxy: str | None = None) -> None:
        self._banks, self._logins, self._proxy = banks, logins, proxy
        self.workers = self._trends, self._reports, self._passwords = (
            Worker("trends"),
            Worker("reports"),
            Worker("passwords"),
        )

    def routes(self) -> list[web.AbstractRouteDef]:
        return [
            web.get("/", self._overview),
            web.get("/live", self._tiles),
            web.get("/metrics", self._metrics),
            web.get(BANK, self._bank_screen),
            web.get(f"{BANK}/live", self._live),
            web.get(f"{BANK}/trends", self._trend),
            web.get(f"{BANK}/samples", self._samples),
            web.get(f"{BANK}/report", self._report),
            web.post(f"{BANK}/lab", self._lab),
            web.get("/charts.css", self._chart_style),
            web.static("/static", Path(__file__).with_name("static")),
        ]

    def _statuses(self) -> dict[str, Status]:
        return {name: bank.status() for name, bank in self._banks.items()}

    def _bank(self, request: web.Request) -> Bank:
        if bank := self._banks.get(request.match_info["bank"]):
            return bank
        raise web.HTTPNotFound(text=tr("There is no such bank."))

    async def _overview(self, request: web.Request) -> web.Response:
        return _page("overview.html", statuses=self._statuses(), here=None, url=request.rel_url)

    async def _tiles(self, _: web.Request) -> web.Response:
        return _page("tiles.html", statuses=self._statuses())

    async def _metrics(self, _: web.Request) -> web.Response:
        headers = {"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
        return web.Response(body=exposition(self._statuses()), headers=headers)

    async def _bank_screen(self, request: web.Request) -> web.Response:
        bank = self._bank(request)
        return _page(
            "bank.html",
            statuses=self._statuses(),
            here=bank.name,
            url=request.rel_url,
            hours=_hours(request),
            fields=await asyncio.to_thread(bank.fields),
            no_entry=self._logins.obstacle(),
            **await asyncio.to_thread(screens.shift_choice, bank),
        )

    async def _live(self, request: web.Request) -> web.Response:
        return _page("live.html", statuses=self._statuses(), here=self._bank(request).name)

    async def _trend(self, request: web.Request) -> web.Response:
        bank, hours = self._bank(request), _hours(request)
        html = await self._trends.shared(screens.trends_last_s(hours), screens.trends, bank, hours)
        return web.Response(text=html, content_type="text/html")

    async def _samples(self, request: web.Request) -> web.Response:
        wanted = self._bank(request), _hours(request), not self._logins.obstacle()
        html = await self._trends.shared(screens.trends_last_s(wanted[1]), screens.samples, *wanted)
        return web.Response(text=html, content_type="text/html")

    async def _chart_style(self, _: web.Request) -> web.FileResponse:
        return web.FileResponse(screens.REPORTS / "charts.css")

    async def _report(self, request: web.Request) -> web.Response:
        bank, hours = self._bank(request), _hours(request)
        try:
            if "shift" in request.query:
                shift = request.query.get("day", ""), request.query["shift"]
                html = await self._reports.run(screens.shift_report, bank, *shift)
            else:
                html = await self._reports.shared(REPORT_LASTS_S, screens.report, bank, hours)
        except screens.NoSuchShift as error:
            raise web.HTTPNotFound(text=str(error)) from None
        except (InputError, OSError) as error:
            raise web.HTTPServiceUnavailable(text=str(error)) from None
        headers = {"Content-Security-Policy": REPORT_POLICY}
        return web.Response(text=html, content_type="text/html", headers=headers)

    async def _lab(self, request: web.Request) -> web.Response:
        """Each entry carries its own login, so a shared screen is never left logged in."""
        bank, form, address = self._bank(request), await _form(request), self._address(request)
        try:
            login = form["name"], form["password"], address
            by = await self._passwords.run(self._logins.check, *login)
            receipt = await asyncio.to_thread(_enter, bank, form, by)
        except Denied as denial:
            log.warning("login_refused", bank=bank.name, address=address)
            return web.Response(
                text=str(denial), status=429 if isinstance(denial, LockedOut) else 403
            )
        except Outlier as outlier:
            doubt = tr("{refusal}. If it is right, tick the box and press Enter.", refusal=outlier)
            return web.Response(text=doubt, status=409)
        except (Unusable, OSError) as error:
            return web.Response(text=tr("It was not stored: {why}", why=error), status=503)
        except ValueError as refusal:
            return web.Response(text=str(refusal), status=422)
        self._trends.forget()
        return web.Response(text=receipt)

    def _address(self, request: web.Request) -> str:
        """Our proxy adds its client last. Anything before that is the client's own word."""
        forwarded = ",".join(request.headers.getall("X-Forwarded-For", ())).rpartition(",")[2]
        return (request.remote == self._proxy and forwarded.strip()) or str(request.remote)


def _enter(bank: Bank, form: Mapping[str, str], by: str) -> str:
    desk, directory, sample = bank.desk(), bank.directory(), form["sample"]
    now, fields = receipts.time_at(directory), desk.fields()
    if form["withdraw"]:
        entry = Entry(dict.fromkeys(desk.find(sample).results), sample=sample)
        return receipts.entered(desk, directory, entry, by, now)
    texts = {name: form[f"ash.{name}"].strip() for name in fields}
    if desk.clean_ash in texts:  # The form may be from before an analyser was known as one.
        texts[desk.clean_ash] = (form[f"ash.{CLEAN_ASH_LAB}"] or form[f"ash.{CLEAN_ASH}"]).strip()
    if not any(texts.values()):
        raise InputError(tr("Give at least one result."))
    entry = Entry(
        {
            name: typed.number(text) if text else None
            for name, text in texts.items()
            if text or sample
        },
        typed.sampling_time(form["sampled"], now),
        typed.span(form["span"]) if form["span"].strip() else None,
        sample,
        typed.is_relative(form["sampled"]),
        bool(form["confirm"]),
    )
    return receipts.entered(desk, directory, entry, by, now)


async def _form(request: web.Request) -> dict[str, str]:
    if request.content_type != "application/x-www-form-urlencoded":
        raise web.HTTPUnsupportedMediaType
    try:
        sent = await request.post()
    except (ValueError, LookupError, ConnectionError):
        raise web.HTTPBadRequest from None
    form = defaultdict(str, {key: str(value) for key, value in sent.items()})
    if (longest := max(map(len, form.values()), default=0)) > MAX_FIELD:
        raise web.HTTPRequestEntityTooLarge(MAX_FIELD, longest)
    return form


def _hours(request: web.Request) -> int:
    if (hours := request.query.get("hours", str(screens.SHIFT_H))) in map(str, screens.SPANS_H):
        return int(hours)
    raise web.HTTPBadRequest(text=tr("hours must be one of {choices}.", choices=screens.SPANS_H))


def _page(template: str, **context: object) -> web.Response:
    return web.Response(text=screens.render(template, **context), content_type="text/html")


@web.middleware
async def _in_their_language(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Browsers list their languages best first. Metrics are for programs."""
    wanted = [request.query.get("lang", ""), *request.headers.get("Accept-Language", "").split(",")]
    with speaking(first_known([] if request.path == "/metrics" else wanted)):
        return await handler(request)


def _is_our_fault(record: logging.LogRecord) -> bool:
    """A malformed request gets its 400, and is worth no traceback in the log."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


@asynccontextmanager
async def serving(
    banks: Mapping[str, Bank], listener: Listener, logins: Logins, proxy: str | None = None
) -> AsyncIterator[None]:
    dashboard = Dashboard(banks, logins, proxy)
    middlewares = [
        _in_their_language,
        guard(listener),
        web.normalize_path_middleware(append_slash=False, remove_slash=True),
    ]
    app = web.Application(middlewares=middlewares, client_max_size=MAX_FORM_BYTES)
    app.add_routes(dashboard.routes())
    app.on_response_prepare.append(add_headers)
    logging.getLogger("aiohttp.server").addFilter(_is_our_fault)
    runner = web.AppRunner(app, access_log=None, keepalive_timeout=30, shutdown_timeout=2)
    async with AsyncExitStack() as stack:
        stack.enter_context(listener.socket)
        stack.enter_context(following(banks.values()))
        for worker in dashboard.workers:
            stack.callback(worker.thread.shutdown, wait=False, cancel_futures=True)
        # The first screen or scrape must not call a bank dead that has not been asked yet.
        await asyncio.gather(*(asyncio.to_thread(b.asked.wait, FRESH_S) for b in banks.values()))
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        await web.SockSite(runner, listener.socket, ssl_context=listener.tls).start()
        yield
