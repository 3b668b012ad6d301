"""`flotdose dashboard` serves the control room's page and the metrics."""

import asyncio
import ipaddress
import sys
from pathlib import Path

import click
import structlog

from flotdose_adapters.cli.options.common import FILE, listen_option
from flotdose_adapters.dashboard.banks import banks_of
from flotdose_adapters.dashboard.listening import listen
from flotdose_adapters.dashboard.server import serving
from flotdose_adapters.dashboard.users import Logins
from flotdose_adapters.logs.output import logging_to
from flotdose_adapters.runtime.assembly import until_stopped

log = structlog.get_logger()


@click.command()
@click.argument("configs", metavar="CONFIG...", nargs=-1, required=True, type=Path)
@listen_option
@click.option("--certificate", type=FILE, help="Serve TLS with this certificate, in PEM.")
@click.option("--private-key", type=FILE, help="Its key, unless that is in the same file.")
@click.option(
    "--plain-text",
    is_flag=True,
    help="Serve other computers without TLS. Anyone on the network can then read the passwords.",
)
@click.option(
    "--name",
    "names",
    metavar="HOST",
    multiple=True,
    help="A further host name that people open it by.",
)
@click.option(
    "--proxy",
    metavar="ADDRESS",
    type=lambda text: str(ipaddress.ip_address(text)),
    help="The IP address of a reverse proxy, whose X-Forwarded-For is then believed.",
)
@click.option(
    "--users",
    type=FILE,
    help="Who may enter assays, from `flotdose user`. Without it the page is read-only.",
)
def command(
    configs: tuple[Path, ...],
    address: str,
    certificate: Path | None,
    private_key: Path | None,
    plain_text: bool,
    names: tuple[str, ...],
    proxy: str | None,
    users: Path | None,
) -> None:
    """Serve a live page of the banks, and /metrics, until SIGTERM or Ctrl-C.

    A folder stands for the configs in it. The page cannot enable auto or move a pump.
    """
    banks, logins = banks_of(configs), Logins(users)
    listener = listen(address, certificate, private_key, plain_text=plain_text, names=names)

    async def serve() -> None:
        async with serving(banks, listener, logins, proxy):
            log.info(
                "dashboard", url=listener.url, banks=list(banks), read_only=bool(logins.obstacle())
            )
            await asyncio.Future()

    with logging_to(sys.stdout):
        asyncio.run(until_stopped(serve()))
